"""Finds the `paddock` program, and decides whether it is called through sudo."""

from __future__ import annotations

import os
import shutil
import subprocess

from .errors import Refused


def find_program() -> str:
    program = shutil.which(name := os.environ.get("PADDOCK_BIN") or "paddock")
    if not program:
        raise Refused(f"there is no program {name}; install Paddock, or name it in PADDOCK_BIN")
    return os.path.abspath(program)


def is_root() -> bool:
    return os.geteuid() == 0


def succeeds(*words: str) -> bool:
    return not subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True).returncode


def needs_sudo(*trial: str) -> bool:
    """`trial` is a paddock command that succeeds if the work can be done rootless.

    If it cannot, and sudo would refuse too, the program is left to say what rootless use lacks.
    """
    chosen = os.environ.get("PADDOCK_MODE")
    if chosen and chosen not in ("root", "rootless"):
        raise Refused(f"PADDOCK_MODE is {chosen!r}; set it to root or rootless, or unset it")
    if is_root() or chosen:
        return not is_root() and chosen == "root"
    if succeeds(find_program(), *trial):
        return False
    return bool(shutil.which("sudo")) and succeeds("sudo", "-n", "-l")
