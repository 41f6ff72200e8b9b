"""From Python: a command in an open sandbox, and in one from a pool, beside a bubblewrap run."""

import subprocess
import time

import paddock as sdk
import peers
from measure import interleave, report

ECHO = ["/usr/bin/echo", "hello"]


def time_of(action):
    start = time.perf_counter()
    assert action().stdout == b"hello\n"
    return (time.perf_counter() - start) * 1000


def from_pool(pool, use):
    """Closing the sandbox and refilling the pool are not timed, and are over before the next case."""
    start = time.perf_counter()
    with pool.take() as box:
        assert use(box).stdout == b"hello\n"
        elapsed = (time.perf_counter() - start) * 1000
    pool.wait()
    return elapsed


def run(folder):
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
