"""What is hidden where: guesses from what a person reads, and declared secrets from data too."""

import json
import os
import pty
import random
import socket

import pytest

from harness import PYTHON, REPO

KEY, CARD = "sk-proj-0123456789abcdefABCDEF", "4242 4242 4242 4242"
DECLARED = "declared-value"
LINE = f"password=guess {DECLARED}\n"
ONLY_DECLARED, BOTH = "password=guess [REDACTED]\n", "password=[REDACTED] [REDACTED]\n"
SECRET = {"env": {"S": DECLARED}}
# What a guess takes for a secret, the starts of that, and the starts of the declared secret.
PIECES = [
    *(text.encode() for text in [KEY, CARD, "4503599627370404", "sk-", "sk-hynix-memory-prices"]),
    *b"password=|f(password=None)|\"password\": |--password ".split(b"|"),
    *(b"Bearer ", b"Bearer abcdefghijklmn"),
    *b"declared-valu|declared|\r\n|\n|\0|\"|\\| |\x1b[2J|\xff\xfe|\xc2|[REDACTED]".split(b"|"),
]  # fmt: skip


def tempting_bytes(seed):
    seeded = random.Random(seed)
    parts = [
        seeded.choice(PIECES) if seeded.random() < 0.7 else seeded.randbytes(seeded.randrange(200))
        for _ in range(seeded.choice([1, 30, 20000]))
    ]
    return b"".join(parts).replace(DECLARED.encode(), b"")


@pytest.fixture
def box(paddock):
    """A run called `box` that has a declared secret."""
    script = "echo ready; read x"
    running = paddock.start("--id=box", "--secret=S", "sh", "-c", script, **SECRET).ready()
    yield
    running.finish("\n")


@pytest.mark.parametrize("command", [["run"], ["run", "--secret=S"], ["exec", "box"]])
def test_bytes_with_no_declared_secret_reach_a_pipe_unchanged(paddock, box, command):
    for seed in range(25):
        data = tempting_bytes(seed)
        copy = ["dd", f"bs={[7, 4096, 1 << 20][seed % 3]}", "status=none"]
        outcome = paddock.command(*command, *copy, input=data, text=False, **SECRET)
        assert (outcome.code, outcome.out == data) == (0, True), f"seed {seed}"


def test_a_file_is_data_too_and_the_closing_line_says_what_differs(paddock, tmp_path):
    with open(tmp_path / "out", "w") as file:
        outcome = paddock.run("--id=r", "--secret=S", "cat", input=LINE, stdout=file, **SECRET)
    assert (tmp_path / "out").read_text() == ONLY_DECLARED
    assert paddock.command("logs", "r").out == BOTH
    assert outcome.result["stdout"] == {"replaced": 1, "kept": 1}
    assert "was altered: 1 secret" in outcome.err and "kept 1 possible secret" in outcome.err
    assert "standard output" not in paddock.run("--secret=S", "echo", "plain", **SECRET).err


@pytest.mark.parametrize("mode, text", [("all", BOTH), ("declared", ONLY_DECLARED), ("none", LINE)])
def test_redact_chooses_for_standard_output_alone(paddock, box, mode, text):
    both = ["tee", "/dev/stderr"]
    run = paddock.run("--id=r", "--secret=S", "--redact", mode, *both, input=LINE, **SECRET)
    joined = paddock.command("exec", "--redact", mode, "box", *both, input=LINE)
    for outcome in [run, joined]:
        assert outcome.out == text and outcome.err.startswith(BOTH)
        assert ("was altered" in outcome.err) == (mode != "none")
    assert paddock.command("logs", "r").out == 2 * BOTH


def test_a_wrong_mode_is_refused(paddock):
    assert "declared" in paddock.refusal("--redact", "some")
    assert "declared" in paddock.command("exec", "--redact", "some", "box", "true").err


def test_the_profiles_own_patterns_apply_to_data(paddock):
    flags = paddock.profile(redact=[r"ACME-\d+"])
    assert paddock.output(*flags, "echo", "ACME-12", KEY) == f"[REDACTED] {KEY}\n"


def test_guesses_are_hidden_from_a_terminal_and_the_journal(paddock):
    master, slave = pty.openpty()
    assert paddock.run("echo", KEY, stdout=slave).code == 0
    assert os.read(master, 99) == b"[REDACTED]\r\n"
    journal, stream = socket.socketpair()
    status = os.fstat(stream.fileno())
    for name, text in [(f"{status.st_dev}:{status.st_ino}", "[REDACTED]"), ("1:2", KEY)]:
        assert paddock.run("echo", KEY, stdout=stream, env={"JOURNAL_STREAM": name}).code == 0
        assert journal.recv(99).decode() == f"{text}\n"


@pytest.mark.parametrize(
    "name, hidden",
    [
        *((name, True) for name in ["PASSWORD", "DB_PASSWORD", "apiKey", "GH_TOKEN", "SECRET_X"]),
        *((name, False) for name in ["KEYWORD", "MAX_TOKENS", "MONKEY", "AUTHOR"]),
    ],
)
def test_the_record_hides_a_variable_whose_name_says_so(paddock, name, hidden):
    script = f'/bin/echo "${name}" | tee /downloads/"${name}"'
    assert paddock.shell(script, "-e", name, env={name: "plain-value"}) == "plain-value\n"
    assert ("plain-value" not in paddock.records()) == hidden


def test_only_a_declared_secret_in_its_name_rejects_a_file(paddock, tmp_path):
    def publish(name):
        flags = ["--secret=S", "--keep=*", "--out", tmp_path, "-w/downloads"]
        return paddock.sh('read name; echo x >"$name"', *flags, input=f"{name}\n", **SECRET)

    for name in ["item-4242424242424242.txt", "sk-hynix-memory-prices.txt"]:
        folder = tmp_path / publish(name).result["id"]
        manifest = json.loads((folder / "manifest.json").read_text())
        assert (folder / name).exists() and [one["path"] for one in manifest["files"]] == [name]
    rejected = publish(DECLARED)
    assert rejected.code == 122 and "holds a secret" in rejected.err
    assert DECLARED not in rejected.err + paddock.records()


def test_secret_env_sets_the_variable_and_the_file(paddock, tmp_path):
    (tmp_path / "token").write_text("from-a-file\r\n")
    flags = ["--secret-env", "S", "--secret-env", f"F=@{tmp_path}/token"]
    script = 'printf "%s " ${#S} ${#F} "$S" "$F" "$(cat /run/secrets/S)"'
    assert paddock.shell(script, *flags, **SECRET) == "14 11 [REDACTED] [REDACTED] [REDACTED] "
    assert DECLARED not in paddock.records() and "from-a-file" not in paddock.records()


def test_a_secret_that_equals_one_of_our_field_names_breaks_nothing(paddock, tmp_path):
    flags = ["--id=r", "--secret=S", "--keep=a", "--out", tmp_path]
    paddock.shell("/bin/echo x >/downloads/a", *flags, env={"S": "path"})
    assert paddock.events("r", "exec")[-1]["path"] == "/bin/echo"


SPLIT = """
import json, os, socket, subprocess, sys, time
texts = json.load(sys.stdin) + [open("/run/secrets/GIVEN").read()]
for text in texts:
    for at in range(len(text)):
        for piece in (text[:at], text[at:] + "\\n"):
            os.write(1, piece.encode()), os.write(2, piece.encode()), time.sleep(0.002)
    subprocess.run(["/bin/true", text]), open("/downloads/" + text, "w").close()
json.dump({"texts": texts}, open("/downloads/summary.json", "w"))
socket.getaddrinfo(texts[-1] + ".test", 1)
"""


def test_no_secret_reaches_a_stream_or_record_wherever_it_is_split(paddock, tmp_path):
    seeded = random.Random(7)
    secrets = ["%020x" % seeded.getrandbits(80) for _ in range(5)]
    texts = [
        f"sk-{secrets[0]}",
        f"Bearer {secrets[1]}",
        f"password={secrets[2]}",
        f"own:{secrets[3]}",
        CARD,
    ]
    flags = [*paddock.profile(redact=[r"own:\K\w+"]), "--secret", "GIVEN", "--allow", "ok.test"]
    flags += ["--redact", "all"]
    outcome = paddock.run(
        *flags, PYTHON, "-c", SPLIT, input=json.dumps(texts), env={"GIVEN": secrets[4]}
    )
    everything = outcome.out + outcome.err + paddock.records() + json.dumps(outcome.result)
    assert not [
        secret
        for secret in [*secrets, CARD]
        if secret[:9] in everything or secret[-9:] in everything
    ]
    lines = sum(map(len, texts)) + 20
    assert outcome.out.count("[REDACTED]") == outcome.out.count("\n") == lines
    assert outcome.result["redactions"] >= 2 * lines
    assert f"{outcome.result['redactions']} redactions" in outcome.err
    assert len(outcome.result["summary"]["texts"]) == 6 and outcome.result["network"]["blocked"]


def test_the_callers_own_secrets_are_not_recorded(paddock, tmp_path):
    (tmp_path / "pem").write_text("first line\nsecond line\n")
    flags = [
        "--secret",
        f"PEM=@{tmp_path}/pem",
        "-e",
        "MY_TOKEN=plain-value",
        "--label",
        f"a={KEY}",
    ]
    script = "wc -c </run/secrets/PEM; cat /run/secrets/PEM; echo ready; read x"
    running = paddock.start(*flags, "sh", "-c", script, KEY, "--password", "hunter2")
    assert [running.line() for _ in range(3)] == ["23", "[REDACTED]", "ready"]
    shown = paddock.records() + paddock.command("ps").out
    running.finish("\n")
    assert not [
        s for s in [KEY, "hunter2", "plain-value", "second line"] if s in shown + paddock.records()
    ]


def test_a_wrong_secret_or_pattern_is_refused(paddock):
    assert "preserve-env" in paddock.refusal("--secret", "ABSENT")
    assert "hunter2" not in paddock.refusal("--secret", "A=hunter2")
    assert "4 characters" in paddock.refusal("--secret", "A", env={"A": "ab"})
    assert "valid name" in paddock.refusal("--secret", "../A")
    assert "character 2" in paddock.refusal(*paddock.profile(redact=["(a"]))


def test_images_and_json_pass_byte_for_byte(paddock):
    stamps = json.dumps([{"at": 1798200000000000 + step, "p": "5%"} for step in range(2000)])
    with open(REPO / "docs/watch.png", "rb") as image:
        for data in [image.read(), stamps.encode()]:
            assert paddock.output("cat", input=data, text=False) == data


def test_a_prompt_appears_at_once(paddock):
    running = paddock.start("sh", "-c", "printf 'Password: '; read x")
    assert running.process.stdout.read(10) == "Password: "
    assert running.finish("\n").code == 0


def test_raw_unfilters_the_streams_and_never_the_record(paddock):
    assert paddock.output("--raw", "--id", "r", "cat", input=KEY) == KEY
    assert KEY not in paddock.records() and paddock.command("logs", "r").out == "[REDACTED]"


def test_escapes_are_harmless_on_a_terminal(paddock):
    def on_terminal(*command):
        master, slave = pty.openpty()
        assert paddock.command(*command, stdout=slave).code == 0
        return os.read(master, 99)

    printing = ["printf", r"\033]0;x\a\302\233é"]
    assert on_terminal("run", "--id", "r", *printing) == r"\x1b]0;x\x07\u009bé".encode()
    assert on_terminal("logs", "r").startswith(rb"\x1b")
    assert on_terminal("run", "-t", *printing).startswith(b"\x1b")
    assert paddock.output(*printing).startswith("\x1b")
