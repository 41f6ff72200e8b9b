"""What the payload is, and what it can see."""

import os
import socket
import subprocess

import pytest

from harness import PYTHON, with_mounts

NAMESPACES = ["user", "mnt", "pid", "ipc", "net", "uts", "cgroup"]


def status_of(text):
    return {k: v.strip() for k, v in (line.split(":", 1) for line in text.splitlines())}


def test_it_has_every_namespace_to_itself(paddock):
    paths = [f"/proc/self/ns/{name}" for name in NAMESPACES]
    inside = paddock.output("readlink", *paths).split()
    assert len(inside) == 7 and not {*inside} & {os.readlink(path) for path in paths}


@pytest.mark.parametrize("profile", ["code", "browser"])
def test_it_has_no_privilege(paddock, profile):
    status = status_of(
        paddock.output("-p", profile, "cat", "/proc/self/status", extra_groups=[4, 27])
    )
    assert {int(status[f"Cap{kind}"], 16) for kind in ["Inh", "Prm", "Eff", "Bnd", "Amb"]} == {0}
    assert (status["NoNewPrivs"], status["Seccomp"], status["Groups"]) == ("1", "2", "")
    assert {*status["Uid"].split(), *status["Gid"].split()} == {"1000"}


def test_it_sees_no_files_of_the_host(paddock, tmp_path):
    (tmp_path / "secret").write_text("x")
    paths = [tmp_path, "/etc/shadow", "/etc/machine-id", "/root", "/run/paddock", "/usr"]
    paths += ["/sys/class", "/sys/kernel", "/sys/firmware"]
    script = 'for p; do if test -e "$p"; then echo "$p"; fi; done'
    assert paddock.output("sh", "-c", script, "sh", *paths) == "/usr\n"
    assert paddock.shell("cut -d: -f1 /etc/passwd; hostname").split() == [
        *["root", "agent", "nobody"],
        "paddock",
    ]


def test_it_writes_only_to_its_scratch_places(paddock):
    places = "/ /etc /usr /dev /run /home /var /tmp /home/agent /downloads /dev/shm"
    script = f"for d in {places}; do if touch $d/x 2>/dev/null; then echo $d; fi; done"
    assert paddock.shell(script).split() == ["/tmp", "/home/agent", "/downloads", "/dev/shm"]


def test_downloads_cannot_be_executed(paddock):
    script = "for d in /tmp ~ /downloads; do cp /bin/true $d; $d/true && echo $d; done; true"
    assert paddock.sh(script).out.split() == ["/tmp", "/home/agent"]


def test_it_sees_only_its_own_processes(paddock):
    assert paddock.shell("cd /proc; echo [0-9]*") == "1 2\n"


def test_init_is_out_of_reach(paddock):
    outcome = paddock.sh("cat /proc/1/environ; ls /proc/1/fd; kill -9 1; ls /proc/self/fd")
    assert outcome.err.count("Permission denied") == 2 and "not permitted" in outcome.err
    assert outcome.code == 0


def test_proc_tells_nothing_of_the_host(paddock):
    script = "cat /proc/cmdline /proc/kallsyms /proc/keys; grep -c MemTotal /proc/meminfo"
    assert paddock.shell(script) == "1\n"


def test_its_environment_is_what_the_profile_names(paddock):
    flags = ["--id", "one", "-e", "A=b=c", "-e", "PASSED", "-e", "ABSENT"]
    text = paddock.output(*flags, "env", env={"PASSED": "yes", "SECRET": "no"})
    variables = dict(line.split("=", 1) for line in text.splitlines())
    assert "/usr/bin" in variables.pop("PATH").split(":")
    assert variables == {
        **{"HOME": "/home/agent", "LANG": "C.UTF-8", "TZ": "UTC", "PADDOCK_RUN_ID": "one"},
        **{"A": "b=c", "PASSED": "yes"},
    }


def test_it_gets_no_descriptor_of_the_caller(paddock, tmp_path):
    with open(tmp_path / "input", "w+") as file:
        script = "ls /proc/$$/fd; readlink /proc/$$/fd/* || true"
        words = paddock.shell(script, stdin=file, pass_fds=[file.fileno()]).split()
    assert words[:3] == ["0", "1", "2"]
    assert [word[:5] for word in words[3:]] == ["pipe:"] * 3


def test_it_inherits_no_process_state(paddock):
    caller = "umask 077; ulimit -S -n 100; ulimit -S -v 8000000; trap '' INT PIPE CHLD"
    launcher = ["bash", "-c", f'{caller}; exec chrt -R -b 0 setarch -R "$@"', "bash"]
    status = status_of(paddock.output("cat", "/proc/self/status", launcher=launcher))
    assert (status["Umask"], int(status["SigIgn"], 16), int(status["SigBlk"], 16)) == ("0022", 0, 0)
    script = "ulimit -v; cat /proc/self/personality; ulimit -n"
    space, personality, files = paddock.shell(script, launcher=launcher).split()
    assert (space, personality) == ("unlimited", "00000000") and int(files) >= 1024


def test_nothing_is_left_of_the_previous_run(paddock):
    listing = "find /tmp ~ /downloads /dev/shm -type f | wc -l; ipcs -m | grep -c ^0x || true"
    making = "for d in /tmp ~ /downloads /dev/shm; do touch $d/x; done; ipcmk -M 64 >/dev/null"
    assert paddock.shell(f"{making}; {listing}").split() == ["4", "1"]
    assert paddock.shell(listing).split() == ["0", "0"]


SERVER = """
import socket, sys
local, port = socket.socket(socket.AF_UNIX), socket.create_server(("127.0.0.1", 80))
local.bind("\\0shared"), local.listen(), open("/tmp/mark", "w").close()
print("ready", flush=True)
"""

CLIENT = """
import os, socket
print(os.path.exists("/tmp/mark"), socket.socket(socket.AF_UNIX).connect_ex("\\0shared") == 0,
      socket.socket().connect_ex(("127.0.0.1", 80)) == 0, flush=True)
"""
HOST_UID = "print(open('/proc/self/uid_map').read().split()[1])"


def test_two_runs_cannot_see_each_other(paddock):
    first = paddock.start(PYTHON, "-c", f"{SERVER}sys.stdin.read()\n{CLIENT}{HOST_UID}").ready()
    *seen, uid = paddock.python(CLIENT + HOST_UID).split()
    *own, first_uid = first.finish().out.split()
    assert (seen, own) == (["False"] * 3, ["True"] * 3)
    assert uid != first_uid


def test_local_sockets_work_and_the_hosts_are_unreachable(paddock):
    with socket.socket(socket.AF_UNIX) as local, socket.create_server(("127.0.0.1", 80)):
        local.bind("\0shared")
        local.listen()
        outside = subprocess.check_output([PYTHON, "-c", CLIENT], text=True)
        assert outside.split()[1:] == ["True", "True"]
        assert paddock.python(CLIENT).split()[1:] == ["False", "False"]
    options = """
s = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
s.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1), s.bind("/tmp/socket")
"""
    assert paddock.python(SERVER + options + CLIENT).split() == ["ready", "True", "True", "True"]


def test_ids_of_accounts_and_subordinate_ranges_are_never_leased(paddock, tmp_path):
    (tmp_path / "subuid").write_text("someone:2100000000:800\n")
    (tmp_path / "passwd").write_text("root:x:0:0::/root:\nother:x:2100000803:1::/:\n")
    files = [f"mount --bind {tmp_path}/{name} /etc/{name}" for name in ["subuid", "passwd"]]
    assert int(paddock.python(HOST_UID)) < 2100000800
    assert int(paddock.python(HOST_UID, launcher=with_mounts(*files))) == 2100000808
    (tmp_path / "subuid").write_text("someone:2000000000:200000000\n")
    assert "PADDOCK_UID_BASE" in paddock.refusal(launcher=with_mounts(*files))
    moved = {"PADDOCK_UID_BASE": "700000"}
    assert int(paddock.python(HOST_UID, launcher=with_mounts(*files), env=moved)) < 800000


def test_no_mount_reaches_a_host_whose_mounts_are_shared(paddock, tmp_path):
    script = (
        'mount --make-rshared /; wc -l </proc/self/mountinfo; "$@"; wc -l </proc/self/mountinfo'
    )
    launcher = ["unshare", "-m", "sh", "-ec", script, "sh"]
    flags = ["--mount", f"{tmp_path}:/usr/local/app"]
    before, after = paddock.output(*flags, "true", launcher=launcher).split()
    assert before == after
