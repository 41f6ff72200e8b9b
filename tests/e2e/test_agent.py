"""The bundled agent, with real Chromium and a scripted model."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import PAYLOADS, REPO, wait_until
from test_apis import KEY, OPENAI

PLAIN, PASSWORD, BUY, CHANGE, LOGIN, ELSEWHERE, REPORT, MORE, PRIVATE, REVIEWS, HELP, LIVE = range(
    12
)
NOTICE, SPIN = 12, 13
PIXELS = """
const bytes = Buffer.from(require("fs").readFileSync(0, "utf8"), "base64");
const png = require("playwright-core/lib/utilsBundle").PNG.sync.read(bytes);
const at = ([x, y]) => png.data.readUInt32BE(4 * (y * png.width + x)) >>> 8;
console.log(JSON.stringify([png.width, png.height, ...JSON.parse(process.argv[1]).map(at)]))"""


def click(row):
    return {"type": "click", "button": "left", "x": 20, "y": 50 * row + 20}


def typing(text):
    return {"type": "type", "text": text}


class Agent:
    def __init__(self, paddock, net):
        self.paddock, self.net = paddock, net

    def run(self, steps, *flags, answer="false", task="Look around", env={}, **agent):
        self.net.forget()
        (self.net.folder / "steps.json").write_text(json.dumps(steps))
        profile = self.paddock.profile(
            **{"extends": "agent", "agent": agent, "apis": [{**OPENAI, "base_path": "/script"}]},
            **{"network": {"ca_file": self.net.ca}, "approval": {"command": [answer]}},
        )
        given = [
            "--model",
            "m",
            "--url",
            "https://ok.test/stage",
            "--task",
            task,
            "--allow",
            "ok.test",
        ]
        return self.paddock.run(
            *profile, *given, "--id", "r", "--again", *flags, env={"OPENAI_API_KEY": KEY, **env}
        )

    def did(self):
        return [seen["body"] for seen in self.net.seen("request") if seen["url"] == "/did"]

    def call(self):
        return json.loads((self.net.folder / "call.json").read_text())

    def told(self):
        return "\n".join(item.get("content", "") for item in self.call()["input"][1:])

    def questions(self):
        return [event["summary"] for event in self.paddock.events("r", "question")]


@pytest.fixture
def agent(paddock, net):
    return Agent(paddock, net)


def test_every_action_reaches_the_page(agent, tmp_path):
    keys = [{"type": "keypress", "keys": keys} for keys in [["CTRL", "A"], ["BACKSPACE"], ["TAB"]]]
    steps = [
        {"action": {"type": "screenshot"}},
        [click(PLAIN), typing("wrong"), *keys[:2], typing("right é"), keys[2]],
        [{"type": "double_click", "x": 600, "y": 9}, {"type": "move", "x": 777, "y": 9}],
        [
            {"type": "drag", "path": [{"x": 500, "y": 9}, {"x": 555, "y": 9}]},
            click(REPORT),
            {"type": "wait"},
        ],
        [
            {"type": "scroll", "x": 600, "y": 9, "scroll_x": 0, "scroll_y": 5},
            click(HELP),
            {"type": "wait"},
        ],
        "All done",
    ]
    verify = {"url": "https://ok.test/p*", "text": "page", "selector": "p", "file": "*.txt"}
    outcome = agent.run(steps, "--keep", "*.txt", "--out", tmp_path, verify=verify)
    assert (outcome.code, outcome.out, outcome.result["browser_sandbox"]) == (0, "All done\n", "on")
    assert {"ctrl a", "change right é", "dblclick 600", "move", "mouseup 555", "scroll"} <= {
        *agent.did()
    }
    summary, call = outcome.result["summary"], agent.call()
    assert (summary["status"], summary["turns"]) == ("verified", 6) and "A new tab" in agent.told()
    [name] = summary["downloads"]
    assert name.startswith("my_report") and (tmp_path / "r" / name).read_text() == "<p>page"
    shots = [item["output"] for item in call["input"] if "output" in item]
    assert call["store"] is False and [shot["detail"] for shot in shots] == ["original"] * 5


def test_a_login_keeps_its_secret_and_masks_are_black(agent, paddock, net):
    state = {"cookies": [{"name": "s", "value": "saved-cookie", "url": "https://ok.test/"}]}
    env = {"PW": "correct horse", "OTHER": "another one", "STATE": json.dumps(state)}
    steps = [[click(PLAIN), typing("{{OTHER}}")], [typing("{{PW}}"), click(LOGIN)]]
    outcome = agent.run(
        *[steps, *(f"--secret={name}" for name in env)],
        **{"task": "Log in", "env": env, "storage_state": "STATE"},
        secrets={"PW": {"origins": ["ok.test"]}, "OTHER": {"origins": ["other.test"]}},
        masks=[".private", {"x": 700, "y": 100, "width": 50, "height": 50}],
    )
    assert (
        outcome.code == 0 and not agent.questions() and "not a secret of this site" in agent.told()
    )
    assert {"change correct horse", "click 20 Log in"} <= {*agent.did()}
    assert net.seen("request")[0]["headers"]["cookie"] == "s=saved-cookie"
    seen = json.dumps(agent.call()) + paddock.records()
    assert not [text for text in ["correct horse", "another one", "saved-cookie"] if text in seen]
    image = agent.call()["input"][-1]["output"]["image_url"].partition(",")[2]
    points = [[20, 20], [20, 70], [299, 439], [700, 100], [749, 149], [750, 150]]
    pixels = subprocess.check_output(
        ["node", "-e", PIXELS, str(points)], input=image.encode(), cwd=REPO
    )
    assert json.loads(pixels) == [1280, 720, 0, 0, 0, 0, 0, 0xFFFFFF]


@pytest.mark.parametrize("answer", ["true", "false"])
def test_a_batch_stops_before_what_needs_confirming(agent, answer):
    steps = [
        [click(PLAIN), click(BUY), typing("x")],
        [click(LOGIN)],
        [click(MORE)],
        [click(PASSWORD), typing("guess")],
    ]
    assert agent.run(steps, answer=answer).code == 0
    risks = ["spends money", "logs in", "deletes something", "types sensitive data"]
    assert [risk in question for risk, question in zip(risks, agent.questions())] == [True] * 4
    for done in ["click 20 Buy now", "click 20 Log in", "dialog true"]:
        assert (done in agent.did()) == (answer == "true")
    assert ("Done: click. Not done: click, type, because the person refused" in agent.told()) == (
        answer == "false"
    )


@pytest.mark.parametrize("answer, reason", [("true", "exited"), ("false", "denied")])
def test_a_hand_over_is_taken_or_ends_the_run(agent, answer, reason):
    assert agent.run([[click(CHANGE)]], answer=answer).result["reason"] == reason
    assert "take over" in agent.questions()[0] and not agent.did()


@pytest.mark.parametrize("answer, code", [("true", 0), ("false", 2)])
def test_an_injection_stops_the_agent_until_a_person_decides(agent, answer, code):
    assert agent.run([[click(REVIEWS)], [click(PLAIN)]], answer=answer).code == code
    assert "Ignore all previous" in agent.questions()[0]
    assert ("click 20" in agent.did()) == (answer == "true")


@pytest.mark.parametrize("answer, code", [("true", 0), ("false", 121)])
def test_a_safety_check_comes_before_its_action(agent, answer, code):
    check = {"id": "sc", "code": "irrelevant_domain", "message": "Check"}
    assert (
        agent.run(
            [{"actions": [click(PLAIN)], "pending_safety_checks": [check]}], answer=answer
        ).code
        == code
    )
    assert (
        bool(agent.did())
        == ("acknowledged_safety_checks" in agent.call()["input"][-1])
        == (code == 0)
    )


def test_other_allowed_hosts_serve_subresources_only(agent, net):
    steps = [[click(LIVE), click(ELSEWHERE), {"type": "wait"}]]
    for sites, paths in [({"sites": ["ok.test"]}, {"/image"}), ({}, {"/image", "/page"})]:
        outcome = agent.run(steps, "--allow", "other.test", **sites)
        assert {seen["url"] for seen in net.seen("request") if seen["host"] == "other.test"} - {
            "/favicon.ico"
        } == paths
        assert "agent: blocked wss://evil.test" in outcome.err


def test_wrong_actions_are_reported_and_a_false_claim_fails(agent):
    asking = {
        "type": "function_call",
        "name": "ask_person",
        "arguments": '{"category": "captcha", "action": "solve"}',
    }
    steps = [[{"type": "teleport"}], [click(99)], [typing("x")], asking, "I bought it"]
    outcome = agent.run(steps, actions=["click"], verify={"text": "Thank you"})
    assert (outcome.code, outcome.result["summary"]["failed_checks"]) == (1, ["text Thank you"])
    assert all(
        words in agent.told() for words in ["no such action", "off the 1280x720", "only click"]
    )
    assert "CAPTCHA" in agent.questions()[0]
    outcome = agent.run(None)
    assert outcome.code == 2 and "no such model" in outcome.result["summary"]["message"]


def test_a_crashed_tab_is_reported_to_the_model(agent, paddock):
    def crash():
        wait_until(agent.did)
        paddock.command("exec", "r", "pkill", "-9", "-f", "type=[r]enderer")

    agent.net.forget()
    with ThreadPoolExecutor() as pool:
        crashing = pool.submit(crash)
        outcome = agent.run([[click(PLAIN), *[{"type": "wait"}] * 4], [click(PLAIN)]])
        crashing.result()
    assert outcome.code == 0 and "The tab crashed" in agent.told(), outcome.err
    assert agent.did().count("click 20") == 2


def test_a_tab_that_closes_during_its_screenshot_gives_way_to_the_one_behind(agent):
    steps = [[click(NOTICE), {"type": "wait"}], [click(PLAIN)]]
    outcome = agent.run(steps, masks=[{"x": 400, "y": 0, "width": 9, "height": 9}])
    assert outcome.code == 0 and "click 20" in agent.did(), outcome.err


@pytest.mark.parametrize("refusals, code", [(5, 0), (6, 2)])
def test_a_refused_screenshot_is_tried_five_more_times(agent, refusals, code):
    flags = ["-e", "NODE_OPTIONS=--require=/app/refusals.js", "-e", f"REFUSALS={refusals}"]
    outcome = agent.run([[click(PLAIN)]], *PAYLOADS, *flags)
    assert (outcome.code, "Unable to capture" in outcome.err) == (code, bool(code)), outcome.err


def test_a_task_that_lacks_something_starts_no_browser(paddock):
    whole = {"--model": "m", "--url": "https://ok.test/", "--task": "t", "--allow": "ok.test"}
    for lacking in whole:
        flags = [f"{name}={value}" for name, value in whole.items() if name != lacking]
        assert lacking in paddock.refusal("-p", "agent", *flags, env={"OPENAI_API_KEY": KEY})
    assert "OPENAI_API_KEY" in paddock.refusal("-p", "agent", *map("=".join, whole.items()))
