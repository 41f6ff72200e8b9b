"""System calls under our policies and under those that users bring."""

import json
import os

import pytest

from harness import PYTHON, REPO, SLOTS, sample_policy

CALL = """
import ctypes, errno, sys
libc, seccomp = ctypes.CDLL(None, use_errno=True), ctypes.CDLL("libseccomp.so.2")
for call in sys.argv[1:]:
    name, *args = call.split()
    number = int(name) if name.isdigit() else seccomp.seccomp_syscall_resolve_name(name.encode())
    values = [ctypes.c_ulong(int(arg, 0)) for arg in args + ["0"] * (6 - len(args))]
    failed = libc.syscall(number, *values) < 0
    print(errno.errorcode[ctypes.get_errno()] if failed else "ok")
"""

FIXED = {
    **dict.fromkeys(["mount", "fsopen", "io_uring_setup", "keyctl", "bpf"], "EPERM"),
    **dict.fromkeys(["clone3", "1000"], "ENOSYS"),
    **dict.fromkeys(["ioctl 0 0x5412", "ioctl 0 0x100005412", "ioctl 0 0x541c"], "EPERM"),
    "ioctl 0 0x5401": "ENOTTY",
    **dict.fromkeys(["socket 40 1", "socket 17 3", "socket 2 3 1", "socket 16 3 12"], "EPERM"),
    **dict.fromkeys(["socket 1 1", "socket 2 1", "socket 2 2", "socket 16 3 0"], "ok"),
}


def verdicts(paddock, calls, *flags):
    return dict(zip(calls, paddock.output(*flags, PYTHON, "-c", CALL, *calls).split()))


def policy(paddock, **keys):
    (paddock.home / "policy.json").write_text(json.dumps(keys))
    return "--seccomp", paddock.home / "policy.json"


@pytest.mark.parametrize("profile", ["code", "browser"])
def test_the_fixed_rules_hold_under_our_policies(paddock, profile):
    assert verdicts(paddock, FIXED, "-p", profile) == FIXED


def test_the_fixed_rules_hold_under_a_policy_that_allows_everything(paddock):
    flags = policy(paddock, defaultAction="SCMP_ACT_ALLOW")
    assert verdicts(paddock, FIXED, *flags) == FIXED
    assert verdicts(paddock, ["ptrace 16 999"], *flags) == {"ptrace 16 999": "ESRCH"}
    assert verdicts(paddock, ["ptrace 16 999"]) == {"ptrace 16 999": "EPERM"}


@pytest.mark.parametrize("name", ["docker-default.json", "playwright.json"])
def test_dockers_and_playwrights_files_work_unchanged(paddock, name):
    assert verdicts(paddock, FIXED, "--seccomp", sample_policy(name)) == FIXED


def test_only_browser_has_nested_user_namespaces(paddock):
    calls = ["unshare 0x10020000", "setns", "unshare 0x10000000"]
    assert [*verdicts(paddock, calls).values()] == ["EPERM", "EPERM", "EPERM"]
    assert [*verdicts(paddock, calls, "-p", "browser").values()] == ["EPERM", "EPERM", "ok"]


def test_browser_adds_six_rules_to_code():
    code, browser = (
        json.loads((REPO / f"profiles/seccomp/{name}.json").read_text())["syscalls"]
        for name in ["code", "browser"]
    )
    assert browser[:-6] == code
    added = {name for rule in browser[-6:] for name in rule["names"]}
    assert added == {"clone", "unshare", "chroot", "capset"}


def test_a_denial_can_be_seen_by_name(paddock):
    outcome = paddock.run("--explain", PYTHON, "-c", CALL, "ptrace", "ptrace", "1000", "getpid")
    assert outcome.out.split() == ["EPERM", "EPERM", "ENOSYS", "ok"]
    assert outcome.err.count("ptrace") == 1 and "(1000) with ENOSYS" in outcome.err
    assert "getpid" not in outcome.err


def test_a_policy_can_refuse_with_its_own_errno(paddock):
    rule = {"names": ["getppid"], "action": "SCMP_ACT_ERRNO", "errnoRet": 13}
    flags = policy(paddock, defaultAction="SCMP_ACT_ALLOW", syscalls=[rule])
    assert [*verdicts(paddock, ["getppid", "getpid"], *flags).values()] == ["EACCES", "ok"]


@pytest.mark.parametrize(
    "keys, message",
    [
        ({}, "defaultAction"),
        ({"defaultAction": "SCMP_ACT_ALOW"}, "SCMP_ACT_ALLOW"),
        ({"defaultAction": "SCMP_ACT_ERRNO"}, "must allow execve"),
        ({"defaultAction": "SCMP_ACT_ALLOW", "syscall": []}, '"syscalls"'),
    ],
)
def test_a_wrong_policy_is_refused(paddock, keys, message):
    error = paddock.refusal(*policy(paddock, **keys))
    assert message in error and "policy.json" in error


def test_the_policy_that_loads_is_always_the_files_present_one(paddock, tmp_path):
    """Nothing compiled is kept, so no stale or altered copy can stand in for the file."""
    policy, seen = tmp_path / "policy.json", []
    for name in ["uname", "mount", "uname"]:
        rule = {"names": [name], "action": "SCMP_ACT_ERRNO"}
        with open(policy, "r+" if seen else "w") as file:
            json.dump({"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [rule]}, file)
        os.utime(policy, (1, 1))
        seen.append(paddock.run("--seccomp", policy, "uname").out)
    assert seen == ["", "Linux\n", ""]
    kept = [*paddock.state.rglob("*"), *SLOTS.parent.rglob("*")]
    names = {path.name for path in kept if path.is_file()}
    assert names == {"result.json", "events.jsonl", "output.log", "unpruned"}
