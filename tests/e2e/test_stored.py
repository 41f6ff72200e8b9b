"""What a release stored still opens. Each folder of tests/stored is one release's; edit none."""

import base64
import json
import shutil
import tarfile

import pytest

from harness import REPO, conforming

KEYS = {"OPENAI_API_KEY": "a-test-key", "WORD": "right-word"}


@pytest.fixture(params=["1", "1.1"])
def stored(paddock, request):
    shutil.copytree(REPO / "tests/stored" / request.param, paddock.home, dirs_exist_ok=True)
    paddock.env |= KEYS
    return paddock.home


def test_the_profile_runs_as_it_did(paddock, stored):
    conforming("profile", json.loads((stored / "profile.json").read_text()))
    old, outcome = paddock.stored("stored"), paddock.run("-p", stored / "profile.json")
    assert outcome.out == (stored / "state/runs/stored/output.log").read_text()
    for key in ["job_hash", "reason", "labels", "summary", "approvals", "redactions"]:
        assert outcome.result[key] == old[key]
    for now, then in zip(*[r["network"]["blocked"] for r in [outcome.result, old]], strict=True):
        assert then.items() <= now.items()


def test_the_record_opens_whole(paddock, stored):
    record = stored / "state/runs/stored"
    assert paddock.command("gc").code == 0
    assert paddock.json("inspect", "stored") == paddock.stored("stored")
    assert paddock.command("inspect", "--verify", "stored").code == 0
    assert paddock.command("logs", "stored").out == (record / "output.log").read_text()
    lines = paddock.command("logs", "--events", "stored").out.splitlines()
    assert [line.split()[1] for line in lines] == [e["type"] for e in paddock.events("stored")]
    assert [(run["id"], run["attempt"]) for run in paddock.json("ps", "-a")] == [("stored", 2)]
    ended = 2 + len([*stored.glob("state/receipts/*")])
    assert f'paddock_runs_total{{reason="exited"}} {ended}' in paddock.command("metrics").out


@pytest.mark.parametrize("lost", ["state", "out"])
def test_the_record_and_the_manifest_each_prevent_a_second_run(paddock, stored, lost):
    conforming("manifest", json.loads((stored / "out/stored/manifest.json").read_text()))
    shutil.rmtree(stored / lost)
    outcome = paddock.run("-p", stored / "profile.json", "--id=stored", "--out", stored / "out")
    assert (outcome.out, outcome.result["reason"]) == ("", "already_done")


@pytest.mark.parametrize("stored", ["1.1"], indirect=True)
def test_a_receipt_prevents_a_second_purchase(paddock, stored):
    retry = ["-p", stored / "purchase.json", "--id=bought"]
    refusal = paddock.run(*retry).err
    assert "--repeat-approved" in refusal and "has been pruned" in refusal
    assert paddock.run(*retry, "--repeat-approved").result["reason"] == "exited"


@pytest.mark.parametrize("stored", ["1.2"], indirect=True)
def test_an_open_sandboxs_profile_record_and_login_open_whole(paddock, stored):
    assert paddock.json("wait", "stored") == paddock.stored("stored")
    assert paddock.command("inspect", "--verify", "stored").code == 0
    assert {"copy", "network", "exec_end", "close"} <= {e["type"] for e in paddock.events("stored")}
    conforming("manifest", json.loads((stored / "out/stored/manifest.json").read_text()))
    login = json.loads((stored / "login.json").read_text())
    box = paddock.open("-p", stored / "profile.json")
    assert json.loads(box.shell("cat $PADDOCK_LOGIN", "--raw")) == login and login["cookies"]
    assert box.shell("cat a.txt") == "old\n" and box.close().code == 0


@pytest.mark.parametrize("stored", ["1.3"], indirect=True)
def test_a_rootless_runs_profile_and_record_open_whole(paddock, stored):
    result = paddock.json("inspect", "stored")
    assert result == paddock.stored("stored")
    assert (result["mode"], result["waived"], result["payload_uid"]) == (
        "rootless",
        ["cpu"],
        "leased",
    )
    assert paddock.command("inspect", "--verify", "stored").code == 0
    profile = ["-p", stored / "profile.json"]
    assert paddock.run(*profile, "--id=stored").result["reason"] == "already_done"
    assert paddock.output(*profile) == (stored / "state/runs/stored/output.log").read_text()


@pytest.mark.parametrize("stored", ["1.4"], indirect=True)
def test_a_recorded_runs_profile_and_frames_open_whole(paddock, stored):
    conforming("profile", json.loads((stored / "profile.json").read_text()))
    assert paddock.json("inspect", "stored") == paddock.stored("stored")
    assert paddock.command("inspect", "--verify", "stored").code == 0
    page = paddock.command("inspect", "--export=-", "stored").out
    with tarfile.open(stored / "state/runs/stored/frames.tar") as frames:
        images = [base64.b64encode(frames.extractfile(one).read()).decode() for one in frames]
    assert len(images) == 2 and all(image in page for image in images)
    assert paddock.command("check", stored / "profile.json").code == 0
