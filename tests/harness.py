"""Drives the real binary."""

import contextlib
import ctypes
import fcntl
import functools
import json
import os
import re
import shutil
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import jsonschema
import pytest

REPO = Path(__file__).resolve().parent.parent
BUILD = REPO / "build"
SANITIZED = BUILD / "sanitized"
SDK = REPO / "sdk/python/src"
PYTHON = "/usr/bin/python3"
SLOTS = Path("/run/paddock/slots")
CGROUPS = Path("/sys/fs/cgroup")
FIRST_ID = int(os.environ.get("PADDOCK_UID_BASE", 2100000000))
# Of the user in laptop.py. While that user runs Paddock, AS_CALLER starts a client as the same.
FIRST_SUBORDINATE = 3000000
AS_CALLER = []
PROBE = ("--mount", f"{BUILD}/probe:/probe")
PAYLOADS = ("--mount", f"{REPO}/tests/payloads:/app")
NODE_MODULES = ("--mount", f"{REPO}/node_modules:/node_modules")
BROWSER = ("-p", "browser", *PAYLOADS, *NODE_MODULES)
# The tests always emulate. They boot the kernel and the QEMU that tests/run has fetched.
KERNEL = BUILD / "kernel"
QEMU = Path(shutil.which("qemu-system-x86_64") or BUILD / "tools/usr/bin/qemu-system-x86_64")
IN_VM = ("--isolation", "vm", "--vm-emulate", "--vm-kernel", KERNEL, "--vm-qemu", QEMU)
VM_PROFILE = {"isolation": "vm", "vm": {"emulate": True, "kernel": str(KERNEL), "qemu": str(QEMU)}}
VM_KEYWORDS = {"isolation": "vm", "vm_emulate": True, "vm_kernel": KERNEL, "vm_qemu": QEMU}
CLONE_NEWNS, CLONE_NEWIPC, CLONE_NEWNET = 0x20000, 0x8000000, 0x40000000


def enter_own_namespaces():
    """No test can reach a real host, or change the machine's mounts."""
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNS | CLONE_NEWIPC | CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "cannot make namespaces; the tests need root")
    subprocess.run(["mount", "--make-rprivate", "/"], check=True)
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    # Only a guest's KVM is for the tests to use.
    if os.path.exists("/dev/kvm") and os.environ.get("BENCH_KVM") != "1":
        subprocess.run(["mount", "--bind", "/dev/null", "/dev/kvm"], check=True)
    # Debian's package of xwd brings a service, so tests/run only unpacks it.
    if not shutil.which("xwd") and (unpacked := BUILD / "tools/for-payloads").exists():
        layers = f"lowerdir={unpacked}:/usr/local/bin"
        subprocess.run(["mount", "-t", "overlay", "-o", layers, "-", "/usr/local/bin"], check=True)


def with_mounts(*commands):
    """A launcher that runs shell commands in a mount namespace of its own first."""
    return ["unshare", "-m", "sh", "-ec", "; ".join([*commands, 'exec "$@"']), "sh"]


def without_freezer():
    """A launcher for which the unified tree of a hybrid host is not mounted."""
    if not (CGROUPS / "unified").is_dir():
        pytest.skip("only a hybrid host can be shown without its freezer")
    return with_mounts(f"umount {CGROUPS}/unified")


def sample_policy(name):
    """Docker's or Playwright's own file, which is not ours to ship."""
    path = Path(os.environ.get("SECCOMP_SAMPLES", REPO.parent / "shared/samples/seccomp")) / name
    if not path.exists():
        pytest.skip(f"{name} is third-party data; put it in the folder that SECCOMP_SAMPLES names")
    return path


@functools.cache
def validator(kind):
    return jsonschema.Draft202012Validator(
        json.loads((REPO / f"profiles/schema/{kind}.json").read_text())
    )


def conforming(kind, value):
    validator(kind).validate(value)
    return value


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)
    return value


def read_quietly(path):
    try:
        return Path(path).read_text(errors="replace")
    except OSError:
        return ""


def living_processes(matches):
    """The pids whose /proc/PID/status, as a dict, satisfies `matches`."""
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        status = dict(line.split(":\t", 1) for line in read_quietly(entry / "status").splitlines())
        if status and status["State"][0] not in "ZX" and matches(status):
            found.append(int(entry.name))
    return found


def children_of(pid, name=None):
    """The kernel keeps 15 characters of a name."""
    return living_processes(
        lambda status: status["PPid"] == str(pid) and (not name or status["Name"] == name[:15])
    )


def descendants(pid):
    """The process and all beneath it, each before its children."""
    try:
        threads = os.listdir(f"/proc/{pid}/task")
    except OSError:
        threads = []
    children = " ".join(read_quietly(f"/proc/{pid}/task/{n}/children") for n in threads).split()
    return [pid, *(found for child in children for found in descendants(int(child)))]


def monitor_of(front):
    [monitor] = children_of(front, "paddock-monitor")
    return monitor


def parts_of(front):
    """The front, its monitor, and the monitor's children: init and the helpers."""
    return [front, monitor_of(front), *children_of(monitor_of(front))]


def leased_processes():
    def is_leased(status):
        uid = int(status["Uid"].split()[1])
        return 0 <= uid - FIRST_ID < 32768 or 0 <= uid - FIRST_SUBORDINATE < 65536

    return living_processes(is_leased)


def is_exiting(pid):
    """Such a process has lost its memory, and with that its environment, before it is a zombie."""
    return "VmSize" not in read_quietly(f"/proc/{pid}/status")


def paddock_cgroups():
    """They lie beneath our own, or on cgroup v2 beside it or at the top."""
    places = {CGROUPS}
    for line in Path("/proc/self/cgroup").read_text().split():
        _, controllers, path = line.split(":", 2)
        places.add(CGROUPS / (controllers or "unified") / path[1:])
        if not controllers:
            places |= {CGROUPS / path[1:], (CGROUPS / path[1:]).parent}
    return [str(group) for place in places for group in place.glob("paddock-*")]


def lease_holders(slots=SLOTS):
    """The pid of each supervisor that has a lease, whether it lives or not."""
    notes = "".join(map(read_quietly, slots.glob("*")))
    return {int(pid) for pid in re.findall(r'"pid":\s*(\d+)', notes)}


def check_lease_is_released(process):
    """Checked as each run ends, since the next run would sweep the lease up, and hide the leak.

    A supervisor that was killed, or that a launcher has hindered, may leave its lease for `gc`.
    """
    if process.returncode >= 0 and not process.has_launcher:
        assert process.pid not in lease_holders(process.slots), f"{process.args} has left its lease"


class SanitizerReports:
    """What the sanitized programs in a folder report, helpers included. See sanitizers/report.c."""

    def __init__(self, folder):
        self.file = folder / "reports"
        # Workers share the file, so they take turns.
        self.lock = self.file.open("a")
        fcntl.flock(self.lock, fcntl.LOCK_EX)
        self.lock.truncate(0)

    def read(self):
        """ASan also warns, on each start of the gate, that it follows swapcontext only in part."""
        lines = self.file.read_text(errors="replace").splitlines(keepends=True)
        self.lock.close()
        return "".join(line for line in lines if "makecontext/swapcontext" not in line)


@dataclass
class Outcome:
    code: int
    out: str
    err: str
    result: dict = None


class Running:
    def __init__(self, process, result_file):
        self.process, self.result_file = process, result_file

    def line(self):
        return self.process.stdout.readline().rstrip("\n")

    def ready(self):
        assert self.line() == "ready", self.finish()
        return self

    def part(self, name):
        """The pid of init or of a helper. With a virtual machine, init is QEMU's."""
        [pid] = children_of(monitor_of(self.process.pid), f"paddock-{name}")
        return pid

    def finish(self, input=None, timeout=120):
        out, err = self.process.communicate(input, timeout)
        check_lease_is_released(self.process)
        text = read_quietly(self.result_file)
        return Outcome(
            self.process.returncode, out, err, text and conforming("result", json.loads(text))
        )


class Box:
    """An open sandbox."""

    def __init__(self, paddock, handle):
        self.paddock, self.id, self.cdp_url = paddock, handle["id"], handle["cdp_url"]
        self.published = handle["published"]

    def exec(self, *words, flags=(), **options):
        return self.paddock.command("exec", *flags, self.id, "--", *words, **options)

    def sh(self, script, *flags, **options):
        return self.exec("sh", "-c", script, flags=flags, **options)

    def shell(self, script, *flags):
        """The standard output of a script that must succeed."""
        outcome = self.exec("sh", "-ec", script, flags=flags)
        assert outcome.code == 0, outcome
        return outcome.out

    def put(self, source, path, **options):
        return self.paddock.command("cp", source, f"{self.id}:{path}", **options)

    def get(self, path, destination, **options):
        return self.paddock.command("cp", f"{self.id}:{path}", destination, **options)

    def events(self, kind):
        return self.paddock.events(self.id, kind)

    def end(self, command):
        outcome = self.paddock.command(command, "--json", self.id)
        outcome.result = conforming("result", json.loads(outcome.out))
        return outcome

    def close(self):
        return self.end("close")

    def wait(self):
        return self.end("wait")


class Paddock:
    def __init__(self, home, laptop=None):
        """With a laptop, its user runs each command, and owns all that the test puts in `home`."""
        self.home, self.state, self.laptop = home, home / "state", laptop
        self.slots = laptop.slots if laptop else SLOTS
        self.program = os.environ.get("PADDOCK", BUILD / "paddock")
        self.env = {"PATH": os.environ["PATH"], "PADDOCK_STATE_DIR": str(self.state)}
        self.env |= {name: os.environ[name] for name in ["PADDOCK_UID_BASE"] if name in os.environ}
        self.env |= laptop.env if laptop else {}
        # Whether each `run` and `open` gets a virtual machine.
        self.in_vm = False
        self.started = []
        self.before = self.traces()

    def caller(self, through_sudo=0):
        """The uid that Paddock acts for, if SUDO_UID is `through_sudo`."""
        return self.laptop.uid if self.laptop else through_sudo

    def share_home(self):
        """Gives a rootless user what the test has put in the home so far."""
        if self.laptop:
            self.laptop.adopt(also=self.home)

    def spawn(self, *args, env={}, launcher=(), **options):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        if self.in_vm and args[0] in ("run", "open"):
            args = (args[0], *IN_VM, *args[1:])
        words = launcher
        if self.laptop:
            self.laptop.adopt(*args, *env.values(), also=self.home)
            words = self.laptop.as_user(options.get("cwd"), launcher)
        process = subprocess.Popen(
            [*words, self.program, *map(str, args)],
            env={**self.env, **env},
            **{
                **pipes,
                "text": True,
                "start_new_session": not launcher and "process_group" not in options,
                **options,
            },
        )
        process.has_launcher, process.slots = bool(launcher), self.slots
        self.started.append(process)
        return process

    def command(self, *args, input=None, **options):
        process = self.spawn(*args, **options)
        out, err = process.communicate(input, 120)
        check_lease_is_released(process)
        return Outcome(process.returncode, out, err)

    def json(self, *args):
        outcome = self.command(*args, "--json")
        assert outcome.code == 0, outcome.err
        return json.loads(outcome.out)

    def start(self, *args, **options):
        result_file = self.home / f"result-{len(self.started)}.json"
        return Running(self.spawn("run", "--result", result_file, *args, **options), result_file)

    def run(self, *args, input=None, **options):
        return self.start(*args, **options).finish(input)

    def open(self, *flags, **options):
        outcome = self.command("open", *flags, **options)
        assert outcome.code == 0, outcome
        return Box(self, json.loads(outcome.out))

    def sh(self, script, *flags, **options):
        return self.run(*flags, "--", "sh", "-c", script, **options)

    def output(self, *args, **options):
        """The standard output of a run that must succeed."""
        outcome = self.run(*args, **options)
        assert outcome.code == 0, outcome
        return outcome.out

    def shell(self, script, *flags, **options):
        return self.output(*flags, "--", "sh", "-ec", script, **options)

    def python(self, script, *flags, **options):
        return self.output(*flags, "--", PYTHON, "-c", script, **options)

    def refusal(self, *flags, **options):
        """The message of a run that must be refused before its payload starts."""
        outcome = self.run(*flags, "--", "echo", "started", **options)
        assert (outcome.code, outcome.out) == (125, ""), outcome
        assert (outcome.result["reason"], outcome.result["ok"]) == ("error", False)
        return outcome.err

    def profile(self, name="profile.json", **keys):
        """The flags for a profile with these keys."""
        (self.home / name).write_text(json.dumps(keys))
        if self.laptop:
            self.laptop.adopt(keys, also=self.home)
        return "-p", self.home / name

    def stored(self, run_id):
        return conforming(
            "result", json.loads((self.state / "runs" / run_id / "result.json").read_text())
        )

    def events(self, run_id, kind=None):
        record = self.state / "runs" / run_id
        live = not (record / "result.json").exists()
        lines = (record / "events.jsonl").read_bytes().splitlines(keepends=True)
        if live:  # The last line may be half written.
            lines = [line for line in lines if line.endswith(b"\n")]
        events = [conforming("event", json.loads(line)) for line in lines]
        return [event for event in events if kind in (None, event["type"])]

    def records(self):
        """All the text in the state directory."""
        return "".join(map(read_quietly, self.state.rglob("*")))

    def start_over(self):
        shutil.rmtree(self.home)
        self.home.mkdir(mode=0o700)

    def own_processes(self):
        """Those that have this test's state directory, such as a detached supervisor."""
        mark = f"PADDOCK_STATE_DIR={self.state}\0"
        return living_processes(lambda s: mark in read_quietly(f"/proc/{s['Pid']}/environ"))

    def traces(self):
        mounts = Path("/proc/self/mountinfo").read_text().splitlines()
        of_user = self.laptop.traces() if self.laptop else []
        return {*leased_processes(), *paddock_cgroups(), *SLOTS.glob("*"), *mounts, *of_user}

    def left_behind(self):
        return self.traces() - self.before

    def stop_unfinished(self):
        """Ends what the test left running, in a way that lets a supervisor clear up.

        Returns the processes that had to be killed instead.
        """
        for number in [signal.SIGTERM, signal.SIGKILL]:
            children = {process.pid for process in self.started if process.poll() is None}
            if not (unfinished := children | {*self.own_processes()}):
                return set()
            for pid in unfinished:
                with contextlib.suppress(ProcessLookupError):
                    is_emergency = number == signal.SIGTERM and pid in lease_holders(self.slots)
                    os.kill(pid, signal.SIGQUIT if is_emergency else number)
                    os.kill(pid, signal.SIGCONT)
            with contextlib.suppress(AssertionError):
                wait_until(self.is_idle, 20)
        return {f"process {pid}, which had to be killed" for pid in unfinished}

    def is_idle(self):
        running = [process for process in self.started if process.poll() is None]
        of_user = self.laptop and self.laptop.processes()
        return not running and not self.own_processes() and not of_user

    def finish(self):
        """Ends the test's runs, returns what they left, and clears everything."""
        killed = self.stop_unfinished()
        wait_until(lambda: not any(map(is_exiting, leased_processes())))
        left = killed | self.left_behind() | {*self.home.rglob(".paddock-*")}
        if left:
            self.command("gc")
        return left
