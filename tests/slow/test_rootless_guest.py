"""A user with no sudo, in guests: under systemd, with cgroups delegated by hand, with cgroup v1 and
under AppArmor. `make test-rootless` runs this."""

import functools
import json
import os
import subprocess

import pytest

from harness import BUILD, KERNEL, QEMU, Outcome
from images import Layout, busybox, file, layer
from test_limits import TOOLS, check_every_limit

SETTINGS = {"by-hand": {"IN_VM_KVM": "1"}, "v1": {"IN_VM_V1": "1"}}


class Guest:
    def __init__(self, out, kind):
        self.out = out
        Layout(out / "given/image").add(busybox(), layer(file("root/note", "root's\n", 0o600)))
        files = f"VM_FILES=--vm-kernel {KERNEL} --vm-qemu {QEMU}"
        command = [TOOLS / "in-vm", *["--systemd"] * (kind == "systemd")]
        command += ["env", files, TOOLS / "rootless-scenarios", kind]
        env = {**os.environ, "IN_VM_OUT": out, "IN_VM_TIMEOUT": "1500", **SETTINGS.get(kind, {})}
        subprocess.run(command, env=env, check=True)
        if kind == "v1" and "is not mounted" in self.step("v1-mended").err:
            pytest.skip("the guest's kernel has no memory controller for cgroup v1")

    def step(self, name):
        out, err, status = [
            (self.out / f"{name}.{end}").read_text() for end in ["out", "err", "status"]
        ]
        return Outcome(int(status), out, err)

    def output(self, name):
        outcome = self.step(name)
        assert outcome.code == 0, outcome
        return outcome.out


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    return functools.cache(lambda kind: Guest(tmp_path_factory.mktemp(kind), kind))


@pytest.mark.parametrize(
    "kind, name, words",
    [
        ("systemd", "no-manager", "enable-linger"),
        ("systemd", "no-bus", "dbus-user-session"),
        ("systemd", "no-cpu", "--waive cpu"),
        ("systemd", "no-namespaces", "max_user_namespaces"),
        ("systemd", "roots-namespaces", "unprivileged_userns_clone"),
        ("by-hand", "no-cgroup", "no cgroup is delegated"),
        ("by-hand", "no-controller", "controller is not delegated"),
        ("by-hand", "outside-parent", "must start within"),
        ("by-hand", "no-kvm", "--vm-emulate"),
        ("v1", "v1", "cgroup v1"),
        ("apparmor", "apparmor", "AppArmor restricts"),
    ],
)
def test_a_refusals_advice_mends_it(guest, kind, name, words):
    if kind == "apparmor" and not (BUILD / "tools/etc/apparmor.d/abi/4.0").exists():
        pytest.skip("AppArmor's rule for user namespaces needs Debian 13")
    refused = guest(kind).step(name)
    assert (refused.code, refused.out) == (125, "") and words in refused.err, refused
    assert guest(kind).output(f"{name}-mended") == "ran\n"


@pytest.mark.parametrize("kind", ["systemd", "v1"])
def test_every_limit_bites(guest, kind):
    check_every_limit(guest(kind).out, "limits")


def test_a_waived_limit_is_listed(guest):
    assert json.loads(guest("systemd").output("waived"))["waived"] == ["cpu"]


def test_a_user_who_has_logged_in_and_has_no_sudo_does_real_work(guest):
    booted = guest("systemd")
    assert booted.step("no-sudo").code == 1 and "/session-" in booted.output("session")
    assert booted.output("site") == "a page\n"
    assert booted.output("python") == "ran\nrootless\n"
    assert booted.output("image") == "root's\n"
    assert "-old\n+new\n" in booted.output("workspace") and booted.step("pause").code == 0
    findings = {one["check"]: one["status"] for one in json.loads(booted.step("doctor").out)}
    assert {findings[name] for name in ["mode", "cpu controller", "gate", "outputs"]} == {"ok"}


def test_each_run_has_a_scope_and_nothing_outlasts_a_kill(guest):
    booted = guest("systemd")
    groups = booted.output("detached").splitlines()[2:]
    assert len({path.split(".scope/")[0] for path in groups if "/user@61010." in path}) == 2
    assert "also killed 1 rootless run" in (booted.out / "roots-kill.err").read_text()
    reasons = {run["id"]: run["reason"] for run in json.loads(booted.output("ended"))}
    assert (reasons["killed"], reasons["crashed"]) == ("stopped", "crashed")
    assert (booted.out / "left").read_text() == ""


def test_a_member_of_the_group_kvm_gets_a_machine(guest):
    result = json.loads((guest("by-hand").out / "vm.json").read_text())
    assert (result["ok"], result["mode"], result["accelerator"]) == (True, "rootless", "kvm")
