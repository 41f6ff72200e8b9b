"""The bundled agent, with real Chromium and a scripted model."""

import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby

import pytest

from harness import PAYLOADS, REPO, wait_until
from test_apis import KEY

PLAIN, PASSWORD, BUY, CHANGE, LOGIN, ELSEWHERE, REPORT, MORE, PRIVATE, REVIEWS, HELP, LIVE = range(
    12
)
NOTICE, SPIN = 12, 13
# The rows of the page /form.
SIZE, BEHIND, TEXT, FILE, NAME, STOCK, DISABLED, READ_ONLY, SHORT, ACCOUNT, NEW_TAB = range(11)
DATE, BROKEN = 11, 12
ACCEPT = {"type": "dialog", "accept": True}
PROVIDERS = {
    "openai": ("m", "api.openai.com"),
    "anthropic": ("claude-m", "api.anthropic.com"),
    "gemini": ("gemini-m", "gemini.ok.test"),
}
PIXELS = """
const bytes = Buffer.from(require("fs").readFileSync(0, "utf8"), "base64");
const png = require("playwright-core/lib/utilsBundle").PNG.sync.read(bytes);
const at = ([x, y]) => png.data.readUInt32BE(4 * (y * png.width + x)) >>> 8;
console.log(JSON.stringify([png.width, png.height, ...JSON.parse(process.argv[1]).map(at)]))"""


def click(row):
    return {"type": "click", "button": "left", "x": 20, "y": 50 * row + 20}


def typing(text):
    return {"type": "type", "text": text}


def press(*keys):
    return {"type": "keypress", "keys": keys}


def texts_in(value):
    """All the strings in a request but its screenshots."""
    if isinstance(value, str):
        return [] if "iVBOR" in value[:30] else [value]
    members = value.values() if isinstance(value, dict) else value
    return [t for m in members for t in texts_in(m)] if isinstance(value, (dict, list)) else []


class Agent:
    """Runs the agent with the steps of tests/mocks/script.js, on a page of stage.js."""

    def __init__(self, paddock, net, provider="openai"):
        self.paddock, self.net = paddock, net
        self.model, host = PROVIDERS[provider]
        self.api = {"host": host, "kind": provider, "key": {"env": "KEY"}, "base_path": "/script"}

    def run(self, steps, *flags, answer="false", task="Look around", env={}, page="stage", **agent):
        self.net.forget()
        (self.net.folder / "steps.json").write_text(json.dumps(steps))
        (self.net.folder / "calls.jsonl").unlink(missing_ok=True)
        profile = self.paddock.profile(
            extends="agent",
            agent={"url": f"https://ok.test/{page}", **agent},
            apis=[self.api],
            network={"ca_file": self.net.ca},
            approval={"command": [answer]} if answer else {},
        )
        given = [f"--model={self.model}", f"--task={task}", "--allow=ok.test", "--id=r", "--again"]
        return self.paddock.run(*profile, *given, *flags, env={"KEY": KEY, **env})

    def did(self):
        return [seen["body"] for seen in self.net.seen("request") if seen["url"] == "/did"]

    def visited(self):
        paths = [seen["url"] for seen in self.net.seen("request") if seen["host"] == "ok.test"]
        return [path for path in paths if path not in ("/did", "/favicon.ico")]

    def calls(self):
        return [*map(json.loads, (self.net.folder / "calls.jsonl").read_text().splitlines())]

    def call(self):
        return self.calls()[-1]

    def told(self):
        return "\n".join(dict.fromkeys(texts_in(self.calls())))

    def questions(self):
        return [event["summary"] for event in self.paddock.events("r", "question")]


@pytest.fixture
def agent(paddock, net):
    return Agent(paddock, net)


def test_every_action_reaches_the_page(agent, tmp_path):
    keys = [press("CTRL", "A"), press("BACKSPACE"), press("TAB")]
    steps = [
        {"calls": [["computer", {"action": {"type": "screenshot"}}]]},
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
    assert name.startswith("my_réport") and (tmp_path / "r" / name).read_text() == "<p>page"
    shots = [item["output"] for item in call["input"] if "output" in item]
    assert call["store"] is False and [shot["detail"] for shot in shots] == ["original"] * 5


def test_a_form_is_filled_in_with_lists_files_and_dialogs(agent, tmp_path):
    (tmp_path / "履歴 é.txt").write_text("my life")
    steps = [
        [click(SIZE), click(BEHIND)],
        [click(SIZE), {"type": "select", "option": "Huge"}],
        [{"type": "select", "option": "large"}, click(SIZE), press("UP"), press("ENTER")],
        [click(ACCOUNT), press("ESC"), click(TEXT), press("SHIFT", "A"), press("shift", "1")],
        [click(FILE), {"type": "upload", "files": ["/run/agent.json"]}],
        [{"type": "upload", "files": ["履歴 é.txt"]}, click(STOCK), click(NAME), click(BEHIND)],
        [{**ACCEPT, "text": "Ada"}],
    ]
    uploads = [str(tmp_path / "履歴 é.txt")]
    outcome = agent.run(steps, page="form", uploads=uploads, masks=[".private"], answer="true")
    assert outcome.code == 0, outcome.err
    did, told = agent.did(), agent.told()
    assert {"change Large", "change m", "change A!", "file 履歴 é.txt my life", "prompt Ada"} <= {
        *did
    }
    assert "click 20 Behind the list" not in did and "1234" not in told
    for words in [
        'Its options: "Small", "Medium", "Large".',
        "Not done: click, because a dropdown list was open",
        "that option is disabled",
        "may upload only 履歴 é.txt",
        '"Out of stock"',
        'prompt dialog is open, though screenshots do not show it: "Your name?"',
        "Not done: click, because a dialog is open",
    ]:
        assert words in told
    [question] = agent.questions()
    assert "upload to ok.test" in question and "履歴 é.txt" in question


def test_the_browsers_own_keys_and_actions_move_between_pages(agent):
    back, forward, reload = ({"type": name} for name in ["back", "forward", "reload"])
    steps = [
        [back],
        [click(TEXT), press("CTRL", "L"), typing("ok.test/page?typed"), press("ENTER")],
        [press("F5"), press("ALT", "LEFT")],
        [click(NEW_TAB), {"type": "wait"}, back],
        [forward, reload, {"type": "navigate", "url": "/page?given"}],
        [{"type": "navigate", "url": "file:///run/agent.json"}],
        [{"type": "navigate", "url": "https://evil.test/"}],
    ]
    outcome = agent.run(steps, page="form")
    assert outcome.code == 0 and outcome.result["summary"]["blocked"] == ["https://evil.test"]
    assert agent.visited().count("/page?typed") >= 3 and agent.visited()[-1] == "/page?given"
    assert not [text for text in agent.did() if text.startswith(("change", "ctrl"))]
    addresses = re.findall(r"Address: https://ok.test/(\S+)", "\n".join(texts_in(agent.call())))
    assert [path for path, _ in groupby(addresses)] == ["form", "page?typed"] * 2 + ["page?given"]
    for words in ["no page to go back to", "only http and https", "outside this task's sites"]:
        assert words in agent.told()


def test_an_action_that_does_nothing_is_reported_and_not_counted(agent):
    steps = [
        [click(DISABLED), press("CTRL", "F")],
        [click(BEHIND)],
        [typing("lost"), click(BEHIND)],
        [click(READ_ONLY), typing("lost")],
        [click(SHORT), typing("too long")],
        [click(DATE), typing("03042026"), click(TEXT), typing("a {{b}} c"), click(BROKEN)],
        [{"type": "wait"}],
    ]
    outcome = agent.run(steps, page="form")
    summary = outcome.result["summary"]
    assert summary["actions"] == 9 and {"change 2026-03-04", "change a {{b}} c"} <= {*agent.did()}
    assert (summary["downloads"], summary["failed_downloads"]) == ([], ["broken.txt"])
    assert "download of broken.txt failed" in outcome.err
    assert "\n".join(texts_in(agent.call())).count("cut or changed") == 1
    for words in [
        "Done: nothing. Changed nothing on the page: click, keypress.",
        "Not done: type, click, because no field has the focus",
        "Done: click. Not done: type, because the field did not take the text",
        "Done: click, type.\nThe field cut or changed the text",
        "Done: nothing. Changed nothing on the page: click.",
        "A download failed",
    ]:
        assert words in agent.told()


@pytest.mark.parametrize("answer", ["true", "false"])
def test_a_checkout_in_another_language_is_confirmed(agent, answer):
    japanese, script, search, mutation, login, dialog = ([click(row)] for row in range(1, 7))
    with_password, in_new_tab = [click(7)], [click(8)]
    card = [{**click(0), "x": 150}, typing("42\n")]
    steps = [japanese, script, search, mutation, login, [*dialog, ACCEPT], with_password]
    steps += [card] if answer == "true" else [in_new_tab, card]
    confirm = {"sensitive_data": "allow"}
    outcome = agent.run(steps, page="caisse", answer=answer, confirm=confirm)
    assert outcome.code == 0 and "did not respond" not in agent.told()
    assert ("question of the payload was refused" in outcome.err) == (answer == "false")
    asked = [
        "which sends POST ok.test/ordered",
        "which sends POST ok.test/bought",
        "which sends POST ok.test/mutated and may send more. Risk: sends a request that may "
        'change something. Data: {"query":"mutation { order }"}',
        "logs in",
        "which sends POST ok.test/confirmed",
        "may change something. Data: total=499, p=(hidden)",
        *(["which sends POST ok.test/opened"] if answer == "false" else []),
        "spends money",
    ]
    for words, question in zip(asked, agent.questions(), strict=True):
        assert words in question
    assert "item=hat, numero=(hidden)" in agent.questions()[-1]
    sent = ["/ordered", "/bought", "/graphql", "/mutated", "/entered", "/confirmed", "/again"]
    sent = [*sent, "/paid?item=hat&numero=42"] if answer == "true" else ["/graphql"]
    assert agent.visited() == ["/caisse", *sent]
    assert ("POST request to ok.test was not sent" in agent.told()) == (answer == "false")


def test_a_login_keeps_its_secret_and_masks_are_black(agent, paddock, net):
    state = {"cookies": [{"name": "s", "value": "saved-cookie", "url": "https://ok.test/"}]}
    env = {"PW": "correct horse", "OTHER": "another one", "STATE": json.dumps(state)}
    steps = [[click(PLAIN), typing("half {{OTHER}}")], [typing("{{PW}}"), click(LOGIN)]]
    steps += [[{"type": "navigate", "url": "/redirect?to=/page%3Fpw%3Dcorrect%252%30horse"}]]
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
    assert "Address: https://ok.test/page?pw=(a secret)" in agent.told()
    image = agent.calls()[-2]["input"][-2]["output"]["image_url"].partition(",")[2]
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
        [click(MORE), ACCEPT],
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
    assert agent.run([{"step": [click(PLAIN)], "safety": "Check"}], answer=answer).code == code
    assert (
        bool(agent.did())
        == ("acknowledged_safety_checks" in json.dumps(agent.call()))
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
    asking = {"calls": [["ask_person", '{"category": "captcha", "action": "solve"}']]}
    garbled = {"calls": [["control_browser", '{"action": ']]}
    steps = [[{"type": "teleport"}], [click(99)], [typing("x")], asking, garbled]
    # With no `dialog` among its actions, the agent answers a dialog itself.
    steps += [[click(MORE)], "I bought it"]
    outcome = agent.run(steps, actions=["click"], verify={"text": "Thank you"})
    assert (outcome.code, outcome.result["summary"]["failed_checks"]) == (1, ["text Thank you"])
    assert all(
        words in agent.told()
        for words in ["no such action", "off the 1280x720", "only click", "JSON"]
    )
    assert "CAPTCHA" in agent.questions()[0] and "dialog false" in agent.did()
    outcome = agent.run(None)
    assert outcome.code == 2 and "no such model" in outcome.result["summary"]["message"]


def test_a_wrong_selector_ends_the_task_before_any_call(agent):
    outcome = agent.run([[click(PLAIN)]], masks=[".private", "..bad["])
    assert outcome.code == 2 and 'agent.masks: "..bad[" is not a CSS selector' in outcome.err
    assert not agent.net.seen("request")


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
    assert '"uploads"' in paddock.refusal(*paddock.profile(extends="agent", agent={"upload": []}))


def test_an_upload_must_be_one_file_with_a_name_of_its_own(agent, tmp_path):
    (tmp_path / "other").mkdir()
    for name in ["a.txt", "other/a.txt"]:
        (tmp_path / name).write_text("text")
    for names, words in [
        (["missing.txt"], "missing.txt"),
        (["other"], "is a folder"),
        (["a.txt", "other/a.txt"], 'two files are called "a.txt"'),
    ]:
        outcome = agent.run([], uploads=[str(tmp_path / name) for name in names])
        assert outcome.code == 125 and "agent.uploads" in outcome.err and words in outcome.err
