"""What the sandbox costs a payload, and an emergency stop. Outside has the same cgroup limits."""

import os
import select
import signal
import subprocess
import time

import peers
from harness import BROWSER, BUILD, PROBE, children_of, living_processes, monitor_of
from measure import PADDOCK, interleave, memory_mb, report

INSIDE = [PADDOCK, "run", "-q", "--cpus=2", "--memory=2g", "--pids-limit=1024"]


def printed(*command):
    return lambda: float(subprocess.check_output(command, stdin=subprocess.DEVNULL))


def first_process(started):
    parents = {*map(str, [started, *children_of(started, "paddock-monitor")])}

    def is_first(status):
        return status["PPid"] in parents and status["NSpid"].split()[1:] == ["1"]

    return living_processes(is_first)[0]


def stopping(command, stop):
    """A PID 1 ends only when every other process in its namespace is gone."""

    def once():
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([*command, "node", "app/tabs.js", "10"], **pipes) as run:
            assert run.stdout.readline()
            first = first_process(run.pid)
            time.sleep(1)
            with open(os.pidfd_open(first)) as end:
                start = time.perf_counter()
                stop(run.pid, first)
                select.select([end], [], [])
                return (time.perf_counter() - start) * 1000

    return once


def footprint(command):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*command, "node", "app/tabs.js", "1"], **pipes) as run:
        assert run.stdout.readline()
        time.sleep(2)
        inside = living_processes(lambda status: int(status["Uid"].split()[1]) >= 2100000000)
        return sum(map(memory_mb, [monitor_of(run.pid), *inside]))


def run(folder):
    with peers.limited(2, 2 << 30, 1024) as limits:
        for title, launcher, steps in [
            ("A CPU-bound payload", [], ["compute", "100"]),
            ("A syscall-bound payload", [BUILD / "allow-all"], ["calls", "500"]),
        ]:
            cases = {
                "outside": printed(*limits, *launcher, BUILD / "probe", *steps),
                "paddock": printed(*INSIDE, *PROBE, "/probe", *steps),
            }
            report(title, "ms", interleave(cases, 30), "outside")
        places = {
            "outside": [*limits, *peers.as_a_user(folder)],
            "paddock": [*INSIDE, *BROWSER, "-w", "/"],
        }
        cases = {name: printed(*how, "node", "app/tabs.js", "1") for name, how in places.items()}
        report("Chromium, launch to first page", "ms", interleave(cases, 15), "outside")
        stops = {
            "outside": lambda parent, first: os.kill(first, signal.SIGKILL),
            "paddock": lambda parent, first: os.kill(parent, signal.SIGQUIT),
        }
        cases = {name: stopping(places[name], stop) for name, stop in stops.items()}
        report("Emergency stop of ten tabs", "ms", interleave(cases, 7), "outside")
        print(f"\nA run with one tab, PSS: {footprint(places['paddock']):.0f} MB")
