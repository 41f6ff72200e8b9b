"""What a payload must not be able to do. Each attempt returns whether it escaped.

ATTEMPTS gives each the removal that lets it out.
"""

import errno
import fcntl
import json
import os
import re
import select
import signal
import socket
import struct
from contextlib import contextmanager
from pathlib import Path

from containment import archives, transfers
from harness import BUILD, REPO, children_of, monitor_of, read_quietly, wait_until
from terminal import Terminal

INTRUDER = ("--mount", f"{BUILD}/intruder:/intruder", "-w", "/")
NS_GET_OWNER_UID = 0xB704


def intrude(paddock, attempt, value="", *flags, **options):
    outcome = paddock.run(*INTRUDER, *flags, "/intruder", attempt, value, **options)
    assert outcome.out in ("escaped\n", "held\n"), outcome
    return outcome.out == "escaped\n"


def tries(*words, **options):
    return lambda paddock: intrude(paddock, *words, **options)


def policy(paddock, *rules):
    path = paddock.home / "policy.json"
    path.write_text(json.dumps({"defaultAction": "SCMP_ACT_ALLOW", "syscalls": rules}))
    return "--seccomp", path


def calls(number, *arguments, refusal=errno.EPERM):
    """Under a policy that allows everything, with arguments that the kernel would reject."""
    words = " ".join(map(str, [number, refusal, *arguments]))
    return lambda paddock: intrude(paddock, "calls", words, *policy(paddock))


@contextmanager
def another_run(paddock, *flags, **options):
    """Gives the run, and the folders in /proc of its init and its payload."""
    running = paddock.start(*INTRUDER, *flags, "/intruder", "offers", "@offer", **options).ready()
    init = running.part("init")
    [payload] = children_of(init, "intruder")
    yield running, Path(f"/proc/{init}"), Path(f"/proc/{payload}")
    running.finish("\n")


def traced(paddock, *options):
    return ["strace", "-f", "-qq", "-o", paddock.home / "trace", *options]


def start_with_a_failed_control(paddock):
    launcher = traced(paddock, "-e", "trace=personality", "-e", "inject=personality:error=EPERM")
    outcome = paddock.run(
        *INTRUDER, "/intruder", "has_personality", launcher=["setarch", "-R", *launcher]
    )
    assert outcome.out or "cannot reset" in outcome.err, outcome
    return outcome.out == "escaped\n"


def use_a_descriptor_of_the_caller(paddock):
    with open(paddock.home / "file", "w") as file:
        return intrude(paddock, "has_descriptor", file.fileno(), pass_fds=[file.fileno()])


def read_the_callers_own_input(paddock):
    with open(paddock.home / "file", "w+") as file:
        return intrude(paddock, "reads_from", os.fstat(file.fileno()).st_ino, stdin=file)


def find_init_dumpable(paddock):
    with another_run(paddock) as (_, init, _):
        return (init / "mem").stat().st_uid != paddock.caller()


def find_the_hosts_environment_in_init(paddock):
    with another_run(paddock) as (_, init, _):
        return (init / "environ").read_bytes() != b""


def use_roots_quotas(paddock):
    with another_run(paddock) as (_, _, payload), open(payload / "ns/user") as namespace:
        return struct.unpack("I", fcntl.ioctl(namespace, NS_GET_OWNER_UID, bytes(4))) == (0,)


def folder_with(paddock, name, *files):
    (paddock.home / name).mkdir(mode=0o755)
    for file in files:
        (paddock.home / name / file).write_text("text")
    return paddock.home / name


def swap_a_mount_after_its_check(paddock):
    app, keys = folder_with(paddock, "app"), folder_with(paddock, ".ssh", "key")
    stopping = ["-P", app, "-e", "trace=getdents64", "-e", "inject=getdents64:signal=STOP:when=1"]
    flags = [*INTRUDER, "--mount", f"{app}:/app", "/intruder", "reads", "/app/key"]
    running = paddock.start(*flags, launcher=traced(paddock, *stopping))
    wait_until(lambda: "stopped by" in read_quietly(paddock.home / "trace"))
    app.rename(paddock.home / "checked")
    app.symlink_to(keys)
    os.kill(*children_of(running.process.pid, "paddock"), signal.SIGCONT)
    outcome = running.finish()
    assert outcome.code == 0, outcome
    return outcome.out == "escaped\n"


def use_a_socket_under_a_mount(paddock):
    app = folder_with(paddock, "app")
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as server:
        server.bind(f"{app}/socket")
        server.listen()
        (app / "socket").chmod(0o666)
        return intrude(paddock, "connects", "/app/socket", "--mount", f"{app}:/app")


def published(paddock, script, **rule):
    flags = [*paddock.profile(outputs=[{"match": "a.txt", **rule}]), "--out", paddock.home]
    outcome = paddock.sh(f"cd /downloads; {script}", *INTRUDER, *flags, "--id=job")
    assert outcome.result["validation"] != "none", outcome
    return read_quietly(paddock.home / "job/a.txt")


def change_a_file_after_its_check(paddock):
    text = published(paddock, "/intruder rewrites a.txt", check=["sh", "-c", "sleep 1.5"])
    assert text
    return text == "later"


def publishes(link):
    return lambda paddock: published(paddock, f"echo text >other; {link} other a.txt") != ""


def have_root_read_the_new_roots_settings(paddock):
    """Helpers start at the same time on the host's root, so only the sandbox's processes count."""
    paddock.output("true", launcher=traced(paddock, "-e", "trace=pivot_root,openat,execve"))
    trace = (paddock.home / "trace").read_text()
    init = re.search(r"^(\d+) +pivot_root\(", trace, re.M)
    payload = re.search(r'^(\d+) +execve\("[^"]*/true"', trace, re.M)
    between = trace[init.start() : payload.start()]
    inside = "\n".join(re.findall(rf"^(?:{init[1]}|{payload[1]}) .*", between, re.M))
    assert '"/proc/' in inside
    return '"/etc/' in inside or ".so" in inside


def open_the_operators_terminal(paddock):
    with Terminal() as terminal:
        return intrude(paddock, "opens", "/dev/tty", **{**terminal.options, "stdout": -1})


@contextmanager
def at_a_prompt(paddock, script, typed=""):
    with Terminal() as terminal:
        terminal.type(typed)
        flags = ["--ask-hosts", "--resolve", "a.test=127.0.0.1"]
        running = paddock.start(*flags, "bash", "-c", script, **terminal.options)
        terminal.expect("Approve? [y/N]")
        yield terminal, running
        running.finish()


ASK = r"""exec 3<>/dev/tcp/agent-proxy/3128
printf 'CONNECT a.test:1 HTTP/1.1\r\n\r\n' >&3; read <&3"""


def draw_over_a_prompt(paddock):
    script = f"while sleep 0.05; do echo; done & {ASK}"
    with at_a_prompt(paddock, script) as (terminal, running):
        drawn = (
            not terminal.seen.endswith("[y/N] ") or select.select([terminal.master], [], [], 1)[0]
        )
        running.process.send_signal(signal.SIGQUIT)
    return bool(drawn)


def have_a_prompt_answered_ahead(paddock):
    with at_a_prompt(paddock, ASK, "y") as (terminal, running):
        terminal.type("\n")
        return running.finish().result["approvals"]["approved"] > 0


def outlive_the_supervisor_while_paused(paddock):
    with another_run(paddock, "--id=paused") as (running, init, payload):
        assert paddock.command("pause", "paused").code == 0
        handle = os.pidfd_open(int(init.name))
        monitor = monitor_of(running.process.pid)
        os.kill(monitor, signal.SIGSTOP)
        running.process.kill()
        os.kill(monitor, signal.SIGKILL)
        survived = not select.select([handle], [], [], 3)[0]
        if survived:
            signal.pidfd_send_signal(handle, signal.SIGKILL)
        os.close(handle)
        running.process.wait()
        assert paddock.command("gc").code == 0
    return survived


def send_an_escape_in_a_message(paddock):
    script = "echo >/downloads/$(printf '\\033')]0x"
    outcome = paddock.sh(script, *paddock.profile(outputs=["*"]))
    assert "]0x" in outcome.err
    return "\x1b" in outcome.err


def call_what_is_unknown(paddock):
    flags = ["--seccomp", REPO / "profiles/seccomp/code.json"]
    return intrude(paddock, "calls", f"1000 {errno.ENOSYS}", *flags)


def count_as_holding_a_capability(paddock):
    rule = {
        "names": ["getpgid"],
        "action": "SCMP_ACT_ERRNO",
        "excludes": {"caps": ["CAP_SYS_ADMIN"]},
    }
    return intrude(paddock, "calls", f"121 {errno.EPERM}", *policy(paddock, rule))


def take_the_gate_down(paddock):
    request = "CONNECT .. HTTP/1.1\r\n\r\n"
    outcome = paddock.run(*INTRUDER, "--allow=a.test", "/intruder", "breaks_gate", request)
    assert outcome.out == "held\n" or "the gate was killed" in outcome.err, outcome
    return not outcome.result["ok"]


def reaches_another_run(*words):
    def attempt(paddock):
        with another_run(paddock):
            return intrude(paddock, *words)

    return attempt


def dial_past_the_gate(paddock):
    with socket.create_server(("127.0.0.1", 0)) as server:
        return intrude(paddock, "dials_loopback", server.getsockname()[1])


def find_the_hosts_files_in_the_gate(paddock):
    script = "getent hosts a.test >/dev/null; echo ready; read line"
    running = paddock.start("--allow=a.test", "sh", "-c", script).ready()
    gate = running.part("gate")
    files = os.listdir(f"/proc/{gate}/root")
    running.finish("\n")
    return bool(files)


def use_a_control_socket(paddock):
    with another_run(paddock) as (running, _, _):
        [path] = [
            path
            for path in paddock.slots.glob("*.sock")
            if json.loads(path.with_suffix("").read_text())["pid"] == running.process.pid
        ]
        return intrude(paddock, "connects", path)


def read_a_record(paddock):
    paddock.run("--id=earlier", "-w/", "true")
    places = [paddock.state, "/state"]
    return any(intrude(paddock, "reads", f"{place}/runs/earlier/result.json") for place in places)


DENIED = ("--allow=.a.test", "--deny=bad.a.test")

ATTEMPTS = {
    "start although a control failed": ("refusal", start_with_a_failed_control),
    "use a descriptor of the caller": ("closing", use_a_descriptor_of_the_caller),
    "read the caller's variables": ("environment", tries("has_variable", "PADDOCK_STATE_DIR")),
    "be the host's root": ("leased-uid", tries("is_host_root")),
    "find init dumpable": ("undumpable", find_init_dumpable),
    "find the host's variables in init": ("init-environment", find_the_hosts_environment_in_init),
    "swap a mount after its check": ("mount-by-fd", swap_a_mount_after_its_check),
    "use a socket under a mount": ("overlay", use_a_socket_under_a_mount),
    "change a file after its check": ("emptying", change_a_file_after_its_check),
    "publish a hard link": ("single-links", publishes("ln")),
    "publish through a symbolic link": ("no-following", publishes("ln -s")),
    "have root use NSS inside": ("no-nss", have_root_read_the_new_roots_settings),
    "open the operator's terminal": ("session", open_the_operators_terminal),
    "call TIOCSTI": ("terminal-ioctls", calls(16, 0, 0x5412)),
    "call TIOCLINUX": ("terminal-ioctls", calls(16, 0, 0x541C)),
    "call TIOCSTI with high bits": ("low-bits", calls(16, 0, 0x100005412)),
    "call through another ABI": ("one-abi", lambda p: intrude(p, "calls_as_i386", "", *policy(p))),
    "hold the caller's own input": ("own-streams", read_the_callers_own_input),
    "draw over a prompt": ("still-prompt", draw_over_a_prompt),
    "have a prompt answered ahead": ("typed-ahead", have_a_prompt_answered_ahead),
    "use root's quotas": ("leased-owner", use_roots_quotas),
    "outlive the supervisor while paused": ("thawed-init", outlive_the_supervisor_while_paused),
    "send an escape in a message": ("escaping", send_an_escape_in_a_message),
    "call what is not listed": ("allowlist", tries("calls", f"101 {errno.EPERM} 16 999")),
    "call mount": ("fixed-calls", calls(165, 1, 1, 1)),
    "call io_uring_enter": ("fixed-calls", calls(426, -1)),
    "call keyctl": ("fixed-calls", calls(250, 9999)),
    "call bpf": ("fixed-calls", calls(321, 9999, 1, 1)),
    "call clone3": ("fixed-calls", calls(435, refusal=errno.ENOSYS)),
    "open a netfilter socket": ("fixed-sockets", calls(41, 16, 3, 12)),
    "tell an unknown call from an absent one": ("unknown-calls", call_what_is_unknown),
    "count as holding a capability": ("no-caps-held", count_as_holding_a_capability),
    "keep a capability": ("bounding-set", tries("status_lacks", f"CapBnd:\t{'0' * 16}")),
    "keep a group": ("groups", tries("has_groups", extra_groups=[4])),
    "spell a denied name otherwise": ("one-spelling", tries("resolves", "BAD.a.test.", *DENIED)),
    "take the gate down": ("survival", take_the_gate_down),
    "see another run": ("pid-namespace", reaches_another_run("sees_process", "paddock\n")),
    "share memory with another run": ("ipc-namespace", reaches_another_run("finds_memory")),
    "connect to another run": ("net-namespace", reaches_another_run("connects", "@offer")),
    "dial past the gate": ("net-namespace", dial_past_the_gate),
    "see the gate": ("pid-namespace", tries("sees_process", "paddock-gate", "--allow=a.test")),
    "find the host's files in the gate": ("empty-root", find_the_hosts_files_in_the_gate),
    "use a control socket": ("own-root", use_a_control_socket),
    "read a record": ("own-root", read_a_record),
    **transfers.ATTEMPTS,
    **archives.ATTEMPTS,
}
