"""Idle runs: their memory and wake-ups, and a start among many of them or many old records."""

import contextlib
import os
import re
import resource
import statistics
import subprocess
import time
from pathlib import Path

import peers
from harness import living_processes, parts_of
from measure import PADDOCK, interleave, memory_mb, report, timed

RUN = [PADDOCK, "run", "-q"]
USE_THE_GATE = "getent hosts a.test >/dev/null; "


def idle_run(*flags, first=""):
    command = [*RUN, "--timeout=1h", *flags, "sh", "-c", f"{first}echo; read line"]
    run = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert run.stdout.readline()
    return run


def wake_ups(pids):
    threads = (path for pid in pids for path in Path(f"/proc/{pid}/task").glob("*/status"))
    return sum(
        int(n) for path in threads for n in re.findall(r"switches:\t(\d+)", path.read_text())
    )


def idling():
    print(f"\n{'An idle run':36}{'PSS, MB':>10}  wake-ups in 10 s")
    for name, flags, first in [("code", [], ""), ("gate", ["--allow=a.test"], USE_THE_GATE)]:
        with idle_run(*flags, first=first) as run:
            time.sleep(1)
            parts = parts_of(run.pid)
            before = wake_ups(parts)
            time.sleep(10)
            print(f"  {name:34}{sum(map(memory_mb, parts)):10.2f}  {wake_ups(parts) - before}")
        with contextlib.ExitStack() as stack:
            runs = [stack.enter_context(idle_run(*flags, first=first)) for _ in range(10)]
            time.sleep(1)
            parts = [part for run in runs for part in parts_of(run.pid)]
            print(f"  {name + ', each of ten':34}{sum(map(memory_mb, parts)) / 10:10.2f}")


def kernel_mb():
    fields = dict(line.split(":") for line in Path("/proc/meminfo").read_text().splitlines())
    names = ["SUnreclaim", "KernelStack", "PageTables", "Percpu"]
    return sum(int(fields[name].split()[0]) for name in names) / 1024


def crowding():
    """A crowd cannot be interleaved with its absence, so bubblewrap shows the machine's drift."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
    cases = {"paddock": timed([*RUN, "true"]), "bubblewrap": timed(peers.bubblewrap())}
    print("\nRuns alive   start, ms   to none   to bubblewrap   PSS each, MB   kernel each, MB")
    with contextlib.ExitStack() as stack:
        runs, empty, alone = [], kernel_mb(), None
        for count in [0, 1, 10, 100, 500]:
            runs += [stack.enter_context(idle_run()) for _ in range(count - len(runs))]
            time.sleep(3)
            kernel, parents = kernel_mb() - empty, {str(run.pid) for run in runs}
            parents |= {*map(str, living_processes(lambda status: status["PPid"] in parents))}
            parts = living_processes(lambda status: parents & {status["Pid"], status["PPid"]})
            memory = sum(map(memory_mb, parts))
            ours, theirs = map(statistics.median, interleave(cases, 60, 0.05).values())
            alone, each = alone or ours, max(count, 1)
            print(
                f"{count:10}{ours:12.2f}{ours / alone:10.2f}{ours / theirs:16.2f}"
                f"{memory / each:15.2f}{kernel / each:18.2f}"
            )


def copy_record(state, count):
    [model] = (state / "runs").iterdir()
    files = {path.name: path.read_bytes() for path in model.iterdir()}
    for number in range(count):
        record = model.with_name(f"old-{number}")
        record.mkdir()
        for name, data in files.items():
            (record / name).write_bytes(data.replace(model.name.encode(), record.name.encode()))
    os.sync()


def old_records(folder):
    def in_state(name):
        once = timed([*RUN, "true"])

        def there():
            os.environ["PADDOCK_STATE_DIR"] = str(folder / name)
            return once()

        return there

    cases = {"none": in_state("few"), "100,000 records": in_state("many")}
    cases["100,000 records"]()
    copy_record(folder / "many", 100000)
    report("A start among old records", "ms", interleave(cases, 100, 0.05), "none")


def run(folder):
    idling()
    crowding()
    old_records(folder)
