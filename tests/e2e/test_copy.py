"""paddock cp."""

import hashlib
import os
import random
import signal
import subprocess

import pytest

from harness import children_of, wait_until, with_mounts

DATA = random.Random(1).randbytes(700000)
AS_USER = {"SUDO_UID": "61001", "SUDO_GID": "61001"}
PDF = "printf '%%PDF-1.4 real' >/downloads/real.pdf; echo '<html>' >/downloads/fake.pdf"


@pytest.fixture
def box(paddock):
    return paddock.open("--scratch=8m")


def contents(folder):
    return {
        str(path.relative_to(folder)): (path.stat().st_mode, path.is_file() and path.read_bytes())
        for path in folder.rglob("*")
    }


def refused(outcome, words):
    return outcome.code == 125 and words in outcome.err


@pytest.mark.also_in_vm
def test_a_file_goes_in_and_out_byte_for_byte_and_each_copy_is_an_event(box, tmp_path):
    (tmp_path / "data").write_bytes(DATA)
    digest = hashlib.sha256(DATA).hexdigest()
    assert box.put(tmp_path / "data", "/tmp").code == 0
    assert box.shell("sha256sum </tmp/data; stat -c %u /tmp/data") == f"{digest}  -\n1000\n"
    assert box.get("/tmp/data", tmp_path / "back").code == 0
    assert (tmp_path / "back").read_bytes() == DATA
    fields = ["direction", "path", "status", "size", "sha256"]
    assert [[event[name] for name in fields] for event in box.events("copy")] == [
        [direction, "/tmp/data", "copied", len(DATA), digest] for direction in ["in", "out"]
    ]


def test_a_folder_keeps_its_names_modes_and_empty_parts(box, tmp_path):
    source = tmp_path / "source"
    (source / "deep/empty").mkdir(parents=True)
    for name, mode in [("a b\n", 0o644), ("deep/run", 0o755), (os.fsdecode(b"\xff"), 0o600)]:
        (source / name).write_bytes(DATA[: mode - 0o600])
        (source / name).chmod(mode)
    assert box.put(source, "project").code == 0
    assert box.get("/home/agent/project", tmp_path).code == 0
    assert contents(tmp_path / "project") == contents(source)
    sent, received = box.events("copy")
    assert sent["sha256"] == received["sha256"] and sent["file_count"] == len(sent["files"]) == 3


def test_paths_mean_what_they_do_for_cp(box, tmp_path):
    (tmp_path / "d").mkdir()
    (tmp_path / "d/new").write_text("new")
    box.shell("mkdir -p /tmp/d /tmp/flat; echo old >/tmp/d/old; echo old >/tmp/d/new")
    assert (
        box.put(tmp_path / "d", "/tmp/").code == box.put(f"{tmp_path}/d/.", "/tmp/flat").code == 0
    )
    assert box.shell("cat /tmp/d/old /tmp/d/new /tmp/flat/new") == "old\nnewnew"
    (tmp_path / "link").symlink_to("d/new")
    assert box.get("/tmp/d/old", tmp_path / "link").code == 0
    assert (tmp_path / "link").is_symlink() and (tmp_path / "d/new").read_text() == "old\n"


def test_links_go_in_as_links(box, tmp_path):
    (tmp_path / "secret").write_text("the host's")
    (tmp_path / "d").mkdir()
    (tmp_path / "d/link").symlink_to(tmp_path / "secret")
    assert box.put(tmp_path / "d", "/tmp").code == 0
    assert box.shell("readlink /tmp/d/link; cat /tmp/d/link || true") == f"{tmp_path}/secret\n"


def test_bad_paths_are_named_and_change_nothing(paddock, box, tmp_path):
    (tmp_path / "file").write_text("old")
    box.shell("mkdir /tmp/d; echo new >/tmp/d/file; echo >/tmp/locked; chmod 0 /tmp/locked")
    before = contents(tmp_path)
    assert refused(box.get("/tmp/none", tmp_path / "file"), "/tmp/none: No such file")
    assert refused(box.get("/tmp/locked", tmp_path), "/tmp/locked: Permission denied")
    assert refused(box.get("/tmp/d/file", tmp_path / "no/file"), "cannot open the folder")
    assert refused(box.get("/tmp/d/file", f"{tmp_path}/no/"), "there is no folder")
    assert refused(box.get("/tmp/d", tmp_path / "file"), "exists, and is no folder")
    assert refused(box.put(tmp_path / "none", "/tmp"), "none: No such file")
    assert refused(box.put(tmp_path / "file", "/usr/bin"), "the sandbox can write to /tmp")
    assert refused(paddock.command("cp", "a", "b"), "ID:PATH")
    assert refused(paddock.command("cp", "other:/tmp", tmp_path), "no run other")
    assert contents(tmp_path) == before
    assert {event["status"] for event in box.events("copy")} == {"failed"}


def test_a_special_file_is_never_replaced(box, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert refused(box.get("/etc/passwd", tmp_path / "pipe"), "is no regular file")
    assert refused(box.put(tmp_path / "pipe", "/tmp"), "is no regular file")
    assert (tmp_path / "pipe").is_fifo()


@pytest.mark.parametrize("maker", ["ln -s /etc/passwd", "mkfifo"])
def test_one_link_or_special_file_keeps_a_whole_folder_in(box, tmp_path, maker):
    box.shell(f"mkdir /tmp/d; echo a >/tmp/d/a; {maker} /tmp/d/z")
    assert refused(box.get("/tmp/d", tmp_path), "/tmp/d/z") and not contents(tmp_path)
    assert refused(box.get("/tmp/d/z", tmp_path), "/tmp/d/z")
    assert box.get("/tmp/d/a", tmp_path).code == 0


def test_a_full_place_is_named_and_the_old_file_stays(box, tmp_path):
    (tmp_path / "big").write_bytes(bytes(9 << 20))
    box.shell("echo old >/tmp/big; head -c 2M /dev/zero >/tmp/two")
    assert refused(box.put(tmp_path / "big", "/tmp"), "--scratch gives it more")
    assert box.shell("cat /tmp/big; ls -A /tmp") == "old\nbig\ntwo\n"
    small = with_mounts(f"mount -t tmpfs -o size=1m none {tmp_path}")
    assert refused(box.get("/tmp/two", tmp_path, launcher=small), "has room for")


def test_a_sparse_giant_is_refused_at_once(box, tmp_path):
    box.shell("truncate -s 1T /tmp/giant")
    assert refused(box.get("/tmp/giant", tmp_path), "more than the sandbox's writable places")


def test_a_file_that_changes_during_the_copy_is_refused(box, tmp_path):
    script = "head -c 6M /dev/zero >/tmp/f; (while :; do echo a 1<>/tmp/f; done) >/dev/null 2>&1 &"
    box.shell(script)
    outcomes = (box.get("/tmp/f", tmp_path / str(number)) for number in range(20))
    failed = next(number for number, outcome in enumerate(outcomes) if refused(outcome, "changed"))
    assert sorted(os.listdir(tmp_path), key=int) == [*map(str, range(failed))]


def start_slowly(paddock, *operands):
    """Each of the client's writes and sends takes a while."""
    calls = "write,sendto"
    slow = ["strace", "-fqqo/dev/null", f"-etrace={calls}", f"-einject={calls}:delay_enter=100000"]
    tracer = paddock.spawn("cp", *operands, launcher=slow)
    return tracer, wait_until(lambda: children_of(tracer.pid, "paddock"))[0]


def test_a_client_that_dies_halfway_leaves_nothing_on_either_side(paddock, box, tmp_path):
    box.shell("head -c 6M /dev/zero >/home/agent/f")
    tracer, client = start_slowly(paddock, f"{box.id}:f", tmp_path)
    wait_until(lambda: [*tmp_path.glob(".*/copy")])
    os.kill(client, signal.SIGKILL)
    tracer.wait()
    assert not contents(tmp_path)
    (tmp_path / "g").write_bytes(bytes(6 << 20))
    tracer, client = start_slowly(paddock, tmp_path / "g", f"{box.id}:/tmp")
    wait_until(lambda: box.shell("ls -A /tmp"))
    os.kill(client, signal.SIGKILL)
    wait_until(lambda: [event["status"] for event in box.events("copy")] == ["failed"] * 2)
    assert box.shell("ls -A /tmp") == ""


def test_a_run_that_ends_halfway_leaves_no_file(paddock, box, tmp_path):
    box.shell("head -c 6M /dev/zero >/tmp/f")
    tracer, _ = start_slowly(paddock, f"{box.id}:/tmp/f", tmp_path)
    wait_until(lambda: [*tmp_path.glob(".*/copy")])
    paddock.command("kill", box.id)
    assert tracer.wait() == 125 and "cut short" in tracer.stderr.read() and not contents(tmp_path)


@pytest.mark.root_only("it is about the user who called sudo")
def test_the_hosts_files_are_read_and_written_with_the_callers_rights(paddock, box):
    paddock.home.chmod(0o711)
    mine, roots = paddock.home / "mine", paddock.home / "roots"
    mine.mkdir(), os.chown(mine, 61001, 61001)
    roots.write_text("root's"), roots.chmod(0o640)
    assert refused(box.put(roots, "/tmp", env=AS_USER), "Permission denied")
    assert refused(box.get("/etc/passwd", paddock.home, env=AS_USER), "Permission denied")
    assert box.get("/etc/passwd", mine, env=AS_USER).code == 0
    assert (mine / "passwd").stat().st_uid == 61001
    assert box.put(mine, "/tmp", env=AS_USER).code == box.put(roots, "/tmp").code == 0


def test_nothing_leaves_as_setuid_or_writable_by_others(box, tmp_path):
    box.shell("cp /bin/true /tmp/t; chmod 6777 /tmp/t")
    assert box.get("/tmp/t", tmp_path).code == 0 and (tmp_path / "t").stat().st_mode == 0o100755


def test_the_rules_that_match_a_file_are_applied(paddock, tmp_path):
    box = paddock.open(*paddock.profile(outputs=["*.pdf", "absent.csv"]))
    box.shell(f"{PDF}; echo free >/downloads/other.bin")
    assert refused(box.get("/downloads/fake.pdf", tmp_path), "not what .pdf promises")
    assert refused(box.get("/tmp/../downloads", tmp_path), "fake.pdf") and not contents(tmp_path)
    box.shell("rm /downloads/fake.pdf")
    assert box.get("/downloads/.", tmp_path).code == 0
    assert sorted(os.listdir(tmp_path)) == ["other.bin", "real.pdf"]
    assert [event["status"] for event in box.events("copy")] == ["rejected", "rejected", "copied"]


def test_schemas_and_checks_judge_live_copies_and_then_the_end(paddock, tmp_path, out):
    (paddock.home / "schema.json").write_text('{"type": "array"}')
    check = ["sh", "-c", 'grep -q good "$0" && ! touch "$0"']
    rules = [{"match": "*.json", "schema": "schema.json"}, {"match": "*.txt", "check": check}]
    box = paddock.open(*paddock.profile(outputs=rules), "--out", out)
    box.shell("cd /downloads; echo [] >a.json; echo {} >b.json; echo good >a.txt; echo bad >b.txt")
    names = ["a.json", "b.json", "a.txt", "b.txt"]
    copies = [paddock.spawn("cp", f"{box.id}:/downloads/{name}", tmp_path) for name in names]
    assert [copy.wait() for copy in copies] == [0, 125, 0, 125]
    assert "fails its schema" in copies[1].stderr.read()
    box.shell("rm /downloads/b.json")
    closed = box.close()
    assert closed.code == 122 and "b.txt: its check exited" in closed.err


def test_a_check_that_cannot_run_fails_the_copy_and_not_the_run(paddock, tmp_path):
    box = paddock.open(*paddock.profile(outputs=[{"match": "a", "check": ["no-such-check"]}]))
    box.shell("echo >/downloads/a")
    assert refused(box.get("/downloads/a", tmp_path), "cannot run the check no-such-check")
    assert box.shell("echo alive") == "alive\n"


def test_a_cut_download_does_not_leave(paddock, tmp_path):
    box = paddock.open("--keep=*.bin", "--max-download=1m")
    box.sh("head -c 2M /dev/zero >/downloads/a.bin; sleep .1")
    assert refused(box.get("/downloads/a.bin", tmp_path), "may be cut")


def test_a_run_with_a_command_can_be_copied_from_too(paddock, tmp_path):
    run = paddock.start("--id=r", "sh", "-c", "echo a >/tmp/a; echo ready; read x").ready()
    assert paddock.command("cp", "r:/tmp/a", tmp_path, stdin=subprocess.DEVNULL).code == 0
    assert (tmp_path / "a").read_text() == "a\n" and run.finish("\n").code == 0


def test_a_cut_file_does_not_leave_though_no_rule_matches_it(paddock, tmp_path):
    box = paddock.open("--max-download=1m")
    box.sh("cd /downloads; echo whole >small; mkdir in; seq 1000000 >in/cut; true")
    assert refused(box.get("/downloads/in/cut", tmp_path), "may be cut")
    assert box.get("/downloads/small", tmp_path).code == 0


def test_a_stream_or_a_dangling_link_is_never_replaced(box, tmp_path):
    box.shell("echo text >/tmp/a")
    (tmp_path / "stdout").symlink_to("/proc/self/fd/1")
    (tmp_path / "dangling").symlink_to("absent")
    with open(tmp_path / "log", "w") as log:
        for options in [{}, {"stdout": log}]:
            assert "is a stream" in box.get("/tmp/a", tmp_path / "stdout", **options).err
    assert refused(box.get("/tmp/a", "-", cwd=tmp_path), "is a stream")
    assert refused(box.get("/tmp/a", tmp_path / "dangling"), "leads to no file")
    assert [path.name for path in tmp_path.iterdir() if not path.is_symlink()] == ["log"]
    assert (tmp_path / "log").read_text() == ""


def test_a_file_that_is_replaced_keeps_its_mode(box, tmp_path):
    box.shell("echo text >/tmp/a")
    (tmp_path / "a").touch(0o600)
    assert box.get("/tmp/a", tmp_path).code == 0
    assert ((tmp_path / "a").read_text(), (tmp_path / "a").stat().st_mode) == ("text\n", 0o100600)
