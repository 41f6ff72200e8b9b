#!/usr/bin/python3
"""A loop on the host that drives a desktop with no network. A model's key would stay out here.

It types a page's address into the browser, and reads the page's colour from a screenshot:

    sudo examples/desktop.py 3d5a45
"""

import os
import struct
import subprocess
import sys
import time

PADDOCK = os.environ.get("PADDOCK", "paddock")
# A search fails if a window vanishes under it, as some do while the browser starts.
AWAIT_WINDOW = "until xdotool search --onlyvisible --class chrom 2>/dev/null; do sleep 0.2; done"


def paddock(*words: str) -> bytes:
    return subprocess.check_output([PADDOCK, *words], stdin=subprocess.DEVNULL)


def colour_in_the_middle(run: str) -> str:
    dump = paddock("exec", run, "xwd", "-root")
    header = struct.unpack_from(">25I", dump)
    width, height, row_size = header[4], header[5], header[12]
    pixels = dump[-height * row_size :]
    at = height // 2 * row_size + width // 2 * (header[11] // 8)
    return pixels[at : at + 3][::-1].hex()


def main(colour: str) -> int:
    run = paddock("run", "-d", "-p", "desktop").decode().strip()
    try:
        paddock("exec", run, "sh", "-c", AWAIT_WINDOW)
        for _ in range(10):
            paddock("exec", run, "xdotool", "key", "ctrl+l")
            paddock("exec", run, "xdotool", "type", f"data:text/html,<body bgcolor={colour}>\n")
            time.sleep(1)
            if (seen := colour_in_the_middle(run)) == colour:
                print(f"the screen shows #{seen}")
                return 0
        return 1
    finally:
        paddock("kill", run)


sys.exit(main(sys.argv[1] if len(sys.argv) > 1 else "3d5a45"))
