"""From Python: a command in an open sandbox and in one from a pool, and what idle ones take."""

import contextlib
import os
import subprocess
import time

import paddock as sdk
import peers
from harness import descendants, read_quietly
from measure import interleave, memory_mb, report

ECHO = ["/usr/bin/echo", "hello"]


def time_of(action):
    start = time.perf_counter()
    assert action().stdout == b"hello\n"
    return (time.perf_counter() - start) * 1000


def from_pool(pool, use):
    """Closing and refilling are not timed, and are over before the next case."""
    start = time.perf_counter()
    with pool.take() as box:
        assert use(box).stdout == b"hello\n"
        elapsed = (time.perf_counter() - start) * 1000
    pool.wait()
    return elapsed


def printing():
    def bubblewrap():
        return subprocess.run(peers.bubblewrap(*ECHO), capture_output=True, check=True)

    def echo(box):
        return box.exec(ECHO)

    def python(box):
        return box.python("print('hello')")

    with sdk.open() as box, sdk.Pool(size=2) as pool:
        cases = {
            "no sandbox": lambda: time_of(lambda: subprocess.run(ECHO, capture_output=True)),
            "bubblewrap": lambda: time_of(bubblewrap),
            "paddock.run": lambda: time_of(lambda: sdk.run(ECHO)),
            "box.exec": lambda: time_of(lambda: echo(box)),
            "pool.take and box.exec": lambda: from_pool(pool, echo),
            "box.python": lambda: time_of(lambda: python(box)),
            "pool.take and box.python": lambda: from_pool(pool, python),
        }
        report("From Python: printing a line", "ms", interleave(cases, 60, 0.05), "bubblewrap")


def own_memory_mb():
    """Of the connectors, supervisors and helpers that this process has started."""
    names = {pid: read_quietly(f"/proc/{pid}/comm") for pid in descendants(os.getpid())}
    return sum(memory_mb(pid) for pid, name in names.items() if name.startswith("paddock"))


def idling(count=10):
    def opened(stack, **options):
        for _ in range(count):
            stack.enter_context(sdk.open(**options)).exec("getent hosts a.test")

    def pooled(stack, **options):
        stack.enter_context(sdk.Pool(size=count, **options))

    print(f"\n{f'With {count} alive, PSS of each, MB':36}{'no gate':>10}{'gate':>10}")
    for name, fill in [("open, after a command", opened), ("waiting in a pool", pooled)]:
        figures = []
        for options in [{}, {"allow": "a.test"}]:
            with contextlib.ExitStack() as stack:
                fill(stack, **options)
                time.sleep(1)
                figures.append(own_memory_mb() / count)
        print(f"  {name:34}{figures[0]:10.2f}{figures[1]:10.2f}")


def run(folder):
    printing()
    idling()
