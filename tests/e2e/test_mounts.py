"""People's own files and runtimes."""

import os
import shutil
import socket
import subprocess
import tempfile

import pytest

from harness import PYTHON, with_mounts


def make_private(top, uid=4321):
    for path in [top, *top.rglob("*")]:
        os.chown(path, uid, uid + path.is_file(), follow_symlinks=False)
        if not path.is_symlink():
            path.chmod(path.stat().st_mode & 0o700)


@pytest.fixture
def project(tmp_path):
    top = tmp_path / "my project, v1"
    (top / "src").mkdir(parents=True)
    (top / "src/file").write_text("hello\n")
    return top


def test_a_private_directory_is_readable_and_not_writable(paddock, project):
    make_private(project)
    outcome = paddock.sh("cat /app/src/file; touch /app/new", "--mount", f"{project}:/app")
    assert outcome.out == "hello\n" and "Read-only" in outcome.err


@pytest.mark.parametrize("target", ["/f", "/usr/local/share/f", "/bin/f", "/etc/f", "/tmp/a/f"])
def test_a_single_file_goes_anywhere(paddock, project, target):
    make_private(project)
    if paddock.laptop and target.startswith(("/usr", "/bin")) and os.path.ismount("/usr/local/bin"):
        assert "only root can add one" in paddock.refusal(f"--mount={project}/src/file:{target}")
        return
    assert paddock.output("--mount", f"{project}/src/file:{target}:ro", "cat", target) == "hello\n"
    assert not os.path.exists(target)


def test_a_mount_keeps_its_path_by_default(paddock, project):
    flags = ["--mount", "src", "-w", project / "src"]
    assert paddock.output(*flags, "cat", "file", cwd=project) == "hello\n"


def test_a_mount_inside_another_follows_no_link_and_changes_nothing(paddock, project, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (project / "link").symlink_to(tmp_path / "elsewhere")
    flags = ["--mount", f"{project}/src:/app/link/data", "--mount", f"{project}:/app"]
    assert paddock.shell("cat /app/link/data/file /app/src/file", *flags) == "hello\n" * 2
    assert not os.listdir(tmp_path / "elsewhere")


def test_sockets_fifos_and_devices_under_a_mount_lead_nowhere(paddock, project):
    script = """
import os, socket, sys
def works(action):
    try:
        action()
    except OSError:
        return False
    return True
os.chdir(sys.argv[1])
print(works(lambda: socket.socket(socket.AF_UNIX).connect("socket")),
      works(lambda: os.open("fifo", os.O_WRONLY | os.O_NONBLOCK)), works(lambda: open("zero")))
"""
    os.mkfifo(project / "fifo")
    os.mknod(project / "zero", 0o20666, os.makedev(1, 5))
    reader = os.open(project / "fifo", os.O_RDONLY | os.O_NONBLOCK)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(project / "socket"))
        server.listen()
        outside = subprocess.check_output([PYTHON, "-c", script, project], text=True)
        inside = paddock.output("--mount", f"{project}:/app", PYTHON, "-c", script, "/app")
    os.close(reader)
    assert outside.startswith("True True") and inside == "False False False\n"
    for name in ["socket", "fifo", "zero"]:
        assert "socket, FIFO or device" in paddock.refusal("--mount", f"{project}/{name}:/x")


def test_secrets_at_the_top_are_hidden_unless_named(paddock, project):
    (project / ".git").mkdir()
    for name in [".env", ".env.local", ".npmrc", ".netrc", ".git/config", ".gitignore"]:
        (project / name).write_text(name)
    outcome = paddock.run("--mount", f"{project}:/app", "ls", "-A", "/app")
    assert outcome.out.split() == [".gitignore", "src"]
    assert "/app/.env, /app/.env.local, /app/.git, /app/.netrc, /app/.npmrc" in outcome.err
    flags = ["--mount", f"{project}:/app", "--mount", f"{project}/.env:/app/.env"]
    outcome = paddock.run(*flags, "cat", "/app/.env")
    assert outcome.out == ".env" and "/app/.env," not in outcome.err


@pytest.mark.parametrize(
    "source", ["/", "/proc", "/proc/sys", "/sys", "/run", "/dev", "/etc", "/root", "/home"]
)
def test_the_hosts_own_places_are_refused(paddock, tmp_path, source):
    (tmp_path / "link").symlink_to(source)
    for spelling in [source, tmp_path / "link", f"/usr/..{source}/"]:
        assert "refusing to mount" in paddock.refusal("--mount", f"{spelling}:/x")


def test_homes_credentials_and_the_state_directory_are_refused(paddock, tmp_path):
    for name in [".ssh", ".aws/cache", ".config/gcloud", "code"]:
        (tmp_path / name).mkdir(parents=True)
    home = {"HOME": str(tmp_path)}
    assert "whole home" in paddock.refusal("--mount", f"{tmp_path}:/x", env=home)
    for name in [".ssh", ".aws/cache", ".config/gcloud", ".config"]:
        assert "credentials" in paddock.refusal("--mount", f"{tmp_path}/{name}:/x", env=home)
    assert paddock.run("--mount", f"{tmp_path}/code:/x", "true", env=home).code == 0
    for path in [paddock.state, paddock.state / "runs", paddock.home]:
        assert "state directory" in paddock.refusal("--mount", f"{path}:/x")


@pytest.mark.parametrize(
    "target", ["/", "/proc/x", "/downloads", "/downloads/x", "/tmp", "/a/../usr", "/lib", "app"]
)
def test_the_sandboxs_own_places_are_no_targets(paddock, project, target):
    error = paddock.refusal("--mount", f"{project}:{target}")
    assert "sandbox's own" in error or "absolute" in error


def test_wrong_mounts_are_explained(paddock, project):
    assert "No such file" in paddock.refusal("--mount", f"{project}/absent:/x")
    assert "read-only" in paddock.refusal("--mount", f"{project}:/x:rw")
    flags = ["--mount", f"{project}/src/file:/x", "--mount", f"{project}:/x/y"]
    assert "/x is a file" in paddock.refusal(*flags)


@pytest.mark.root_only("a user makes no idmapped mount")
def test_a_filesystem_without_idmaps_is_readable_or_refused(paddock, project):
    making = [f"mount -t ramfs none '{project}'", f"echo hello >'{project}/file'"]
    flags = ["--mount", f"{project}:/app"]
    assert paddock.output(*flags, "cat", "/app/file", launcher=with_mounts(*making)) == "hello\n"
    error = paddock.refusal(*flags, launcher=with_mounts("umask 077", *making))
    assert f"{project}/file" in error and "chmod" in error


@pytest.mark.parametrize("how", ["--symlinks", "--copies"])
def test_a_virtualenv_brings_its_interpreter_from_a_private_home(paddock, tmp_path, how):
    home, real = tmp_path / "home", os.path.realpath(PYTHON)
    version = os.path.basename(real)
    base = home / ".pyenv/versions/3.x.1"
    (base / "bin").mkdir(parents=True)
    (base / "lib" / version).mkdir(parents=True)
    shutil.copy(real, base / "bin")
    for entry in os.scandir(f"/usr/lib/{version}"):
        (base / "lib" / version / entry.name).symlink_to(entry.path)
    base.with_name("3.x").symlink_to("3.x.1")
    venv = home / "project/.venv"
    interpreter = base.with_name("3.x") / "bin" / version
    subprocess.run([interpreter, "-m", "venv", "--without-pip", how, venv], check=True)
    (venv / "lib" / version / "site-packages/mine.py").write_text("import sys; p = sys.base_prefix")
    (home / "diary").write_text("private")
    make_private(home)

    script = f"import mine, os; print(os.path.realpath(mine.p), os.path.exists('{home}/diary'))"
    assert paddock.output("--runtime", venv, "python", "-c", script) == f"{base} False\n"
    outcome = paddock.run(venv / "bin/python")
    assert outcome.code == 127 and f"--runtime {venv}" in outcome.err


def test_a_prefix_comes_first_in_path(paddock, project):
    assert "no bin directory" in paddock.refusal("--runtime", project)
    (project / "bin").mkdir()
    (project / "bin/node").write_text("#!/bin/sh\necho mine")
    (project / "bin/node").chmod(0o700)
    assert paddock.output("--runtime", project, "node") == "mine\n"


@pytest.mark.root_only("the user would own the tree")
def test_another_root_tree_takes_the_place_of_usr(paddock, project):
    (project / "bin").mkdir()
    (project / "etc").mkdir()
    shutil.copy("/bin/busybox", project / "bin")
    (project / "etc/own").write_text("own\n")
    (project / "etc/shadow").touch(0o600)
    script = "busybox cat /etc/own /etc/hostname /etc/shadow; test -e /usr || echo no usr"
    outcome = paddock.run("--root", project, "busybox", "sh", "-c", script)
    assert outcome.out == "own\npaddock\nno usr\n" and "Permission denied" in outcome.err
    assert "refusing" in paddock.refusal("--root", "/")


def test_a_c_program_compiles_and_runs(paddock):
    source = '#include <stdio.h>\nint main(void) { printf("%d", 6 * 7); }'
    assert paddock.shell("cc -xc - && ./a.out", input=source) == "42"


@pytest.mark.parametrize(
    "text, mode, code, message",
    [
        ("#!/opt/lang/bin/lang\n", 0o755, 127, "needs /opt/lang/bin/lang"),
        ("#!/bin/sh\r\necho\r\n", 0o755, 127, "Windows line endings"),
        ("#!/bin/sh\nabsent\n", 0o755, 127, "--mount"),
        ("#!/bin/sh\n", 0o644, 126, "Permission denied"),
        ("exit 9\n", 0o755, 9, "status 9"),
    ],
)
def test_a_command_that_cannot_run_says_why(paddock, project, text, mode, code, message):
    (project / "tool").write_bytes(text.encode())
    (project / "tool").chmod(mode)
    outcome = paddock.run("--mount", f"{project}:/app", "/app/tool")
    assert (outcome.code, outcome.result["reason"]) == (code, "exited")
    assert message in outcome.err


def test_a_missing_command_names_the_flag_that_adds_it(paddock, project):
    outcome = paddock.run("-q", "./src/file", cwd=project)
    assert outcome.code == 127 and f"--mount {project}/src" in outcome.err
    assert "absent was not found inside" in paddock.run("absent").err


@pytest.mark.root_only("the folder is root's")
def test_a_virtualenv_may_lie_in_var_tmp(paddock):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as venv:
        subprocess.run([PYTHON, "-m", "venv", "--without-pip", venv], check=True)
        script = "import sys; print(sys.prefix)"
        assert paddock.output("--runtime", venv, "python", "-c", script) == f"{venv}\n"


def test_the_note_on_hidden_names_advises_only_a_mount_that_works(paddock, project):
    (project / ".ssh").mkdir()
    (project / ".env").touch()
    notes = paddock.run("--mount", f"{project}:/app", "true").err
    assert "/app/.env (to show one, --mount it by name)" in notes
    assert "/app/.ssh (credentials cannot be mounted" in notes
