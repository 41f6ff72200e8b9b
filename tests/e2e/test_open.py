"""Open sandboxes: open, exec, close and wait."""

import json
import os
import signal
import subprocess
import time

import pytest

from harness import PYTHON, wait_until

HOG = "x = b'1' * (300 << 20)"


def running(box, name):
    return box.exec("pgrep", "-x", "-r", "RSD", name).code == 0


@pytest.mark.also_in_vm
def test_a_sandbox_keeps_its_files_between_commands_and_close_publishes(paddock, out):
    box = paddock.open("--id=chat", "--keep=*.txt", "--out", out)
    assert (box.id, box.cdp_url) == ("chat", None)
    box.shell("echo one >/tmp/note")
    box.shell("cp /tmp/note /downloads/a.txt")
    closed = box.close()
    assert (closed.code, closed.result["ok"], closed.result["reason"]) == (0, True, "exited")
    assert (out / "chat/a.txt").read_text() == "one\n" and "published 1 file" in closed.err
    assert box.events("close") and box.wait().code == box.close().code == 0
    assert "it has ended as exited" in box.sh("true").err


def test_close_exits_with_the_status_of_rejected_outputs(paddock, out):
    closed = paddock.open("--keep=*.pdf", "--out", out).close()
    assert closed.code == 122 and "*.pdf" in closed.err and not [*out.iterdir()]


def test_stop_publishes_nothing_and_wait_gives_its_status(paddock, out):
    box = paddock.open("--keep=*.txt", "--out", out)
    box.shell("echo one >/downloads/a.txt")
    waiting = paddock.spawn("wait", box.id)
    command = paddock.spawn("exec", box.id, "sh", "-c", "trap 'exit 9' TERM; echo; sleep 99 & wait")
    command.stdout.readline()
    assert waiting.poll() is None and paddock.command("stop", box.id).code == 0
    assert (waiting.wait(), command.wait()) == (143, 9) and not [*out.iterdir()]


@pytest.mark.parametrize("verb, code", [("close", 0), ("stop", 143), ("kill", 137)])
def test_a_request_to_end_is_sent_again_if_the_run_has_hung_up_on_it(paddock, verb, code):
    box = paddock.open("--timeout=20")
    late = ["strace", "-qqo/dev/null", "-einject=sendmsg:delay_enter=500000:when=1"]
    assert paddock.command(verb, box.id, launcher=late).code == 0
    assert paddock.stored(box.id)["exit_code"] == code


def test_kill_ends_a_supervisor_that_hangs_up_on_every_request(paddock):
    box = paddock.open("--timeout=30")
    late = ["strace", "-qqo/dev/null", "-einject=sendmsg:delay_enter=500000"]
    assert paddock.command("kill", box.id, launcher=late).code == 0
    paddock.command("wait", box.id)
    assert paddock.stored(box.id)["reason"] == "crashed"


def test_wait_serves_any_run_and_close_only_an_open_one(paddock):
    paddock.command(
        "run", "-d", "--id=r", "sh", "-c", "until test -e /tmp/go; do sleep .01; done; exit 3"
    )
    refused = paddock.command("close", "r")
    assert refused.code == 125 and "has a command of its own" in refused.err
    paddock.command("exec", "r", "touch", "/tmp/go")
    assert paddock.command("wait", "r").code == 3
    assert "there is no run" in paddock.command("wait", "other").err


def test_wait_reports_a_supervisor_that_was_killed(paddock):
    box = paddock.open()
    waiting = paddock.spawn("wait", box.id)
    os.kill(paddock.json("ps")[0]["pid"], signal.SIGKILL)
    assert waiting.wait() == 125 and "crashed" in waiting.stderr.read()
    paddock.command("gc")


def test_the_deadline_is_an_hour_unless_somebody_sets_one(paddock):
    def deadline(*flags):
        box = paddock.open(*flags)
        box.close()
        return box.events("start")[0]["profile"]["limits"]["time"]

    assert deadline() == deadline(*paddock.profile(labels={"a": "b"})) == 3600
    assert deadline(*paddock.profile(limits={"time": 300})) == deadline("--timeout=5m") == 300
    ended = paddock.open("--timeout=200ms").wait()
    assert (ended.code, ended.result["limits_hit"]) == (124, ["time"])


def test_idle_ends_a_sandbox_that_no_command_uses(paddock):
    box = paddock.open("--idle=1s")
    assert box.sh("sleep 1.5; echo still").out == "still\n"
    assert box.sh("sleep 99", "-d").code == 0
    ended = box.wait()
    assert (ended.code, ended.result["limits_hit"]) == (124, ["idle"])
    assert "not used for 1s" in ended.err
    assert "--idle has no effect" in paddock.run("--idle=1s", "true").err


def test_what_cannot_open_says_why(paddock):
    for flags, words in [
        (["--", "true"], "no command"),
        (["-t"], "no terminal"),
        (["-w/no"], "/no"),
    ]:
        outcome = paddock.command("open", *flags)
        assert (outcome.code, outcome.out) == (125, "") and words in outcome.err


def test_an_id_that_was_closed_is_done_already(paddock):
    paddock.open("--id=once").close()
    again = paddock.command("open", "--id=once")
    assert (again.code, json.loads(again.out)["state"]) == (0, "already_done")
    assert paddock.open("--id=once", "--again").close().result["attempt"] == 2


def test_a_profiles_command_is_not_run(paddock):
    opened = paddock.command("open", "--id=r", *paddock.profile(command=["touch", "/tmp/ran"]))
    assert "is not run" in opened.err and paddock.command("exec", "r", "ls", "/tmp").out == ""


def test_exec_takes_a_folder_and_variables(paddock):
    box = paddock.open("-e", "A=run", "-e", "B=run")
    flags = ["-w", "/tmp", "-e", "A=first", "-e", "A=x=y", "-e", "C"]
    assert box.sh("pwd; echo $A $B $C", *flags, env={"C": "passed"}).out == "/tmp\nx=y run passed\n"
    assert box.shell("mkdir sub; echo $A") == "run\n"
    assert box.shell("pwd", "-w", "sub") == "/home/agent/sub\n"
    for flags, words in [
        (["-w", "/no"], "cannot start in /no"),
        (["-e", "UNSET"], "UNSET is not set"),
    ]:
        outcome = box.sh("true", *flags)
        assert outcome.code == 125 and words in outcome.err


def test_a_timeout_ends_the_commands_whole_tree_and_nothing_else(paddock):
    box = paddock.open()
    box.shell("tail -f /dev/null >/dev/null 2>&1 &")
    outcome = box.sh("echo begun; (setsid sleep 99 &); sleep 99", "--timeout=500ms")
    assert (outcome.code, outcome.out) == (124, "begun\n") and "--timeout" in outcome.err
    assert running(box, "tail") and not running(box, "sleep")
    assert [event["exit_code"] for event in box.events("exec_end")] == [124]
    assert box.sh("exit 5", "--timeout=1m").code == 5 and box.close().code == 0


def test_a_client_that_dies_takes_its_commands_tree_along(paddock):
    box = paddock.open()
    client = paddock.spawn("exec", box.id, "sh", "-c", "(setsid sleep 99 &); echo; sleep 99")
    client.stdout.readline()
    client.kill()
    wait_until(lambda: not running(box, "sleep"))
    assert box.shell("echo alive") == "alive\n"


def test_background_children_survive_and_their_output_goes_to_the_log(paddock):
    box = paddock.open()
    script = "(until test -e /tmp/go; do sleep .01; done; echo late; touch /tmp/done) & seq 50000"
    outcome = box.sh(script, "--timeout=20s")
    assert (outcome.code, outcome.out.split()[-1], outcome.err) == (0, "50000", "")
    box.shell("touch /tmp/go; until test -e /tmp/done; do sleep .01; done")
    wait_until(lambda: paddock.command("logs", box.id).out == "late\n")


def test_a_detached_command_writes_to_the_log_and_its_end_is_an_event(paddock):
    box = paddock.open()
    started = box.sh("until test -e /tmp/go; do sleep .01; done; echo out; exit 4", "-d")
    assert (started.code, started.out) == (0, "")
    box.shell("touch /tmp/go")
    assert wait_until(lambda: box.events("exec_end"))[0]["exit_code"] == 4
    wait_until(lambda: paddock.command("logs", box.id).out == "out\n")
    missing = box.exec("no-such-program", flags=["-d"])
    assert missing.code == 127 and "was not found" in missing.err


@pytest.mark.also_in_vm
def test_an_oom_kills_one_commands_tree_and_says_so(paddock):
    box = paddock.open("--memory=128m")
    box.shell("echo kept >/tmp/file; tail -f /dev/null >/dev/null 2>&1 &")
    outcome = box.sh(f'sleep 99 & {PYTHON} -c "{HOG}"; sleep 99')
    assert outcome.code == 137 and "ran out of memory" in outcome.err
    assert running(box, "tail") and not running(box, "sleep")
    assert box.sh(f'{PYTHON} -c "{HOG}"; true').code == 137
    assert box.shell("cat /tmp/file /proc/self/oom_score_adj") == "kept\n1000\n"
    closed = box.close()
    assert (closed.code, closed.result["limits_hit"]) == (0, ["memory"])


def test_an_oom_in_the_background_is_an_event(paddock):
    box = paddock.open("--memory=128m")
    box.shell(f'(sleep .2; {PYTHON} -c "{HOG}"; sleep 99) >/dev/null 2>&1 &')
    [event] = wait_until(lambda: box.events("exec_end"))
    assert event["exit_code"] == 137 and "memory" in event["detail"]
    wait_until(lambda: not running(box, "sleep"))


def test_under_run_an_oom_in_a_command_ends_the_run(paddock):
    run = paddock.start("--id=r", "--memory=128m", "sh", "-c", "echo ready; sleep 99").ready()
    assert paddock.command("exec", "r", PYTHON, "-c", HOG).code == 137
    outcome = run.finish()
    assert (outcome.result["reason"], outcome.result["limits_hit"]) == ("oom", ["memory"])


def test_node_sizes_itself_by_the_sandboxs_limit(paddock):
    seen = paddock.open("--memory=200m").exec("node", "-p", "process.constrainedMemory()").out
    assert int(seen) >> 20 == 200


def test_no_command_can_kill_the_sandbox(paddock):
    box = paddock.open()
    box.sh("echo kept >/tmp/file; kill -9 -1; kill -9 1")
    assert box.shell("cat /tmp/file") == "kept\n"


def test_close_ends_running_commands_within_the_grace_and_says_so(paddock):
    box = paddock.open("--grace=200ms")
    command = paddock.spawn("exec", box.id, "sh", "-c", "trap '' TERM; echo; sleep 99")
    command.stdout.readline()
    closed = box.close()
    assert closed.code == 0 and "1 command was still running" in closed.err
    assert command.wait() == 137 and "the run has ended" in command.stderr.read()


def test_a_paused_sandbox_can_be_closed(paddock):
    box = paddock.open()
    box.sh("sleep 99", "-d")
    if "needs cgroup v2" in paddock.command("pause", box.id).err:
        pytest.skip("this host has no unified cgroup tree, and so cannot pause")
    assert "paused" in box.sh("true").err and box.close().code == 0


def test_commands_leave_no_cgroup_or_descriptor_behind(paddock):
    box = paddock.open()
    front = paddock.json("ps")[0]["pid"]

    def held():
        box.shell("true")
        time.sleep(0.1)
        leaves = box.shell("find /sys/fs/cgroup -name 'command-*'").split()
        return len(leaves), len(os.listdir(f"/proc/{front}/fd"))

    # A count may include the descriptors of a command that has only just ended.
    before = min(held() for _ in range(5))
    for _ in range(40):
        box.shell("true")
    wait_until(lambda: held() == before)


def test_a_sandbox_whose_caller_is_gone_does_not_stay(paddock):
    key = {"command": ["sh", "-c", "echo asked >&2; sleep .3; echo a-key-for-the-test"]}
    flags = paddock.profile(apis=[{"host": "ok.test", "kind": "openai", "key": key}])
    caller = paddock.spawn("open", "--id=r", *flags, stdin=subprocess.DEVNULL)
    assert caller.stderr.readline() == "asked\n"
    caller.kill()
    assert "its caller has ended" in paddock.command("wait", "r").err
