"""Advice works when it is followed."""

import json
import re
import shlex

import pytest

from harness import BROWSER, PROBE, REPO

# Options of other programs, which advice names together with the program.
OTHERS = {"no-sandbox", "preserve-env", "agent", "vm", "version", "squash", "platform"}
OTHERS |= {"user", "uid", "add-subuids", "add-subgids", "remote-debugging-port", "recipient"}
# These files hold commands for other programs.
SCRIPTS = {"trials.c", "nssdb.c", "mcp_launcher.c", "fetch.c", "scope.c"}
COMMANDS_OF = {
    "stop": ["stop", "kill"],
    "show": ["logs", "inspect"],
    "run_options": ["run", "learn"],
    "open": ["close", "wait"],
    "rule_change": ["network"],
    "broker": ["kill"],
}


def options_of(paddock, command):
    return {*re.findall(r"^  ... --([a-z-]+)", paddock.command(command, "--help").out, re.M)}


def named_options(path):
    code = re.sub(r"/\*.*?\*/|'\\?.'", "", path.read_text(), flags=re.S)
    texts = " ".join(re.findall(r'"((?:[^"\\]|\\.)*)"', re.sub(r'"[\s\\]*"', "", code)))
    return {*re.findall(r"(?<![-\w])--([a-z][a-z-]*[a-z])", texts)} - OTHERS


def test_each_option_in_a_message_belongs_to_its_command(paddock):
    """What a run can say must also suit `job`, which rewrites an option that has a profile key."""
    table = (REPO / "supervisor/cli/run_options.c").read_text()
    with_key = {*re.findall(r'\{"([a-z-]+)", [^{}]*",\s+"[a-z_.]+"\}', table)}
    commands = re.findall(r"^  (\w+)  ", paddock.command("--help").out, re.M)
    of_runs = options_of(paddock, "run") & (with_key | options_of(paddock, "job"))
    seen, wrong = set(), []
    for folder in ["base", "policy", "netns", "sandbox", "supervisor", "gate", "helpers", "relay"]:
        for path in (REPO / folder).rglob("*.[ch]"):
            owners = COMMANDS_OF.get(path.stem, [path.stem] if path.parent.name == "cli" else [])
            allowed = [options_of(paddock, owner) for owner in owners if owner in commands]
            named = set() if path.name in SCRIPTS else named_options(path)
            wrong += [(path.name, named - known) for known in allowed or [of_runs] if named - known]
            seen |= named
    assert not wrong and len(seen) > 25


@pytest.mark.parametrize(
    "flags, script, value",
    [
        (["--timeout=0.1"], "sleep 0.3", "9"),
        (["--memory=8m"], "head -c 30M /dev/zero | tail -c 30M >/dev/null", "200m"),
        (["--pids-limit=2"], "true | true | true", "9"),
        (["--max-download=4k"], "head -c 9k /dev/zero >/downloads/a", "1m"),
        (["--scratch=4k"], "head -c 9k /dev/zero >/tmp/a", "1m"),
        (["--shm-size=4k"], "head -c 9k /dev/zero >/dev/shm/a", "1m"),
        (["--allow=other.test"], "curl -skf https://ok.test/", ""),
        (["--allow=ok.test"], "curl -sf http://ok.test/", ""),
    ],
)
def test_the_closing_lines_option_mends_the_same_id(paddock, net, flags, script, value):
    failed = paddock.sh(script, "--id=job", *flags)
    [advice] = re.findall(r"\((--[^)]+)\)", failed.err.splitlines()[-1])
    mended = paddock.sh(script, "--id=job", *flags, *shlex.split(f"{advice} {value}"))
    assert failed.code and (mended.code, mended.result["attempt"]) == (0, 2), mended.err


def test_job_advises_keys_or_its_own_options(host, net):
    host.base(limits={"time": 0.5}, network={"allow": ["other.test"]})
    said = host.job(command=["sh", "-c", "curl -s ok.test; sleep 9"]).err
    assert "(limits.time)" in said and "(network.allow " in said and "--" not in said
    assert "runtimes" in host.job(command=["absent"]).result["detail"]
    job = json.dumps({"id": "j", "command": ["echo", "ran"]})
    host.run("first", "sudo -n paddock job report", job)
    assert "--again" in host.run("first", "sudo -n paddock job report", job).err
    assert host.run("first", "sudo -n paddock job report --again", job).out == "ran\n"
    assert "`paddock own ps -a`" in host.run("first", "sudo -n paddock own logs absent").err


def test_exec_and_check_say_whose_option_they_name(paddock):
    running = paddock.start("--id=r", *PROBE, "/probe", "await", "ready").ready()
    assert "`paddock run`" in paddock.command("exec", "r", "absent").err
    running.finish("\n")
    assert "`paddock run`" in paddock.command("check", "code", "--url", "https://ok.test").out


def test_chromiums_own_hosts_are_not_shown_as_the_tasks(paddock, net):
    script = "timeout 6 $PADDOCK_BROWSER --headless --remote-debugging-port=0 http://evil.test/"
    outcome = paddock.sh(f"{script} 2>/dev/null", *BROWSER, "--id=r", "--allow=ok.test")
    blocked = outcome.result["network"]["blocked"]
    own = {entry["host"] for entry in blocked if entry.get("background")}
    assert own and {entry["host"] for entry in blocked} - own == {"evil.test"}
    for text in [outcome.err, paddock.command("inspect", "r").out]:
        assert "evil.test" in text and not [host for host in own if host in text]
    assert own == {
        event["host"] for event in paddock.events("r", "blocked") if "background" in event
    }
    named = paddock.sh("curl -s https://www.google.com/", *BROWSER, "--allow=ok.test")
    assert "--allow www.google.com" in named.err


@pytest.mark.parametrize("host", ["ok.test", "192.0.2.1"])
def test_a_failure_for_want_of_any_network_is_named(paddock, host):
    assert "this run has none (--allow" in paddock.run("curl", "-s", host).err
    assert "--allow" not in paddock.sh(f"curl -s {host}; true").err + paddock.run("false").err
    assert "has none" not in paddock.run("--allow=other.test", "curl", "-s", host).err
