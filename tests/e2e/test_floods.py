"""A payload that floods meets a limit, costs Paddock little, and can be killed."""

import fcntl
import os
import signal
import subprocess
import termios
import time
from pathlib import Path

import pytest

from faults.controls import cgroup_limits
from harness import PAYLOADS, PYTHON, living_processes, parts_of, wait_until

# How often to do it, and the limit that it meets.
FLOODS = {
    "output": (2000, "log"),
    "events": (20000, "events"),
    "connections": (6000, "connections"),
    "lookups": (34000, "names"),
    "questions": (12000, "questions"),
    "files": (1000, "downloads"),
    "inodes": (20000, "downloads"),
}
MAX_MEMORY_MB, MAX_DISK_MB = 64, 32
# The supervisor hears of these one by one, up to a cap. The others pass it by.
HEARD_UP_TO_A_CAP = {"events", "questions"}


def flood(paddock, kind, count, **options):
    flags = ["--id=r", "--timeout=100", "--allow=tcp://.ok.test:5432", "-w/app"]
    running = paddock.start(*PAYLOADS, *flags, PYTHON, "flood.py", kind, count, **options)
    wait_until(lambda: living_processes(lambda status: status["Name"] == "flooded"), 90)
    return running


def peak_mb(supervisor):
    parts, pids = [], parts_of(supervisor)
    living_processes(lambda status: int(status["Pid"]) in pids and parts.append(status))
    return sum(int(status["VmHWM"].split()[0]) for status in parts) / 1024


def cpu_ms(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e6


def is_full(pipe):
    waiting = int.from_bytes(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)), "little")
    return waiting > fcntl.fcntl(pipe, fcntl.F_GETPIPE_SZ) - os.sysconf("SC_PAGESIZE") * 2


@pytest.mark.parametrize("kind", FLOODS)
def test_a_flood_is_bounded_and_the_kill_switch_works(paddock, net, kind):
    """But for the flood of output, the caller never reads."""
    count, limit = FLOODS[kind]
    reads = kind == "output"
    running = flood(paddock, kind, count, **{"stdout": subprocess.DEVNULL} if reads else {})
    wait_until(lambda: reads or is_full(running.process.stdout))
    assert peak_mb(running.process.pid) < MAX_MEMORY_MB
    assert os.listdir(f"/proc/{running.process.pid}/task") == [str(running.process.pid)]
    spent = cpu_ms(running.process.pid)
    assert paddock.command("kill", "r").code == 0
    assert running.process.wait(1) == 137
    result = paddock.stored("r")
    assert result["reason"] == "stopped" and limit in result["limits_hit"]
    assert kind in HEARD_UP_TO_A_CAP or spent < result["usage"]["cpu_ms"]
    assert sum(path.stat().st_size for path in paddock.state.rglob("*")) < MAX_DISK_MB << 20


@pytest.mark.parametrize("kind, cap", [("events", 10000), ("questions", 1000)])
def test_past_its_cap_a_flood_no_longer_wakes_the_supervisor(paddock, net, kind, cap):
    running = flood(paddock, kind, 3 * cap, stdout=subprocess.DEVNULL)

    def wakes():
        status = Path(f"/proc/{running.process.pid}/status").read_text()
        return int(status.split("voluntary_ctxt_switches:")[1].split()[0])

    before = wakes()
    time.sleep(0.5)
    assert wakes() - before < 10
    paddock.command("kill", "r")


@pytest.mark.parametrize("number", [signal.SIGQUIT, signal.SIGTERM])
def test_a_signal_works_while_neither_stream_is_read(paddock, number):
    running = flood(paddock, "output", 0, stderr=subprocess.STDOUT)
    wait_until(lambda: is_full(running.process.stdout))
    running.process.send_signal(number)
    assert running.process.wait(30) == 128 + number


def test_the_helpers_have_limits_of_their_own(paddock):
    running = paddock.start("sh", "-c", "echo ready; read line").ready()
    recorder = running.part("recorder")
    limits = {value.split()[0] for _, value in cgroup_limits(Path(f"/proc/{recorder}"))}
    assert {str(512 << 20), "256", "100000"} <= limits
    assert running.finish("\n").code == 0
