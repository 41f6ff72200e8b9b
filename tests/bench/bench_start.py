"""Start to teardown, one at a time and many at once."""

import ctypes
import os
import time

import peers
from harness import CLONE_NEWNS
from measure import PADDOCK, interleave, report, spawn, timed

RUN = [PADDOCK, "run", "-q"]


def among_mounts_of(pid, once):
    def enter(namespace):
        assert ctypes.CDLL(None).setns(namespace.fileno(), CLONE_NEWNS) == 0

    def there():
        here = os.getcwd()
        with open("/proc/self/ns/mnt") as ours, open(f"/proc/{pid}/ns/mnt") as theirs:
            enter(theirs)
            elapsed = once()
            enter(ours)
        os.chdir(here)
        return elapsed

    return there


def rate(command, at_once, runs=200):
    def once():
        start = time.perf_counter()
        for number in range(runs + at_once):
            assert number < at_once or os.wait()[1] == 0
            if number < runs:
                spawn(command)
        return runs / (time.perf_counter() - start)

    return once


def run(folder):
    with peers.crun(folder / "crun") as (holder, crun):
        cases = {
            "floor.c": timed(peers.floor()),
            "bubblewrap": timed(peers.bubblewrap()),
            "crun": among_mounts_of(holder, timed(crun)),
            "firejail": timed(peers.firejail()),
            "paddock code": timed([*RUN, "true"]),
            "paddock code, with output": timed([*RUN, "echo"]),
            "paddock browser, allowlist": timed([*RUN, "-p", "browser", "--allow=a.test", "true"]),
        }
        report("Start to teardown of `true`", "ms", interleave(cases, 100, 0.05), "bubblewrap")
    for at_once in [2, 16]:
        commands = {"bubblewrap": peers.bubblewrap(), "paddock": [*RUN, "true"]}
        cases = {name: rate(command, at_once) for name, command in commands.items()}
        report(f"{at_once} at a time", "runs/s", interleave(cases, 5, 1), "bubblewrap")
