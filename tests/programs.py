"""Paddock's programs, and the source files that the linker has put into each."""

import functools
import re
import subprocess
from pathlib import Path

REPO = Path(__file__).resolve().parent.parent
ROLES = (
    "monitor init recorder gate collector relay camera porter connector pruner importer vm rootless"
)
HELPERS = [f"paddock-{role}" for role in ROLES.split()]
PROGRAMS = ["paddock", *HELPERS]


@functools.cache
def linked_sources(program):
    command = ["readelf", "--debug-dump=info", "--dwarf-depth=1", program]
    names = re.findall(r"\S+\.c$", subprocess.check_output(command, text=True), re.MULTILINE)
    return sorted({name for name in names if name[0] not in "./" and (REPO / name).exists()})
