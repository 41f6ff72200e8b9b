"""Each attempt to get out fails, and succeeds in a build that lacks its control."""

import os
import subprocess

import pytest

from containment.attempts import ATTEMPTS
from containment.removals import REMOVALS
from harness import BUILD, PYTHON, REPO

KERNELS = {"6.1.": "linux-image-amd64", "6.12.": "linux-image-6.12-amd64"}


@pytest.mark.parametrize("name", ATTEMPTS)
def test_the_payload_cannot(paddock, name):
    removal, escapes = ATTEMPTS[name]
    assert not escapes(paddock)
    paddock.start_over()
    paddock.program = BUILD / "removed" / removal / "paddock"
    assert escapes(paddock), "it fails even without the control"


def test_each_removal_is_used():
    assert {removal for removal, _ in ATTEMPTS.values()} == {*REMOVALS}


@pytest.fixture(scope="module")
def guests():
    """What the tests above print on each kernel. The guests run side by side."""

    def boot(kernel):
        tests = f"uname -r; {PYTHON} -B -m pytest {__file__} --assert=plain -k the_payload_cannot"
        env = {**os.environ, "IN_VM_KERNEL": kernel, "IN_VM_CPUS": "1", "IN_VM_TIMEOUT": "600"}
        command = ["nice", "-n5", REPO / "tests/tools/in-vm", "sh", "-c", tests]
        return subprocess.Popen(command, cwd=REPO, env=env, stdout=subprocess.PIPE, text=True)

    booted = {version: boot(kernel) for version, kernel in KERNELS.items()}
    return {version: guest.communicate()[0] for version, guest in booted.items()}


@pytest.mark.aside
@pytest.mark.parametrize("version", KERNELS)
def test_the_same_holds_in_the_guest(guests, version):
    out = guests[version]
    assert out.startswith(version) and out.endswith(f"\n{len(ATTEMPTS)} passed, 0 failed\n"), out
