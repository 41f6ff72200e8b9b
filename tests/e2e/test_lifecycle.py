"""How a run ends, and what is left."""

import json
import os
import signal
import subprocess
import time
from datetime import datetime

import pytest

from harness import PROBE, PYTHON, leased_processes, living_processes, wait_until

LINGER = (*PROBE, "/probe", "linger", "ready")
COUNT_SIGNALS = """
import signal, time
seen = []
for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1):
    signal.signal(number, lambda number, _: seen.append(number))
print("ready", flush=True)
while not seen:
    time.sleep(0.01)
time.sleep(0.3)
print(*seen)
"""


def ending(outcome):
    assert outcome.result["exit_code"] == outcome.code
    return outcome.result["reason"], outcome.code


def test_the_result_describes_the_run(paddock):
    outcome = paddock.sh("echo out; echo err >&2; exit 3", "--id", "job-1")
    result = outcome.result
    assert (ending(outcome), outcome.out) == (("exited", 3), "out\n")
    assert outcome.err.startswith("err\npaddock: run job-1 ") and outcome.err.count("\n") == 2
    assert result == paddock.stored("job-1")
    assert (result["version"], result["id"], result["attempt"]) == (1, "job-1", 1)
    assert (result["profile"], result["command"][0], result["ok"]) == ("code", "sh", False)
    assert result["payload"] == {"exit_code": 3, "signal": None}
    assert datetime.fromisoformat(result["started"]) < datetime.fromisoformat(result["ended"])
    assert paddock.sh("exit 0", "--id", "job-1", "--again").result["attempt"] == 2
    assert (paddock.state / "runs/job-1/attempts/1/result.json").exists()


def test_quiet_prints_nothing_but_errors(paddock):
    assert paddock.run("-q", "false").err == ""
    assert "--workdir" in paddock.refusal("-q", "-w", "/absent")


@pytest.mark.parametrize("code", [0, 124, 125, 137, 255])
def test_the_payloads_status_is_never_taken_for_ours(paddock, code):
    assert ending(paddock.sh(f"exit {code}")) == ("exited", code)


@pytest.mark.parametrize("number", [9, 11, 15])
def test_a_payload_that_dies_by_a_signal(paddock, number):
    outcome = paddock.sh(f"kill -{number} $$")
    assert ending(outcome) == ("signaled", 128 + number)
    assert outcome.result["payload"] == {"exit_code": None, "signal": number}


def test_the_run_ends_with_its_command_not_with_its_children(paddock):
    assert paddock.shell("setsid sleep 1000 & echo done") == "done\n"


def test_orphans_are_reaped(paddock):
    script = "for i in $(seq 200); do (true &); sleep 0.002; done; sleep 0.2; cd /proc; echo [0-9]*"
    assert paddock.shell(script, "--pids-limit", "50") == "1 2\n"


def test_the_deadline_sends_term_and_then_kill(paddock):
    outcome = paddock.sh("trap 'echo term; exit 0' TERM; sleep 100", "--timeout", "1s")
    assert (ending(outcome), outcome.out) == (("timeout", 124), "term\n")
    outcome = paddock.run("--timeout", "500ms", "--grace", "300ms", *LINGER)
    assert ending(outcome) == ("timeout", 124) and outcome.result["duration_ms"] >= 790
    assert outcome.result["payload"]["signal"] == 9 and "--timeout" in outcome.err


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_to_the_group_reaches_the_payload_once(paddock, number):
    running = paddock.start("--grace", "1m", PYTHON, "-c", COUNT_SIGNALS, process_group=0).ready()
    os.killpg(running.process.pid, number)
    outcome = running.finish()
    assert (ending(outcome), outcome.out) == (("stopped", 128 + number), f"{number.value}\n")


def test_usr1_is_passed_on_and_nohup_is_honoured(paddock):
    running = paddock.start(PYTHON, "-c", COUNT_SIGNALS, launcher=["nohup"]).ready()
    running.process.send_signal(signal.SIGHUP)
    running.process.send_signal(signal.SIGUSR1)
    outcome = running.finish()
    assert (ending(outcome), outcome.out) == (("exited", 0), "10\n")


def test_quit_and_a_second_signal_give_no_grace(paddock):
    running = paddock.start("--grace", "1h", *LINGER).ready()
    running.process.send_signal(signal.SIGQUIT)
    assert ending(running.finish(timeout=30)) == ("stopped", 131)
    running = paddock.start("--grace", "1h", *LINGER).ready()
    running.process.terminate()
    time.sleep(0.3)
    assert running.process.poll() is None
    running.process.terminate()
    assert ending(running.finish(timeout=30)) == ("stopped", 143)


def test_stop_and_kill_end_only_the_runs_they_name(paddock):
    runs = {name: paddock.start("--id", name, "--grace=0.1", *LINGER).ready() for name in "abcd"}
    assert [run["id"] for run in paddock.json("ps")] == [*"abcd"]
    assert "already running" in paddock.refusal("--id", "a")
    assert paddock.command("stop", "a").code == paddock.command("kill", "b").code == 0
    assert [paddock.stored(name)["exit_code"] for name in "ab"] == [143, 137]
    assert [line.split()[0] for line in paddock.command("ps").out.splitlines()] == ["ID", "c", "d"]
    elsewhere = {"PADDOCK_STATE_DIR": str(paddock.home / "other")}
    assert paddock.command("kill", "--all", env=elsewhere).code == 0
    assert len(paddock.json("ps")) == 2
    assert paddock.command("kill", "--all").code == 0 and paddock.json("ps") == []
    assert [run.finish().code for run in runs.values()] == [143, 137, 137, 137]
    assert (paddock.command("stop", "a").code, paddock.command("stop", "z").code) == (0, 125)


def test_the_state_directorys_stop_file_ends_every_run_and_refuses_new_ones(paddock):
    runs = [paddock.start("--grace", "0", *LINGER).ready() for _ in range(2)]
    (paddock.state / "STOP").touch()
    assert [ending(run.finish()) for run in runs] == [("stopped", 143)] * 2
    assert "remove it" in paddock.refusal()
    (paddock.state / "STOP").unlink()
    assert paddock.run("true").code == 0


def test_a_stop_file_may_arrive_by_rename(paddock, tmp_path):
    running = paddock.start("--stop-file", "stop", "--grace=0", *LINGER, cwd=tmp_path).ready()
    (tmp_path / "other").touch()
    time.sleep(0.1)
    assert running.process.poll() is None
    (tmp_path / "other").rename(tmp_path / "stop")
    assert str(tmp_path / "stop") in running.finish().result["detail"]
    assert "exists" in paddock.refusal("--stop-file", tmp_path / "stop")
    assert "No such file" in paddock.refusal("--stop-file", tmp_path / "absent/stop")


def test_a_suspended_supervisor_does_not_keep_its_run_alive(paddock):
    running = paddock.start("--timeout", "1s", "--grace", "0", *LINGER).ready()
    running.process.send_signal(signal.SIGSTOP)
    wait_until(lambda: not living_processes(lambda status: status["Name"] == "probe"))
    running.process.send_signal(signal.SIGCONT)
    assert ending(running.finish()) == ("timeout", 124)
    running = paddock.start("--id", "asleep", *LINGER).ready()
    running.process.send_signal(signal.SIGSTOP)
    assert paddock.command("kill", "asleep").code == 0
    assert ending(running.finish()) == ("stopped", 137)


@pytest.mark.parametrize("name", ["init", "recorder"])
def test_the_run_ends_if_a_part_of_paddock_dies(paddock, name):
    running = paddock.start(*LINGER).ready()
    os.kill(running.part(name), signal.SIGKILL)
    outcome = running.finish()
    assert ending(outcome) == ("error", 125) and name in outcome.err


@pytest.mark.parametrize("sweeper", [["gc"], ["run", "true"]])
def test_a_killed_supervisor_is_swept(paddock, sweeper):
    running = paddock.start("--id", "victim", *LINGER).ready()
    running.process.kill()
    running.finish()
    wait_until(lambda: not {*leased_processes()} - paddock.before)
    assert paddock.left_behind()
    assert paddock.command(*sweeper).code == 0
    assert paddock.stored("victim")["reason"] == "crashed" and not paddock.left_behind()


@pytest.mark.container_only(
    "its moments are those of a container; slow/test_vm_root.py kills each part"
)
def test_a_kill_at_any_moment_of_set_up_leaves_nothing_and_spares_others(paddock):
    bystander = paddock.start(*PROBE, "/probe", "await", "ready").ready()
    alive = paddock.traces()
    for step in range(120):
        process = paddock.spawn("run", *LINGER)
        time.sleep(step * 0.0002)
        process.kill()
        # The pipes end only when every process that holds them has.
        process.communicate(timeout=30)
    wait_until(lambda: paddock.command("gc").code == 0 and paddock.traces() == alive)
    assert bystander.finish("\n").code == 0
    results = [json.loads(path.read_text()) for path in paddock.state.glob("runs/*/result.json")]
    assert {result["reason"] for result in results} == {"crashed", "exited"}


@pytest.mark.container_only("a guest's uids are its own")
def test_many_runs_at_once_each_get_their_own_uid(paddock):
    script = "echo ready; read x; cat /proc/self/uid_map"
    runs = [paddock.start("sh", "-c", script) for _ in range(20)]
    for running in runs:
        running.ready()
    assert len({running.finish("\n").out for running in runs}) == 20


@pytest.mark.root_only("it is about the user who called sudo")
def test_the_result_file_belongs_to_whoever_called_sudo(paddock):
    running = paddock.start("true", env={"SUDO_UID": "4321", "SUDO_GID": "4322"})
    assert running.finish().code == 0
    assert (running.result_file.stat().st_uid, running.result_file.stat().st_gid) == (4321, 4322)
    outcome = paddock.command("run", "--result", "/dev/stdout", "true")
    assert json.loads(outcome.out)["ok"]
    outcome = paddock.command("run", "--result", "/absent/result.json", "echo", "started")
    assert (outcome.code, outcome.out, outcome.err.count("\n")) == (125, "", 1)


def test_payload_text_stays_text_in_the_table(paddock):
    running = paddock.start("sh", "-c", "echo ready; read x", "\x1b[2J\n").ready()
    assert "\\x1b[2J\\x0a" in paddock.command("ps").out
    running.finish("\n")


def test_a_caller_that_is_not_root_is_told_so(paddock):
    with open(paddock.program, "rb") as program:
        done = subprocess.run(
            [f"/proc/self/fd/{program.fileno()}", "run", "true"],
            **{"user": 65534, "pass_fds": [program.fileno()], "capture_output": True},
        )
    assert done.returncode == 125 and b"sudo" in done.stderr


def test_timings_show_each_phase_and_add_up(paddock):
    lines = paddock.run("-q", "--timings", "sleep", "0.2").err.splitlines()
    phases = {line.split(" ms  ")[1]: float(line.split()[1]) for line in lines}
    assert {"cgroups", "namespaces"} < {*phases} and phases["payload"] >= 200
    assert phases.pop("in all") == pytest.approx(sum(phases.values()), abs=0.1)
