"""Start to teardown, one at a time and many at once."""

import contextlib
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


@contextlib.contextmanager
def if_available(name):
    try:
        yield
    except peers.Unavailable as reason:
        print(f"\n{name} is left out: {reason}")


def one_at_a_time(folder, program):
    command = [f"/usr/bin/{program}"]
    with contextlib.ExitStack() as stack:
        holder = stack.enter_context(peers.mounts_for_crun())

        def crun(name, cgroup=None):
            bundle = peers.crun_bundle(folder / name, command=command, cgroup=cgroup)
            return among_mounts_of(holder, timed(bundle))

        cases = {"floor.c": timed(peers.floor())} if program == "true" else {}
        cases["bubblewrap"] = timed(peers.bubblewrap(*command))
        cases["crun"] = crun("crun")
        with if_available("crun with limits"):
            cgroup = stack.enter_context(peers.cgroup_for_crun())
            cases["crun, limits and seccomp"] = crun("limited", cgroup)
        cases["firejail"] = timed(peers.firejail(*command))
        with if_available("sandbox-runtime"):
            srt = peers.sandbox_runtime(folder / "srt", *command)
            cases["sandbox-runtime, allowlist"] = timed(srt)
        cases["paddock code"] = timed([*RUN, program])
        cases["paddock browser, allowlist"] = timed(
            [*RUN, "-p", "browser", "--allow=a.test", program]
        )
        report(
            f"Start to teardown of `{program}`", "ms", interleave(cases, 100, 0.05), "bubblewrap"
        )


def run(folder):
    for program in ["true", "echo"]:
        one_at_a_time(folder / program, program)
    for at_once in [2, 16]:
        commands = {"bubblewrap": peers.bubblewrap(), "paddock": [*RUN, "true"]}
        cases = {name: rate(command, at_once) for name, command in commands.items()}
        report(f"{at_once} at a time", "runs/s", interleave(cases, 5, 1), "bubblewrap")
