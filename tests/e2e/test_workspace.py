"""--workspace, judged by the real git."""

import os
import random
import shutil
import subprocess

import pytest

from harness import PYTHON, read_quietly

LINES = "".join(f"line {number}\n" for number in range(60))


@pytest.fixture
def project(paddock):
    folder = paddock.home / "project"
    files = {"a.txt": LINES, "b.txt": "b\n", "dir/c.txt": "c\n", "dir/sub/d.txt": "d\n"}
    files |= {".env": "KEY=the-hosts-own\n", ".ssh/id": "key\n", "logo.bin": "\0\1\2" * 999}
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    (folder / "link").symlink_to("a.txt")
    subprocess.run(["git", "init", "-q", folder], check=True)
    return folder


def snapshot(folder):
    def describe(path):
        if path.is_symlink():
            return os.readlink(path)
        return path.read_bytes(), path.stat().st_mode & 0o100

    paths = (path for path in folder.rglob("*") if path.is_symlink() or path.is_file())
    return {str(p.relative_to(folder)): describe(p) for p in paths if ".git" not in p.parts}


def git_apply(project, patch, *flags):
    return subprocess.run(["git", "apply", *flags, patch], cwd=project, capture_output=True)


def change(paddock, project, script, *flags):
    outcome = paddock.sh(
        script, "--workspace", project, "--id=r", "--out", paddock.home / "out", *flags
    )
    return outcome, paddock.home / "out/r/workspace.patch"


def check_same_as_on_the_host(paddock, project, script):
    expected, before = paddock.home / "expected", snapshot(project)
    shutil.copytree(project, expected, symlinks=True)
    subprocess.run(["sh", "-ec", script], cwd=expected, check=True)
    outcome, patch = change(paddock, project, f"set -e; {script}")
    assert outcome.code == 0 and snapshot(project) == before, outcome.err
    assert (applied := git_apply(project, patch)).returncode == 0, applied.stderr
    assert snapshot(project) == snapshot(expected)
    return outcome


CHANGES = {
    "text": "sed -i '2s/^/x/; 9d; 30a new' a.txt; printf end >>a.txt; printf 'b\\r\\n' >b.txt",
    "new and deleted": "rm b.txt logo.bin; : >empty; mkdir -p n/m; echo x >n/m/f; : >dir/c.txt",
    "binary": "printf '\\0x' >>logo.bin; printf 'a\\0' >b.txt; seq 900000 >large; seq 9|gzip -n >z",
    "modes": "chmod +x a.txt logo.bin; echo more >>a.txt; echo >run; chmod +x run",
    "names": "echo 1 >'a b'; echo 2 >'q\"\\'; echo 3 >é; "
    "echo 4 >\"$(printf 'n\\nl\\377')\"; : >'e f'",
    "links": "ln -sf b.txt link; ln -s ../a.txt dir/up; rm b.txt; ln -s dir/sub b.txt",
    "moved": "mv a.txt dir/; mv dir moved; rm link; echo plain >link",
    "remade": "rm -r dir; mkdir -p dir/sub; echo new >dir/sub/e.txt; echo c >dir/c.txt",
    "file and folder": "rm -r dir b.txt; echo file >dir; mkdir b.txt; echo in >b.txt/f",
    "rewritten": "seq 5000 >a.txt; seq 3000 | tac >>b.txt",
}


@pytest.mark.parametrize("name", CHANGES)
def test_the_patch_does_what_the_payload_did(paddock, project, name):
    result = check_same_as_on_the_host(paddock, project, CHANGES[name]).result
    assert (result["workspace"]["conflicts"], result["workspace"]["left_out"]) == ([], [])
    assert [(o["path"], o["status"]) for o in result["outputs"]] == [
        ("workspace.patch", "promoted")
    ]


def test_random_edits_apply(paddock, project):
    choose = random.Random(14)
    for number in range(150):
        lines = choose.choices(["a\n", "b\n", "c\n", "\n", "-- x\n"], k=choose.randrange(40))
        (project / f"{number}.r").write_text("".join(lines) + choose.choice(["", "z"]))
    edit = """import glob, random
for name in sorted(glob.glob('*.r')):
    choose, lines = random.Random(name), open(name).readlines()
    for _ in range(choose.randrange(5)):
        at = choose.randrange(len(lines) + 1)
        new = choose.choices(['a', 'b\\n', 'y\\n'], k=choose.randrange(4))
        lines[at : at + choose.randrange(4)] = new
    open(name, 'w').writelines(lines)"""
    check_same_as_on_the_host(paddock, project, f'{PYTHON} -c "{edit}"')


def test_a_small_edit_is_a_small_hunk_and_a_touch_is_none(paddock, project):
    outcome, patch = change(paddock, project, "sed -i 30s/line/LINE/ a.txt; touch b.txt; pwd")
    assert outcome.out == "/workspace\n" and outcome.result["workspace"]["changed_count"] == 1
    assert "@@ -27,7 +27,7 @@" in patch.read_text() and len(patch.read_text().splitlines()) == 13


def test_credentials_stay_hidden_and_never_show_as_changes(paddock, project):
    outcome, patch = change(paddock, project, "ls -A; rm -rf ./* .[a-z]*; echo MINE=1 >.env")
    assert outcome.out.split() == ["a.txt", "b.txt", "dir", "link", "logo.bin"]
    assert ".env" not in patch.read_text() and ".ssh" not in patch.read_text()
    assert git_apply(project, patch).returncode == 0
    assert sorted(snapshot(project)) == [".env", ".ssh/id"] and "lacks .env" in outcome.err


def test_what_a_patch_cannot_carry_is_named(paddock, project):
    script = """mkdir -p .git/hooks dir/.GIT empty; echo x | tee .git/hooks/h dir/.GIT/h git~1 kept
        ln -s /etc/passwd l1; ln -s ../.. dir/l2; ln -s . here; ln -s here/.. l3; ln -s .env l4
        mkfifo pipe; echo >locked; chmod 0 locked"""
    outcome, patch = change(paddock, project, script, "-q")
    left_out = {entry["path"] for entry in outcome.result["workspace"]["left_out"]}
    # An older QEMU makes no FIFO in a share.
    pipe = [] if "mkfifo: " in outcome.err and paddock.in_vm else ["pipe"]
    assert left_out == {*".git dir/.GIT git~1 empty/ l1 dir/l2 l3 l4 locked".split(), *pipe}
    assert outcome.code == 0 and "workspace.patch lacks" in outcome.err
    before = snapshot(project)
    assert git_apply(project, patch).returncode == 0
    assert {*snapshot(project)} - {*before} == {"here", "kept"}


def test_a_path_that_the_host_has_changed_too_is_a_conflict(paddock, project, out):
    box = paddock.open("--workspace", project, "--out", out)
    box.shell(
        "cat dir/sub/d.txt; for f in a.txt dir/c.txt both fine; do echo agent >>$f; done; rm b.txt"
    )
    for name in ["a.txt", "b.txt", "both", "dir/sub/d.txt", "only-host"]:
        (project / name).write_text("the host's\n")
    (project / "dir/c.txt").unlink()
    assert "conflict: a.txt" in paddock.command("diff", box.id).err
    closed, patch, before = box.close(), out / box.id / "workspace.patch", snapshot(project)
    conflicts = closed.result["workspace"]["conflicts"]
    assert conflicts == ["a.txt", "b.txt", "both", "dir/c.txt"] and "4 conflicts" in closed.err
    for name in conflicts:
        assert git_apply(project, patch, f"--include={name}").returncode == 1
    assert git_apply(project, patch, *(f"--exclude={name}" for name in conflicts)).returncode == 0
    assert snapshot(project) == {**before, "fine": (b"agent\n", 0)}
    assert "+line 59\n+agent\n" in patch.read_text()


def test_diff_shows_the_patch_while_the_sandbox_lives(paddock, project, out):
    box = paddock.open("--workspace", project, "--out", out)
    assert paddock.command("diff", box.id).out == ""
    box.shell("echo more >>b.txt")
    (paddock.home / "given").write_text("given\n")
    assert box.put(paddock.home / "given", "dir").code == 0
    live = paddock.command("diff", box.id)
    assert live.code == 0 and "+more" in live.out and "b/dir/given" in live.out
    assert box.close().code == 0 and (out / box.id / "workspace.patch").read_text() == live.out
    assert "has no workspace" in paddock.command("diff", paddock.open().id).err


def test_diff_sends_no_escape_to_a_terminal(paddock, project, terminal):
    box = paddock.open("--workspace", project)
    box.shell("printf '\\033[2Jend\\n' >b.txt")
    assert "\x1b[2J" in paddock.command("diff", box.id).out
    paddock.spawn("diff", box.id, stdout=terminal.slave).wait()
    terminal.expect("end")
    assert "\x1b" not in terminal.seen


def test_a_failure_publishes_no_patch_and_debug_keeps_it(paddock, project):
    outcome, patch = change(paddock, project, "echo more >>b.txt; exit 3")
    assert not patch.exists() and "changes were discarded" in outcome.err
    outcome, _ = change(
        paddock, project, "echo more >>b.txt; exit 3", "--debug", paddock.home / "d"
    )
    assert outcome.code == 3 and "+more" in read_quietly(paddock.home / "d/r/workspace.patch")


@pytest.mark.parametrize(
    "script, words",
    [
        ("head -c 2M /dev/zero >cut; true", "is full"),
        ("truncate -s 1T giant", "larger than the workspace"),
        ("echo forged >/downloads/workspace.patch", "the workspace's patch"),
    ],
)
def test_a_patch_that_would_mislead_is_rejected(paddock, project, script, words):
    rules = paddock.profile(outputs=[{"match": "*.patch"}])
    outcome, patch = change(paddock, project, script, "--scratch=1m", *rules)
    assert outcome.code == 122 and words in outcome.err and not patch.exists()


def test_a_private_project_is_writable_and_git_works_when_it_is_mounted(paddock, project):
    subprocess.run(["chown", "-R", "61001:61001", project], check=True)
    project.chmod(0o700)
    mount = f"--mount={project}/.git:/workspace/.git"
    outcome, patch = change(paddock, project, "echo x >>b.txt; git status --short b.txt", mount)
    assert outcome.out == "?? b.txt\n" and ".git/" not in patch.read_text()


def test_what_cannot_be_a_workspace_is_refused(paddock, project):
    assert "name a folder" in paddock.refusal("--workspace", project / "a.txt")
    assert "refusing to mount" in paddock.refusal("--workspace", "/root")
    assert "sandbox's own" in paddock.refusal(
        "--workspace", project, f"--mount={project}:/workspace"
    )
    assert paddock.output("-w", "/downloads", "--workspace", project, "pwd") == "/downloads\n"


@pytest.mark.parametrize("is_mended", [False, True])
def test_a_file_that_a_full_workspace_has_cut_is_rejected_later(paddock, project, out, is_mended):
    box = paddock.open("--workspace", project, "--scratch=2m", "--out", out)
    box.sh("head -c 1500000 /dev/zero >dir/build; seq 200000 >dir/cut")
    box.shell("rm dir/build")
    assert "dir/cut was being written" in paddock.command("diff", box.id).err
    if is_mended:
        box.shell("seq 200000 >dir/cut")
    closed = box.close()
    assert (closed.code, closed.result["limits_hit"]) == (0 if is_mended else 122, ["scratch"])
    assert ("changes were discarded" in closed.err) != is_mended


def test_the_manuals_ways_to_apply_a_patch_work(paddock, project, out):
    box = paddock.open("--workspace", project / "dir", "--out", out)
    box.shell("echo theirs >c.txt; echo new >new.txt")
    (project / "dir/c.txt").write_text("ours\n")
    patch = f"{box.close().result['out_dir']}/workspace.patch"
    for flags in ["dir --exclude=dir/c.txt", "theirs --include=theirs/c.txt"]:
        subprocess.run(f"git apply --directory={flags} {patch}".split(), cwd=project, check=True)
    texts = [(project / name).read_text() for name in ["dir/new.txt", "dir/c.txt", "theirs/c.txt"]]
    assert texts == ["new\n", "ours\n", "theirs\n"]
