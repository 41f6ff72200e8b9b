"""The emergency stop reaches a run from its first moment."""

import os
import signal

import pytest

from harness import wait_until
from test_apis import KEY, OPENAI


@pytest.mark.parametrize("how", ["kill --all", "stop --all", "kill slow", "signal", "file"])
def test_a_run_is_listed_and_stopped_while_its_key_command_runs(paddock, tmp_path, how):
    key = {"command": ["sh", "-c", f"touch {tmp_path}/minting; sleep 60; echo {KEY}"]}
    running = paddock.start(*paddock.profile(apis=[{**OPENAI, "key": key}]), "--id=slow", "echo")
    wait_until((tmp_path / "minting").exists)
    assert [(run["id"], run["state"]) for run in paddock.json("ps")] == [("slow", "starting")]
    if how == "signal":
        running.process.send_signal(signal.SIGTERM)
    elif how == "file":
        (paddock.state / "STOP").touch()
    else:
        assert paddock.command(*how.split()).code == 0
    outcome = running.finish(timeout=20)
    assert (outcome.out, outcome.result["reason"]) == ("", "stopped")


@pytest.mark.parametrize("stops", [True, False])
def test_kill_all_reaches_a_run_that_still_waits_for_its_profile(paddock, tmp_path, stops):
    paddock.command("kill", "--all")
    os.mkfifo(tmp_path / "profile.json")
    running = paddock.start("-p", tmp_path / "profile.json", "echo", "started")
    with open(tmp_path / "profile.json", "w") as profile:
        assert not stops or paddock.command("kill", "--all").code == 0
        profile.write("{}")
    outcome = running.finish()
    assert (outcome.out, outcome.result["reason"]) == (
        ("", "stopped") if stops else ("started\n", "exited")
    )
