"""Request rules, safety checks, and who may answer."""

import json
import time

import pytest

from harness import BROWSER, PYTHON, wait_until
from playback import KEY, OPENAI

SHOP = {"host": "shop.ok.test", "requests": ["allow GET /*", "ask POST /checkout"]}
ASK = 'curl -s -d "$0" $PADDOCK_ASK_URL'


@pytest.fixture
def start(paddock, net):
    def run(*command, allow=[SHOP], options={}, **keys):
        profile = paddock.profile(
            **{"apis": [OPENAI], "network": {"ca_file": net.ca, "allow": allow}, **keys}
        )
        flags = [*BROWSER[2:], *profile, "-w", "/app", "--id", "r", "--again"]
        return paddock.start(*flags, *command, env={"OPENAI_API_KEY": KEY}, **options)

    return run


def pending(paddock):
    """Node takes long to start in an emulated machine."""
    [question] = wait_until(lambda: paddock.json("approvals"), 120)
    return question


def orders(net):
    return [seen for seen in net.seen("request") if seen["method"] != "GET"]


@pytest.mark.parametrize(
    "browser, answer, status",
    [
        ("chromium", "approve", 200),
        ("chromium", "deny", 403),
        ("chromium-headless-shell", "approve", 200),
    ],
)
@pytest.mark.container_only(
    "Chromium takes minutes under emulation; slow/test_vm_workloads.py has it"
)
def test_a_forms_post_waits_for_a_person(start, paddock, net, browser, answer, status):
    running = start("node", "buy.js", extends="browser", browser=f"/usr/bin/{browser}")
    question = pending(paddock)
    assert (question["run_id"], question["kind"]) == ("r", "request") and not orders(net)
    assert "POST https://shop.ok.test/checkout" in question["summary"]
    assert "card=[REDACTED]&item=hat" in question["summary"]
    assert paddock.command(answer, question["id"], env={"SUDO_UID": "77"}).code == 0
    outcome = running.finish()
    assert (outcome.code, outcome.out) == (0, f"{status} untrusted\n")
    assert [order["body"] for order in orders(net)] == ["card=4242+4242+4242+4242&item=hat"][
        : status == 200
    ]
    assert f"uid {paddock.caller(77)}" in paddock.events("r", "decision")[0]["by"]
    assert paddock.command("approve", question["id"]).code == 125


def test_no_spelling_gets_around_a_rule(start, net):
    paths = [
        "/checkout",
        "/%63heckout",
        "/a/../checkout",
        "//checkout",
        "/./checkout",
        "/checkout/",
        "/checkout?x",
    ]
    paths += [
        "/CHECKOUT",
        "/checkout;x",
        "/%2563heckout",
        "/a/..%2fcheckout",
        "/a/..;/checkout",
        "/\\checkout",
    ]
    tries = [f"-d x 'https://shop.ok.test{path}'" for path in paths]
    tries += [
        f"-H '{name}: POST' https://shop.ok.test/checkout"
        for name in ["X-HTTP-Method-Override", "X_Method_Override"]
    ]
    tries += [
        "https://shop.ok.test/checkout?_method=post",
        "-X PUT -d _method=POST https://shop.ok.test/checkout",
    ]
    tries += ["-d x -H 'X-Original-URL: /checkout' https://shop.ok.test/a"]
    tries += [
        f"-d x {origin}/checkout" for origin in ["http://shop.ok.test", "https://shop.ok.test:8443"]
    ]
    tries += [
        f"-d x {proxy} -H 'Host: shop.ok.test' https://www.ok.test/checkout"
        for proxy in ["", "-x agent-proxy:3128"]
    ]
    tries += ["-H 'Connection: Upgrade' -H 'Upgrade: websocket' https://shop.ok.test/live"]
    allowed = ["-d x https://shop.ok.test/basket", "-d x https://www.ok.test/checkout"]
    script = "; ".join(
        f"curl -so /dev/null --path-as-is -w '%{{http_code}} ' {words}" for words in tries + allowed
    )
    rules = {**SHOP, "requests": ["ask POST /checkout", "allow * /*"]}
    allow = [rules, ".ok.test", "http://.ok.test", "tcp://.ok.test:443", "tcp://shop.ok.test:8443"]
    outcome = start("sh", "-c", script, allow=allow, approval={"timeout": 0}).finish()
    assert outcome.out.split() == ["403"] * len(tries) + ["200"] * 2
    assert len(net.seen("request")) == len(net.seen("connection")) == 2


def test_no_match_is_a_denial_and_a_websocket_needs_its_own_rule(paddock, start):
    script = """curl -sw '%{http_code} ' -o /dev/null -m $1 https://shop.ok.test/$0 \\
        -H 'Connection: Upgrade' -H 'Upgrade: websocket'
        curl -sw '%{http_code}' -o /dev/null -X DELETE https://shop.ok.test/live"""
    allow = [{**SHOP, "requests": ["allow websocket /live"]}]
    seconds = 8 if paddock.in_vm else 1
    assert start("sh", "-c", script, "live", seconds, allow=allow).finish().out == "101 403"
    assert start("sh", "-c", script, "other", seconds, allow=allow).finish().out == "403 403"


def test_an_approval_covers_one_request_and_a_retry_cannot_repeat_it(start, paddock, net):
    command = ["sh", "-c", "for n in 1 2; do curl -sfd $n https://shop.ok.test/checkout; done"]
    running = start(*command)
    paddock.command("approve", pending(paddock)["id"])
    wait_until(lambda: any(item["summary"].endswith(": 2") for item in paddock.json("approvals")))
    running.process.kill()
    running.finish()
    wait_until(lambda: paddock.command("gc").code == 0 and not paddock.left_behind())
    flags = [*BROWSER[2:], "-p", paddock.home / "profile.json", "-w", "/app", "--id", "r"]
    retry = paddock.run(*flags, *command, env={"OPENAI_API_KEY": KEY})
    assert retry.code == 125 and "--repeat-approved" in retry.err and len(orders(net)) == 1


@pytest.mark.parametrize("mode", ["plain", "streamed"])
def test_a_safety_check_is_held_before_the_payload_sees_the_action(start, paddock, mode):
    for answer, code in [("approve", 0), ("deny", 121)]:
        running = start("node", "sdk.js", "responses", mode, "risky")
        question = pending(paddock)
        assert question["kind"] == "safety_check" and "Look first" in question["summary"]
        assert "risky" not in paddock.command("logs", "r").out
        paddock.command(answer, question["id"])
        outcome = running.finish()
        assert outcome.code == code and ("risky" in outcome.out) == (answer == "approve")
        assert len(paddock.events("r", "decision")) == 1


def test_only_an_approved_check_can_be_acknowledged(start):
    body = "{'input': [{'acknowledged_safety_checks': [{'id': 'sc_1'}]}]}"
    script = f"from calls import *; print(status({body}), status(x_mock='risky'), status({body}))"
    assert (
        start(PYTHON, "-c", script, approval={"command": ["true"]}).finish().out == "403 200 200\n"
    )


@pytest.mark.parametrize(
    "approval, approved, by",
    [
        (
            {
                "command": ["sh", "-c", 'grep -q "own words: may I" && test $(id -un) = nobody'],
                "user": "nobody",
            },
            True,
            "approval.command",
        ),
        ({"command": ["sh", "-c", "kill -SEGV $$"]}, False, "approval.command"),
        ({"command": ["sleep", "99"], "timeout": "200ms"}, False, "the timeout"),
        ({"timeout": "200ms"}, False, "the timeout"),
    ],
)
def test_only_a_clear_yes_approves(start, paddock, approval, approved, by):
    if paddock.laptop and "user" in approval:
        pytest.skip("it runs a command as another user")
    outcome = start("sh", "-c", ASK, '{"question": "may I"}', apis=[], approval=approval).finish(
        input="y\n"
    )
    assert (outcome.code, json.loads(outcome.out)) == (0, {"approved": approved})
    assert paddock.events("r", "decision")[0]["by"] == by


def test_a_page_cannot_ask_and_a_wrong_setting_is_refused(start, paddock):
    outcome = start("sh", "-c", f"{ASK} -H Origin:x", "q", approval={"command": ["true"]}).finish()
    assert "a page may not" in outcome.out
    assert "missing" in paddock.refusal(*paddock.profile(approval={"command": ["./absent"]}))
    wrong = {"allow": [{"host": "ok.test", "requests": ["ask /checkout"]}]}
    assert "ask POST /checkout" in paddock.refusal(*paddock.profile(network=wrong))


@pytest.mark.container_only("an emulated curl needs more than its one second")
def test_the_deadline_stands_still_up_to_a_total(start):
    command = ["--timeout", "1s", "--grace", "0", "sh", "-c", ASK, "q"]
    assert start(*command, approval={"command": ["sleep", "2.5"]}).finish().code == 0
    assert (
        start(*command, approval={"command": ["sleep", "9"], "total": "500ms"}).finish().code == 124
    )


@pytest.mark.parametrize("flags", [[], ["-t"]])
def test_the_terminal_prompt_cannot_be_drawn_over_or_answered_by_the_payload(
    start, terminal, flags
):
    script = f"(while echo noise y; do sleep 0.02; done) & {ASK}; {ASK}"
    running = start(*flags, "sh", "-c", script, "\x1b[2Jmay I", options=terminal.options)
    terminal.type("y")
    for answer, outcome in [("\r", '{"approved":false}'), ("yes\r", '{"approved":true}')]:
        terminal.expect("\\x1b[2Jmay I\r\nApprove? [y/N] ")
        terminal.seen = terminal.seen.rpartition("Approve?")[2]
        time.sleep(0.3)
        terminal.type(answer)
        terminal.expect(outcome)
        assert "noise" not in terminal.seen.partition("by the terminal")[0]
    assert running.finish().code == 0
