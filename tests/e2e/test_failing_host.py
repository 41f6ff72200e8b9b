"""When the host or a site fails, the deadline holds and the failure is named.

A stopped supervisor is in test_lifecycle.py, and a host with no free uid in test_isolation.py.
A clock that jumps and a power cut are in slow/test_guest_failures.py.
"""

import os
import signal
import subprocess

import pytest

from harness import PYTHON, with_mounts
from internet import OK, SILENT


def on_a_state_disk(paddock, options, *more):
    paddock.state.mkdir(exist_ok=True)
    return with_mounts(f"mount -t tmpfs -o {options} none {paddock.state}", *more)


def test_a_read_only_state_disk_refuses_the_run(paddock):
    message = paddock.refusal(launcher=on_a_state_disk(paddock, "ro"))
    assert "Read-only file system" in message and str(paddock.state) in message


def test_a_full_state_disk_refuses_the_run(paddock):
    fill = f"head -c 64k /dev/zero >{paddock.state}/other"
    assert "No space left" in paddock.refusal(launcher=on_a_state_disk(paddock, "size=64k", fill))
    assert paddock.output("echo", "ran", launcher=on_a_state_disk(paddock, "size=64k")) == "ran\n"


@pytest.mark.parametrize(
    "script, file", [("yes", "output.log"), ("while env true; do :; done", "events")]
)
def test_a_state_disk_that_fills_ends_the_run(paddock, script, file):
    outcome = paddock.sh(script, "--timeout=60", launcher=on_a_state_disk(paddock, "size=64k"))
    assert (outcome.code, outcome.result["reason"]) == (125, "error")
    assert file in outcome.result["detail"] and "No space left" in outcome.result["detail"]


def test_with_any_number_of_descriptors_a_run_is_whole_or_says_why(paddock, net):
    command = ["--allow=http://ok.test", "--keep=page", "curl", "-so/downloads/page", "ok.test"]
    for limit in range(4, 100):
        launcher = ["prlimit", f"--nofile={limit}:4096"]
        outcome = paddock.run("--timeout=60", *command, launcher=launcher)
        if outcome.code == 0:
            break
        assert outcome.code == 125 and "Too many open files" in outcome.err, (limit, outcome)
        assert paddock.command("gc").code == 0 and not paddock.left_behind()
    assert limit > 10 and outcome.result["outputs"][0]["size"] > 0


def test_a_site_that_stalls_meets_the_deadline(paddock, net):
    script = "import socket; s = socket.create_connection(('ok.test', 9)); s.send(b'x'); s.recv(1)"
    outcome = paddock.run("--allow=tcp://ok.test:9", "--timeout=2", PYTHON, "-c", script)
    assert (outcome.code, outcome.result["limits_hit"]) == (124, ["time"])


def test_a_site_that_resets_or_never_answers_is_named(paddock, net):
    """A client that never finishes its request is cut off in the same ten seconds."""
    script = """
bash -c 'exec <>/dev/tcp/ok.test/80; printf GET >&0; cat; echo cut' 2>&1 | tail -1 >/tmp/idle &
for url in ok.test/cut silent.test ok.test:81; do
    curl -so/dev/null -w '%{http_code} %{exitcode}\\n' $url
done
wait; cat /tmp/idle"""
    rules = [f"--allow=http://{site}" for site in ["ok.test", "ok.test:81", "silent.test"]]
    subprocess.run(
        ["ip", "neigh", "replace", SILENT, "lladdr", "2:0:0:0:0:1", "dev", "near"], check=True
    )
    outcome = paddock.sh(
        script, *rules, f"--resolve=silent.test={SILENT}", f"--resolve=ok.test={OK}"
    )
    cut, *rest = outcome.out.splitlines()
    assert cut in ("200 18", "200 56") and rest == ["502 0", "502 0", "cut"]
    found = {(line["host"], line["why"]) for line in outcome.result["network"]["unreachable"]}
    assert found == {("silent.test", "no_connection"), ("ok.test", "no_connection")}


@pytest.mark.parametrize("name", ["gate", "recorder", "init"])
def test_the_deadline_holds_while_a_helper_is_stopped(paddock, name):
    script = (
        "getent hosts a.test >/dev/null; echo ready; read line; getent hosts b.a.test; sleep 99"
    )
    running = paddock.start(
        "--allow=.a.test", "--timeout=2", "--grace=0.2", "sh", "-c", script
    ).ready()
    os.kill(running.part(name), signal.SIGSTOP)
    outcome = running.finish("\n", 30)
    assert (outcome.code, outcome.result["reason"]) == (124, "timeout")
