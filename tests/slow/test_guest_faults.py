"""The faults of test_faults.py, at and before each call that concerns cgroup v2, in the guest."""

import os
import subprocess

import pytest

from harness import CGROUPS, PYTHON, REPO
from test_faults import inject_faults

CALLS = "cgroup|mountinfo|swaps|clone3"
UNIT = CGROUPS / "unit"


def borrowed(paddock):
    """The supervisor is alone in its caller's cgroup, so it moves to a leaf and back."""
    (CGROUPS / "cgroup.subtree_control").write_text("+memory +cpu +pids")
    UNIT.mkdir(exist_ok=True)
    paddock.env["INJECT_JOIN"] = str(UNIT / "cgroup.procs")
    usual = paddock.traces
    paddock.traces = lambda: {
        *usual(),
        *UNIT.glob("paddock-*"),
        *(UNIT / "cgroup.subtree_control").read_text().split(),
    }
    return ["--timeout=50", "--cpus=1", "echo", "ran"], {}


@pytest.mark.parametrize("fault", ["call", "allocation", "kill"])
def test_no_fault_on_cgroup_v2_loses_a_limit_or_leaves_a_trace(paddock, fault, request):
    if os.path.exists("/run/in-vm"):
        return inject_faults(paddock, borrowed, fault, CALLS, every=1)
    test = [PYTHON, "-B", "-m", "pytest", "-s", "--assert=plain", request.node.nodeid]
    env = {**os.environ, "IN_VM_CPUS": "1", "IN_VM_TIMEOUT": "3600"}
    assert subprocess.run([REPO / "tests/tools/in-vm", *test], cwd=REPO, env=env).returncode == 0
