"""Runs the benchmarks that are named, or all of them. Each prints ratios from one run."""

import importlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent
sys.path += [str(TESTS), str(TESTS.parent / "sdk/python/src")]

NAMES = [
    "start",
    "payload",
    "scale",
    "growth",
    "gate",
    "record",
    "api",
    "agent",
    "console",
    "open",
    "pool",
    "browser",
    "image",
    "vm",
    "rootless",
]


def run(name):
    importlib.import_module("harness").enter_own_namespaces()
    with tempfile.TemporaryDirectory(prefix="paddock-bench-", dir="/var/tmp") as folder:
        os.environ["PADDOCK_STATE_DIR"] = f"{folder}/state"
        os.environ["PADDOCK_BIN"] = importlib.import_module("measure").PADDOCK
        importlib.import_module(f"bench_{name}").run(Path(folder))


if os.geteuid():
    sys.exit("the benchmarks need root: sudo make bench")
chosen = sys.argv[1:] or NAMES
for unknown in {*chosen} - {*NAMES}:
    sys.exit(f"there is no benchmark called {unknown}; choose from {', '.join(NAMES)}")
if len(chosen) == 1:
    run(*chosen)
else:
    # Each has a process of its own, and so a network in which the mocks' ports are free.
    sys.exit(any([subprocess.call([sys.executable, "-B", sys.argv[0], name]) for name in chosen]))
