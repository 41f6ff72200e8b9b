"""Fails each system call and allocation of a run in turn, and kills each process at each call.

This takes a sample of the steps. `make faults` takes them all; FAULTS_MATCH is a pattern for some.
"""

import json
import os
import re
import shutil
import sys
from collections import Counter
from unittest.mock import ANY

import pytest

from faults.opened import BrowserTrial, ConnectedTrial, OpenTrial, PooledTrial
from faults.session import PAYLOAD, SessionTrial
from faults.trial import ALLOCATION, CANNOT_FAIL, SECRET, UNSEEN, Trial, call_names
from harness import BUILD, PROBE
from outside import IMPOSTOR

EVERY = int(os.environ.get("FAULTS_EVERY", 257))
MATCH = os.environ.get("FAULTS_MATCH", "")

# How often the supervisor makes these calls differs from run to run.
AT_EACH_WAKE_UP = ["epoll_wait", "fstatfs"]

# Landlock refuses the node with an error of its own. Starting a second program makes the helpers
# start in one order.
SCRIPT = """
/probe device /tmp/node
cat /app/page /run/secrets/word && getent hosts ok.test >/dev/null || { echo failed; exit 1; }
mkdir /downloads/in; echo one >/downloads/a.txt; echo two >/downloads/in/b.txt
"""
PUBLISHED = {"a.txt": "one\n", "in/b.txt": "two\n"}


def job(paddock, **keys):
    usual = {
        "mounts": ["app:/app"],
        "network": {"allow": ["ok.test"]},
        "secrets": {"word": {"env": "WORD"}},
        "outputs": ["**/*.txt"],
        "limits": {"time": 20},
    }
    return [*paddock.profile(**{**usual, **keys}), *PROBE, "sh", "-c", SCRIPT]


def retry(paddock):
    """A mount, a secret, the gate and a publication, after an attempt that failed."""
    (paddock.home / "app/page").rename(paddock.home / "page")
    assert paddock.run("--id=job", *job(paddock)).code == 1
    (paddock.home / "page").rename(paddock.home / "app/page")
    paddock.state.rename(paddock.home / "before")
    return job(paddock), PUBLISHED


def done(paddock):
    """Only the record says that the job has succeeded."""
    assert paddock.run("--id=job", "--out", paddock.home / "elsewhere", *job(paddock)).code == 0
    paddock.state.rename(paddock.home / "before")
    return job(paddock), {}


def gateway(paddock):
    """The browser's profile, an API key, a published port and a check."""
    keys = {
        "extends": "browser",
        "apis": [{"host": "api.openai.com", "kind": "openai", "key": {"env": "WORD"}}],
        "network": {"allow": ["ok.test"], "publish": ["0:9222"]},
        "outputs": [{"match": "a.txt", "check": ["true"]}, "in/*"],
    }
    return job(paddock, **keys), PUBLISHED


def custom(paddock):
    """A terminal for the payload, and a seccomp policy that is compiled at the start."""
    rule = {"names": ["uname"], "action": "SCMP_ACT_ERRNO"}
    policy = paddock.home / "policy.json"
    policy.write_text(json.dumps({"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [rule]}))
    script = "test -t 1 && ! uname 2>/dev/null && echo refused"
    return ["--tty", "--seccomp", policy, "--timeout=20", "sh", "-c", script], {}


def session(paddock):
    """A second command joins the sandbox."""
    return [*PROBE, "--timeout=50", *PAYLOAD], {}


def opened(paddock):
    """An open sandbox with a workspace and a login: cp both ways, exec, network, diff and close."""
    keys = {"workspace": "app", "login": "login.json", "network": {"allow": ["ok.test"]}}
    flags = [*paddock.profile(**keys, outputs=["a.txt"]), "--timeout=50"]
    return flags, {"a.txt": "a page\n", "workspace.patch": ANY}


def relayed(paddock):
    """An upload and a download through the CDP relay."""
    return [*IMPOSTOR, "--keep=a.txt", "--timeout=50"], {"a.txt": "a page\n"}


def connected(paddock):
    """put, exec and get through the connector."""
    return ["--connect", "--keep=a.txt", "--timeout=50"], {"a.txt": "a page\n"}


def pooled(paddock):
    """A warm-up, the freeze, a take with an id, a secret and narrower rules, and two commands."""
    flags = ["--pooled", "--keep=a.txt", "--allow=ok.test", "--allow=other.test", "--timeout=50"]
    return flags, {"a.txt": "a page\n"}


TRIALS = {
    session: SessionTrial,
    opened: OpenTrial,
    relayed: BrowserTrial,
    connected: ConnectedTrial,
    pooled: PooledTrial,
}


def inject_faults(paddock, scenario, fault, pattern=MATCH, every=EVERY):
    if fault == "allocation":
        paddock.program = BUILD / "faulty/paddock"
    (paddock.home / "app").mkdir(mode=0o700)
    (paddock.home / "app/page").write_text("a page\n")
    paddock.env["WORD"] = SECRET
    flags, published = scenario(paddock)
    attempt = TRIALS.get(scenario, Trial)
    attempt(paddock, flags)
    # A process that the tracer holds can make the monitor poll for the freeze until it gives up.
    # Most trials would not reach the steps of such a model.
    for _ in range(20):
        model = attempt(paddock, flags)
        if sum(step.file.endswith("cgroup.events") for step in model.steps) < 50:
            break
    assert (model.code, model.published) == (0, published), model.said
    assert bool(model.controls) == (scenario is not done)
    model.check(model)
    steps = [
        step
        for step in model.own_steps()
        if (step.call == ALLOCATION) == (fault == "allocation")
        and step.name not in (UNSEEN if fault == "kill" else CANNOT_FAIL)
        and not (fault == "call" and step.reads_a_terminal)
        and (not pattern or any(re.search(pattern, str(s)) for s in [step, model.call_at(step)]))
    ]
    endings, findings = Counter(), []
    for step in steps[::every]:
        try:
            trial = attempt(paddock, flags, "kill" if fault == "kill" else "fail", step)
            ending = trial.result["reason"] if trial.result else "no result"
            if trial.injected or step.name not in AT_EACH_WAKE_UP:
                endings[ending if trial.injected else "not reached"] += 1
            trial.check(model)
        except (AssertionError, OSError, ValueError) as finding:
            findings.append(f"{step}: {str(finding).splitlines()[0][:400]}")
            print(f"{scenario.__name__}, {fault}: {findings[-1]}", file=sys.stderr)
            paddock.before = paddock.traces()
    tried = f"{endings.total()} of {len(steps)} steps"
    # Only a worker's standard error reaches the terminal.
    print(f"\n{scenario.__name__}, {fault}: {tried}: {dict(endings)}", file=sys.stderr)
    assert steps and not findings
    # How often a process reads or polls depends on the load, so a late step may never come.
    assert endings["not reached"] <= 1 + endings.total() / 2


@pytest.mark.parametrize("fault", ["call", "allocation", "kill"])
@pytest.mark.parametrize(
    "scenario", [retry, done, gateway, custom, session, opened, relayed, connected, pooled]
)
def test_no_fault_loses_a_control_tells_a_lie_or_leaves_a_trace(paddock, scenario, fault):
    inject_faults(paddock, scenario, fault)


@pytest.mark.parametrize("fault", ["call", "allocation"])
def test_no_fault_drops_a_rule_from_a_seccomp_policy(paddock, fault):
    """libseccomp exports the filter to a memfd. An allocation matches by the call after it."""
    inject_faults(paddock, custom, fault, r"^0 paddock .*memfd", every=1)


@pytest.mark.parametrize(
    "fault, steps", [("call", r"monitor (dup2|sendmsg) #1 "), ("kill", r"recorder write #1 ")]
)
def test_exec_neither_hangs_nor_loses_output_in_silence(paddock, fault, steps):
    inject_faults(paddock, session, fault, steps, every=1)


def test_exec_loses_no_input_in_silence(paddock):
    inject_faults(paddock, connected, "call", r"recorder write #1 pipe", every=1)


def test_a_request_of_the_relay_that_cannot_be_read_hangs_no_client(paddock):
    inject_faults(paddock, relayed, "call", r"^0\.1 paddock recvmsg #4[0-9] ", every=1)


@pytest.mark.parametrize("direction", ["in", "out"])
def test_no_fault_in_cp_itself_cuts_a_file_in_silence(paddock, direction):
    paddock.program = BUILD / "faulty/paddock"
    box, file = paddock.open(), paddock.home / "files/file"
    ends = [file, f"{box.id}:/tmp/file"]

    def copy(*fault):
        """Returns the tracer's lines."""
        shutil.rmtree(file.parent, ignore_errors=True)
        file.parent.mkdir()
        file.write_text("old" if direction == "out" else "new")
        box.shell(f"printf {'new' if direction == 'out' else 'old'} >/tmp/file")
        launcher = [BUILD / "inject", "1", "0", *fault, "--"]
        outcome = paddock.command("cp", *ends[:: 1 if direction == "in" else -1], launcher=launcher)
        arrived = file.read_text() if direction == "out" else box.shell("cat /tmp/file")
        has_succeeded = outcome.out.endswith("status 0\n")
        assert arrived in (["new"] if has_succeeded else ["old", "new"]), (fault, outcome.err)
        # The hidden folder stays only if its removal fails, or an allocation ends the process.
        for hidden in file.parent.glob(".paddock-*"):
            assert fault and (arrived == "new" or int(fault[2]) == ALLOCATION), fault
            shutil.rmtree(hidden)
        return [line.split() for line in outcome.out.splitlines()]

    steps = [line[1:4] for line in copy() if line[0] == "step"]
    for step in steps[:: 1 + EVERY // 10]:
        if call_names()[int(step[1])] not in CANNOT_FAIL:
            copy("fail", *step)
    assert box.close().code == 0 and len(steps) > 100
