"""Each limit on time in docs/limits.md, from both sides. They take as long as the limits."""

import subprocess
import time

import pytest

from harness import PAYLOADS, PYTHON
from internet import OK
from test_agent import SPIN, Agent, click


@pytest.mark.parametrize("kind", ["slow_head", "slow_hello"])
def test_a_client_has_ten_seconds(paddock, net, kind):
    command = [*PAYLOADS, "--allow=ok.test", "--allow=http://ok.test", PYTHON, "/app/edges.py"]
    runs = [paddock.start(*command, kind, seconds) for seconds in (9, 11)]
    assert [running.finish().out for running in runs] == ["True\n", "False\n"]


@pytest.mark.parametrize("seconds, status", [(6, "200"), (11, "502")])
def test_a_site_has_ten_seconds(paddock, net, seconds, status):
    """It hears nothing at first. The kernel's last SYN within the limit goes after 7 s."""
    neighbour = [OK, "lladdr", "2:0:0:0:0:1", "dev", "near"]
    subprocess.run(["ip", "neigh", "replace", *neighbour], check=True)
    script = "echo ready; curl -so/dev/null -w '%{http_code}' ok.test"
    running = paddock.start("--allow=http://ok.test", "sh", "-c", script).ready()
    time.sleep(seconds)
    subprocess.run(["ip", "neigh", "delete", *neighbour], check=True)
    assert running.finish().out == status


def start_checks(paddock, count, seconds):
    rule = {"match": "*", "check": ["sh", "-c", f"sleep {seconds}"]}
    flags = [*paddock.profile(f"{count}-{seconds}.json", outputs=[rule]), "--max-download=1m"]
    return paddock.start(*flags, "-w/downloads", "sh", "-c", f"seq {count} | xargs touch")


def test_a_check_has_a_minute_and_collection_five(paddock):
    runs = [start_checks(paddock, *work) for work in [(1, 58), (1, 62), (6, 48), (6, 52)]]
    results = [running.finish(timeout=400).result for running in runs]
    reasons = [result["reason"] for result in results]
    assert reasons == ["exited", "outputs_rejected", "exited", "error"]
    assert "collecting the outputs" in results[-1]["detail"]


def test_the_agent_stops_a_script_that_spins_and_goes_on(paddock, net):
    agent = Agent(paddock, net)
    outcome = agent.run([[click(SPIN)], [click(0)]])
    assert outcome.code == 0 and "did not end, and was stopped" in agent.told(), outcome.err
    assert "Not done: click" in agent.told() and "click 20" in agent.did()


def test_the_agent_closes_a_page_that_keeps_spinning_and_goes_on(paddock, net):
    agent = Agent(paddock, net)
    steps = [[{"type": "navigate", "url": "/stuck"}, click(0)], [click(0)], [click(0)]]
    outcome = agent.run(steps, "--timeout=300")
    assert outcome.code == 0 and "its tab was closed" in agent.told(), outcome.err
    assert "click 20" in agent.did()


def test_the_console_of_one_run_outlasts_its_viewers_and_then_exits(paddock, watch, visit):
    running = paddock.start("--id=r", "sh", "-c", "echo ready; read x").ready()
    console = watch("r")
    tab = visit(console.url).see("running", "#state")
    running.finish("\n")
    time.sleep(25)
    assert not tab.see("succeeded", "#state").text("#stale") and console.process.poll() is None
    tab.close()
    assert console.process.wait(30) == 0
