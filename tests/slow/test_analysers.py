"""The static analysers, which take minutes. `make analyse` and .ci/run run this."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

from harness import REPO
from test_static import check, files, skip_another_version


def check_all(commands):
    def findings(command):
        done = subprocess.run(["nice", *command], cwd=REPO, capture_output=True, text=True)
        return (done.stdout + done.stderr)[:1500] + "\n" if done.returncode else ""

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        found = "".join(pool.map(findings, commands))
    assert commands and not found, found


def test_clang_tidy():
    skip_another_version("clang-tidy")
    flags = check("make", "-s", "print-flags").splitlines()
    check_all([["clang-tidy", "--quiet", name, "--", *flags] for name in files("*.c")])


def test_gccs_analyser():
    """Version 12 misreads cleanup attributes and copied pointers, which two of its checks need."""
    skip_another_version("gcc")
    flags = [*check("make", "-s", "print-flags").splitlines(), "-Werror", "-fanalyzer"]
    flags += ["-Wno-analyzer-malloc-leak", "-Wno-analyzer-use-of-uninitialized-value"]
    product = [name for name in files("*.c") if not name.startswith("tests/")]
    check_all([["gcc", *flags, "-S", "-o", os.devnull, name] for name in product])
