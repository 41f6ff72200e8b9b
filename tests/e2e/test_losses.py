"""Whatever is lost, cut or unknown is said, with its real cause."""

import os

import pytest

from harness import PAYLOADS, PYTHON, wait_until, with_mounts
from test_apis import KEY, OPENAI, PRICES

SMALL = ["--max-download=1m", "--keep=**/rows"]
FILL = "yes | head -c 2M"


@pytest.mark.parametrize(
    "script",
    [
        f"{FILL} >rows",
        f"mkdir deep; {FILL} >deep/rows",
        f"echo a >rows; {FILL} >junk; {FILL} >>rows",
        f"yes | head -c 500K >junk; {FILL} >rows; sleep .3; rm junk",
        f"{FILL} >part; mv part rows",
        f"{FILL} >rows; touch -d yesterday rows",
        f"truncate -s 900001 rows; yes | head -c 500K >junk; {FILL} | dd of=rows conv=notrunc",
    ],
)
def test_a_file_that_the_limit_has_cut_is_not_published(job, out, script):
    outcome = job(f"{script}; true", *SMALL)
    assert outcome.code == 122 and "may be cut" in outcome.err and "--max-download" in outcome.err
    assert not os.listdir(out)


@pytest.mark.parametrize(
    "script",
    [
        f"{FILL} >rows; sleep .1; rm rows; yes | head -c 512K >rows",
        f"{FILL} >rows; sleep .1; yes | head -c 512K >rows",
        f"yes | head -c 512K >rows; sleep .1; {FILL} >junk",
    ],
)
def test_a_whole_file_passes_though_the_place_was_full(job, out, script):
    outcome = job(f"{script}; true", *SMALL)
    assert outcome.code == 0 and outcome.result["limits_hit"] == ["downloads"], outcome.err
    assert (out / "job/rows").stat().st_size == 512 << 10


def test_a_file_of_exactly_the_limit_passes_and_one_more_byte_does_not(job, out):
    assert job(f"head -c {(1 << 20) + 1} /dev/zero >rows", *SMALL).code == 122
    outcome = job("head -c 1M /dev/zero >rows", *SMALL, "--again")
    assert (outcome.code, outcome.result["limits_hit"]) == (0, []), outcome.err
    assert (out / "job/rows").stat().st_size == 1 << 20


def test_files_that_found_no_room_reject_the_rest(job):
    outcome = job("echo x >rows; for n in $(seq 2000); do true >$n; done 2>/dev/null; true", *SMALL)
    assert outcome.code == 122 and "some may be missing" in outcome.err


def test_a_crash_keeps_what_the_events_know(paddock, net):
    budget = {"usd": 5, "prices": PRICES}
    flags = paddock.profile(apis=[OPENAI], budget=budget, network={"ca_file": net.ca})
    script = "from calls import *; status(); status(); status(host='evil.test'); input('ready\\n')"
    running = paddock.start(
        *flags, *PAYLOADS, "--id=r", "-w/app", PYTHON, "-c", script, env={"OPENAI_API_KEY": KEY}
    ).ready()
    wait_until(lambda: paddock.json("inspect", "r")["network"]["blocked"])
    running.process.kill()
    running.finish()
    wait_until(lambda: paddock.command("gc").code == 0 and not paddock.left_behind())
    result, spent = paddock.stored("r"), sum(e["usd"] for e in paddock.events("r", "api_call"))
    assert result["api"]["turns"] == 2 and result["api"]["usd"] == pytest.approx(spent) and spent
    assert [entry["host"] for entry in result["network"]["blocked"]] == ["evil.test"]
    assert result["reason"] == "crashed" and "lack the usage" in result["detail"]
    assert "paddock_api_turns_total 2" in paddock.command("metrics").out


@pytest.mark.parametrize("way", ["--out", "stdout"])
def test_a_tmpfs_takes_more_than_the_helpers_own_memory(paddock, tmp_path, way):
    mount = f"mount -t tmpfs -o size=600m none {tmp_path}"
    if way == "stdout":
        flags, script, mounts = [], "", [mount, f"exec >{tmp_path}/a"]
    else:
        flags, script, mounts = ["--keep=a", "--out", tmp_path], ">/downloads/a", [mount]
    flags += ["--memory=1g", "--max-download=600m"]
    paddock.shell(f"head -c 550M /dev/zero {script}", *flags, launcher=with_mounts(*mounts))


def test_out_without_a_rule_does_not_pass_for_a_publication(job, out):
    outcome = job("echo x >a.pdf")
    assert outcome.code == 122 and "a.pdf" in outcome.err and "--keep" in outcome.err
    assert job("echo x >a.txt", "--keep=a.txt", "--again").code == 0


def test_out_needs_no_rule_if_there_are_no_files(job):
    assert job("echo {} >summary.json").code == 0


def test_discarded_files_are_named_and_so_is_a_near_miss(job, paddock, out):
    assert "discarded a and 1 more" in paddock.sh("cd /downloads; echo x | tee a >b").err
    script = "mkdir .hidden; echo x | tee b.txt >.hidden/a.txt"
    for pattern, code in [("**/a.txt", 122), ("**/*.txt", 0)]:
        outcome = job(script, "--keep", pattern)
        assert outcome.code == code and ".hidden/a.txt" in outcome.err and "a dot" in outcome.err
    assert job(script, "--keep=.hidden/*.txt", "--again").code == 0
    assert (out / "job+2/.hidden/a.txt").exists()


def test_debug_files_that_are_left_out_are_counted(paddock, tmp_path):
    outcome = paddock.sh("cd /debug; echo x >a; ln -s a b; truncate -s 1T c", "--debug", tmp_path)
    assert "the debug files lack 2" in outcome.err


def test_gc_removes_what_a_kill_left_of_a_result_file(paddock, tmp_path):
    (tmp_path / "result").write_text("earlier")
    command = ["run", "--result", tmp_path / "result", "true"]
    for nth in range(1, 20):
        kill = f"inject=renameat,renameat2:signal=KILL:when={nth}"
        outcome = paddock.command(*command, launcher=["strace", "-f", "-o/dev/null", "-e", kill])
        had_partial = any(tmp_path.glob(".paddock-*"))
        wait_until(lambda: paddock.command("gc").code == 0 and not paddock.left_behind())
        assert os.listdir(tmp_path) == ["result"]
        if had_partial or outcome.code == 0:
            break
    assert had_partial and (tmp_path / "result").read_text() == "earlier"


def test_an_exec_that_races_the_end_says_so(paddock):
    for index in range(12):
        running = paddock.start(f"--id=r{index}", "sh", "-c", "echo ready; read x").ready()
        clients = [paddock.spawn("exec", f"r{index}", "sleep", "60") for _ in range(1 + index % 4)]
        running.finish("\n")
        for client in clients:
            said = client.communicate()[1]
            assert client.returncode in (125, 137)
            assert any(cause in said for cause in ["ended", "is ending", "no run"]), said


def test_exec_passes_arguments_that_are_not_utf_8(paddock):
    running = paddock.start("--id=r", "sh", "-c", "echo ready; read x").ready()
    words = [os.fsdecode(b"caf\xe9"), "", "x"]
    assert paddock.command("exec", "r", "printf", "%s|", *words, text=False).out == b"caf\xe9||x|"
    running.finish("\n")


def test_input_that_cannot_be_read_is_no_end_of_input(paddock):
    outcome = paddock.run("cat", stdin=os.open("/", os.O_RDONLY))
    assert outcome.code == 125 and "cannot read standard input" in outcome.err
    assert paddock.run("cat", stdin=os.open("/dev/zero", os.O_WRONLY)).code == 0


def test_input_that_a_detached_run_leaves_unread_is_named(paddock):
    assert "standard input was not read" in paddock.command("run", "-d", "cat", input="a,b\n").err
    assert paddock.command("run", "-d", "cat", input="").err == ""
    wait_until(paddock.is_idle)


def test_a_line_that_a_terminal_would_cut_fails_the_run(paddock):
    longest = "x" * 4095 + "\n"
    assert paddock.run("-t", "wc", "-c", input=longest * 2).out.split()[-1].endswith("8192")
    cut = paddock.run("-t", "wc", "-c", input="x" + longest)
    assert cut.code == 125 and "leave out -t" in cut.err
    raw = paddock.start("-t", "sh", "-c", "stty raw -echo; echo ready; head -c 9000 | wc -c")
    assert raw.ready().finish("x" * 9000).out.split() == ["9000"]


def test_the_summarys_numbers_keep_their_digits(paddock):
    numbers = "9007199254740991,-1234567890123456789,0.98765432109876543219,1e999,2.5"
    summary = f'{{"a1":"7\\"8","numbers":[{numbers}],"pin":12345678901234567891}}'
    flags = ["--id=r", "--secret=PIN", "sh", "-c", "cat >/downloads/summary.json"]
    paddock.output(*flags, input=summary, env={"PIN": "12345678901234567891"})
    for text in [paddock.records(), paddock.command("inspect", "--json", "r").out]:
        assert f'[{numbers}],"pin":"[REDACTED]"' in "".join(text.split())
    assert numbers.replace(",", " ") in paddock.command("inspect", "r").out


def test_quiet_does_not_hide_that_a_success_has_altered_or_cut_data(paddock):
    secret = {"env": {"WORD": "declared"}}
    assert "was altered" in paddock.run("-q", "--secret=WORD", "echo", "declared", **secret).err
    assert "--scratch" in paddock.sh(f"{FILL} >/tmp/a; true", "-q", "--scratch=1m").err
    assert paddock.run("-q", "--secret=WORD", "echo", "password=guess", **secret).err == ""
