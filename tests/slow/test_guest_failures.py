"""A clock that jumps and a power cut, in the guest. `make test-guests` runs this."""

import json
import os
import subprocess

import pytest

from harness import REPO


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    out = tmp_path_factory.mktemp("guest")
    command = [REPO / "tests/tools/in-vm", REPO / "tests/tools/failure-scenarios"]
    subprocess.run(command, env={**os.environ, "IN_VM_OUT": out}, check=True)
    return out


def test_a_clock_that_jumps_moves_no_deadline(guest):
    forward, back = (json.loads((guest / f"{way}.json").read_text()) for way in ["forward", "back"])
    assert forward["ok"] and forward["ended"][:4] > forward["started"][:4]
    assert back["reason"] == "timeout" and back["ended"] < back["started"]
    assert 0 < back["duration_ms"] < 600000 and 0 < forward["duration_ms"] < 600000


def test_after_a_power_cut_a_publication_is_whole_or_absent(guest):
    cuts = sorted(guest.glob("cut-*"), key=lambda path: int(path.name[4:]))
    found = []
    for cut in cuts:
        files = {
            str(p.relative_to(cut / "out")): p for p in (cut / "out").rglob("*") if p.is_file()
        }
        record = json.loads((cut / "state/runs/job/result.json").read_text())
        retry = json.loads((cut / "retry.json").read_text())
        found.append((bool(files), record["reason"], retry["reason"]))
        assert sorted(os.listdir(cut / "out")) in ([], ["job"]) and retry["ok"]
        if files:
            assert files["job/in/file"].read_text() == "whole\n"
            assert json.loads(files["job/manifest.json"].read_text())["files"][0]["size"] == 6
    assert found == sorted(found) and {*found} == {
        (False, "crashed", "exited"),
        (True, "crashed", "already_done"),
        (True, "exited", "already_done"),
    }
