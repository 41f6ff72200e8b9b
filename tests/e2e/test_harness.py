"""The checks that follow every test notice what they are there for."""

import os
import shutil
import signal

import pytest

from harness import SANITIZED, SanitizerReports, lease_holders
from programs import PROGRAMS


def test_the_leak_check_runs_although_a_run_is_unfinished(paddock):
    crashed, unfinished = (paddock.start("sh", "-c", "echo ready; sleep 99").ready() for _ in "ab")
    crashed.process.kill()
    crashed.process.wait()
    assert any("/slots/" in str(trace) for trace in paddock.finish())
    assert unfinished.finish().result["reason"] == "stopped"


def test_a_detached_run_that_is_stopped_is_ended_and_leaves_nothing(paddock):
    others = lease_holders()
    assert paddock.command("run", "-d", "--id=left", "sleep", "99").code == 0
    [supervisor] = lease_holders() - others
    os.kill(supervisor, signal.SIGSTOP)
    assert not paddock.finish() and paddock.stored("left")["reason"] == "stopped"


@pytest.mark.parametrize(
    "helper, words",
    [
        ("overrunning", "AddressSanitizer: heap-buffer-overflow"),
        ("overflowing", "signed integer overflow"),
    ],
)
def test_a_sanitizers_report_from_a_confined_helper_is_noticed(paddock, tmp_path, helper, words):
    for name in PROGRAMS:
        shutil.copy(SANITIZED / name, tmp_path)
    shutil.copy(SANITIZED / f"{helper}-helper", tmp_path / "paddock-gate")
    paddock.program, reports = tmp_path / "paddock", SanitizerReports(tmp_path)
    outcome = paddock.run("--allow=ok.test", "sh", "-c", "getent hosts ok.test; sleep 30")
    assert words not in outcome.err and words in reports.read()
