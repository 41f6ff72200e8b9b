"""The cross build, in an arm64 guest with Debian's kernel. `make test-arm64` runs this."""

import json
import os
import shutil
import subprocess

import pytest

from harness import BUILD, REPO, conforming
from internet import make_certificates

TOOLS = REPO / "tests/tools"


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    out = tmp_path_factory.mktemp("guest")
    make_certificates(out)
    scenario = shutil.copy(TOOLS / "arm64-scenario", out)
    env = {**os.environ, "IN_VM_ARM64": BUILD / "arm64/root", "IN_VM_OUT": out}
    env["PATH"] = "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
    subprocess.run([TOOLS / "in-vm", scenario], env=env, check=True)
    assert (out / "machine").read_text() == "aarch64\n"
    return out


@pytest.fixture
def result(guest):
    found = conforming("result", json.loads((guest / "gate.json").read_text()))
    assert found["ok"], (guest / "gate.err").read_text()
    return found


def test_the_gate_passes_an_allowed_request_and_blocks_the_others(guest, result):
    assert (guest / "gate.out").read_text().split() == ["served", "403", "blocked"]
    assert {entry["host"] for entry in result["network"]["blocked"]} == {"evil.test", "ok.test"}


def test_a_download_is_checked_and_published(guest, result):
    assert result["outputs"][0]["status"] == "promoted"
    assert (guest / "out/gate/file").read_text() == "served\n"


def test_the_policy_denies_a_system_call(guest):
    assert (guest / "policy.out").read_text().startswith("unshare: unshare failed: Operation not")


def test_the_fixed_filter_denies_a_call_that_the_policy_allows(guest):
    assert (guest / "fixed.out").read_text().startswith("nested\nmount: permission denied")


def test_nothing_is_left(guest):
    assert (guest / "left").read_text() == ""
