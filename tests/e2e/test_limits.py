"""Limits, on this machine's cgroups and on cgroup v2 in the guest."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from harness import PROBE, REPO, with_mounts

TOOLS = REPO / "tests/tools"


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    """What the scenarios left. Those with systemd are in slow/test_guest_systemd.py."""
    out = tmp_path_factory.mktemp("guest")
    command = [TOOLS / "in-vm", TOOLS / "guest-scenarios"]
    subprocess.run(command, env={**os.environ, "IN_VM_OUT": out}, check=True)
    return out


def result_in(folder, name):
    return json.loads((folder / f"{name}.json").read_text())


def check_every_limit(folder, name):
    result, error = result_in(folder, name), (folder / f"{name}.err").read_text()
    assert (result["reason"], result["exit_code"]) == ("oom", 137), error
    _, share, forks, fill = (folder / f"{name}.out").read_text().splitlines()
    assert 0.1 < float(share.split()[1]) < 0.35
    assert (forks, fill) == ("forks 19", "fill 4 ENOSPC")
    assert sorted(result["limits_hit"]) == ["downloads", "memory", "pids"]
    assert all(word in error for word in ["oom", "memory", "pids", "/downloads"])
    assert result["usage"]["cpu_ms"] > 100
    assert 40 << 20 < result["usage"]["memory_peak"] < 50 << 20


def test_every_limit_holds_on_this_host(paddock, tmp_path):
    subprocess.run([TOOLS / "limits-scenario", tmp_path, "host"], env=paddock.env)
    check_every_limit(tmp_path, "host")


@pytest.mark.aside
def test_every_limit_holds_on_cgroup_v2(guest):
    check_every_limit(guest, "bare")


@pytest.mark.aside
def test_on_cgroup_v2_a_timeout_or_an_oom_takes_one_command_of_an_open_sandbox(guest):
    assert (guest / "opened.out").read_text() == f"timeout 124\noom 137\n{48 << 20}\nsleep 998\n"
    result = result_in(guest, "opened")
    assert (result["ok"], result["limits_hit"]) == (True, ["memory"])
    assert (guest / "copied").read_text() == "kept\n"
    assert "+kept" in (guest / "opened/workspace.patch").read_text()


@pytest.mark.aside
def test_a_missing_controller_refuses_the_run(guest):
    assert "cpu controller" in result_in(guest, "no-cpu")["detail"]
    assert result_in(guest, "with-cpu")["ok"]


@pytest.mark.aside
def test_nothing_is_left_in_the_guest_even_after_a_crash(guest):
    assert result_in(guest, "crash")["reason"] == "crashed"
    assert (guest / "crash.survivors").read_text() == (guest / "left").read_text() == ""


@pytest.mark.aside
def test_an_older_kernel_mounts_or_refuses(guest):
    assert "chmod" in result_in(guest, "private")["detail"]
    assert result_in(guest, "public")["ok"]
    assert "eth0" in (guest / "browser.out").read_text()


def test_the_same_work_fits_within_higher_limits(paddock):
    steps = ["forks", "100", "hog", "200"]
    outcome = paddock.run(
        *PROBE, "--max-download", "300m", "/probe", "fill", "/downloads/f", *steps
    )
    assert outcome.out == "fill 256 0\nforks 100\nhog 0\n"
    assert outcome.result["ok"] and outcome.result["limits_hit"] == []


@pytest.mark.parametrize(
    "place, flag, name",
    [
        ("/tmp", "--scratch", "scratch"),
        ("/home/agent", "--scratch", "scratch"),
        ("/dev/shm", "--shm-size", "shm"),
        ("/downloads", "--max-download", "downloads"),
    ],
)
def test_a_full_place_is_named_even_if_it_is_emptied(paddock, place, flag, name):
    script = f"/probe fill {place}/file; sleep 0.3; rm {place}/file"
    outcome = paddock.sh(script, *PROBE, flag, "2m")
    assert outcome.out == "fill 2 ENOSPC\n" and outcome.result["limits_hit"] == [name]
    assert f"{place} was full" in outcome.err and flag in outcome.err


def test_empty_files_meet_a_limit_too(paddock):
    outcome = paddock.sh("cd /downloads; seq 2000 | xargs touch", "--max-download", "1m")
    assert "No space" in outcome.err and outcome.result["limits_hit"] == ["downloads"]


def test_address_space_is_not_limited(paddock):
    script = "console.log(new WebAssembly.Memory({initial: 1, maximum: 65536}).buffer.byteLength)"
    assert paddock.output("--memory", "128m", "node", "-e", script) == "65536\n"


@pytest.mark.root_only("a user gets other advice")
def test_a_host_without_cgroups_refuses_the_run(paddock):
    launcher = with_mounts("mount -t tmpfs -o ro none /sys/fs/cgroup")
    assert "cgroup" in paddock.refusal(launcher=launcher)
    assert "does not exist" in paddock.refusal("--cgroup-parent", "/absent")


@pytest.mark.container_only("it looks for the payload among the host's processes")
@pytest.mark.root_only("the user is in other cgroups than the test")
def test_on_cgroup_v1_the_run_nests_under_its_caller(paddock):
    own = [line for line in Path("/proc/self/cgroup").read_text().split() if ":memory:" in line]
    if not own:
        pytest.skip("this host has cgroup v2; the guest's tests cover it")
    running = paddock.start(*PROBE, "/probe", "await", "ready").ready()
    pid = subprocess.check_output(["pgrep", "-nx", "probe"], text=True).strip()
    assert f"{own[0].rstrip('/')}/paddock-" in Path(f"/proc/{pid}/cgroup").read_text()
    assert running.finish("\n").code == 0


@pytest.mark.parametrize(
    "fault, check, words",
    [
        ("namespaces", "namespaces", "max_user_namespaces"),
        ("cpu", "cpu controller", "not available"),
        ("restricted", "AppArmor and SELinux", "never use --no-sandbox"),
    ],
)
@pytest.mark.aside
def test_doctor_names_a_fault_that_is_staged_in_the_guest(guest, fault, check, words):
    [failed] = [one for one in result_in(guest, f"doctor-{fault}") if one["status"] == "failed"]
    assert failed["check"] == check and words in failed["detail"]


@pytest.mark.aside
def test_the_gate_exec_pause_and_outputs_work_on_cgroup_v2(guest):
    result = result_in(guest, "operated")
    assert result["ok"] and result["outputs"][0]["status"] == "promoted"
    assert [entry["host"] for entry in result["network"]["blocked"]] == ["192.0.2.1"]
    assert "frozen 1" in (guest / "paused").read_text()
    assert '["curl","-s","192.0.2.1"]' in (guest / "operated.events").read_text()


@pytest.mark.aside
def test_the_payload_inherits_the_apparmor_profile(guest):
    assert (guest / "unrestricted").read_text() == "paddock (unconfined)\nnested\n"
    assert "not permitted" in (guest / "restricted").read_text()
