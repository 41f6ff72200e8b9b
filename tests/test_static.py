"""The linters, the type checkers and the C unit tests."""

import os
import re
import subprocess

import pytest

from fuzz import corpus
from harness import BUILD, PYTHON, REPO

pytestmark = pytest.mark.aside


def files(*patterns):
    found = (path.relative_to(REPO) for pattern in patterns for path in REPO.rglob(pattern))
    ignored = {"build", "node_modules", ".git", ".debhelper"}
    return sorted(str(p) for p in found if not ignored & {*p.parts} and (REPO / p).is_file())


def shell_scripts():
    def is_shell(name):
        with open(REPO / name, "rb") as file:
            return name.endswith((".sh", ".bash")) or file.readline() in (
                b"#!/bin/bash\n",
                b"#!/bin/sh\n",
            )

    return [name for name in files("*") if is_shell(name)]


def python_source():
    return [name for name in files("*.py") if not name.startswith("tests/")]


def check(*command):
    done = subprocess.run(["nice", *command], cwd=REPO, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-6000:]
    return done.stdout


# Versions of mypy disagree about which code an ignored import should name.
MYPY_FLAGS = ["--strict", "--no-warn-unused-ignores", "--cache-dir=/dev/null"]
LINTERS = {
    "clang-format": lambda: ["clang-format", "--dry-run", "-Werror", *files("*.[ch]")],
    "shellcheck": lambda: ["shellcheck", "-x", *shell_scripts()],
    "mandoc": lambda: ["mandoc", "-Tlint", "-Wwarning", *files("*.[58]")],
    "flake8": lambda: [PYTHON, "-m", "flake8"],
    "black": lambda: [PYTHON, "-m", "black", "--check", "-l100", *files("*.py")],
    "mypy": lambda: [PYTHON, "-m", "mypy", *MYPY_FLAGS, *python_source()],
    "eslint": lambda: ["node_modules/.bin/eslint", "--max-warnings=0"],
    "tsc": lambda: ["node_modules/.bin/tsc"],
}


# These tools change their layout or their findings with each major version. The source follows the
# versions of Debian 12.
PINNED = {
    "clang-format": (["clang-format", "--version"], "14"),
    "clang-tidy": (["clang-tidy", "--version"], "14"),
    "black": ([PYTHON, "-m", "black", "--version"], "23"),
    "gcc": (["gcc", "-dumpfullversion"], "12"),
}


def skip_another_version(name):
    command, wanted = PINNED[name]
    found = re.search(r"(\d+)\.\d", check(*command))[1]
    if found != wanted:
        pytest.skip(f"the source is checked with {name} {wanted}, and this is version {found}")


@pytest.mark.parametrize("name", LINTERS)
def test_lint(name):
    if name in PINNED:
        skip_another_version(name)
    check(*LINTERS[name]())


@pytest.mark.parametrize("build", [BUILD, BUILD / "sanitized"], ids=["plain", "sanitized"])
@pytest.mark.parametrize("group", sorted(path.stem for path in REPO.glob("tests/unit/*.c")))
def test_unit(group, build):
    assert "[       OK ]" in check(build / "unit" / group)


@pytest.mark.parametrize("group", ["lifecycle", "ending", "budget"])
def test_the_rules_of_a_run_are_tested_without_root(group):
    # Through a descriptor, since the checkout may be in a private home.
    with open(BUILD / "unit" / group, "rb") as program:
        options = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
        command = [f"/proc/self/fd/{program.fileno()}"]
        done = subprocess.run(command, pass_fds=[program.fileno()], capture_output=True, **options)
    assert done.returncode == 0 and b"[       OK ]" in done.stdout, done.stderr


@pytest.mark.parametrize("target", corpus.TARGETS)
def test_the_fuzz_corpus_replays_under_the_sanitizers(target, tmp_path):
    paths = corpus.unpack(corpus.read(target), tmp_path)
    assert paths and check(BUILD / "sanitized/fuzz" / target, *paths) == f"replayed {len(paths)}\n"
