"""What a sandbox cannot do while it waits in a pool, and what no taker can pass to the next."""

import contextlib
import json
import os
import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import paddock as sdk
from harness import descendants, leased_processes, read_quietly, wait_until
from internet import OK
from playback import KEY, OPENAI
from test_pool import waiting
from test_protocol import Client

pytestmark = pytest.mark.usefixtures("python_package")

# Each way out, and each thing that only a run has. The result names those that succeed.
REACH = """
import subprocess
def reach():
    ways = dict(
        proxy="curl -sf https://ok.test/",
        direct="curl -sf --noproxy '*' https://ok.test/",
        dns="getent hosts ok.test",
        api='curl -sf -H "authorization: Bearer $OPENAI_API_KEY" -d "$BODY" $API',
        secret="cat /run/secrets/word",
        variable='test "$WORD"',
    )
    run = lambda script: subprocess.run(script, shell=True, capture_output=True).returncode
    return [name for name, script in ways.items() if not run(script)]
"""


def test_a_sandbox_reaches_nothing_and_has_no_secret_until_it_is_taken(paddock, net, monkeypatch):
    asked = paddock.home / "asked"
    key = {"command": ["sh", "-c", f"echo >>{asked}; echo '{KEY}'"]}
    monkeypatch.setenv("WORD", "hidden-word")
    profile = {
        "network": {"allow": ["ok.test"], "ca_file": str(net.ca)},
        "apis": [{**OPENAI, "key": key}],
        "secrets": {"word": {"env": "WORD"}},
        "secret_env": {"WORD": {"env": "WORD"}},
        "env": {"BODY": '{"model": "m"}', "API": "https://api.openai.com/v1/responses"},
    }
    tap = net.tap(OK)
    with sdk.Pool(profile=profile, warm_up=REACH + "before = reach()") as pool:
        assert not (tap.count() or net.lookups or net.queries or asked.exists())
        with pool.take() as box:
            pool.close()
            assert box.python("before").value == "[]"
            everything = ["proxy", "direct", "dns", "api", "secret", "variable"]
            assert box.python("reach()").value == repr(everything)
    assert net.seen("request")[-1]["headers"]["authorization"] == f"Bearer {KEY}"
    assert box.result["api"]["turns"] == 1 and asked.read_text() == "\n"


def test_a_waiting_sandbox_uses_no_processor_and_a_taken_one_does(paddock):
    def ticks():
        stats = [read_quietly(f"/proc/{pid}/schedstat") for pid in leased_processes()]
        return sum(int(stat.split()[0]) for stat in stats if stat)

    spin = "import subprocess; subprocess.Popen('while :; do :; done', shell=True)"
    with sdk.Pool(warm_up=spin, warm_up_timeout=2) as pool:
        time.sleep(0.1)
        before = ticks()
        time.sleep(0.5)
        assert ticks() == before
        with pool.take() as box:
            pool.close()
            usage = box.exec("sleep 0.3; ps -o time=,stat= -C sh").stdout
            assert b"R" in usage and ticks() > before


def test_only_its_owner_can_use_a_sandbox_before_the_take_and_only_to_warm_it_up(paddock, tmp_path):
    client = Client(paddock, "open", "--pooled", "--allow=ok.test")
    name = client.ready["run_id"]
    uses = [("exec", name, "true"), ("cp", f"{name}:/etc/passwd", tmp_path), ("pause", name)]
    uses += [("resume", name), ("network", name, "--allow=evil.test")]
    assert client.ask("exec", command=["true"])["exit_code"] == 0
    for stage in ["warming", "waiting"]:
        for words in [*uses, ("connect", name), ("close", name)]:
            outcome = paddock.command(*words)
            assert outcome.code and "waits in a pool" in outcome.err + outcome.out, outcome
        for kind, request in [("network", {"allow": ["a.test"]}), ("get", {"path": "/etc/passwd"})]:
            assert client.ask(kind, **request)["kind"] == "not_allowed"
        assert client.ask("freeze")["type"] == ("done" if stage == "warming" else "error")
    assert client.ask("exec", command=["true"])["kind"] == "not_allowed"
    assert client.ask("take", run={})["run_id"] == name
    assert [paddock.command(*words).code for words in uses] == [0] * len(uses)
    for again in ["freeze", "take"]:
        assert "no pool has it" in client.ask(again)["message"]
    client.process.communicate()


def test_the_warm_up_is_confined_as_a_run_is(paddock):
    look = """import os, re
state = re.findall(r"(?:Uid|Cap...|NoNewPrivs|Seccomp):.*", open("/proc/self/status").read())
state += [os.access(path, os.W_OK) for path in ["/", "/usr", "/tmp", "/run/taken"]]"""
    with sdk.Pool(warm_up=look) as pool, pool.take() as warm, sdk.open() as cold:
        cold.python(look)
        assert warm.python("state").value == cold.python("state").value
        assert "Seccomp:\\t2" in warm.python("state").value
    with pytest.raises(sdk.Refused, match="warm-up has failed.*memory"):
        sdk.Pool(memory="64m", warm_up="b'x' * 2**28")


def test_a_taker_can_only_narrow_the_rules(net):
    sites = ["ok.test", "other.test"]

    def reached(**options):
        with pool.take(**options) as box:
            return [site for site in sites if box.exec(f"curl -sf https://{site}/").ok]

    with sdk.Pool(allow=sites, ca_file=net.ca, timeout=60) as pool:
        assert reached(allow="ok.test") == reached(deny="other.test") == ["ok.test"]
        assert reached() == sites
        for options in [{"allow": "evil.test"}, {"allow": ".ok.test"}, {"timeout": 61}]:
            with pytest.raises(sdk.Refused, match="a taker can only"):
                pool.take(**options)


def test_a_process_of_the_warm_up_cannot_print_a_takers_secret(paddock):
    client = Client(paddock, "open", "--pooled")
    spy = "echo; until cat /run/secrets/word 2>/dev/null; do :; done; exec $(cat /run/secrets/word)"
    assert client.ask("exec", command=["sh", "-c", spy])["bytes"] == b"\n"
    run = {"id": "a", "secrets": {"word": "hidden-word"}}
    client.send(json.dumps({"id": 2, "type": "take", "run": run}))
    printed = b""
    while "exit_code" not in (message := client.receive()):
        printed += message["bytes"]
    client.process.communicate()
    assert printed.count(b"[REDACTED]") == 2 and b"hidden-word" not in printed
    assert "hidden-word" not in paddock.records()


LEAVE = """for place in /tmp /downloads /dev/shm ~; do echo {0} >$place/mark; done
ipcmk -M 4096; sleep 999 & echo {0}"""
LOOK = """cat /tmp/mark /downloads/mark /dev/shm/mark ~/mark /run/secrets/*; ipcs -m | grep 0x
pgrep sleep; echo $WORD"""


def work_as(box, name):
    """Finds nothing but its own secret, and leaves marks everywhere."""
    assert box.exec(LOOK, redact="none").stdout.decode().replace(name, "").split() == []
    assert box.python(f"seen = globals().get('mine'); mine = '{name}'; seen").value is None
    assert box.exec(LEAVE.format(name)).ok
    assert box.exec(LOOK, redact="none").stdout.count(name.encode()) == 6


def test_nothing_passes_from_one_taker_to_the_next(paddock):
    seeds = set()
    with sdk.Pool(size=2, warm_up="import random") as pool:
        for name in ["first-word", "second-word", "third-word"]:
            with pool.take(secret_env={"WORD": name}, label={name[:3]: "yes"}) as box:
                work_as(box, name)
                seeds.add(box.python("random.random()").value)
            assert box.result["labels"] == {name[:3]: "yes"}
            pool.wait()
        environments = [read_quietly(f"/proc/{pid}/environ") for pid in paddock.own_processes()]
        assert environments and "-word" not in "".join(environments)
    assert len(seeds) == 3 and "-word" not in paddock.records()


def kill_parts(paddock, is_over):
    """Kills any process of any sandbox, waiting or taken. Returns how many."""
    chance, count = random.Random(1), 0
    while not is_over.wait(0.05):
        fronts = [run["pid"] for run in paddock.json("ps")]
        with contextlib.suppress(ProcessLookupError, IndexError):
            os.kill(chance.choice(descendants(chance.choice(fronts))), signal.SIGKILL)
            count += 1
    return count


def take_under_kills(paddock, takes):
    """Returns the ids of the sandboxes that did their work, and the number of kills."""

    def work(number):
        name = f"word-{number:06}"
        with contextlib.suppress(sdk.PaddockError), pool.take(secret_env={"WORD": name}) as box:
            seen = box.exec(LOOK, redact="none").stdout
            assert b"word-" not in seen.replace(name.encode(), b""), seen
            assert box.python(f"globals().setdefault('mine', {number})").value in (
                str(number),
                None,
            )
            return box.id if box.exec(LEAVE.format(name)).ok else None

    is_over = threading.Event()
    with sdk.Pool(size=4) as pool, ThreadPoolExecutor(17) as threads:
        killer = threads.submit(kill_parts, paddock, is_over)
        try:
            ids = [*filter(None, threads.map(work, range(takes)))]
        finally:
            is_over.set()
        return ids, killer.result()


def test_sixteen_takers_and_kills_leave_nothing_behind(paddock):
    descriptors, threads = len(os.listdir("/proc/self/fd")), threading.active_count()
    ids, kills = take_under_kills(paddock, 160)
    assert kills and len({*ids}) == len(ids) > 80
    wait_until(lambda: not paddock.own_processes())
    assert paddock.command("gc").code == 0 and not waiting(paddock)
    wait_until(lambda: threading.active_count() == threads)
    assert len(os.listdir("/proc/self/fd")) == descriptors and "word-0" not in paddock.records()
    for record in Path(paddock.state, "runs").iterdir():
        assert json.loads((record / "result.json").read_text())["id"] == record.name
