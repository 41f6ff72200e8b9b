"""The live screen, and taking over, in a real browser."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import BROWSER, PYTHON, wait_until
from playback import KEY, OPENAI
from test_agent import BUY, PLAIN, Agent, click
from viewer import name_colour

CANVAS = "page.frameLocator('iframe').locator('canvas')"
# More than an X keyboard has spare keys for.
LETTERS = "Съешь же ещё этих мягких французских булок, да выпей чаю. ÀÉÎÕÜ àîõüç Ωλ 東京"
ASK_AND_CALL = """from calls import *
print("ready", flush=True), input()
os.system("curl -s -d '%s' $PADDOCK_ASK_URL &" % json.dumps({"hand_over": True}))
input(), print(status())"""
# An altered page, which sends a click although it has no control.
FORGE = """async () => {
    const { openSocket } = await import("./link.js");
    const socket = openSocket("screen");
    await new Promise((greeted) => (socket.onmessage = greeted));
    socket.send(new TextEncoder().encode("RFB 003.008\\n\\x01\\x01"));
    for (const buttons of [1, 0]) socket.send(new Uint8Array([5, buttons, 2, 0, 2, 0]));
    await new Promise((done) => setTimeout(done, 700));
}"""


def await_colour(tab, colour):
    read = "element => [...element.getContext('2d').getImageData(600, 500, 1, 1).data]"
    code = f"return {CANVAS}.evaluate({read}).catch(() => [])"
    wait_until(lambda: name_colour(tab.do(code)[:3]) == colour)


def test_one_viewer_at_a_time_has_control_and_leaving_gives_it_back(paddock, watch, visit):
    paddock.start(*BROWSER, "--id=r", "--display", "node", "/app/watched.js").ready()
    console = watch("r")
    tabs = [visit(console.url) for _ in range(7)]
    for tab in tabs:
        await_colour(tab, "red")
    first, second = tabs[-1], visit(watch("r").url)
    assert first.do(f"return {CANVAS}.evaluate(() => [origin, location.hash])") == ["null", ""]
    assert "ready" in first.text("#output") and "routine events" in first.text("#timeline")
    assert "chromium" not in first.text("#timeline")
    first.do("await page.bringToFront()"), first.press("Take over")
    first.see("you are in control", "#state")
    for other in (tabs[0], second):
        other.see("another viewer is in control", "#state")
    assert b"another viewer has control" in console.request("/take").read()
    assert console.request("/give").status == 409
    for tab in tabs[:-1]:
        tab.close()
    second.do(f"await {CANVAS}.click(); await page.evaluate({FORGE})")
    await_colour(first, "red")

    first.do(f"await page.bringToFront(); await {CANVAS}.click()")
    await_colour(first, "blue")
    first.do("await page.keyboard.type('aZ é Жук ß€ñ')")
    first.key("Backspace")
    first.do("await page.getByPlaceholder('Text to type').fill($[0])", LETTERS), first.press("Type")
    first.see(f"typed aZ é Жук ß€{LETTERS}\n", "#output")
    first.do(f"await {CANVAS}.click()"), first.key("Control+a", "Shift+Digit1", "Shift+KeyA", "1")
    first.see("typed !A1\n", "#output")
    first.check_layout("control", "#take", "#name")
    unseen = "((box) => box.scrollHeight - box.scrollTop - box.clientHeight)"
    wait_until(lambda: first.evaluate(f"{unseen}(document.querySelector('#output'))") < 2)
    first.key("F8")
    wait_until(lambda: first.focused() == "Give back")

    first.do("await page.getByPlaceholder('Text to type').fill('Достопримечательность')")
    first.press("Give back"), first.see("Press Type", "#notice").press("Type"), first.press(
        "Give back"
    )
    first.see("running", "#state").see("typed !A1Достопримечательность\n", "#output").press(
        "Take over"
    )
    first.see("you are in control", "#state").close()
    second.see("running", "#state").press("Take over")
    second.see("you are in control", "#state").do(f"await page.evaluate({FORGE})")
    second.see("clicked at 512", "#output")
    assert second.text("#output").count("clicked at 512") == 1
    assert [event.get("left") for event in paddock.events("r", "give_back")] == [None, True]


@pytest.mark.also_rootless
def test_the_screen_says_why_it_stands_still(paddock, watch, visit):
    box = paddock.open("--id=r", "--display")
    paddock.command("pause", "r")
    tab = visit(watch("r").url).see("The run is paused", ".cover")
    assert tab.text("#state") == "paused" and "x11vnc" not in tab.text("#stage")
    paddock.command("resume", "r")
    wait_until(lambda: tab.text("#state") == "running" and not tab.text(".cover"))
    box.shell("pkill -x x11vnc")
    tab.see("Its connection was lost", ".cover")
    wait_until(lambda: not tab.text(".cover"))
    box.shell("pkill -x Xvfb")
    tab.see("Its X server does not answer", ".cover").check_layout("no-screen", ".cover")
    assert not tab.evaluate("document.querySelector('iframe')")


def test_a_missing_x11vnc_is_named(paddock, watch, visit, tmp_path):
    for name in ["sh", "mkdir", "setsid", "Xvfb"]:
        (tmp_path / name).symlink_to(f"/usr/bin/{name}")
    paddock.open("--id=r", "--display", "--mount", f"{tmp_path}:/few", "-e", "PATH=/few")
    visit(watch("r").url).see("The sandbox has no x11vnc", ".cover")


def test_a_hand_over_leads_to_taking_over_and_the_agent_waits(paddock, net, watch, visit):
    agent = Agent(paddock, net)
    steps = [[click(BUY)], [click(PLAIN)], "Done"]
    with ThreadPoolExecutor() as pool:
        ending = pool.submit(agent.run, steps, answer=None, confirm={"purchase": "hand_over"})
        wait_until(lambda: paddock.json("approvals"))
        url = watch().url
        tab = visit(url).see("The payload asks you to take over")
        tab.press("Open the run")
        tab.see("Take over", ".yes").check_layout("hand-over", ".yes", "#name")
        tab.press("Take over", ".card")
        tab.see("you are in control", "#state").close()
        wait_until(lambda: paddock.events("r", "give_back"))
        assert len(paddock.json("approvals")) == 1

        tab = visit(f"{url}/r").see("Take over", ".yes")
        tab.press("Take over", ".card")
        tab.see("you are in control", "#state")
        paddock.command("approve", paddock.json("approvals")[0]["id"])
        time.sleep(1.5)
        assert len(agent.calls()) == 1 and not agent.did()
        tab.press("Give back")
        assert ending.result().code == 0 and len(agent.calls()) == 3
    tab.see("The payload's last words: “Done”", "#ending").see("Nothing was recorded", "#stage")


def test_a_take_over_holds_calls_and_giving_back_answers_a_hand_over(paddock, net, watch):
    profile = paddock.profile(apis=[OPENAI], network={"ca_file": net.ca}, approval={"timeout": 4})
    flags = [*BROWSER[2:], *profile, "--id", "r", "-w", "/app"]
    running = paddock.start(*flags, PYTHON, "-c", ASK_AND_CALL, env={"OPENAI_API_KEY": KEY})
    running.ready()
    killed, console = watch("r"), watch("r")
    print(file=running.process.stdin, flush=True)
    wait_until(lambda: paddock.json("approvals"))
    assert killed.request("/take").status == 200
    killed.process.kill(), killed.process.wait()
    wait_until(lambda: paddock.events("r", "give_back"))
    assert console.request("/take").status == 200 and paddock.json("approvals")
    print(file=running.process.stdin, flush=True)
    time.sleep(4.2)
    assert not net.seen("request") and console.request("/give").status == 200
    assert "200" in running.finish().out and paddock.events("r", "decision")[0]["approved"]
