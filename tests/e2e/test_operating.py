"""Detached runs, exec, pause and the desktop."""

import os
import subprocess
import time

import pytest

from harness import PROBE, PYTHON, REPO, living_processes, wait_until
from test_seccomp import CALL, FIXED

# Each command has a cgroup namespace and a leaf of its own.
CONFINEMENT = """readlink /proc/self/ns/[!c]*; sed "s/command-[0-9]*//" /proc/self/cgroup
    cat /proc/self/limits; ls / /proc/$$/fd
    grep -E '^(Uid|Gid|Groups|Cap|NoNew|Seccomp|Umask|SigIgn)' /proc/self/status; env | sort; pwd
    touch /usr/x 2>&1; cat /proc/1/environ 2>&1; echo end"""


@pytest.fixture
def box(paddock):
    """A run called `box` that waits for a line."""
    flags = ["--id", "box", "-e", "A=b", "--pids-limit", "20", *PROBE]
    running = paddock.start(
        *flags, "sh", "-c", f"({CONFINEMENT}) >/tmp/own; echo ready; read x"
    ).ready()
    yield running
    if running.process.poll() is None:
        running.finish("\n")


def test_exec_has_the_payloads_confinement_limits_and_environment(paddock, box):
    own = paddock.command("exec", "box", "cat", "/tmp/own").out
    inside = paddock.command("exec", "box", "--", "sh", "-c", CONFINEMENT).out
    descriptors = [text.partition("/fd:") for text in (own, inside)]
    assert descriptors[0][0].rpartition("/proc")[0] == descriptors[1][0].rpartition("/proc")[0]
    assert own.partition("Umask")[2] == inside.partition("Umask")[2] != ""
    assert descriptors[1][2].split()[:4] == ["0", "1", "2", "Umask:"]
    assert paddock.command("exec", "box", PYTHON, "-c", CALL, *FIXED).out.split() == [
        *FIXED.values()
    ]
    assert paddock.command("exec", "box", "/probe", "forks", "99").out == "forks 18\n"
    assert ["/probe", "forks", "99"] in [
        event["arguments"] for event in paddock.events("box", "exec")
    ]


def test_exec_passes_bytes_statuses_and_terminals(paddock, box, terminal):
    data = os.urandom(3 << 20)
    assert paddock.command("exec", "box", "cat", input=data, text=False).out == data
    assert paddock.command("exec", "box", "sh", "-c", "exit 7").code == 7
    missing = paddock.command("exec", "box", "absent")
    assert missing.code == 127 and "not found inside" in missing.err
    assert paddock.command("exec", "other", "true").code == 125
    terminal.resize(30, 100)
    client = paddock.spawn(
        "exec", "-t", "box", "sh", "-c", "stty size; read x; exit $x", **terminal.options
    )
    terminal.expect("30 100")
    terminal.type("5\r")
    assert client.wait(30) == 5 and paddock.command("logs", "box").out == "ready\n"


def test_exec_may_leave_a_process_behind_and_all_die_with_the_run(paddock, box):
    script = "(sleep 0.5; /bin/touch /tmp/later; sleep 99) >/dev/null 2>&1 & echo started"
    assert paddock.command("exec", "box", "sh", "-c", script).out == "started\n"
    wait_until(lambda: paddock.command("exec", "box", "test", "-e", "/tmp/later").code == 0)
    clients = [paddock.spawn("exec", "box", "/probe", "await", "ready") for _ in range(2)]
    assert [client.stdout.readline() for client in clients] == ["ready\n"] * 2
    clients[0].kill(), clients[0].wait()
    wait_until(lambda: len(living_processes(lambda status: status["Name"] == "probe")) == 1)
    assert box.finish("\n").code == 0 and clients[1].wait(30) == 137


@pytest.mark.parametrize("end, code", [("stop", 143), ("kill", 137)])
def test_a_paused_run_stands_still_and_can_be_ended(paddock, end, code):
    script = "echo ready; while :; do echo tick; sleep 0.02; done"
    running = paddock.start("--id", "r", "--timeout", "3s", "sh", "-c", script).ready()

    def ticks_in(seconds):
        time.sleep(0.1)
        before = paddock.command("logs", "r").out
        time.sleep(seconds)
        return paddock.command("logs", "r").out != before

    assert paddock.command("pause", "r").code == 0 and paddock.json("ps")[0]["state"] == "paused"
    assert (
        not ticks_in(3 if end == "stop" else 0.2)
        and "paused" in paddock.command("exec", "r", "true").err
    )
    assert paddock.command("resume", "r").code == 0 and ticks_in(0.2)
    paddock.command("pause", "r"), paddock.command(end, "r")
    assert running.finish().code == code


def test_detach_returns_once_the_run_is_up(paddock):
    outcome = paddock.command("run", "-d", "--display", "sleep", "99")
    run_id = outcome.out.strip()
    assert paddock.command("exec", run_id, "xdotool", "getdisplaygeometry").out == "1290 810\n"
    assert (
        paddock.command("kill", run_id).code == 0 and paddock.stored(run_id)["reason"] == "stopped"
    )
    refused = paddock.command("run", "-d", "--mount", "/absent", "true")
    assert (refused.code, refused.out) == (125, "") and "/absent" in refused.err


def test_the_example_types_into_the_desktop_and_reads_the_screen(paddock):
    env = {**paddock.env, "PADDOCK": paddock.program}
    out = subprocess.check_output(
        [REPO / "examples/desktop.py", "123abc"], env=env, text=True, timeout=100
    )
    assert out == "the screen shows #123abc\n"
