"""The console's list and a run's page, in a real browser."""

import json
import os
import shutil
import signal

import pytest

from harness import BROWSER, PYTHON, REPO, children_of, leased_processes, wait_until
from playback import KEY, OPENAI
from viewer import Console

MARKUP = "<img src=x onerror=alert(1)>"
ASK = 'curl -s -d "$0" $PADDOCK_ASK_URL'
CALLER = """import sys, urllib.request
from calls import *
for url in ["https://ok.test/page", "https://evil.test/", "http://ok.test:8080/"]:
    try: urllib.request.urlopen(url)
    except OSError: pass
print(status(), sys.argv[1], "\\x1b[31mred\\x1b[0m \\x1b[2J \\u202e caf\\u00e9", flush=True)
open("/downloads/" + sys.argv[1], "w").write("x")
print(input()); sys.exit(3)"""


@pytest.mark.also_rootless
def test_a_run_with_no_screen_shows_its_output_and_stays_after_its_end(paddock, net, watch, visit):
    budget = {"turns": 5, "usd": 2, "prices": {"m": {"input": 100, "output": 100}}}
    profile = paddock.profile(apis=[OPENAI], network={"ca_file": net.ca}, budget=budget)
    flags = [*BROWSER[2:], *profile, "--id=r", "--allow=ok.test", "-w", "/app", "--timeout=599"]
    running = paddock.start(*flags, PYTHON, "-c", CALLER, MARKUP, env={"OPENAI_API_KEY": KEY})
    running.line()
    console = watch("r")
    tab = visit(console.url).see(f"200 {MARKUP} red \\x1b[2J \\u202e café", "#output")
    [call] = paddock.events("r", "api_call")
    assert call["usd"] > 0.1 and f"${call['usd']:.2f} of $2.00" in tab.text("#meters")
    assert "Turns\n1 of 5" in tab.text("#meters") and "Time left\n9 min" in tab.text("#meters")
    for words in ["--allow evil.test", "--allow http://ok.test:8080", "allowed ok.test"]:
        assert words in tab.text("#hosts")
    assert "Called the model m" in tab.text("#timeline") and "Blocked evil.test" in tab.text()
    assert (tab.text("#state"), tab.text("#actions")) == ("running", "Stop")
    tab.check_layout("output", "#name", "#stop")

    running.finish("the last line\n")
    tab.see("The command failed, with exit status 3.", "#ending")
    assert "the last line" in tab.text("#output") and MARKUP in tab.text("#files")
    assert (tab.text("#state"), tab.text("#actions")) == ("failed (3)", "")
    assert tab.evaluate("document.images.length") == 0 and "failed (3)" in tab.evaluate(
        "document.title"
    )
    tab.check_layout("failed", "#name", "#ending h2")
    tab.do("await page.reload()")
    assert tab.see("exit status 3").text("#output").count("the last line") == 1


def test_each_ending_is_told_in_words(paddock, watch, visit):
    paddock.run("--id=good", "true")
    paddock.run("--id=late", "--timeout=100ms", "sleep", "9")
    paddock.sh("kill -SEGV $$", "--id=signal")
    paddock.run("--id=rejected", "--keep=*.pdf", "true")
    paddock.run("--id=hungry", "-m16m", PYTHON, "-c", "b'x' * 99999999")
    crashed = paddock.start("--id=crashed", "sh", "-c", "echo ready; read x").ready()
    crashed.process.kill(), crashed.process.wait()
    url = watch().url
    for name, state, words in [
        ("good", "succeeded", "The command succeeded, with exit status 0."),
        ("late", "timed out", "It ran out of time: the deadline of 100ms passed"),
        ("signal", "failed", "A signal killed the command"),
        ("rejected", "files rejected", "*.pdf"),
        ("hungry", "out of memory", "(--memory)"),
        ("crashed", "crashed", "Paddock itself was killed"),
    ]:
        assert visit(f"{url}/{name}").see(words, "#ending").text("#state") == state
    assert (
        visit(f"{url}/absent").see("There is no run absent", "#problem").text("#state") == "unknown"
    )
    paddock.command("gc")


def test_the_list_has_questions_first_and_the_emergency_stop(paddock, watch, visit):
    paddock.sh("exit 3", "--id=old", "--label", f"note={MARKUP}")
    asking = paddock.start(
        "--id=asking", "--allow=ok.test", "sh", "-c", f"{ASK}; sleep 99", "May I?"
    )
    busy = paddock.start("--id=busy", "sh", "-c", "echo ready; sleep 99").ready()
    tab = visit(watch().url).see("May I?", "#waiting").see("failed (3)", "#recent")
    assert tab.text("#running b").split() == ["asking", "busy"] and MARKUP in tab.text("#recent")
    assert tab.evaluate("document.title") == "(1) Paddock" and tab.text("#state") == "1 waiting"
    tab.check_layout("list", "#kill", ".yes")

    # All that follows is by keyboard.
    tab.tab_to("Approve")
    wait_until(lambda: tab.evaluate("document.activeElement.ariaDisabled") == "false")
    tab.key("Enter")
    assert wait_until(lambda: paddock.events("asking", "decision"))[0]["approved"]
    tab.see("2 running", "#state").tab_to("old")
    tab.key("Enter")
    tab.see("exit status 3", "#ending").tab_to("← All runs")
    tab.key("Enter")
    tab.see("Running (2)").tab_to("Emergency stop")
    tab.key("Enter", "Enter")
    assert len(paddock.json("ps")) == 2
    tab.key("Enter")
    tab.check_layout("emergency", "#kill-now")
    tab.key("Tab", "Enter")
    assert asking.finish().code == busy.finish().code == 137
    tab.see("Running (0)").see("busy", "#recent")


def test_a_lost_connection_is_shown_and_mended(paddock, watch, visit):
    running = paddock.start("--id=r", "sh", "-c", "echo ready; read x; echo $x; sleep 99").ready()
    console = watch("r")
    tab = visit(console.url).see("running", "#state")
    # The server keeps its port and its token, and is silent.
    [server] = {*children_of(console.process.pid)} & {*leased_processes()}
    os.kill(server, signal.SIGSTOP)
    tab.see("Not connected. This page shows how things stood at", "#stale")
    assert tab.text("#state") == "unknown" and tab.evaluate(
        "!document.querySelector('#stop').disabled"
    )
    tab.check_layout("stale", "#stale", "#stop")
    os.kill(server, signal.SIGCONT)
    tab.see("running", "#state")

    os.kill(running.process.pid, signal.SIGSTOP)
    tab.see("supervisor does not answer", "#stale")
    os.kill(running.process.pid, signal.SIGCONT)
    tab.see("running", "#state")

    keep = "WebSocket = class extends WebSocket { constructor(to) { self.last = super(to) } }"
    tab.do("await page.addInitScript($[0]); await page.reload()", keep)
    tab.see("running", "#state").evaluate("last.close()")
    print("meanwhile", file=running.process.stdin, flush=True)
    assert tab.see("meanwhile", "#output").text("#output").split() == ["ready", "meanwhile"]
    tab.see("running", "#state").press("Stop")
    assert "paddock watch" in running.finish().result["detail"]
    tab.see("It was stopped from outside", "#ending")


def test_a_link_has_only_its_own_rights(paddock, watch, visit):
    first = paddock.start("--id=r", "sh", "-c", "echo ready; read x; exit 1").ready()
    other = paddock.start("--id=other", "sh", "-c", "echo ready; read x").ready()
    console = watch("r")
    assert {*children_of(console.process.pid)} & {*leased_processes()}
    for wrong in [
        {"X-Token": "x"},
        {"Origin": "http://evil.test"},
        {"Origin": "null"},
        {"Host": "evil.test"},
    ]:
        assert console.request("/stop", **wrong).status == 403
    assert console.request("/follow", "GET", Origin="http://evil.test").status == 403
    assert console.request("/novnc/../../../etc/passwd", "GET").status == 404
    assert "default-src 'none'" in console.request("/", "GET").headers["Content-Security-Policy"]
    for path in ["/kill", "/stop?run=other", "/take?run=other"]:
        assert b"for the run r alone" in console.request(path).read()
    tab = visit(f"{console.url}/other").see("for the run r alone", "#problem")
    assert "ready" not in tab.text()
    tab = visit(f"{console.url}x").see("This link is not valid", "#stale")
    assert tab.text("#state") == "wrong link" and "screen" not in tab.text()
    tab.check_layout("wrong-link", "#stale")

    first.finish("\n")
    retry = paddock.start("--id=r", "sh", "-c", "echo ready; read x; exit 1").ready()
    assert console.request("/stop").status == 409
    assert "attempt 2" not in visit(console.url).see("exit status 1", "#ending").text()
    assert watch("r").request("/stop").status == 200 and retry.finish().code == 143
    assert other.finish("\n").code == 0


def test_ten_thousand_events_are_folded_and_paged(paddock, watch, visit):
    paddock.run("--id=r", "true")
    path = paddock.state / "runs/r/events.jsonl"
    first, model, *rest = path.read_text().splitlines(keepends=True)

    def ran(*words):
        return json.dumps({**json.loads(model), "path": words[0], "arguments": words}) + "\n"

    noise = [ran("/usr/lib/chromium/chromium", f"--type={number}") for number in range(50)]
    steps = [ran("step", str(number)) for number in range(10000)]
    path.write_text("".join([first, *steps, *noise, '{"type": "novel"}\n', "cut\n", *rest]))
    tab = visit(watch("r").url).see("Ran step 9999", "#timeline")
    shown = tab.text("#timeline")
    assert "50 routine events" in shown and "--type" not in shown and "Ran step 1\n" not in shown
    assert "novel" in shown and "damaged line" in shown and shown.count("Ran step") < 300
    tab.do("await page.getByText('50 routine events').click()")
    tab.see("--type=49", "#timeline").do("await page.getByText('Earlier (').click()")
    tab.see("Ran step 9600", "#timeline").see("Later (150)")


@pytest.mark.parametrize("version", sorted(path.name for path in REPO.glob("tests/stored/*/")))
def test_each_releases_record_opens(paddock, watch, visit, version):
    shutil.copytree(REPO / "tests/stored" / version, paddock.home, dirs_exist_ok=True)
    tab = visit(watch().url).see("stored", "#recent")
    tab.do("await page.getByRole('link', {name: 'stored'}).click()")
    tab.see("Ended after", "#timeline").see("status" if version != "1.2" else "closed", "#ending")
    assert '{"type"' not in tab.text("#timeline")


@pytest.mark.root_only("jobs need root")
def test_a_submitter_sees_and_stops_only_their_own(host, visit):
    host.base(network={"allow": ["ok.test"]}, display=False)
    job = {"id": "same", "command": ["sh", "-c", f"{ASK}; sleep 99", "May I?"]}
    jobs = {}
    for user in ["first", "second"]:
        script = f"exec sudo -n paddock job report <<'.'\n{json.dumps(job)}\n."
        jobs[user] = host.spawn(user, script)
        wait_until(lambda: "May I?" in host.run(user, "sudo -n paddock own approvals").out)
    host.job("second", id="theirs", command=["echo", "private"])
    host.job("first", id="mine", command=["true"])
    console = Console(host.spawn("first", "exec sudo -n paddock own watch"))
    tab = visit(console.url).see("mine", "#recent").see("A job's submitter cannot answer", ".card")
    assert "theirs" not in tab.text() and "Running (1)" in tab.text() and "1 of 1" in tab.text()
    [question] = json.loads(host.run("first", "sudo -n paddock own approvals --json").out)
    for path in [f"/approve/{question['id']}?run=same", "/take?run=same"]:
        assert b"submitter may not" in console.request(path).read()
    for name in ["theirs", "same@61002"]:
        assert console.request(f"/stop?run={name}").status == 409
        assert "private" not in visit(f"{console.url}/{name}").see(name, "#problem").text()
    assert "only root" in host.run("first", "sudo -n paddock own watch --port=80").err

    of_root = Console(host.spawn("root", "exec paddock watch"))
    names = visit(of_root.url).see("Running (2)").text("#running b").split()
    assert sorted(names) == ["same@61001", "same@61002"]
    assert console.request("/kill").status == 200 and jobs["first"].wait(30) == 137
    assert jobs["second"].poll() is None
    assert of_root.request("/stop?run=same@61002").status == 200 and jobs["second"].wait(30) == 143

    host.base(network={"allow": ["ok.test"]}, approval={"submitter": True})
    job = {"id": "allowed", "command": ["sh", "-c", ASK, "May I?"]}
    allowed = host.spawn("first", f"exec sudo -n paddock job report <<'.'\n{json.dumps(job)}\n.")
    tab.see("Run allowed", ".card")
    assert [console.request(f"/{verb}?run=allowed").status for verb in ("take", "give")] == [
        200
    ] * 2
    tab.do("await page.bringToFront()"), tab.press("Approve")
    assert json.loads(allowed.communicate()[0]) == {"approved": True}
    for process in (console.process, of_root.process):
        process.terminate()
        assert process.wait(30) == 0
