"""Each limit in docs/limits.md, at its value and one past it.

Those on a profile's size and on lookups are with the profiles' and the network's tests, and
those on time in tests/slow/test_timers.py.
"""

import json

import pytest

from harness import FIRST_ID, PAYLOADS, PYTHON, wait_until, with_mounts

MB = 1 << 20


def file_of(paddock, text):
    (paddock.home / "file").write_text(text)
    return str(paddock.home / "file")


def allow_file(paddock, text):
    return "--allow-file", file_of(paddock, text)


def keys(make):
    return lambda paddock, count: paddock.profile(**make(range(count)))


def api(host):
    return {"host": host, "kind": "openai", "key": {"env": "WORD"}}


def optional(pattern):
    return {"match": pattern, "required": False}


def mounts(paddock, count):
    return paddock.profile(mounts=[f"{file_of(paddock, '')}:/m/{n}" for n in range(count)])


def key_of_length(paddock, size):
    key = {"file": file_of(paddock, "k" * size)}
    return paddock.profile(apis=[{**api("a.test"), "key": key}])


def secret_of_size(paddock, size):
    return paddock.profile(secrets={"s": {"file": file_of(paddock, "s" * size)}})


def policy_of_size(paddock, size):
    return "--seccomp", file_of(paddock, '{"defaultAction": "SCMP_ACT_ALLOW"}'.ljust(size))


def inspected(numbers):
    return {
        "network": {"allow": [{"host": f"d{n}.test", "requests": ["allow GET /"]} for n in numbers]}
    }


SETTINGS = {
    "id": (128, lambda paddock, size: ["--id", "i" * size]),
    "mounts": (128, mounts),
    "variables": (4096, keys(lambda numbers: {"env": {f"V{n}": "" for n in numbers}})),
    "secrets": (64, keys(lambda ns: {"secrets": {f"s{n}": {"env": "WORD"} for n in ns}})),
    "secret": (MB, secret_of_size),
    "patterns": (64, keys(lambda numbers: {"redact": [f"word{n}" for n in numbers]})),
    "output rules": (64, keys(lambda numbers: {"outputs": [optional(f"f{n}") for n in numbers]})),
    "output pattern": (256, lambda paddock, size: paddock.profile(outputs=[optional("p" * size)])),
    "APIs": (16, keys(lambda numbers: {"apis": [api(f"h{n}.a.test") for n in numbers]})),
    "key": (16384, key_of_length),
    "published": (64, keys(lambda ns: {"network": {"publish": [f"0:{1 + n}" for n in ns]}})),
    "rules": (
        100000,
        lambda p, count: allow_file(p, "".join(f"h{n}.test\n" for n in range(count))),
    ),
    "ports": (128, keys(lambda ns: {"network": {"allow": [f"a.test:{9000 + n}" for n in ns]}})),
    "addresses": (
        256,
        keys(lambda ns: {"network": {"allow": [f"11.0.{n // 9}.{n % 9}" for n in ns]}}),
    ),
    "inspected domains": (64, keys(inspected)),
    "allow file": (4 * MB, lambda paddock, size: allow_file(paddock, "a.test".ljust(size, "\n"))),
    "seccomp policy": (MB, policy_of_size),
}


@pytest.mark.parametrize("name", SETTINGS)
def test_a_setting(paddock, name):
    limit, flags = SETTINGS[name]
    paddock.env["WORD"] = "a-secret"
    assert paddock.output(*flags(paddock, limit), "echo", "ran") == "ran\n"
    assert str(limit) in paddock.refusal(*flags(paddock, limit + 1))


def test_a_job(host):
    def submit(size):
        return host.run("first", "sudo -n paddock job report", '{"command": ["true"]}'.ljust(size))

    host.base()
    assert submit(MB).code == 0
    assert "too large" in submit(MB + 1).err


TRAFFIC = {
    "head": 65536,
    "headers": 256,
    "client_hello": 16384,
    "body": 128 * MB,
    "held_bodies": 256 * MB,
    "nesting": 32,
    "values": 400000,
    "members": 256,
    "connections": 4096,
    "questions": 1000,
}


@pytest.fixture
def edge(paddock, net):
    def run(kind, size, **approval):
        profile = paddock.profile(
            network={
                "ca_file": net.ca,
                "allow": ["ok.test", "http://ok.test", "tcp://ok.test:5432"],
            },
            apis=[{**api("api.openai.com"), "key": {"env": "OPENAI_API_KEY"}}],
            approval=approval,
            limits={"memory": "1g"},
        )
        command = [PYTHON, "/app/edges.py", kind, size]
        return paddock.run(*PAYLOADS, *profile, *command, env={"OPENAI_API_KEY": "a-secret"})

    return run


@pytest.mark.parametrize("kind", TRAFFIC)
def test_traffic(edge, kind):
    at, past = (edge(kind, TRAFFIC[kind] + extra, command=["true"]) for extra in (0, 1))
    assert (at.out, past.out) == ("True\n", "False\n"), at.err + past.err


def test_open_questions(edge):
    at, past = (edge("open_questions", count, timeout=2).result for count in (16, 17))
    assert (at["approvals"]["refused"], at["limits_hit"]) == (16, [])
    assert (past["approvals"]["refused"], past["limits_hit"]) == (17, ["questions"])


@pytest.mark.parametrize("size", [MB - 1, MB + 1])
def test_the_transfer(paddock, net, size):
    script = f"head -c {size} /dev/zero >/dev/tcp/ok.test/9; sleep 0.3"
    result = paddock.run(
        "--allow=tcp://ok.test:9", "--max-transfer=1m", "bash", "-c", script
    ).result
    assert result["limits_hit"] == ["transfer"] * (size > MB)
    assert result["network"]["allowed"][0]["bytes_out"] == min(size, MB)


def test_runs_on_one_host(paddock):
    """Subordinate ids take all blocks but the last."""
    file = file_of(paddock, f"someone:{FIRST_ID}:{4095 * 8}\n")
    launcher = with_mounts(f"mount --bind {file} /etc/subuid")
    last = paddock.start("sh", "-c", "echo ready; read line", launcher=launcher).ready()
    assert "no uid is free" in paddock.refusal(launcher=launcher)
    assert last.finish("\n").code == 0


def test_the_lines_of_allowed_hosts(paddock, net):
    script = """
import socket
for n in range(4097):
    socket.create_connection((f"n{n}.ok.test", 5432)).recv(9)"""
    result = paddock.run("--allow=tcp://.ok.test:5432", PYTHON, "-c", script).result
    hosts = {line["host"] for line in result["network"]["allowed"]}
    assert len(hosts) == 4097 and {"n4095.ok.test", "(others)"} < hosts


def test_commands_beside_the_payload(paddock):
    running = paddock.start("--id=r", "sh", "-c", "echo ready; read line").ready()
    held = [paddock.spawn("exec", "r", "sh", "-c", "echo in; read line") for _ in range(32)]
    assert [process.stdout.readline() for process in held] == ["in\n"] * 32
    assert "32 commands" in paddock.command("exec", "r", "true").err
    held.pop().communicate("\n")
    wait_until(lambda: paddock.command("exec", "r", "true").code == 0)
    assert running.finish("\n").code == 0
    for process in held:
        process.communicate()


LONG_PATH = "p=$(printf %0199d/ 1 2 3 4 5); mkdir -p $p; touch $p$(printf %0$(($0 - 1000))d 0)"
OUTPUTS = {
    "files": (10000, "seq $0 | xargs touch"),
    "depth": (16, "p=$(seq -s/ $0); mkdir -p $p; touch $p/f"),
    "path": (1024, LONG_PATH),
}


@pytest.mark.parametrize("name", OUTPUTS)
def test_outputs(paddock, name):
    limit, script = OUTPUTS[name]
    flags = [
        *paddock.profile(outputs=[optional("**")]),
        "--max-download=1g",
        "-w/downloads",
        "sh",
        "-ec",
        script,
    ]
    reasons = [paddock.run(*flags, size).result["reason"] for size in (limit, limit + 1)]
    assert reasons == ["exited", "outputs_rejected"]


def test_the_list_of_ignored_files(paddock):
    def last(count):
        return paddock.sh(f"seq {count} | xargs touch", "-w/downloads").result["outputs"][999:]

    assert [entry["path"] for entry in last(1000)] == ["999"]
    assert [entry["path"] for entry in last(1001)] == ["998", "(others)"]


def test_the_summary(paddock):
    def summary(size):
        text = json.dumps({"a": 1}).ljust(size)
        return paddock.sh("cat >/downloads/summary.json", input=text).result["summary"]

    assert summary(65536) == {"a": 1} and "64 KB" in summary(65537)["error"]


@pytest.mark.parametrize("size, inodes", [("1m", 256 + 1024), ("1g", 65536)])
def test_inodes(paddock, size, inodes):
    """The folder itself takes one."""
    script = f"seq {inodes - 1} | xargs touch; ! touch more; find -type f -delete"
    assert (
        "No space"
        in paddock.sh(script, "-w/downloads", "--max-download", size).err.split("more")[1]
    )


def test_the_log(paddock):
    def limits_hit(size):
        flags = [*paddock.profile(limits={"log": 4096}), "head", "-c", size, "/dev/zero"]
        return paddock.run(*flags).result["limits_hit"]

    assert (limits_hit(4096), limits_hit(4097)) == ([], ["log"])


def test_events_of_one_kind(paddock):
    script = """
import contextlib, os, sys
for _ in range(int(sys.argv[1]) - 1):
    with contextlib.suppress(OSError):
        os.execv("/absent", ["x"])"""
    dropped = [
        paddock.run(PYTHON, "-c", script, n).result["events"]["dropped"] for n in (10000, 10001)
    ]
    assert dropped == [{}, {"exec": 1}]


def test_the_bytes_of_events_of_one_kind(paddock):
    """The event that reaches the limit is the last to be kept."""
    script = """
import contextlib, os
for _ in range(8999):
    with contextlib.suppress(OSError):
        os.execv("/absent", ["a word " * 20] * 20)"""
    result = paddock.run("--id=r", PYTHON, "-c", script).result
    lines = (paddock.state / "runs/r/events.jsonl").read_bytes().splitlines(keepends=True)
    sizes = [len(line) for line in lines if json.loads(line)["type"] == "exec"]
    assert sum(sizes[:-1]) < 8 * MB <= sum(sizes)
    assert result["events"]["dropped"] == {"exec": 9000 - len(sizes)}
