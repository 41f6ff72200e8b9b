"""The static analysers, which take minutes. `make analyse` and .ci/run run this."""

import os
from concurrent.futures import ThreadPoolExecutor

from test_static import c_source, check, files, skip_another_version


def test_clang_tidy():
    skip_another_version("clang-tidy")
    flags = check("make", "-s", "print-flags").splitlines()

    def tidy(name):
        check("clang-tidy", "--quiet", name, "--", *flags)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(tidy, files("*.c")))


def test_gccs_analyser():
    """Version 12 misreads cleanup attributes and copied pointers, which two of its checks need."""
    skip_another_version("gcc")
    flags = [*check("make", "-s", "print-flags").splitlines(), "-Werror", "-fanalyzer"]
    flags += ["-Wno-analyzer-malloc-leak", "-Wno-analyzer-use-of-uninitialized-value"]
    flags += ["-S", "-o", os.devnull]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda name: check("gcc", *flags, name), c_source("*.c")))
