"""Events, logs, and the commands that read and prune records."""

import hashlib
import json
import os
import shlex
import subprocess
import time

import pytest

from harness import BROWSER, PROBE, PYTHON, REPO, conforming, wait_until

KEY, CARD = "sk-proj-0123456789abcdefABCDEF", "4242 4242 4242 4242"


def test_a_runs_story_is_in_its_events(paddock, net):
    script = "/bin/echo 'a b' >/downloads/f; curl -s ok.test evil.test; /probe forks 99; sleep 99"
    flags = ["--id", "r", "--allow", "http://ok.test", "--pids-limit", "9", "--timeout", "1s"]
    result = paddock.sh(script, *PROBE, *flags, "--label", "job=a").result
    events = paddock.events("r")
    assert {event["run_id"] for event in events} == {"r"}
    assert (events[0]["type"], events[-1]["type"], events[-1]["reason"]) == (
        "start",
        "end",
        "timeout",
    )
    profile = conforming("profile", events[0]["profile"])
    text = json.dumps(profile, sort_keys=True, separators=(",", ":")) + "\n"
    assert hashlib.sha256(text.encode()).hexdigest() == result["profile_hash"]
    assert profile["limits"]["pids"] == 9 and profile["labels"] == result["labels"] == {"job": "a"}

    def of(kind, field):
        return [event[field] for event in events if event["type"] == kind]

    assert of("exec", "arguments")[:2] == [["sh", "-c", script], ["/bin/echo", "a b"]]
    assert of("exec", "path")[2:] == ["/usr/bin/curl", "/probe", "/usr/bin/sleep"]
    assert (of("allowed", "host"), of("blocked", "why")) == (["ok.test"], ["not_allowed"])
    assert (of("limit", "limit"), of("file", "size")) == (["time", "pids"], [4])
    assert "deadline" in of("stop", "detail")[0]
    assert (paddock.state / "runs/r").stat().st_mode & 0o077 == 0


def test_the_stop_event_says_who(paddock):
    running = paddock.start("--id", "r", *PROBE, "/probe", "await", "ready").ready()
    running.process.terminate()
    running.finish()
    assert f"SIGTERM from pid {os.getpid()}" in paddock.events("r", "stop")[0]["detail"]


def test_programs_are_recorded_however_they_start(paddock):
    script = """
import ctypes, os, subprocess
ctypes.CDLL(None).prctl(4, 0)
subprocess.run(["/bin/true", "\\x1b[2J", b"\\xff", "y" * 100000, "z"])
os.execve(os.open("/bin/true", os.O_RDONLY), ["by descriptor"], {})"""
    paddock.python(script, "--id", "r")
    _, long, by_descriptor = paddock.events("r", "exec")
    assert long["arguments"][1:3] == ["\x1b[2J", "\ufffd"] and long["truncated"]
    assert by_descriptor["arguments"] == ["by descriptor"] and not by_descriptor["truncated"]


def test_past_its_cap_one_kind_is_counted_and_the_others_go_on(paddock):
    script = """
import os
for _ in range(10100):
    try:
        os.execv("/absent", ["x"])
    except OSError:
        pass
open("/downloads/f", "w")"""
    result = paddock.run("--id", "r", PYTHON, "-c", script).result
    assert result["events"]["dropped"] == {"exec": 101} and result["limits_hit"] == ["events"]
    assert result["events"]["count"] == 10004
    assert paddock.command("logs", "--events", "r").out.splitlines()[-3].split()[1] == "file"


@pytest.mark.parametrize(
    "alter",
    [
        lambda lines: [lines[0], lines[1].replace("true", "rm"), *lines[2:]],
        lambda lines: [lines[0], *lines[2:]],
        lambda lines: lines[:-1],
        lambda lines: [*lines[:-1], lines[-1].replace("exited", "oom")],
        lambda lines: [*lines, "{}"],
    ],
)
def test_an_altered_chain_is_found(paddock, alter):
    paddock.output("--id", "r", "true")
    assert paddock.command("inspect", "--verify", "r").code == 0
    path = paddock.state / "runs/r/events.jsonl"
    path.write_text("".join(alter(path.read_text().splitlines(True))))
    assert paddock.command("inspect", "--verify", "r").code == 1


def test_a_crashed_runs_chain_is_closed(paddock):
    running = paddock.start("--id", "r", *PROBE, "/probe", "await", "ready").ready()
    running.process.kill()
    running.finish()
    wait_until(lambda: paddock.command("gc").code == 0 and not paddock.left_behind())
    assert paddock.command("inspect", "--verify", "r").code == 0
    assert paddock.events("r")[-1]["reason"] == paddock.stored("r")["reason"] == "crashed"


def test_a_browser_without_its_sandbox_is_named_or_refused(paddock):
    def launch(sandboxed, **keys):
        script = (
            f"require('/app/browser').launch({{chromiumSandbox: {sandboxed}}}).then(b => b.close())"
        )
        return paddock.run(
            *BROWSER, *paddock.profile(extends="browser", **keys), "node", "-e", script
        )

    outcome = launch("false")
    assert (outcome.code, outcome.result["browser_sandbox"]) == (0, "off")
    assert "chromiumSandbox: true" in outcome.err
    outcome = launch("false", require_browser_sandbox=True)
    assert outcome.code == 125 and "chromiumSandbox: true" in outcome.err
    outcome = launch("true", require_browser_sandbox=True)
    assert (outcome.code, outcome.result["browser_sandbox"]) == (0, "on")
    assert paddock.run("echo", "--no-sandbox").result["browser_sandbox"] == "none"


def test_a_long_log_keeps_both_ends_and_the_streams_are_whole(paddock):
    outcome = paddock.run(*paddock.profile(limits={"log": "1k"}), "--id", "r", "seq", "9999")
    assert outcome.out.endswith("9999\n") and outcome.result["limits_hit"] == ["log"]
    missing = len(outcome.out) - 1024
    gap = f"\n[paddock: the log has reached its limit; {missing} bytes are left out here]\n"
    assert paddock.command("logs", "r").out == outcome.out[:512] + gap + outcome.out[-512:]


def test_the_end_of_a_long_log_shows_during_the_run_and_after_a_crash(paddock):
    flags = [*paddock.profile(limits={"log": "1k"}), "--id", "r"]
    running = paddock.start(*flags, "sh", "-c", "seq 999 >&2; sleep .1; echo ready; read x").ready()
    assert paddock.command("logs", "r").out.endswith("999\nready\n")
    running.process.kill()
    running.finish()
    wait_until(lambda: paddock.command("gc").code == 0 and not paddock.left_behind())
    assert (paddock.state / "runs/r/output.log").read_text().endswith("999\nready\n")


def test_logs_and_inspect_show_an_earlier_attempt(paddock):
    for word in ["first", "second"]:
        paddock.run("--id", "r", "sh", "-c", "cat; exit 3", input=word)
    assert [paddock.command("logs", "--attempt", n, "r").out for n in "12"] == ["first", "second"]
    assert [paddock.json("inspect", "--attempt", n, "r")["attempt"] for n in "12"] == [1, 2]
    assert paddock.command("inspect", "--attempt=1", "--verify", "r").code == 0
    assert "its last is 2" in paddock.command("logs", "--attempt", "3", "r").err
    assert "takes a number" in paddock.command("inspect", "--attempt", "../1", "r").err


def test_logs_follows_a_run_to_its_end(paddock):
    running = paddock.start("--id", "r", "sh", "-c", "echo ready; read x; echo $x").ready()
    follower = paddock.spawn("logs", "-f", "r")
    assert follower.stdout.readline() == "ready\n"
    assert "running" in paddock.command("inspect", "r").out
    running.finish("more\n")
    assert follower.communicate(timeout=30)[0] == "more\n"
    assert [
        *map(json.loads, paddock.command("logs", "--json", "r").out.splitlines())
    ] == paddock.events("r")
    assert paddock.json("inspect", "r") == paddock.stored("r")
    assert paddock.command("logs", "absent").code == paddock.command("inspect", "..").code == 125


def test_ps_lists_finished_runs_by_label(paddock):
    for name, job in ["ax", "by", "cx"]:
        paddock.run("--id", name, "--label", f"job={job}", "false")
    assert paddock.json("ps") == []
    assert [run["id"] for run in paddock.json("ps", "-a", "--label", "job=x")] == ["a", "c"]
    assert "exited (1)" in paddock.command("ps", "-a").out.splitlines()[1]


def test_gc_prunes_old_records_and_spares_live_ones(paddock):
    running = paddock.start("--id", "live", *PROBE, "/probe", "await", "ready").ready()
    for name in ["old", "new"]:
        paddock.output("--id", name, "true")
    for path in ["old/result.json", "live"]:
        os.utime(paddock.state / "runs" / path, (0, time.time() - 3 * 86400))
    assert "removed 1 record" in paddock.command("gc", "--older-than", "2d").out
    assert sorted(os.listdir(paddock.state / "runs")) == ["live", "new"]
    assert running.finish("\n").code == 0


def test_records_stay_within_their_bound(paddock):
    for index in range(12):
        paddock.output("--id", f"r{index}", "seq", "40000", env={"PADDOCK_STATE_LIMIT": "1m"})
    assert sum(path.stat().st_size for path in paddock.state.rglob("*")) < 1.1 * (1 << 20)
    assert {"r10", "r11"} < {*os.listdir(paddock.state / "runs")}


def test_the_shipped_profiles_fit_the_schema():
    paths = [*REPO.glob("profiles/*.json"), *REPO.glob("examples/*/*.json")]
    profiles = [json.loads(path.read_text()) for path in paths]
    assert len([conforming("profile", one) for one in profiles if one.get("version") == 1]) >= 5


@pytest.mark.parametrize(
    "command, programs, printed",
    [(["true"], 1, ""), (["echo", "a"], 1, "a\n"), (["env", "/bin/echo", "a"], 2, "a\n")],
)
def test_a_run_that_is_over_before_its_recorder_starts_is_recorded_whole(
    paddock, command, programs, printed
):
    assert paddock.output("--id=brief", *command, stdin=subprocess.DEVNULL) == printed
    assert len(paddock.events("brief", "exec")) == programs
    assert paddock.events("brief", "exec")[0]["arguments"] == command
    assert (paddock.state / "runs/brief/output.log").read_text() == printed


def test_an_argument_cannot_pass_for_a_field_of_its_event(paddock):
    paddock.run("--id", "r", "true", "a' forged='yes", "b c")
    line = paddock.command("logs", "--events", "r").out.splitlines()[1]
    arguments = json.loads(line.partition("arguments=")[2])
    assert shlex.split(arguments) == ["true", "a' forged='yes", "b c"]
