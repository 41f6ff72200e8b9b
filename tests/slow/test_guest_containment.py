"""The attempts to get out, with and without their controls, on Debian's kernels with cgroup v2.

`make test-guests` runs this.
"""

import os
import platform
import subprocess

import pytest

from containment.attempts import ATTEMPTS
from harness import PYTHON, REPO

# Debian 12 has two kernels. Debian 13 has the later one alone.
KERNELS = {"6.12.": "linux-image-amd64"}
if platform.freedesktop_os_release()["VERSION_ID"] == "12":
    KERNELS = {"6.1.": "linux-image-amd64", "6.12.": "linux-image-6.12-amd64"}
# The guest's own root cannot hold a workspace.
DISK = (
    "truncate -s 256m /disk; busybox mke2fs -F /disk >/dev/null; mount -t ext4 -o loop /disk /srv"
)
TESTS = "tests/e2e/test_containment.py tests/slow/test_controls.py -k the_payload_can"


@pytest.mark.parametrize("version", KERNELS)
def test_containment_holds_in_the_guest(version):
    script = f"uname -r; {DISK}; TMPDIR=/srv {PYTHON} -B -m pytest --assert=plain {TESTS}"
    env = {**os.environ, "IN_VM_KERNEL": KERNELS[version], "IN_VM_TIMEOUT": "2400"}
    command = [REPO / "tests/tools/in-vm", "sh", "-c", script]
    out = subprocess.run(command, cwd=REPO, env=env, stdout=subprocess.PIPE, text=True).stdout
    assert out.startswith(version), out
    # Each attempt is made as root, rootless, and without its control.
    skipped = 1 if version == "6.1." else 0
    passed = 3 * len(ATTEMPTS) - skipped
    assert out.endswith(f"\n{passed} passed, 0 failed, {skipped} skipped\n"), out
