"""Questions on the console, in a real browser."""

import json
import time

import pytest

from harness import BROWSER, PYTHON, wait_until
from playback import KEY, OPENAI

SHOP = {"host": "shop.ok.test", "requests": ["allow GET /*", "ask POST /checkout"]}
# For each line of input, it starts that shell command. `kill $!` withdraws the last one's request.
SHELL = 'echo ready; while read -r line; do eval "$line"; done'
POST = "curl -so /dev/null https://shop.ok.test/checkout"


class Asker:
    def __init__(self, paddock, net, *flags, **keys):
        profile = paddock.profile(network={"ca_file": net.ca, "allow": [SHOP]}, **keys)
        flags = [*BROWSER[2:], *profile, *flags, "-w", "/app", "--id=r"]
        self.paddock = paddock
        self.running = paddock.start(*flags, "sh", "-c", SHELL, env={"OPENAI_API_KEY": KEY}).ready()

    def tell(self, command):
        print(command, file=self.running.process.stdin, flush=True)

    def ask(self, command):
        before = len(self.paddock.events("r", "question"))
        self.tell(f"{command} &")
        return wait_until(lambda: self.paddock.events("r", "question")[before:])[0]


def orders(net):
    return [seen["body"] for seen in net.seen("request") if seen["method"] == "POST"]


def fields(tab):
    cells = tab.do("return page.locator('.fields :is(th, td)').allTextContents()")
    return [*zip(cells[::2], cells[1::2])]


def await_armed(tab):
    wait_until(lambda: tab.evaluate("document.querySelector('.yes').ariaDisabled") == "false")


def test_no_click_or_key_reaches_a_card_that_was_not_read(paddock, net, watch, visit):
    asker = Asker(paddock, net)
    for number in range(1, 4):
        asker.ask(f"{POST} -d n={number}")
    tab = visit(watch("r").url).see("1 of 3", ".card")
    assert tab.evaluate("document.title").startswith("(3) ") and tab.text("#state") == "waiting"
    assert "darkorange" in tab.evaluate("document.querySelector('#icon').href")
    assert tab.text(".countdown").startswith(("4:5", "5:00")) and fields(tab) == [("n", "1")]
    await_armed(tab)
    tab.do(
        """const box = await page.locator('.yes').boundingBox();
        for (let clicks = 0; clicks < 12; clicks++, await page.waitForTimeout(200))
            await page.mouse.click(box.x + 9, box.y + 9)"""
    )
    assert orders(net) == ["n=1"] and "1 of 2" in tab.text(".card")

    await_armed(tab)
    tab.do(
        """await page.locator('.yes').focus();
        for (let keys = 0; keys < 20; keys++, await page.waitForTimeout(100))
            await page.keyboard.down('Enter');
        await page.keyboard.up('Enter')"""
    )
    assert orders(net) == ["n=1", "n=2"] and fields(tab) == [("n", "3")]

    # The button goes down on a request that is then withdrawn, and comes up on the next.
    asker.ask(f"{POST} -d n=4")
    tab.see("1 of 2").press("Next question")
    assert fields(tab) == [("n", "4")] and "2 of 2" in tab.text(".card")
    await_armed(tab)
    tab.do("await page.locator('.yes').hover(); await page.mouse.down()")
    asker.tell("kill $!")
    tab.see("withdrawn", "#notice").do("await page.mouse.up(); await page.mouse.down()")
    time.sleep(1.2)
    tab.do("await page.mouse.up()")
    assert fields(tab) == [("n", "3")]
    tab.press("Deny")
    tab.see("running", "#state")
    assert orders(net) == ["n=1", "n=2"] and not tab.text(".card")
    assert [event["approved"] for event in paddock.events("r", "decision")] == [
        True,
        True,
        False,
        False,
    ]


def test_a_body_cannot_be_mistaken_and_never_hides_the_buttons(paddock, net, watch, visit):
    asker = Asker(paddock, net)
    tab = visit(watch("r").url)

    def shown(arguments, address=""):
        asker.tell("kill $! 2>&-")
        tab.see("running", "#state")
        question = asker.ask(f"{POST}{address} {arguments}")
        tab.see("Send this request?")
        return question["summary"]

    form = r"note=gift%26total%3D5&total=500&to=J%C3%BCrgen+%2B1%0A%5Cx0a%2526&total=6"
    summary = shown(f"-d '{form}&card=4242+4242+4242+4242'", "'?a=b%26c%3Dd'")
    assert r"note=gift%26total%3D5&total=500&to=Jürgen +1\x0a\\x0a%2526&" in summary
    assert fields(tab) == [
        *[("a", "b&c=d"), ("note", "gift&total=5"), ("total", "500")],
        *[("to", r"Jürgen +1\x0a\\x0a%26"), ("total", "6"), ("card", "[REDACTED]")],
    ]
    assert "“total” more than once" in tab.text(".card")
    tab.check_layout("form", ".yes", ".target")

    body = (
        r'{\n "id": 12345678901234567890,\n "to": [ "a, \\"b\\": {" ],\n "id": 1.50, "e": {}\n}\n'
    )
    asker.tell(f"printf '{body}' >/tmp/body")
    summary = shown("-H 'Content-Type: application/json' --data-binary @/tmp/body")
    assert summary.endswith(r'{"id":12345678901234567890,"to":["a, \"b\": {"],"id":1.50,"e":{}}')
    indented = ["{", '  "id": 12345678901234567890,', '  "to": [', r'    "a, \"b\": {"', "  ],"]
    assert tab.text(".json").splitlines() == [*indented, '  "id": 1.50,', '  "e": {}', "}"]
    assert "“id” more than once" in tab.text(".card")
    tab.check_layout("json", ".yes")

    shown(r"-F 'note=a\x0d\x0a' -F 'f=@/tmp/body;filename=<b>.txt'")
    assert (
        fields(tab)[0] == ("note", r"a\\x0d\\x0a") and fields(tab)[1][0] == "f (the file <b>.txt)"
    )

    asker.tell("seq 9999 >/tmp/body")
    shown("-H 'Content-Type: text/plain' --data-binary @/tmp/body")
    assert tab.text(".details pre").startswith("1\n2\n3\n")
    tab.see("Only the start is shown").see("Scroll for more").check_layout(
        "long", ".yes", ".countdown"
    )


def test_host_and_safety_cards_and_a_timeout(paddock, net, watch, visit):
    asker = Asker(paddock, net, "--ask-hosts", apis=[OPENAI], approval={"timeout": "6s"})
    tab = visit(watch("r").url).see("running", "#state")
    asker.ask("curl -s https://other.test/")
    tab.see("Open a site that no rule allows?").see("other.test", ".details").press("Approve")
    tab.see("other.test HTTP/", "#output").see("allowed other.test", "#hosts")

    risky = f"{PYTHON} -c \"from calls import *; print('got', status(x_mock='risky'))\""
    asker.ask(risky)
    tab.see("Go on despite a safety check?").see("Look first", ".details")
    assert "If it is refused, the run ends." in tab.text(".card") and "on hold" in tab.text(
        "#meters"
    )
    tab.press("Approve")
    tab.see("got 200", "#output")

    asker.ask("""curl -s -d '{"hand_over": true}' $PADDOCK_ASK_URL""")
    tab.see("0:02 left").see("Nobody answered in time", "#notice")
    tab.see("A step that needed a person was refused", "#ending").see("the timeout", "#ending")
    assert asker.running.finish().code == 121 and not tab.text(".card")


@pytest.mark.parametrize(
    "kind, body, shown",
    [
        ("application/x-www-form-urlencoded", "pass%77ord=hunter2&a=b", "password=[REDACTED]"),
        ("application/x-www-form-urlencoded", "a=one%26two%3D3+four&b=", "a=[REDACTED]&b="),
        ("application/x-www-form-urlencoded", '{"a": "1+%22"}', '{"a":"1+%22"}'),
        ("text/plain; a=/x-www-form-urlencoded", "a=1+%22", "a=1+%22"),
        ("application/json", '{"a": "one&two=3 four", "b" : 1 2}', '{"a":"[REDACTED]","b":1 2}'),
    ],
)
def test_a_body_is_quoted_by_its_type_and_reveals_no_secret(paddock, net, kind, body, shown):
    (paddock.home / "secret").write_text("one&two=3 four")
    asker = Asker(paddock, net, f"--secret=S=@{paddock.home}/secret")
    question = asker.ask(f"{POST} -H 'Content-Type: {kind}' -d '{body}'")
    assert shown in question["summary"] and question["content_type"] == kind
    assert "hunter2" not in json.dumps(question) and "four" not in json.dumps(question)


def test_a_yes_on_the_terminal_does_not_reach_the_next_question(paddock, terminal):
    script = "curl -sZ --parallel-immediate -d may $PADDOCK_ASK_URL $PADDOCK_ASK_URL"
    running = paddock.start("--id=r", "--allow=ok.test", "sh", "-c", script, **terminal.options)
    first, _ = wait_until(lambda: len(found := paddock.json("approvals")) == 2 and found)
    paddock.command("deny", first["id"])
    terminal.type("y\r")
    terminal.expect("read it again")
    assert len(paddock.json("approvals")) == 1
    time.sleep(1)
    terminal.type("y\r")
    assert running.finish().result["approvals"] == {"approved": 1, "refused": 1, "requests_sent": 0}
