"""What leaves the sandbox."""

import hashlib
import json
import os
import shutil
import subprocess

import pytest

from harness import PYTHON, REPO, conforming, wait_until, with_mounts

PDF = "printf '%%PDF-1.4\\n' >"
LOGIN = "echo '<!DOCTYPE html><html><head><title>Log in</title></head></html>' >"


def listing(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir())


def statuses(outcome):
    return {entry["path"]: entry["status"] for entry in outcome.result["outputs"]}


def check_rejected(outcome, out, words):
    assert (outcome.code, outcome.result["reason"]) == (122, "outputs_rejected"), outcome.err
    assert outcome.result["validation"] == "failed" and words in outcome.err
    assert not os.listdir(out)


def test_matched_files_are_published_with_a_manifest(paddock, job, out, net):
    script = f"""{PDF}A.PDF; chmod 6777 A.PDF; mkdir -p d/e; curl -so d/e/b.txt ok.test
        chmod 0 d/e/b.txt d
        touch shot.png; echo '{{"items": 2}}' >summary.json"""
    flags = ["--keep", "*.pdf", "--keep", "**/*.txt", "--allow", "http://ok.test"]
    outcome = job(script, *flags, env={"SUDO_UID": "4321", "SUDO_GID": "4321"})
    result = outcome.result
    assert (result["validation"], result["out_dir"]) == ("passed", str(out / "job")), outcome.err
    assert result["summary"] == {"items": 2} and "published 2 files" in outcome.err
    assert statuses(outcome) == {
        "A.PDF": "promoted",
        "d/e/b.txt": "promoted",
        "shot.png": "ignored",
        "summary.json": "ignored",
    }
    assert listing(out) == ["job/A.PDF", "job/d/e/b.txt", "job/manifest.json"]
    for path in [out, *out.rglob("*")]:
        assert (path.stat().st_uid, path.stat().st_mode & 0o7777) == (
            paddock.caller(4321),
            0o755 if path.is_dir() else 0o644,
        )
    manifest = conforming("manifest", json.loads((out / "job/manifest.json").read_text()))
    assert (manifest["run_id"], manifest["profile_hash"]) == ("job", result["profile_hash"])
    assert [host["host"] for host in manifest["hosts"]] == ["ok.test"] and len(
        manifest["files"]
    ) == 2
    for file in manifest["files"]:
        data = (out / "job" / file["path"]).read_bytes()
        assert (file["size"], file["sha256"]) == (len(data), hashlib.sha256(data).hexdigest())


@pytest.mark.parametrize(
    "script, words",
    [
        ("true", "no file that has any content matches *"),
        ("touch a", "no file that has any content"),
        (f"{LOGIN}invoice.pdf", "invoice.pdf: its content is text/html"),
        (f"{LOGIN}prices.csv", "text/html"),
        ("echo x >a; ln -s /etc/passwd b", "b: it is a symbolic link"),
        ("echo x >a; ln a .b", "hard link"),
        ("echo x >a; mkfifo b", "not a regular file"),
        ("truncate -s 1T a", "download limit"),
        ("truncate -s 15M a b", "download limit"),
        ("echo x >manifest.json", "manifest"),
        ("echo x >\"$(printf 'a\\033[2J')\"", "control characters"),
    ],
)
def test_a_wrong_file_rejects_them_all(paddock, job, out, script, words):
    if paddock.in_vm and "mkfifo" in script:
        pytest.skip("QEMU makes no FIFO in a share")
    check_rejected(job(script, "--keep", "*"), out, words)


@pytest.mark.parametrize(
    "rule, good, bad, words",
    [
        ({"max_size": "1k"}, "truncate -s 1024 a", "truncate -s 1025 a", "max_size"),
        ({"min_size": 3}, "echo ab >a", "echo a >a", "min_size"),
        ({"max_count": 2}, "touch a b", "touch a b c", "no more than 2"),
        (
            {"type": "Text/CSV"},
            "printf '\\357\\273\\277a;b\\r\\n1;2' >a",
            f"{LOGIN}a",
            "not text/csv",
        ),
        ({"type": ["image/*", "application/pdf"]}, f"{PDF}a", "echo x >a", "text/plain"),
        (
            {"check": ["grep", "-q", "ok"]},
            "echo ok >a",
            "echo ok >a; echo no >b",
            "b: its check exited",
        ),
        ({"check": ["sh", "-c", "! grep -v ok"]}, "echo ok >a", "echo no total >a", "no total"),
    ],
)
def test_each_rule_passes_and_fails(job, out, rule, good, bad, words):
    rules = [{"match": "*", **rule}]
    check_rejected(job(bad, rules=rules), out, words)
    assert job(good, "--again", rules=rules).result["validation"] == "passed"
    assert (out / "job/a").exists()


def test_a_schema_is_held_against_each_file(job, out, tmp_path):
    schema = {"properties": {"total": {"type": "number"}}, "required": ["total"]}
    (tmp_path / "schema.json").write_text(json.dumps(schema), "utf-8-sig")
    rules = [{"match": "*.json", "schema": str(tmp_path / "schema.json")}]
    wrong = {
        '{"total": "1"}': "at total",
        '{"total": NaN}': "NaN",
        '{"total": "1", "total": 1}': "duplicate",
    }
    for text, words in wrong.items():
        check_rejected(job("cat >a.json", rules=rules, input=text), out, words)
    assert job("cat >a.json", rules=rules, input='\ufeff{"total": 1}').code == 0


def test_a_check_has_a_sandbox_of_its_own(job, out):
    fresh = "! test -e /tmp/mark && touch /tmp/mark && ! test -e /run/secrets && ! touch $0"
    rules = [{"match": "*", "check": ["sh", "-c", f"{fresh} && ! grep eth0 /proc/net/dev"]}]
    flags = ["--secret", "A", "--allow", "ok.test"]
    script = "touch /tmp/mark a b; grep -q eth0 /proc/net/dev && test -e /run/secrets/A"
    assert (
        job(script, *flags, rules=rules, env={"A": "long value"}).result["validation"] == "passed"
    )


@pytest.mark.container_only("it looks for the payload among the host's processes")
def test_the_kill_switch_works_during_a_check(paddock, out):
    profile = paddock.profile(outputs=[{"match": "*", "check": ["sh", "-c", "sleep 50"]}])
    running = paddock.start(*profile, "--out", out, "touch", "/downloads/a")
    wait_until(
        lambda: subprocess.run(["pgrep", "-fx", "sleep 50"], stdout=subprocess.DEVNULL).returncode
        == 0
    )
    running.process.terminate()
    assert running.finish(timeout=20).code == 143 and not os.listdir(out)


def test_bad_rules_fail_before_the_payload_starts(paddock, tmp_path):
    for pattern in ["", "/etc/passwd", "../x", "a[", "*.{csv,pdf}", "d/"]:
        assert "--keep" in paddock.refusal("--keep", pattern)
    for text, words in {"{": "line 1", '{"type": "numbr"}': "numbr"}.items():
        (tmp_path / "schema").write_text(text)
        error = paddock.refusal(
            *paddock.profile(outputs=[{"match": "a", "schema": f"{tmp_path}/schema"}])
        )
        assert words in error and f"{tmp_path}/schema" in error
    assert not os.listdir(paddock.state / "runs")


def test_a_failed_run_publishes_nothing(job, out):
    outcome = job("echo x >a; echo '[1' >summary.json; exit 3", "--keep", "a")
    assert (outcome.code, outcome.result["validation"]) == (3, "none") and not os.listdir(out)
    assert statuses(outcome)["a"] == "ignored" and "error" in outcome.result["summary"]


def test_a_full_or_read_only_disk_leaves_no_partial_folder(job, out):
    out.mkdir()
    small = f'mount -t tmpfs -o size=64k none {out}; "$@" || echo $?; ls -A {out}'
    launcher = ["unshare", "-m", "sh", "-c", small, "sh"]
    outcome = job("head -c 1M /dev/zero >a", "--keep", "a", launcher=launcher)
    assert outcome.out == "125\n" and "No space" in outcome.err
    outcome = job("echo started", launcher=with_mounts(f"mount -t tmpfs -o ro none {out}"))
    assert (outcome.code, outcome.out) == (125, "") and "Read-only" in outcome.err


@pytest.mark.container_only("it takes minutes under emulation")
def test_any_tree_is_collected_within_bounds(job, out):
    script = """
import os
open("keep", "w").write("x")
for index in range(30000):
    open("%0200d" % index, "w").close()
for _ in range(3000):
    os.mkdir("d"), os.chdir("d")"""
    outcome = job(f"{PYTHON} -", "--keep", "keep", "--max-download", "1g", input=script)
    assert (
        listing(out) == ["job/keep", "job/manifest.json"] and len(outcome.result["outputs"]) == 1002
    )


@pytest.mark.parametrize("ending, code", [("true", 0), ("kill -9 $$", 137), ("sleep 99", 124)])
def test_debug_puts_unpublished_files_aside(job, out, tmp_path, ending, code):
    script = f"echo t >/debug/trace; ln -s /etc /debug/link; echo x >a; echo y >b; {ending}"
    outcome = job(script, "--keep", "a", "--debug", tmp_path / "debug", "--timeout", "1s")
    aside = tmp_path / "debug/job"
    assert (outcome.code, outcome.result["debug_dir"]) == (code, str(aside))
    assert listing(aside) == [
        "UNCHECKED",
        "debug/trace",
        *["downloads/a"][: code != 0],
        "downloads/b",
    ]
    assert not any(path.stat().st_mode & 0o077 for path in [aside, *aside.rglob("*")])


def test_without_debug_there_is_no_such_place(paddock, tmp_path):
    assert paddock.run("test", "-e", "/debug").code == 1
    assert paddock.run("--id", "r", "--debug", tmp_path, "test", "-w", "/debug").code == 0
    assert paddock.events("r")[0]["profile"]["limits"]["grace"] == 15


def test_a_foreign_folder_is_never_overwritten(job, out):
    (out / "job").mkdir(parents=True)
    outcome = job("echo started")
    assert (outcome.code, outcome.out) == (125, "") and "in the way" in outcome.err


def test_of_twenty_runs_with_one_id_one_runs(paddock, out):
    command = [
        "--id",
        "job",
        "--out",
        out,
        "--keep",
        "a",
        "sh",
        "-c",
        "echo ran | tee /downloads/a",
    ]
    outcomes = [running.finish() for running in [paddock.start(*command) for _ in range(20)]]
    assert "".join(outcome.out for outcome in outcomes) == "ran\n"
    assert listing(out) == ["job/a", "job/manifest.json"]


@pytest.mark.parametrize("call", ["mkdir", "mkdirat", "fchown", "fsync", "renameat2", "renameat"])
@pytest.mark.container_only("it takes minutes under emulation")
def test_killed_at_any_step_publication_is_whole_or_absent(job, paddock, out, call):
    script = "echo ran; mkdir d; echo x | tee a >d/b"
    whole = ["job/a", "job/d/b", "job/manifest.json"]
    for nth in range(1, 99):
        strace = ["strace", "-f", "-o/dev/null", "-e", f"inject={call}:signal=KILL:when={nth}"]
        if job(script, "--keep", "**", launcher=strace).code == 0:
            break
        published = (out / "job").exists()
        assert [path for path in listing(out) if not path.startswith(".")] == (
            whole if published else []
        )
        wait_until(lambda: paddock.command("gc").code == 0 and not paddock.left_behind())
        retry = job(script, "--keep", "**")
        assert (retry.code, retry.out) == (0, "" if published else "ran\n")
        assert listing(out) == whole and os.listdir(out) == ["job"]
        shutil.rmtree(out), shutil.rmtree(paddock.state)
    assert nth > 1


def market_watch(paddock, out, kind):
    command = [REPO / "examples/market-watch/run", f"http://ok.test/market?kind={kind}", out, "day"]
    env = {**paddock.env, "PADDOCK": paddock.program}
    return subprocess.run(
        command, env=env, capture_output=True, text=True, stdin=subprocess.DEVNULL
    )


def test_the_pipeline_downloads_and_publishes_once(paddock, net, out):
    for _ in range(2):
        done = market_watch(paddock, out, "messy")
        assert done.returncode == 0, done.stderr
    assert sum(seen["url"].startswith("/prices.csv") for seen in net.seen("request")) == 1
    assert sorted(os.listdir(out)) == ["prices-day", "prices-raw-day"]
    table = json.loads((out / "prices-day/prices.json").read_text())
    assert table == [{"symbol": "ABC", "price": 1234.5}, {"symbol": "XYZ", "price": 7.25}]
    assert len(paddock.json("ps", "-a", "--label", "job=market-watch-day")) == 2


@pytest.mark.parametrize(
    "kind, words",
    [
        ("login", "text/html, not text/csv"),
        ("huge", "/downloads was full"),
        ("negative", "2/price"),
    ],
)
def test_the_pipeline_stops_and_names_the_reason(paddock, net, out, kind, words):
    done = market_watch(paddock, out, kind)
    assert done.returncode != 0 and words in done.stderr.splitlines()[-1]
    assert not (out / "prices-day").exists()
