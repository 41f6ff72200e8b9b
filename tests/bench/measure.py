"""Interleaved measurements, and their tables."""

import os
import random
import shutil
import statistics
import sys
import time
from pathlib import Path

from harness import BUILD

PADDOCK = str(BUILD / "paddock")


def need(program):
    path = shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin")
    return path or sys.exit(f"{program} is missing; `make bench` installs it")


def spawn(command):
    quiet = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in (0, 1, 2)]
    return os.posix_spawn(command[0], command, os.environ, file_actions=quiet)


def timed(command):
    """A function that runs the command and returns the milliseconds that it took."""
    command = [*map(str, command)]

    def once():
        start = time.perf_counter()
        if os.waitpid(spawn(command), 0)[1]:
            sys.exit(f"this failed: {' '.join(command)}")
        return (time.perf_counter() - start) * 1000

    return once


def interleave(cases, rounds, pause=0.0):
    """Each case's samples. The order changes each round, and the first round is dropped."""
    samples = {name: [] for name in cases}
    shuffler = random.Random(1)
    for _ in range(rounds + 1):
        for name in shuffler.sample([*cases], len(cases)):
            time.sleep(pause)
            samples[name].append(cases[name]())
    return {name: values[1:] for name, values in samples.items()}


def report(title, unit, samples, base):
    print(f"\n{title}\n  {'':34}{'median':>10}{'p99':>10}  {unit:8}ratio to {base}")
    for name, values in samples.items():
        median, p99 = statistics.median(values), sorted(values)[int(len(values) * 0.99)]
        ratio = median / statistics.median(samples[base])
        print(f"  {name:34}{median:10.2f}{p99:10.2f}  {'':8}{ratio:.2f}", flush=True)


def memory_mb(pid, field="Pss"):
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:")) / 1024
