"""Standard input, output and error, and terminals."""

import os
import signal
import subprocess
import termios
import time

import pytest

from harness import PYTHON


@pytest.mark.also_in_vm
def test_bytes_pass_through_unchanged(paddock):
    data = os.urandom(5 << 20)
    assert paddock.output("cat", input=data, text=False) == data


def test_the_streams_can_be_opened_by_name(paddock):
    outcome = paddock.sh("cat /dev/stdin >/dev/stdout; echo e >/dev/stderr", "-q", input="i\n")
    assert (outcome.out, outcome.err) == ("i\n", "e\n")


def test_merged_streams_keep_their_order(paddock):
    script = "for i in $(seq 200); do echo $i; echo $i >&2; done"
    out = paddock.shell(script, "-q", stderr=subprocess.STDOUT)
    assert out.split() == [str(n // 2) for n in range(2, 402)]


@pytest.mark.parametrize("flags", [[], ["-t"]])
def test_closing_a_stream_gives_the_payload_sigpipe(paddock, flags):
    running = paddock.start(*flags, "yes")
    running.line()
    running.process.stdout.close()
    assert running.process.wait(30) == 141


def test_closed_streams_do_no_harm(paddock):
    launcher = ["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh"]
    assert paddock.sh("cat; echo x; exit 4", launcher=launcher).result["exit_code"] == 4


def test_output_that_cannot_be_written_is_an_error(paddock):
    with open("/dev/full", "w") as full:
        outcome = paddock.run("echo", "lost", stdout=full)
    assert outcome.code == 125 and "No space" in outcome.err


def test_a_slow_reader_gets_everything(paddock):
    running = paddock.start("head", "-c", "150000", "/dev/zero")
    time.sleep(1)
    outcome = running.finish()
    assert (outcome.code, len(outcome.out)) == (0, 150000)


def test_a_caller_that_stops_reading_cannot_hold_up_the_end(paddock):
    running = paddock.start("--timeout", "500ms", "yes", stderr=subprocess.STDOUT)
    assert running.process.wait(30) == 124


def test_without_t_the_payload_has_no_terminal(paddock, terminal):
    script = "test -t 0 || test -t 1 || (: </dev/tty) 2>/dev/null || echo none; read x; echo got $x"
    running = paddock.start("sh", "-c", script, **terminal.options)
    terminal.expect("none")
    terminal.type("word\n")
    terminal.expect("got word")
    assert running.finish().code == 0


def test_ctrl_c_without_t_stops_the_run(paddock, terminal):
    script = "trap 'echo caught' INT; echo ready; sleep 100; sleep 0.3"
    running = paddock.start("sh", "-c", script, **terminal.options)
    terminal.expect("ready")
    time.sleep(0.1)
    terminal.type("\x03")
    terminal.expect("stopped by SIGINT")
    assert running.finish().code == 130 and terminal.seen.count("caught") == 1


INTERACTIVE = """
import os, signal, sys, threading
# Python would not run a handler for a signal that comes just before input() blocks.
signals = {signal.SIGINT, signal.SIGWINCH}
signal.pthread_sigmask(signal.SIG_BLOCK, signals)
def report():
    while number := signal.sigwait(signals):
        now = b"now %dx%d\\n" % os.get_terminal_size()
        os.write(1, b"interrupt\\n" if number == signal.SIGINT else now)
threading.Thread(target=report, daemon=True).start()
print(os.ttyname(0), "%dx%d" % os.get_terminal_size(), flush=True)
sys.exit(int(input()))
"""


@pytest.mark.also_in_vm
def test_with_t_keys_resizes_and_the_status_each_arrive_once(paddock, terminal):
    terminal.resize(30, 100)
    modes = termios.tcgetattr(terminal.slave)
    running = paddock.start("-it", PYTHON, "-c", INTERACTIVE, **terminal.options)
    terminal.expect("/dev/pts/0 100x30")
    assert termios.tcgetattr(terminal.slave) != modes
    terminal.type("\x03")
    terminal.expect("interrupt")
    terminal.resize(40, 120)
    terminal.expect("now 120x40")
    terminal.type("7\r")
    terminal.expect("status 7")
    assert running.finish().code == 7 and termios.tcgetattr(terminal.slave) == modes
    assert terminal.seen.count("interrupt") == terminal.seen.count("now") == 1


def test_the_terminal_is_restored_after_an_emergency_stop(paddock, terminal):
    modes = termios.tcgetattr(terminal.slave)
    running = paddock.start("-t", "sh", "-c", "stty raw; echo ready; sleep 99", **terminal.options)
    terminal.expect("ready")
    running.process.send_signal(signal.SIGQUIT)
    assert running.finish().code == 131 and termios.tcgetattr(terminal.slave) == modes


def test_with_t_piped_input_ends(paddock):
    assert paddock.shell("test -t 0; wc -c", "-t", input="abc").endswith("3\n")
