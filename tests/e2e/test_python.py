"""The Python package, in this process. slow/test_sdks.py has the adapters with their real SDKs."""

import asyncio
import hashlib
import os
import pickle
import random
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import pytest

import paddock as sdk
from harness import PYTHON, SDK, children_of, conforming, wait_until
from images import busybox
from paddock import aio

pytestmark = pytest.mark.usefixtures("python_package")

LINEAGE = ["paddock-connector", "paddock", "paddock-monitor"]
ASKING = {"network": {"allow": [{"host": "ok.test", "requests": ["ask POST /*"]}]}}


@pytest.fixture
def box():
    with sdk.open(memory="256m") as opened:
        yield opened


def test_run_gives_the_output_and_the_result(out):
    result = sdk.run(["python3", "-c", "print(6 * 7)"], memory="256m")
    assert (result.ok, result.reason, result.stdout, result.stderr) == (
        True,
        "exited",
        b"42\n",
        b"",
    )
    conforming("result", result.fields)
    script = "cat >/downloads/a.txt; echo $A $B >&2"
    result = sdk.run(script, input="é", env={"A": "1", "B": "-x"}, keep=["*.txt"], out=out)
    assert result.stderr == b"1 -x\n" and (result.out_dir / "a.txt").read_text() == "é"
    assert [(file["path"], file["status"]) for file in result.outputs] == [("a.txt", "promoted")]


def test_an_entrypoint_keeps_each_of_its_words(layout):
    image = layout.add(busybox(), Entrypoint=["false"])
    assert sdk.run(["b"], image=image, entrypoint=["echo", "a"]).stdout == b"a b\n"
    assert sdk.run(["echo", "b"], image=image, entrypoint=[]).stdout == b"b\n"


def test_a_run_that_fails_is_a_result_and_one_that_is_refused_an_exception():
    assert sdk.run("exit 125").exit_code == 125
    late = sdk.run(["sleep", "9"], timeout=timedelta(milliseconds=50))
    assert (late.ok, late.reason) == (False, "timeout") and "--timeout" in late.message
    missing = sdk.run(["absent"])
    assert (missing.exit_code, missing.stderr) == (127, b"") and "not found" in missing.message
    for start in [lambda **options: sdk.run("true", **options), sdk.open]:
        with pytest.raises(sdk.Refused, match="unknown option --memroy") as refusal:
            start(memroy="1g")
        assert refusal.value.remedy.startswith("the nearest is --memory")
        with pytest.raises(sdk.Refused, match="cannot mount /absent"):
            start(mount=Path("/absent"))


def test_a_missing_program_is_named(monkeypatch):
    monkeypatch.setenv("PADDOCK_BIN", "/absent/paddock")
    with pytest.raises(sdk.Refused, match="no program /absent/paddock; install"):
        sdk.open()


def test_an_id_that_is_done_opens_nothing():
    sdk.open(id="once").close()
    with pytest.raises(sdk.SandboxEnded) as ended:
        sdk.open(id="once")
    assert pickle.loads(pickle.dumps(ended.value)).result.reason == "already_done"


def test_a_secret_is_on_no_command_line_and_altered_output_is_logged(caplog):
    with sdk.open(secret_env={"WORD": "hidden-word"}) as box:
        assert "hidden-word" not in subprocess.check_output(["ps", "-eo", "args"], text=True)
        done = box.exec("echo $WORD")
        assert done.stdout == b"[REDACTED]\n" and "altered" in done.notices[0] in caplog.text
        assert box.exec("echo $WORD", redact="none").stdout == b"hidden-word\n"
        done = box.exec("echo $WORD 'f(password=x)' >&2")
        assert (
            done.stderr == b"[REDACTED] f(password=x)\n" and "error was altered" in done.notices[0]
        )
        assert box.exec("echo $WORD >&2", redact="none").stderr == b"hidden-word\n"
        assert not box.python("import os; word = os.environ['WORD']; 1").notices
        for code in ["word", "print(word)", "raise ValueError(word)", "print(word); os._exit(0)"]:
            caplog.clear()
            assert "[REDACTED]" in box.python(code).notices[-1] in caplog.text
    for command in ["echo $WORD", "echo password=x >&2"]:
        caplog.clear()
        result = sdk.run(command, secret_env={"WORD": "hidden-word"})
        assert b"[REDACTED]\n" in result.stdout + result.stderr and "altered" in caplog.text


@pytest.mark.parametrize("word", ["pässword-😀", "first line\nsecond line", "back\\slash-word"])
def test_a_secret_that_needs_escapes_is_hidden_in_a_value_and_an_error(word):
    with sdk.open(secret_env={"WORD": word}) as box:
        assert (
            box.python("import json, os; word = os.environ['WORD']; word").value == "'[REDACTED]'"
        )
        assert box.python("raise ValueError(word)").error == "ValueError: [REDACTED]"
        assert box.python("print(json.dumps(word))").stdout == b'"[REDACTED]"\n'
        for text in ["", "\n", "two\nlines\n", "é\udc80"]:
            code = f"type('Shown', (), {{'__repr__': lambda _: {text!r}}})()"
            assert box.python(code).value == text


def test_exec_passes_bytes_and_says_how_a_command_ended(box):
    data = random.Random(1).randbytes(9 << 20)
    assert box.exec(["cat"], input=data).stdout == data
    assert box.exec(["true"], input=data).ok
    done = box.exec("echo $A $PWD; echo e >&2; exit 7", env={"A": "é"}, workdir=Path("/tmp"))
    assert (done.exit_code, done.stdout, done.stderr) == (7, "é /tmp\n".encode(), b"e\n")
    assert box.exec(["cat"]).stdout == b"" and "absent" in box.exec(["absent"]).notices[0]
    late = box.exec("echo begun; sleep 9", timeout=0.2)
    assert (late.exit_code, late.timed_out, late.stdout) == (124, True, b"begun\n")
    assert box.exec(["tail", "/dev/zero"]).out_of_memory and not box.exec("exit 137").out_of_memory
    assert box.exec(["sleep", "99"], detach=True).ok and box.exec(["pkill", "sleep"]).ok


def test_a_bad_call_is_refused_and_the_sandbox_lives_on(box):
    for words in [["a\0b"], ["\udcff"], ["x" * (5 << 20)]]:
        with pytest.raises(ValueError):
            box.exec(words)
    for bad in [{"timeout": -1}, {"env": {"A=": ""}}, {"redact": "some"}]:
        with pytest.raises(sdk.Refused, match=[*bad][0]):
            box.exec("true", **bad)
    assert box.exec(["echo", "\\u0000"]).stdout == b"\\u0000\n"


def test_a_value_of_the_wrong_type_loses_nothing(box):
    box.python("x = 1", timeout=timedelta(seconds=60))
    for call in [
        lambda: box.python("x", timeout="30s"),
        lambda: box.python(b"x"),
        lambda: box.exec(["echo", None]),
        lambda: box.exec("cat", input=Path("file")),
        lambda: box.put(7, "/tmp/a"),
        lambda: sdk.open(env={"A": None}),
    ]:
        with pytest.raises(TypeError):
            call()
    numbers = memoryview(bytes(range(24))).cast("q")
    box.put(numbers, "/tmp/a")
    assert box.exec("cat - /tmp/a", input=numbers).stdout == 2 * bytes(range(24))
    assert box.python("x").value == "1" and box.exec("echo $A", env={"A": 1}).stdout == b"1\n"


def test_a_dict_can_give_mounts_or_a_profile(tmp_path):
    (tmp_path / "file").write_text("text")
    assert sdk.run("cat /app/file", mount={tmp_path: "/app"}).stdout == b"text"
    for start in [sdk.run, sdk.open]:
        with pytest.raises(sdk.Refused, match="^the profile: .*limts"):
            start(profile={"limts": {}})


def test_exec_streams_and_a_callback_that_fails_kills_the_command(box):
    def answer(data):
        seen.append(data)
        box.exec("touch /tmp/heard")

    seen = []
    done = box.exec(
        "echo 1; until test -e /tmp/heard; do sleep .01; done; echo 2", on_stdout=answer
    )
    assert (seen, done.stdout) == ([b"1\n", b"2\n"], b"")
    with pytest.raises(ZeroDivisionError):
        box.exec("echo; exec sleep 99", on_stdout=lambda _: 1 / 0)
    wait_until(lambda: not box.exec(["pgrep", "sleep"]).ok)


def test_endless_output_is_an_error_and_waits_for_a_slow_reader(box):
    for flood in [box.exec, sdk.run]:
        with pytest.raises(sdk.TooLarge, match="max_output"):
            flood(["yes"], max_output=1 << 20)
    with pytest.raises(sdk.TooLarge):
        box.python("while True: print('x' * 999)", max_output=1 << 20)

    def stall(_):
        time.sleep(0.5)
        raise StopAsyncIteration(box.exec("wc -l </tmp/megabytes").stdout)

    with pytest.raises(StopAsyncIteration) as stalled:
        box.exec("while echo >>/tmp/megabytes; do head -c 1M /dev/zero; done", on_stdout=stall)
    assert int(stalled.value.args[0]) < 16


def test_python_keeps_its_state_and_survives_an_exception(box):
    assert box.python("x = 6").value is None
    done = box.python("import os; print(x, end=''); os.system('echo child >&2')\nx * 7")
    assert (done.stdout, done.stderr, done.value) == (b"6", b"child\n", "42")
    failed = box.python("def f():\n    return 1 / 0\nf()")
    assert (failed.exit_code, failed.error) == (1, "ZeroDivisionError: division by zero")
    assert b"return 1 / 0" in failed.stderr and b"evaluate" not in failed.stderr
    assert "SyntaxError" in box.python("x +").error and "EOFError" in box.python("input()").error
    assert box.python("raise SystemExit(3)").exit_code == 3
    assert box.python("print('password=', end=''); 'é' * 10**6").value == repr("é" * 10**6)
    pool = "import multiprocessing as m\nwith m.Pool(2) as p: y = p.map(abs, [-x])\ny"
    assert box.python(pool).value == "[6]" and box.python("os.fork() and x").value == "6"
    assert not box.python("x").state_lost


@pytest.mark.parametrize(
    "code, exit_code", [("while True: pass", 124), ("b'x' * 2**30", 137), ("os._exit(5)", 5)]
)
def test_python_says_when_its_state_is_lost(box, code, exit_code):
    box.python("import os; open('/tmp/file', 'w').write('kept')")
    done = box.python(f"print('begun')\n{code}", timeout=0.3 if exit_code == 124 else None)
    assert (done.exit_code, done.state_lost, done.stdout) == (exit_code, True, b"begun\n")
    assert (done.timed_out, done.out_of_memory) == (exit_code == 124, exit_code == 137)
    assert "lost" in done.error and "NameError" in box.python("os").error
    assert box.python("open('/tmp/file').read()").value == "'kept'"


def test_an_interpreter_that_waits_is_no_use_of_the_sandbox():
    box = sdk.open(idle=0.5)
    assert box.python("import time; time.sleep(1)").ok
    assert box.wait(20)["limits_hit"] == ["idle"]
    with sdk.open() as box:
        box.python("1")
    assert box.result["remarks"] == []


def test_files_and_folders_go_in_and_out(box, tmp_path):
    data, name = random.Random(1).randbytes(9 << 20), os.fsdecode(b"odd \n\xff")
    (tmp_path / "in/empty").mkdir(parents=True)
    (tmp_path / "in" / name).write_bytes(data)
    (tmp_path / "in" / name).chmod(0o755)
    (tmp_path / "in/link").symlink_to("empty")
    box.put(tmp_path / "in", "/tmp")
    box.put(b"", "/tmp/in/nothing")
    assert box.exec("readlink /tmp/in/link && rm /tmp/in/link").stdout == b"empty\n"
    copy = box.save("/tmp/in", tmp_path / "back")
    assert {path.name for path in copy.iterdir()} == {name, "empty", "nothing"}
    assert (copy / name).read_bytes() == data and os.access(copy / name, os.X_OK)
    box.put(data, "file")
    assert box.get("/home/agent/file") == data == box.save("file", tmp_path).read_bytes()
    assert box.events("copy")[-1]["sha256"] == hashlib.sha256(data).hexdigest()


def test_a_copy_that_fails_says_why_and_leaves_nothing(tmp_path):
    (tmp_path / "link").symlink_to("/proc/self/fd/1")
    with sdk.open(keep="*.pdf", max_download="1m") as box:
        box.put(b"text", "/downloads/a.pdf")
        for error, words, call in [
            (sdk.NotFound, "No such file", lambda: box.get("/absent")),
            (sdk.NotAllowed, "output rules reject", lambda: box.save("/downloads/a.pdf", tmp_path)),
            (sdk.Refused, "--max-download", lambda: box.put(bytes(9 << 20), "/downloads/b")),
            (sdk.Refused, "Read-only", lambda: box.put(b"", "/usr/b")),
            (sdk.Refused, "is a folder", lambda: box.get("/tmp")),
            (sdk.Refused, "exists", lambda: box.put(b"", "/tmp")),
            (sdk.Refused, "exists", lambda: box.save("/etc/passwd", tmp_path / "link")),
            (sdk.Refused, "no folder", lambda: box.save("/etc/passwd", f"{tmp_path}/new/")),
            (sdk.Refused, "changed", lambda: box.put(Path("/proc/self/status"), "/tmp")),
            (sdk.TooLarge, "max_output", lambda: box.get("/usr/bin/env", max_output=9)),
            (TypeError, "pathlib.Path", lambda: box.put("text", "/tmp/a")),
        ]:
            with pytest.raises(error, match=words):
                call()
        wait_until(
            lambda: box.exec("ls -A /tmp /downloads").stdout.split()[1:] == [b"a.pdf", b"/tmp:"]
        )
    assert os.listdir(tmp_path) == ["link"] and box.result.reason == "outputs_rejected"


def test_network_diff_and_events(net, tmp_path):
    fetch = "curl -sf https://ok.test/ >page"
    with sdk.open(allow=["ok.test"], ca_file=net.ca, workspace=tmp_path) as box:
        box.network(off=True)
        assert not box.exec(fetch).ok and box.events("blocked")[0]["remedy"] == "--allow ok.test"
        box.network(allow="HTTPS://OK.test/")
        assert box.exec(fetch).ok and b"+ok.test" in box.diff()
        for rule in [".com", {"host": "ok.test"}]:
            with pytest.raises(sdk.Refused):
                box.network(allow=[rule])
    assert [conforming("event", event)["type"] for event in box.events()][-1] == "end"
    assert [event["allow"] for event in box.events("network")] == [[], ["https://ok.test"]]


@pytest.mark.parametrize("approves", [True, False])
def test_a_held_request_is_answered(net, approves):
    with sdk.open(profile=ASKING, ca_file=net.ca) as box, ThreadPoolExecutor() as pool:
        assert box.approvals() == []
        buying = pool.submit(box.exec, "curl -sf -d item=hat https://ok.test/checkout")
        [question] = box.approvals(wait=30)
        assert "item=hat" in question["summary"] and not net.seen("request")
        (box.approve if approves else box.deny)(question)
        assert buying.result().ok == approves == bool(net.seen("request"))
        with pytest.raises(sdk.NotFound):
            box.approve(question["id"])


def test_an_exception_in_the_block_publishes_nothing(out):
    with pytest.raises(ZeroDivisionError), sdk.open(keep="*.txt", out=out) as box:
        box.exec("echo text >/downloads/a.txt")
        1 / 0
    assert (box.result.reason, box.result.out_dir) == ("stopped", None)


def test_a_call_on_a_sandbox_that_has_ended_says_why(paddock):
    box = sdk.open(timeout=0.5)
    for call in [lambda: box.exec(["sleep", "99"]), lambda: box.python("1"), box.approvals]:
        with pytest.raises(sdk.SandboxEnded, match="timeout.*--timeout"):
            call()
    assert box.close().reason == "timeout"


def test_no_call_starts_a_program_outside(box, paddock, monkeypatch):
    [connector] = children_of(os.getpid(), "paddock-connector")
    status = Path(f"/proc/{connector}/status").read_text()
    assert "Uid:\t65534\t65534\t65534" in status and f"CapPrm:\t{'0' * 16}" in status
    monkeypatch.setattr(subprocess.Popen, "__init__", None)
    box.put(b"text", "/tmp/a")
    assert box.get("/tmp/a") == box.exec("cat /tmp/a").stdout and box.python("1").ok


def test_a_detached_sandbox_is_found_again(paddock):
    script = "import paddock; paddock.open(id='a', detach=True).put(b'kept', '/tmp/a')"
    subprocess.run([PYTHON, "-c", script], check=True)
    first, second = sdk.attach("a"), sdk.attach("a")
    assert not first.python("x = 1").state_lost
    first.detach()
    with pytest.raises(sdk.Refused, match="detached"):
        first.exec("true")
    with second:
        assert second.get("/tmp/a") == b"kept"
        assert [second.python("1").state_lost for _ in range(2)] == [True, False]
    with pytest.raises(sdk.Refused, match="it has ended as exited"):
        sdk.attach("a")


OPENERS = {
    "open": """box = paddock.open()
        if not os.fork(): signal.pause()
        while True: box.put(b'x' * 2**20, '/tmp/a'); box.python('1'); box.exec('sleep 99 &')""",
    "run": "paddock.run(['sleep', '99'])",
}


@pytest.mark.parametrize("name", OPENERS)
def test_a_sandbox_dies_with_its_opener_at_any_point(paddock, name):
    """A child that the opener has forked does not keep it alive."""
    script = f"import os, paddock, signal\nif print(flush=True) is None:\n        {OPENERS[name]}"
    for delay in [0.001 * 1.6**step for step in range(13)]:
        opener = subprocess.Popen([PYTHON, "-c", script], stdout=subprocess.PIPE, process_group=0)
        opener.stdout.readline()
        time.sleep(delay)
        os.kill(opener.pid, signal.SIGSTOP)
        forked = children_of(opener.pid, "python3")
        opener.kill()
        opener.wait()
        wait_until(lambda: {*paddock.own_processes()} <= {*forked} and not paddock.left_behind())
        for pid in {*forked} & {*paddock.own_processes()}:
            os.kill(pid, signal.SIGKILL)
    assert {run["reason"] for run in paddock.json("ps", "-a")} == {"stopped"}


@pytest.mark.parametrize("victim", LINEAGE)
def test_a_part_that_is_killed_ends_the_call_and_leaves_no_process(paddock, victim):
    box, pid = sdk.open(), os.getpid()
    for name in LINEAGE[: LINEAGE.index(victim) + 1]:
        [pid] = children_of(pid, name)
    threading.Timer(0.2, os.kill, [pid, signal.SIGKILL]).start()
    with pytest.raises(sdk.PaddockError):
        box.exec(["sleep", "99"])
    wait_until(
        lambda: not paddock.own_processes() and not children_of(os.getpid(), "paddock-connector")
    )
    assert paddock.command("gc").code == 0


def marked_work(number):
    return f"for i in $(seq 200); do echo out{number}; echo err{number} >&2; done; cat /tmp/own"


def expected_of(number):
    return f"out{number}\n".encode() * 200 + b"%d" % number, f"err{number}\n".encode() * 200


def test_fifty_sandboxes_from_threads_keep_their_streams_apart():
    def work(number):
        with sdk.open() as box:
            box.put(b"%d" % number, "/tmp/own")
            all_open.wait(120)
            done = box.exec(marked_work(number))
            return done.stdout, done.stderr

    all_open = threading.Barrier(50)
    with ThreadPoolExecutor(50) as pool:
        assert [*pool.map(work, range(50))] == [*map(expected_of, range(50))]


def test_fifty_sandboxes_from_asyncio_keep_their_streams_apart():
    async def work(box, number):
        async with box:
            await box.put(b"%d" % number, "/tmp/own")
            done = await box.exec(marked_work(number))
            return done.stdout, done.stderr

    async def main():
        boxes = await asyncio.gather(*[aio.open() for _ in range(50)])
        return await asyncio.gather(*map(work, boxes, range(50)))

    assert asyncio.run(main()) == [*map(expected_of, range(50))]


def test_calls_on_one_sandbox_keep_their_streams_apart(box):
    def work(number):
        data = b"%d," % number * 100_000
        return box.exec(["cat"], input=data).stdout == data, box.python(f"{number}").value

    with ThreadPoolExecutor(16) as pool:
        assert [*pool.map(work, range(48))] == [(True, str(number)) for number in range(48)]


def test_cancelling_an_awaited_call_kills_its_command(paddock):
    async def main():
        async with aio.open() as box:
            heard = asyncio.Queue()
            for call in [
                box.exec("echo; exec sleep 99", on_stdout=heard.put),
                box.python("import os; os.system('sleep 99')"),
                aio.run(["sleep", "99"]),
            ]:
                with pytest.raises(asyncio.TimeoutError):
                    await asyncio.wait_for(call, 0.5)
            assert await heard.get() == b"\n" and (await box.python("1")).state_lost
            assert not (await box.exec(["pgrep", "sleep"])).ok
        return box.result

    assert asyncio.run(main()).ok
    wait_until(paddock.is_idle)


AS_SUBMITTER = """
import paddock, threading
def refusal(call):
    try:
        call()
    except paddock.Refused as error:
        return f"{type(error).__name__}: {error}"
done = paddock.run("echo $A; echo e >&2; exit 3", base="report", env={"A": "a"})
print(done.exit_code, done.stdout, done.stderr)
print(refusal(lambda: paddock.run("true", base="report", memory="9g")))
print(refusal(lambda: paddock.open(base="report", mount="/etc")))
print(refusal(paddock.open))
with paddock.open(base="report", id="s", memory="128m", allow=["ok.test"]) as box:
    box.exec("echo text | tee /tmp/a.txt >/downloads/a.txt")
    print(paddock.attach("s").get("/downloads/a.txt"))
    print(refusal(lambda: box.get("/tmp/a.txt")))
    print(refusal(lambda: box.network(allow=["other.test"])))
    print(refusal(lambda: box.exec("true", redact="none")))
    box.exec('curl -d "$Q" $PADDOCK_ASK_URL', env={"Q": '{"question": "May I?"}'}, detach=True)
    print(refusal(lambda: box.approve(*box.approvals(wait=30))))
print((box.result.out_dir / "a.txt").read_text(), end="")
"""


@pytest.mark.parametrize("may_approve", [False, True])
def test_a_user_without_root_works_within_a_base_profile(host, may_approve):
    network = {"allow": ["ok.test", "other.test"]}
    host.base(outputs=["*.txt"], network=network, approval={"submitter": may_approve})
    assert host.run("root", f"cp -R {SDK} /usr/local/sdk; chmod -R a+rX /usr/local/sdk").code == 0
    outcome = host.run("first", "cd /; PYTHONPATH=/usr/local/sdk python3 -", AS_SUBMITTER)
    wanted = [
        r"3 b'a\n' b'e\n'",
        "a job can only lower it",
        "unknown option --mount",
        "base=NAME",
        r"b'text\n'",
        "NotAllowed: /tmp/a.txt may not leave",
        "NotAllowed: --allow other.test",
        "NotAllowed: a job's submitter may give only --redact all",
        "None" if may_approve else "NotAllowed: a job's submitter may not answer",
        "text",
    ]
    lines = outcome.out.splitlines()
    assert len(lines) == len(wanted) and all(map(str.__contains__, lines, wanted)), outcome
