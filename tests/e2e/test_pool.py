"""paddock.Pool: filling, taking, and emptying. test_pool_guards.py has what a pool must prevent."""

import asyncio
import contextlib
import gc
import json
import os
import signal
import subprocess
import time

import pytest

import paddock as sdk
from harness import (
    AS_CALLER,
    PYTHON,
    SDK,
    conforming,
    descendants,
    read_quietly,
    wait_until,
    without_freezer,
)
from outside import IMPOSTOR, INCOMING, SESSION, Cdp, playwright
from paddock import aio

pytestmark = pytest.mark.usefixtures("python_package")


def waiting(paddock):
    return {run["id"]: run["pid"] for run in paddock.json("ps") if run["state"] == "pooled"}


def test_a_taken_sandbox_is_a_run_from_then_on_and_the_pool_refills(paddock, out):
    with sdk.Pool(size=2, warm_up="x = 6", keep="*.txt", out=out, timeout=1) as pool:
        first = waiting(paddock)
        assert len(first) == pool.ready == 2 and not paddock.json("ps", "-a")[2:]
        assert "paddock_sandboxes_pooled 2" in paddock.command("metrics").out
        assert "paddock_runs_active 0" in paddock.command("metrics").out
        time.sleep(1.1)
        with pool.take(id="mine", label={"team": "a"}) as box:
            assert box.id == "mine" and box.python("x * 7").value == "42"
            assert box.python("import os; os.environ['PADDOCK_RUN_ID']").value == "'mine'"
            box.exec("echo logged", detach=True)
            box.exec("echo $PADDOCK_RUN_ID >/downloads/a.txt")
        result = conforming("result", box.result.fields)
        assert result["ok"] and result["labels"] == {"team": "a"} and result["duration_ms"] < 1000
        assert result["pool"]["taken"] and result["pool"]["waited_ms"] > 1000
        assert (out / "mine/a.txt").read_text() == "mine\n" and paddock.stored("mine") == result
        events = paddock.events("mine")
        assert paddock.command("logs", "mine").out == "logged\n" and events[-1]["type"] == "end"
        assert events[0]["type"] == "start" and "warm_up_time" in events[1]
        assert pool.take().wait(30).reason == "timeout"
        pool.wait()
        assert len(waiting(paddock)) == 2 and not {*first} & {*waiting(paddock)}
    assert not paddock.json("ps") and len(paddock.json("ps", "-a")) == 2
    assert not os.listdir(paddock.state / "waiting")


def test_a_browser_is_up_and_gets_the_login_of_its_taker(paddock, net, tmp_path):
    login = tmp_path / "login.json"
    visit = """const page = await browser.contexts()[0].newPage();
        await page.goto("https://ok.test/store"); return page.locator("#welcome").count();"""
    options = {"allow": "ok.test", "ca_file": net.ca, "record": "always"}
    with sdk.Pool(profile="browser", cdp=True, **options) as pool:
        with pool.take(login=login) as box:
            playwright(box.cdp_url, "await logIn(await browser.newPage())", tmp_path)
        assert SESSION in login.read_text() and box.result["browser_sandbox"] == "on"
        assert (paddock.state / "runs" / box.id / "frames.tar").stat().st_size
        for given, is_welcome in [({}, 0), ({"login": login}, 1)]:
            pool.wait()
            with pool.take(**given) as box:
                assert playwright(box.cdp_url, visit, tmp_path) == is_welcome
    assert SESSION not in paddock.records()


def test_an_empty_pool_starts_a_sandbox_for_the_taker():
    with sdk.Pool(size=0, warm_up="x = 6") as pool, pool.take(secret={"A": "hidden-word"}) as box:
        assert box.python("x, open('/run/secrets/A').read()[:6]").value == "(6, 'hidden')"
    with pytest.raises(sdk.Refused, match="the pool is closed"):
        pool.take()


def test_a_takers_secret_replaces_the_pools_of_that_name():
    with sdk.Pool(secret_env={"A": "pool-word"}, secret={"B": "pool-word"}) as pool:
        for given in [{"secret": {"A": b"own-word"}}, {"secret_env": {"A": "own-word"}}]:
            with pool.take(label={"order": 3}, **given) as box:
                seen = box.exec(
                    "echo $A $(cat /run/secrets/A) $(cat /run/secrets/B)", redact="none"
                )
            assert seen.stdout == b"own-word own-word pool-word\n"
            assert box.result["labels"] == {"order": "3"}
    with pytest.raises(ValueError, match="two values"):
        sdk.open(secret={"A": "one-word"}, secret_env={"A": "other-word"})


def test_the_checks_for_retries_run_at_the_take(paddock):
    sdk.open(id="cold").close()
    sdk.open(id="other", env={"A": "b"}).close()
    with sdk.Pool(size=2) as pool:
        with pool.take(id="warm"), pytest.raises(sdk.Refused, match="running"):
            pool.take(id="warm")
        for done in ["warm", "cold"]:
            with pytest.raises(sdk.SandboxEnded) as ended:
                pool.take(id=done)
            assert ended.value.result.reason == "already_done"
        with pytest.raises(sdk.Refused, match="other"):
            pool.take(id="other")
        assert pool.take(id="warm", again=True).close()["attempt"] == 2
    assert paddock.events("warm", "start")[0]["attempt"] == 2
    assert (paddock.state / "runs/warm/attempts/1/events.jsonl").stat().st_size
    with pytest.raises(sdk.SandboxEnded, match="already_done"):
        sdk.open(id="warm")


def test_bad_options_are_refused_with_their_cause(paddock):
    for options, words in [
        ({"secret_env": "ABSENT"}, "ABSENT is not set"),
        ({"id": "a"}, "when one is taken"),
        ({"memroy": "1g"}, "--memory"),
        ({"sise": 2}, "the nearest is size"),
        ({"warmup": "1"}, "the nearest is warm_up"),
        ({"warm_up": "import absent"}, "warm-up has failed: ModuleNotFoundError"),
        ({"warm_up": "while True: pass", "warm_up_timeout": 0.3}, "during the warm-up"),
    ]:
        with pytest.raises(sdk.PaddockError, match=words):
            sdk.Pool(**options)
    for options in [{"size": -1}, {"size": "2"}, {"warm_up": "1", "python": False}]:
        with pytest.raises(ValueError):
            sdk.Pool(**options)
    with sdk.Pool() as pool:
        with pytest.raises(TypeError):
            pool.take(secret_env={"PATH": None})
        for options, words in [
            ({"secret": {"A": ""}}, "A needs .* not empty"),
            ({"secret": {"A": "one-word"}, "secret_env": {"A": "other-word"}}, "two values"),
            ({"memory": "1g"}, "give it to the pool"),
            ({"id": "../a"}, "id"),
            ({"secret": "ABSENT"}, "ABSENT is not set"),
            ({"login": "/absent/login.json"}, "/absent"),
        ]:
            with pytest.raises(sdk.Refused, match=words):
                pool.take(**options)
        assert pool.take().close().ok
    assert len(paddock.json("ps", "-a")) == 1


@pytest.mark.parametrize("way", ["take", "open", "run"])
@pytest.mark.parametrize("status", [0, 1])
def test_what_a_key_command_says_reaches_the_caller(paddock, caplog, way, status):
    key = {"command": ["sh", "-c", f"echo the vault is sealed >&2; echo sk-1234; exit {status}"]}
    profile = {"apis": [{"host": "api.openai.com", "kind": "openai", "key": key}]}
    printed = b""
    with pytest.raises(sdk.Refused) if status else contextlib.nullcontext():
        if way == "take":
            with sdk.Pool(profile=profile) as pool:
                pool.take().close()
        elif way == "open":
            sdk.open(profile=profile).close()
        else:
            printed = sdk.run("true", profile=profile).stderr
    assert "the vault is sealed" in caplog.text + printed.decode()


def test_a_host_that_cannot_freeze_refuses_pools_and_not_other_sandboxes(paddock):
    script = "import paddock; print(paddock.open().close().ok); paddock.Pool()"
    done = subprocess.run(
        [*without_freezer(), PYTHON, "-c", script], capture_output=True, text=True
    )
    assert done.stdout == "True\n" and "Refused: a pool must freeze" in done.stderr


def test_a_sandbox_that_is_stale_is_replaced(paddock):
    with sdk.Pool(max_age=0.3) as pool:
        first = waiting(paddock)
        wait_until(lambda: {*waiting(paddock)} - {*first})
        assert pool.take().close().ok
    assert len(paddock.json("ps", "-a")) == 1


def part_of(front, name):
    return next(
        pid for pid in descendants(front) if read_quietly(f"/proc/{pid}/comm") == f"{name}\n"
    )


@pytest.mark.parametrize(
    "victim", ["paddock", "paddock-claimer", "paddock-monitor", "paddock-init", "python3"]
)
def test_a_sandbox_that_has_died_is_replaced(paddock, victim):
    with sdk.Pool() as pool:
        [(first, front)] = waiting(paddock).items()
        os.kill(part_of(front, victim), signal.SIGKILL)
        wait_until(lambda: {*waiting(paddock)} - {first})
        with pool.take() as box:
            assert box.id != first and box.python("6 * 7").value == "42"
    wait_until(
        lambda: paddock.command("gc").code == 0 and not os.listdir(paddock.state / "waiting")
    )


@pytest.mark.parametrize("victim", ["paddock-parser", "paddock-spare"])
def test_a_sandbox_does_without_a_process_that_only_saves_time(paddock, victim):
    with sdk.Pool() as pool:
        [(first, front)] = waiting(paddock).items()
        os.kill(pid := part_of(front, victim), signal.SIGKILL)
        wait_until(lambda: not read_quietly(f"/proc/{pid}/cmdline"))
        with pool.take() as box:
            assert box.id == first and box.exec("true").ok


@pytest.mark.parametrize("how", ["kill", "stop", "file"])
def test_an_emergency_stop_empties_the_pool_until_a_take_succeeds(paddock, how):
    with sdk.Pool(size=2) as pool:
        if how == "file":
            (paddock.state / "STOP").touch()
        else:
            assert paddock.command(how, "--all").code == 0
        wait_until(lambda: not pool.ready and not paddock.json("ps"))
        time.sleep(0.7)
        assert not paddock.json("ps")
        with pytest.raises(sdk.Refused, match="were stopped"):
            pool.wait()
        if how == "file":
            with pytest.raises(sdk.PaddockError, match="stop file"):
                pool.take()
            (paddock.state / "STOP").unlink()
        assert pool.take().close().ok
        pool.wait(30)


def test_a_pool_dies_with_its_owner_at_any_point(paddock):
    script = """import paddock; print(flush=True); pool = paddock.Pool(size=2)
while True: pool.take().exec("sleep 99 &")"""
    for delay in [0.002 * 1.7**step for step in range(11)]:
        owner = subprocess.Popen([PYTHON, "-c", script], stdout=subprocess.PIPE)
        owner.stdout.readline()
        time.sleep(delay)
        owner.kill()
        owner.communicate()
        wait_until(lambda: not paddock.own_processes() and not paddock.left_behind())


def test_a_pool_that_is_collected_ends_and_what_was_taken_goes_on(paddock):
    pool = sdk.Pool(size=2)
    box = pool.take()
    del pool
    gc.collect()
    wait_until(lambda: [run["id"] for run in paddock.json("ps")] == [box.id])
    assert box.exec("true").ok and box.close().ok


def test_a_detached_take_outlives_the_owner(paddock):
    script = "import paddock; paddock.Pool().take(id='a', detach=True).put(b'kept', '/tmp/a')"
    subprocess.run([PYTHON, "-c", script], check=True)
    with sdk.attach("a") as box:
        assert box.get("/tmp/a") == b"kept"
    wait_until(paddock.is_idle)


def test_asyncio_has_the_same():
    async def work(pool, number):
        async with pool.take(label={"n": str(number)}) as box:
            value = (await box.python(f"x + {number}")).value
        return value, box.result["labels"]

    async def main():
        async with aio.Pool(size=2, warm_up="x = 10") as pool:
            assert pool.ready == 2
            return await asyncio.gather(*[work(pool, number) for number in range(5)])

    assert asyncio.run(main()) == [(f"1{number}", {"n": str(number)}) for number in range(5)]


AS_A_USER = """
import paddock
with paddock.Pool(warm_up="x = 6") as pool, pool.take(id="a", secret_env={"A": "word-1"}) as box:
    print(box.python("x * 7").value, box.exec("echo $A; cat /run/secrets/A").stdout.split())
"""


@pytest.mark.parametrize("paddock", ["rootless"], indirect=True)
def test_it_needs_no_root(paddock):
    paddock.laptop.adopt(SDK, also=paddock.home)
    done = subprocess.run([*AS_CALLER, PYTHON, "-c", AS_A_USER], capture_output=True, text=True)
    if "must freeze" in done.stderr:
        pytest.skip("this host has no unified cgroup tree, and so cannot freeze")
    assert done.stdout == "42 [b'[REDACTED]', b'[REDACTED]']\n", done.stderr
    assert paddock.stored("a")["mode"] == "rootless"


AS_SUBMITTER = """
import json, paddock
def refusal(**options):
    try:
        pool.take(**options)
    except paddock.Refused as error:
        return str(error)
    except paddock.SandboxEnded as error:
        return f"{error.result.id} is {error.result.reason} in {error.result.out_dir.name}"
with paddock.Pool(0, base="report", memory="128m") as pool:
    print(refusal(allow="evil.test"), refusal(timeout=9999), sep="\\n")
    print(refusal(login="/etc/passwd"), refusal(secret={"A": "word-1"}), sep="\\n")
    with pool.take(id="s", allow="ok.test") as box:
        box.exec("echo text >/downloads/a.txt")
print((box.result.out_dir / "a.txt").read_text().strip(), box.result["submitter"])
with paddock.Pool(0, base="report", memory="128m") as pool:
    print(refusal(id="s", allow="ok.test"))
paddock.Pool(1, base="report").close()
"""


def test_a_submitter_keeps_a_pool_within_a_base_profile(host):
    host.base(outputs=["*.txt"], network={"allow": ["ok.test", "other.test"]}, limits={"time": 60})
    assert host.run("root", f"cp -R {SDK} /usr/local/sdk; chmod -R a+rX /usr/local/sdk").code == 0
    outcome = host.run("first", "cd /; PYTHONPATH=/usr/local/sdk python3 -", AS_SUBMITTER)
    wanted = ["only narrow", "only lower", "login is not for", "secrets is not for", "text 61001"]
    wanted.append("s is already_done in s")
    lines = outcome.out.splitlines()
    assert len(lines) == len(wanted) and all(map(str.__contains__, lines, wanted)), outcome
    # Root has a record of each warm-up that ran a command, taken or not.
    runs = json.loads(host.run("root", "paddock ps -a --json").out)
    shown = [host.run("root", f"paddock inspect --json {run['id']}").out for run in runs]
    results = [result for result in map(json.loads, shown) if result.get("submitter") == 61001]
    assert len(results) == len(wanted) + 1
    for result in results:
        assert bool(conforming("result", result)["outputs"]) == (result["id"] == "s")
        assert "python3" in host.run("root", f"paddock logs --events {result['id']}").out


def test_a_takers_transfer_limit_holds_for_what_a_client_downloads(paddock, tmp_path):
    with sdk.Pool(cdp=True, browser=IMPOSTOR[-1]) as pool:
        for limit, second in [("1k", "canceled"), (None, "completed")]:
            with pool.take(max_transfer=limit) as box, Cdp(box.cdp_url) as cdp:
                cdp.call(
                    "Browser.setDownloadBehavior", behavior="allow", downloadPath=str(tmp_path)
                )
                for guid, state in [("0" * 36, "completed"), ("1" * 36, second)]:
                    box.exec(
                        ["install", "-D", "/dev/stdin", INCOMING[:-36] + guid], input="x" * 1024
                    )
                    cdp.emit("Browser.downloadProgress", guid=guid, state="completed")
                    assert cdp.event("Browser.downloadProgress", guid=guid)["state"] == state


def test_a_cancelled_take_frees_its_id_and_leaves_the_pool_as_it_was(paddock):
    slow, asked = paddock.home / "slow", paddock.home / "asked"
    script = f"if test -e {slow}; then touch {asked}; sleep 60; fi; echo sk-1234"
    api = {"host": "api.openai.com", "kind": "openai", "key": {"command": ["sh", "-c", script]}}

    async def cancel_and_retry(opening):
        slow.touch()
        task = asyncio.ensure_future(opening())
        await asyncio.to_thread(wait_until, asked.exists)
        task.cancel()
        await asyncio.wait([task])
        slow.unlink(), asked.unlink()
        async with opening() as box:
            assert box.id in ["a", "b"]

    async def main():
        async with aio.Pool(3, profile={"apis": [api]}) as pool:
            before = {*waiting(paddock)}
            await cancel_and_retry(lambda: pool.take(id="a"))
            assert len(before & {*waiting(paddock)}) == 1
        await cancel_and_retry(lambda: aio.open(id="b", profile={"apis": [api]}))

    asyncio.run(main())


def test_only_a_sandbox_that_is_taken_can_be_detached(paddock):
    connector = paddock.spawn("open", "--pooled")
    answers = [json.loads(connector.stdout.readline())]
    for kind in ["detach", "take", "detach", "close"]:
        print(json.dumps({"id": len(answers), "type": kind}), file=connector.stdin, flush=True)
        answers.append(json.loads(connector.stdout.readline()))
    assert [answer["type"] for answer in answers[:4]] == ["ready", "error", "done", "done"]
    connector.communicate()


def test_a_secret_that_does_not_fit_a_variable_is_refused_by_name():
    with sdk.Pool(0) as pool:
        with pytest.raises(sdk.Refused, match="secret S does not fit a variable"):
            pool.take(secret_env={"S": "x" * ((128 << 10) - 2)})
        with pool.take(secret_env={"S": "x" * ((128 << 10) - 3)}) as box:
            assert box.exec("echo ${#S}").stdout == b"131069\n"
