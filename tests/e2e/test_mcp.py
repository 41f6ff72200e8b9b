"""paddock mcp, with real Chromium and Playwright inside. slow/test_sdks.py has real clients."""

import base64
import json
import os
import re
import shlex
import signal
import socket
import subprocess
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from assistant import NEW, OLD, Assistant
from harness import CGROUPS, REPO, children_of, leased_processes, read_quietly, wait_until
from harness import without_freezer
from host import USERS
from outside import SESSION

APPROVE = {"action": "accept", "content": {"approve": True}}
SHOP = {"host": "example.com", "requests": ["ask POST /checkout", "allow GET /*"]}
CLEAN = """import csv, json
rows = [*csv.reader(open("prices.txt", encoding="utf-8-sig"), delimiter=";")]
json.dump([row[0].strip() for row in rows[3:] if row[0]], open("symbols.json", "w"))"""


@pytest.fixture
def start(paddock, net):
    def started(*flags, pools=False, **options):
        """Most tests do without the pool, which costs each a second browser."""
        flags += () if pools else ("--pool=0",)
        return Assistant(paddock.spawn("mcp", "--ca-file", net.ca, *flags), **options)

    return started


def listed(paddock, state):
    return sorted(run["id"] for run in paddock.json("ps") if run["state"] == state)


def run_of(paddock, kind):
    [run] = [run for run in listed(paddock, "running") if f"-{kind}-" in run]
    return run


@pytest.mark.parametrize("revision", [OLD, NEW])
def test_an_assistant_browses_downloads_runs_code_and_saves(paddock, start, out, revision):
    flags = ["--allow=ok.test", "--keep=*.json", "--keep=*.pdf", "--out", out]
    assistant = start(*flags, revision=revision, pools=revision == NEW)
    names = {tool["name"] for tool in assistant.request("tools/list")["tools"]}
    assert {"browser_click", "run_code", "list_files", "read_file", "save_file"} <= names
    assert "ok.test" in assistant.greeting["instructions"] and not listed(paddock, "running")
    assistant.call("browser_navigate", url="https://ok.test/market?kind=messy")
    assistant.click("Download prices")
    wait_until(lambda: '"prices.txt"' in assistant.call("list_files"))
    assert assistant.call("run_code", code=CLEAN) == "It printed nothing."
    assert assistant.call("read_file", path="symbols.json") == '["abc", "XYZ"]'
    saved = Path(assistant.call("save_file", path="symbols.json").removeprefix("Saved as "))
    assert saved.read_text() == '["abc", "XYZ"]' and (saved.parent / "manifest.json").exists()
    assert "no output rule" in assistant.call("save_file", fails=True, path="prices.txt")
    assistant.call("run_code", code="echo text >fake.pdf", language="bash")
    assert "fake.pdf" in assistant.call("save_file", fails=True, path="/downloads/fake.pdf")
    assert "no file" in assistant.call("save_file", fails=True, path="absent.json")
    browser = run_of(paddock, "browser")
    assistant.finish()
    assert {path.name for path in out.rglob("*.*")} == {"manifest.json", "symbols.json"}
    assert (paddock.stored(browser)["ok"], paddock.stored(browser)["browser_sandbox"]) == (
        True,
        "on",
    )
    assert not re.search("Download prices|utf-8-sig", paddock.records())


def test_no_download_replaces_a_file_and_one_that_fails_says_so(start):
    assistant = start("--allow=ok.test")
    links = [("One", "text=1"), ("Two", "text=2"), ("Cut", "cut")]
    page = "".join(f"<a href='https://ok.test/export?{query}'>{name}</a> " for name, query in links)
    assistant.call("run_code", code="printf mine >my-export.csv", language="bash")
    assistant.call("browser_navigate", url=f"data:text/html,{page}")
    for name in ["One", "Two"]:
        assistant.click(name)
    said = []
    wait_until(lambda: said.append(assistant.call("list_files")) or "-2.csv" in said[-1])
    assert "The earlier file of that name is now my-export.csv.old1" in "".join(said)
    said = [assistant.click("Cut", fails=None)]
    wait_until(
        lambda: "my-export-3.csv failed" in said[-1]
        or said.append(assistant.call("browser_snapshot", fails=None))
    )
    assert assistant.call("run_code", code="grep . *", language="bash").split() == [
        "my-export-2.csv:2",
        "my-export.csv:1",
        "my-export.csv.old1:mine",
    ]
    assistant.finish()


FILL = "echo whole >a.txt; yes | head -c 2M >cut.txt; true"


def test_a_file_that_a_full_folder_has_cut_is_not_saved(start, out):
    assistant = start("--keep=*.txt", "--out", out, "--max-download=1m")
    assistant.call("run_code", code=FILL, language="bash")
    assert "may be cut" in assistant.call("save_file", fails=True, path="cut.txt")
    assert "Saved as" in assistant.call("save_file", path="a.txt")
    assistant.finish()
    assert [path.name for path in out.rglob("*.txt")] == ["a.txt"]


def test_page_text_and_screenshots_are_unaltered_but_for_declared_secrets(paddock, start):
    paddock.env["WORD"] = "hidden-word"
    assistant = start("--secret=WORD")
    words = "password=open sk-abcdefgh12345678 4242 4242 4242 4242 é"
    assistant.call("browser_navigate", url=f"data:text/html;charset=utf-8,<p>{words} hidden-word")
    assert f"{words} [REDACTED]" in assistant.call("browser_snapshot").partition("Snapshot")[2]
    shot = assistant.result("browser_take_screenshot", type="png")["content"][1]
    assert base64.b64decode(shot["data"]).startswith(b"\x89PNG")
    [name] = re.findall(r'"(.*\.png)"', assistant.call("list_files"))
    assert assistant.result("read_file", path=name)["content"] == [shot]
    assert "f(password=x)" in assistant.call("run_code", fails=True, code="f(password=x)")
    assert "No such file" in assistant.call("read_file", fails=True, path="/run/secrets/WORD")
    assistant.finish()


def test_code_has_no_network_and_its_limits_come_back_as_text(start, net):
    assistant = start("--allow=ok.test", "--memory=256m", "--max-download=1m")
    call = assistant.call
    assert call("run_code", code="console.log(6 * 7)", language="javascript") == "42\n"
    assert "Exit status 6" in call("run_code", True, code="curl https://ok.test", language="bash")
    assert "took longer" in call("run_code", True, code="while True: pass", timeout=0.2)
    assert "(--memory)" in call("run_code", True, code="b'x' * 2**30")
    assert "(--max-download)" in call("run_code", True, code="open('a', 'w').write('x' * 2**21)")
    assert "140001 more bytes" in call("run_code", code="print('é' * 100_000)")
    assert "not UTF-8" in call("run_code", code="printf '\\377'", language="bash")
    call("run_code", code="open('a', 'w').write('x' + 'é' * 40_000)")
    assert "offset 59999" in call("read_file", path="a")
    assert call("read_file", path="a", offset=59999) == "é" * 10_001
    assert "Use run_code" in call("read_file", True, path="/usr/bin/env")
    assert "no valid text" in call("read_file", True, path="a\0b")
    assert "language" in call("run_code", True, code="1", language="cobol")
    assert "--keep GLOB" in call("save_file", True, path="a") and not net.lookups
    assert assistant.result("approve")["code"] == -32602
    assistant.finish()


def test_a_blocked_host_and_an_ended_sandbox_come_back_as_text(paddock, start):
    assistant = start("--allow=ok.test", pools=True)
    for _ in range(2):
        said = assistant.call("browser_navigate", fails=True, url="https://evil.test/")
        assert "Paddock blocked evil.test" in said and "--allow evil.test" in said
    assert "google" not in said
    paddock.command("exec", run_of(paddock, "browser"), "pkill", "-9", "node")
    assert "The browser has ended" in assistant.call("browser_snapshot", fails=True)
    assistant.call("run_code", code="open('a', 'w')")
    assert paddock.command("kill", "--all").code == 0
    for name in ["browser_snapshot", "list_files"]:
        assert "stopped by `paddock kill`" in assistant.call(name, fails=True)
    assert assistant.call("list_files") == "/downloads is empty."
    (paddock.state / "STOP").touch()
    assert "stop file" in assistant.call("browser_snapshot", fails=True)
    (paddock.state / "STOP").unlink()
    assistant.call("browser_navigate", url="https://ok.test/page")
    assistant.finish()


def count_frozen():
    groups = "".join(map(read_quietly, Path("/proc").glob("[0-9]*/cgroup")))
    runs = {*re.findall(r"^0::(.*/paddock-[^/]*)/command-", groups, re.M)}
    places = [f"{top}{run}/cgroup.events" for run in runs for top in [CGROUPS, CGROUPS / "unified"]]
    return sum("frozen 1" in read_quietly(place) for place in places)


def await_pool(paddock, count=2, without=()):
    wait_until(lambda: len({*listed(paddock, "pooled")} - {*without}) == count)
    return listed(paddock, "pooled")


def test_calls_take_sandboxes_that_were_kept_ready_and_the_pool_refills(paddock, start):
    assistant = start("--allow=ok.test", "--id=desk", pools=True)
    ready = await_pool(paddock)
    assert [run.split("-")[:2] for run in ready] == [["desk", "browser"], ["desk", "code"]]
    # One that is killed during its warm-up is not replaced.
    wait_until(lambda: count_frozen() == 2)
    assert paddock.command("kill", ready[1]).code == 0
    ready = await_pool(paddock, without=ready[1:])
    assert "ok.test" in assistant.call("browser_navigate", url="https://ok.test/page")
    assistant.call("run_code", code="1")
    assert listed(paddock, "running") == ready
    assert any("chrom" in event["path"] for event in warm_up_of(paddock, ready[0]))
    await_pool(paddock)
    assert paddock.command("kill", "--all").code == 0
    time.sleep(0.5)
    assert not paddock.json("ps")
    assistant.call("list_files", fails=True)
    assert assistant.call("list_files") == "/downloads is empty."
    await_pool(paddock, 1)
    assistant.finish()


def test_an_emergency_stop_ends_a_call_that_waits_for_a_warm_up(paddock, start):
    browser = paddock.home / "slow/browser"
    browser.parent.mkdir(mode=0o755)
    browser.write_text("#!/bin/sh\nexec sleep 600\n"), browser.chmod(0o755)
    assistant = start("--browser", browser, pools=True)
    await_pool(paddock)
    with ThreadPoolExecutor() as threads:
        call = threads.submit(assistant.call, "browser_snapshot", fails=True)
        time.sleep(0.5)
        assert paddock.command("kill", "--all").code == 0
        assert "stopped" in call.result(timeout=20)
    assert not paddock.json("ps")
    assistant.finish()


def warm_up_of(paddock, run):
    return [event for event in paddock.events(run, "exec") if "warm_up_time" in event]


def test_a_secret_variable_reaches_playwright(paddock, start):
    paddock.env["WORD"] = "hidden-word"
    assistant = start("--secret-env=WORD", pools=True)
    await_pool(paddock)
    assistant.call("browser_snapshot")
    environments = [read_quietly(f"/proc/{pid}/environ") for pid in leased_processes()]
    assert any("WORD=hidden-word" in text and "PLAYWRIGHT_MCP" in text for text in environments)
    assistant.finish()


@pytest.mark.root_only("it hides the freezer with a mount")
def test_it_works_without_a_pool_on_a_host_that_cannot_freeze(paddock):
    assistant = Assistant(paddock.spawn("mcp", launcher=without_freezer()))
    assert "must freeze" in assistant.process.stderr.readline()
    assert assistant.call("run_code", code="print(6 * 7)") == "42\n"
    assistant.process.communicate()


def try_to_buy(assistant):
    assistant.call("browser_navigate", url="https://example.com/shop")
    return assistant.click("Buy now")


def has_bought(net):
    return any(request["url"] == "/checkout" for request in net.seen("request"))


@pytest.mark.parametrize(
    "revision, answer, buys",
    [
        (OLD, APPROVE, True),
        (NEW, APPROVE, True),
        (OLD, {"action": "decline"}, False),
        (NEW, {"action": "accept", "content": {"approve": False}}, False),
    ],
)
def test_a_held_request_is_put_to_the_clients_user(paddock, start, net, revision, answer, buys):
    profile = paddock.profile(extends="browser", network={"allow": [SHOP]})
    assistant = start(*profile, revision=revision, answer=answer, pools=buys and revision == NEW)
    assert f"The user {'approved' if buys else 'refused'}" in try_to_buy(assistant)
    [asked] = assistant.asked
    assert "POST https://example.com/checkout" in asked and has_bought(net) == buys
    [decision] = paddock.events(run_of(paddock, "browser"), "decision")
    assert decision["by"] == f"`paddock mcp` from uid {paddock.caller()}"
    assistant.finish()


@pytest.mark.parametrize("answer", [None, {"action": "cancel"}])
def test_without_an_answer_the_reply_says_where_it_waits(paddock, start, net, answer):
    profile = paddock.profile(extends="browser", network={"allow": [SHOP]})
    assistant = start(*profile, revision=NEW, answer=answer)
    [question] = re.findall(r"`(?:sudo )?paddock approve (\w+)", try_to_buy(assistant))
    forged = {"inputResponses": {"approval": APPROVE}, "requestState": question}
    assert assistant.request("tools/call", name="list_files", **forged)["isError"]
    assert not has_bought(net) and paddock.command("approve", question).code == 0
    wait_until(lambda: "Thank you" in assistant.call("browser_snapshot"))
    assistant.finish()


def test_a_login_lasts_from_one_server_to_the_next(paddock, start):
    flags = ["--allow=ok.test", "--login", paddock.home / "login.json"]
    assistant = start(*flags)
    assistant.call("browser_navigate", url="https://ok.test/store")
    fill = "() => { user.value = 'ada'; password.value = 'right' }"
    assistant.call("browser_evaluate", function=fill)
    assistant.click("Log in")
    assistant.finish()
    assert SESSION in (paddock.home / "login.json").read_text()
    assistant = start(*flags, pools=True)
    assistant.call("browser_navigate", url="https://ok.test/store")
    assert "Your account" in assistant.call("browser_snapshot")
    assistant.finish()


def test_a_cancelled_call_kills_its_code_and_nothing_that_parses_is_root(paddock, start):
    assistant = start()
    assistant.begin(
        "tools/call", name="run_code", arguments={"code": "sleep 99", "language": "bash"}
    )
    sleeper = ["exec", wait_until(lambda: paddock.json("ps"))[0]["id"], "pgrep", "sleep"]
    wait_until(lambda: paddock.command(*sleeper).code == 0)
    children = children_of(assistant.process.pid)
    uids = {os.stat(f"/proc/{pid}/task").st_uid for pid in children}
    assert len(children) == 2 and 0 not in uids
    assistant.send(method="notifications/cancelled", params={"requestId": assistant.last_id})
    wait_until(lambda: paddock.command(*sleeper).code == 1)
    assistant.finish()


def test_a_server_that_was_subverted_can_widen_no_rule(paddock, start):
    assistant = start("--allow=ok.test")
    [server] = children_of(assistant.process.pid, "node")
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rw") as file:
        connection.connect(f"/proc/{server}/fd/3")
        assert json.loads(file.readline())["cdp_url"] is None
        for request, outcome in [
            ({"type": "network", "allow": ["evil.test"]}, "not_allowed"),
            ({"type": "exec", "command": ["true"], "raw": True}, "not_allowed"),
            ({"type": "exec", "command": ["true"]}, None),
        ]:
            print(json.dumps({"id": 1, **request}), file=file, flush=True)
            assert json.loads(file.readline()).get("kind") == outcome
    for run, outcome in [({"login": "/etc/shadow"}, "not_allowed"), ({}, None)]:
        with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rw") as file:
            connection.connect(f"/proc/{server}/fd/6")
            file.readline()
            print(json.dumps({"id": 1, "type": "take", "run": run}), file=file, flush=True)
            assert json.loads(file.readline()).get("kind") == outcome
    assistant.finish()


@pytest.mark.parametrize("victim", ["client", "launcher", "server"])
def test_killing_either_side_at_any_point_leaves_no_process(paddock, start, victim):
    for delay in [0, 0.02, 0.2, 1.5]:
        assistant = start(pools=True)
        assistant.begin("tools/call", name="browser_wait_for", arguments={"time": 20})
        assistant.begin("tools/call", name="run_code", arguments={"code": "while True: pass"})
        time.sleep(delay)
        process = assistant.process
        if victim == "client":
            process.stdin.close(), process.stdout.close()
        else:
            [pid] = [process.pid] if victim == "launcher" else children_of(process.pid, "node")
            os.kill(pid, signal.SIGKILL)
        process.wait(60)
        wait_until(lambda: not leased_processes() and not paddock.own_processes())
    assert victim == "launcher" or not paddock.left_behind()
    assert paddock.command("gc").code == 0


@pytest.mark.root_only("base profiles need root")
def test_what_it_cannot_serve_is_refused_on_standard_error(paddock):
    for flags, words in [
        (["-p", "code"], "no browser"),
        (["--workspace", REPO], "--workspace is not for"),
        (["--allow=.com"], ".com"),
        (["--print-config", "--allow=.com"], ".com"),
        (["--base=report", "--allow=evil.test"], "no other option"),
        (["--base=absent"], "no base profile"),
    ]:
        outcome = paddock.command("mcp", *flags)
        assert (outcome.code, outcome.out) == (125, "") and words in outcome.err


def entries_in(text):
    """Claude Code's, Codex's and the generic one, each as a command."""
    line, toml, generic = [part.partition("\n")[2] for part in text.split("\n\n")[:3]]
    settings = [tomllib.loads(toml)["mcp_servers"], json.loads(generic)["mcpServers"]]
    listed = [[entry["paddock"]["command"], *entry["paddock"]["args"]] for entry in settings]
    return [shlex.split(line.partition(" -- ")[2]), *listed]


def test_the_printed_entries_work_from_any_folder(paddock, tmp_path):
    flags = ["--keep=*.txt", "--out=my 'out'", "--allow=.ok.test", "-qpbrowser"]
    printed = paddock.command("mcp", "--print-config", *flags, cwd=tmp_path).out
    first, second, third = entries_in(printed)
    assert first == second == third
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    assistant = Assistant(subprocess.Popen(first, env=paddock.env, cwd="/", text=True, **pipes))
    assistant.call("run_code", code="open('a.txt', 'w').write('text')")
    assert f"{tmp_path}/my 'out'/" in assistant.call("save_file", path="a.txt")
    assistant.finish()


@pytest.fixture
def installed(host):
    if "INSTALLED_PREFIX" not in os.environ:
        assert host.run("root", f"make -s -C {REPO} -o agent install-agent").code == 0
    return host


@pytest.mark.parametrize("may_approve", [False, True])
def test_it_works_through_sudoers_and_a_base_profile(net, installed, may_approve):
    installed.base(
        extends="browser",
        network={"allow": [SHOP], "ca_file": net.ca},
        outputs=["*.txt"],
        approval={"submitter": may_approve},
        limits={"time": 600, "downloads": "1m"},
    )
    command = entries_in(installed.run("first", "paddock mcp --print-config --base report").out)[0]
    assistant = Assistant(installed.spawn("first", shlex.join(command)), answer=APPROVE)
    said = try_to_buy(assistant)
    assert bool(assistant.asked) == has_bought(net) == may_approve != ("This waits" in said)
    assistant.call("run_code", code=FILL, language="bash")
    assert "may be cut" in assistant.call("save_file", fails=True, path="cut.txt")
    saved = assistant.call("save_file", path="a.txt").partition("Saved as ")[2].splitlines()[0]
    assert (
        f"/{USERS['first']}/" in saved and installed.run("first", f"cat {saved}").out == "whole\n"
    )
    assistant.finish()


def test_the_printed_sudoers_line_grants_just_that_command(installed):
    flags = "--keep '*.txt' --label 'a=b,c: d' --out /var/spool/out"
    printed = installed.run("first", f"paddock mcp --print-config {flags}").out
    command = shlex.join(entries_in(printed)[0])
    assert "password is required" in installed.run("first", command).err
    installed.run("root", "cat >/etc/sudoers.d/paddock-mcp", printed.splitlines()[-1] + "\n")
    Assistant(installed.spawn("first", command)).finish()
    wider = command.replace("'*.txt'", "x --mount /etc/shadow --keep .txt")
    assert "password is required" in installed.run("first", wider).err
