"""The process and the recorder that an open sandbox keeps ready for its next command."""

import os
import signal

import pytest

from harness import PROBE, children_of, living_processes, monitor_of, wait_until

STATE = """grep -E '^(Uid|Gid|Groups|Cap...|NoNewPrivs|Seccomp.*|Sig(Blk|Ign)|Umask):' \
    /proc/self/status; ls /proc/self/fd; cat /proc/self/limits /proc/self/oom_score_adj
readlink /proc/self/ns/[imnpu]*; env | sort; pwd; /probe device /tmp/node"""


def spares():
    return living_processes(lambda status: status["Name"] == "paddock-spare")


def await_spare(box):
    box.shell("true")
    [spare] = wait_until(spares)
    return spare


def test_a_command_in_the_spare_process_is_confined_like_any_other(paddock):
    box = paddock.open(*PROBE)
    flags = ["-e", "A=b", "-w", "/tmp"]
    first = box.sh(STATE, *flags)
    spare = await_spare(box)
    inner_pid = open(f"/proc/{spare}/status").read().partition("NSpid:")[2].split()[1]
    second = box.sh(f"echo $$; {STATE}", *flags)
    assert second.out == f"{inner_pid}\n{first.out}" and "Seccomp:\t2" in first.out
    assert sum(event["path"].endswith("sh") for event in box.events("exec")) == 3
    assert box.close().code == 0


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP, signal.SIGTERM])
def test_a_spare_process_that_gets_a_signal_costs_no_command(paddock, number):
    box = paddock.open()
    os.kill(await_spare(box), number)
    assert box.shell("echo ran") == "ran\n"
    os.kill(await_spare(box), number)
    assert box.close().code == 0


def test_the_payload_cannot_read_or_trace_the_spare_process(paddock):
    box = paddock.open()
    look = """until pid=$(pgrep paddock-spare); do sleep .01; done
        for pid in $pid self; do ls /proc/$pid/fd >/dev/null 2>&1; printf $? >>/tmp/seen; done"""
    box.sh(f"({look}) >/dev/null 2>&1 &")
    box.shell("true")
    wait_until(lambda: box.get("/tmp/seen", paddock.home / "seen").code == 0)
    wait_until(lambda: box.shell("cat /tmp/seen") == "20")
    assert box.close().code == 0


def test_a_bad_command_or_folder_is_reported_as_ever(paddock):
    box = paddock.open()
    for words, flags, code, cause in [
        (["absent"], [], 127, "not found"),
        (["/etc/passwd"], [], 126, "/etc/passwd"),
        (["true"], ["-w", "/absent"], 125, "cannot start in /absent"),
        (["sleep", "9"], ["--timeout=0.1"], 124, "took longer"),
    ]:
        await_spare(box)
        outcome = box.exec(*words, flags=flags)
        assert outcome.code == code and cause in outcome.err, outcome
    await_spare(box)
    assert box.exec("sh", "-c", "echo ${#0}", "x" * 100_000).out == "100000\n"
    assert box.close().code == 0


def test_a_recorder_that_is_kept_carries_nothing_over(paddock):
    def recorders():
        return {*children_of(monitor_of(paddock.json("ps")[0]["pid"]), "paddock-recorder")}

    box = paddock.open("--secret=WORD", env={"WORD": "hidden-word"})
    await_spare(box)
    kept = recorders()
    outputs = [box.sh(script) for script in ["echo hidden-word", "printf hidden-", "echo word"]]
    assert [outcome.out for outcome in outputs] == ["[REDACTED]\n", "hidden-", "word\n"]
    assert ["altered" in outcome.err for outcome in outputs] == [True, False, False]
    assert box.sh("echo hidden-word", "--raw").out == "hidden-word\n"
    assert box.sh("echo hidden-word >&2").err == "[REDACTED]\n"
    assert box.sh("cat", input="text").out == "text" and box.shell("cat") == ""
    await_spare(box)
    assert len(recorders()) == len(kept) == 2
    os.kill(max(recorders()), signal.SIGKILL)
    wait_until(lambda: len(recorders()) == 1)
    assert box.shell("echo ran") == "ran\n" and box.close().code == 0
