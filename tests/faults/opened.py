"""Trials in which an operator works with an open sandbox, and then closes it."""

import contextlib
import json
import shutil
import subprocess
import threading
import time

from faults.trial import SECRET, TIMEOUT_S, Trial, check_same_controls
from harness import Outcome, read_quietly
from outside import INCOMING, Cdp

# The last step is over by then, so the steps have the same numbers in each trial.
SETTLE_S = 0.02
FAMILIAR_HELPERS = ["paddock-collector", "paddock-recorder", "paddock-gate"]
COOKIE = {"name": "sid", "domain": "ok.test", "path": "/"}
OLD_LOGIN, NEW_LOGIN = (
    {"cookies": [{**COOKIE, "value": value}], "origins": []} for value in ["old", "new"]
)
# One program at a time, so that the recorder's steps come in one order.
WORK = f"""read line </tmp/given; echo "$line" >/downloads/a.txt; echo changed >page
echo '{json.dumps(NEW_LOGIN)}' >$PADDOCK_LOGIN; echo worked"""


class GaveUp(Exception):
    """A step of the operator's has failed, and has said so."""


class OpenTrial(Trial):
    command = "open"

    def accompany(self, process):
        self.finding, self.is_complete = None, False
        self.operator = threading.Thread(target=self.operate, args=[process])
        self.operator.start()

    def run(self, fault, flags):
        self.login, self.got = self.paddock.home / "login.json", self.paddock.home / "got"
        self.login.write_text(json.dumps(OLD_LOGIN))
        shutil.rmtree(self.got, ignore_errors=True)
        self.got.mkdir()
        super().run(fault, flags)
        # A porter that is killed, or whose clearing up fails, leaves its hidden folder.
        if self.step and self.step.program == "paddock-porter":
            for hidden in self.got.glob(".paddock-*"):
                shutil.rmtree(hidden)
        self.code = self.code or (0 if self.is_complete else 125)

    def own_steps(self):
        """Other scenarios have how a helper confines itself, which ends with its filter."""
        steps = [*enumerate(self.steps)]
        confined = {step.process: at for at, step in steps if step.name == "seccomp"}
        helpers = {step.process for _, step in steps if step.program in FAMILIAR_HELPERS}
        return [s for at, s in steps if s.process not in helpers or at > confined.get(s.process, 0)]

    def do(self, *words):
        time.sleep(SETTLE_S)
        client = self.paddock.spawn(*words)
        out, err = client.communicate(timeout=TIMEOUT_S / 2)
        if not client.returncode:
            return Outcome(0, out, err)
        assert self.step, f"{words} failed with no fault: {err}"
        assert client.returncode == 137 or err, f"{words} failed in silence"
        assert not self.names_a_wrong_cause(err), err
        raise GaveUp

    def work(self, handle):
        self.do("cp", self.paddock.home / "app/page", "job:/tmp/given")
        assert self.do("exec", "job", "sh", "-ec", WORK).out == "worked\n"
        self.do("network", "job", "--off")
        assert "-a page\n+changed\n" in self.do("diff", "job").out
        self.do("cp", "job:/downloads/a.txt", self.got)
        assert read_quietly(self.got / "a.txt") == "a page\n"

    def operate(self, process):
        try:
            if line := process.stdout.readline():
                self.work(json.loads(line))
                self.closing = self.do("close", "job")
                self.is_complete = True
        except GaveUp:
            pass
        except Exception as finding:
            self.finding = finding
        self.paddock.command("kill", "--all")

    def check_the_controls(self, model):
        assert not self.finding, repr(self.finding)
        # A browser that fails to start leaves its place to the command.
        for controls in self.started:
            if controls not in model.started:
                check_same_controls(controls, model.started[-1])
        assert (self.paddock.home / "app/page").read_text() == "a page\n", "it wrote the workspace"

    def check_the_report(self, model):
        login = json.loads(self.login.read_text())
        assert login in (OLD_LOGIN, NEW_LOGIN), f"the login is {login}"
        assert self.published in ({}, model.published), f"it published {self.published}"
        assert {read_quietly(file) for file in self.got.iterdir()} <= {"a page\n"}, "a copy is cut"
        if self.is_complete:
            assert self.published == model.published, "closed, and not published"
            assert (
                login == json.loads(model.login_text) or "login" in self.closing.err
            ), "the login is lost"
        if self.result and self.result["reason"] == "error":
            assert not self.names_a_wrong_cause(self.result["detail"]), self.result["detail"]

    def read_publication(self):
        self.login_text = self.login.read_text()
        return super().read_publication()


class BrowserTrial(OpenTrial):
    """A client uploads a file to an impostor of the browser, and downloads it again."""

    def own_steps(self):
        """From the porter's start on."""
        steps = super().own_steps()
        return steps[[step.program for step in steps].index("paddock-porter") :]

    def work(self, handle):
        try:
            with Cdp(handle["cdp_url"]) as cdp:
                cdp.socket.settimeout(TIMEOUT_S / 2)
                self.drive(cdp)
        except (EOFError, ConnectionError):
            assert self.step
            raise GaveUp

    def drive(self, cdp):
        reply = cdp.call("DOM.setFileInputFiles", files=[str(self.paddock.home / "app/page")])
        if "files" not in reply:
            raise GaveUp
        self.do("exec", "job", "install", "-D", *reply["files"], INCOMING)
        if cdp.finish_download(self.got, "a.txt")["state"] != "completed":
            raise GaveUp
        assert read_quietly(self.got / "a.txt") == "a page\n"


class ConnectedTrial(OpenTrial):
    """A program does the operator's work through the connector."""

    stdin = subprocess.PIPE

    def accompany(self, process):
        self.input, process.stdin = process.stdin, None
        self.output = process.stdout
        super().accompany(process)

    def own_steps(self):
        """From the connector's start on."""
        steps = super().own_steps()
        return steps[[step.program for step in steps].index("paddock-connector") :]

    def operate(self, process):
        try:
            super().operate(process)
        finally:
            with contextlib.suppress(BrokenPipeError):
                self.input.close()

    def call(self, kind, *more, **request):
        """Returns the call's data."""
        time.sleep(SETTLE_S)
        with contextlib.suppress(BrokenPipeError):
            for head, data in [({"type": kind, **request}, ""), *more]:
                self.input.write(json.dumps({"id": 1, "size": len(data), **head}) + "\n" + data)
            self.input.flush()
        received = ""
        while (line := self.output.readline()).endswith("\n"):
            head = json.loads(line)
            if head["type"] in ("error", "ended"):
                break
            if head["type"] == "done" and not head.get("exit_code"):
                return received
            if head["type"] == "done":
                break
            received += self.output.read(head.get("size", 0))
        assert self.step, line
        raise GaveUp

    def work(self, handle):
        if handle["type"] != "ready":
            raise GaveUp
        file = [({"type": "entry", "kind": "file"}, ""), ({"type": "data"}, "a page\n")]
        end = ({"type": "end"}, "")
        self.call("put", *file, end, path="/tmp/given", total=7)
        tee = ["tee", "/downloads/a.txt"]
        assert self.call("exec", file[1], end, command=tee, stdin=True) == "a page\n"
        assert self.call("get", path="/tmp/given") == "a page\n"


class PooledTrial(ConnectedTrial):
    """A pool's owner warms the sandbox up, and takes it."""

    naming = []

    def work(self, handle):
        if handle["type"] != "ready":
            raise GaveUp
        assert self.call("exec", command=["sh", "-c", "echo a page >/tmp/given"]) == ""
        self.call("freeze")
        run = {"id": "job", "secret_env": {"WORD": SECRET}, "network": {"allow": ["ok.test"]}}
        self.call("take", run=run)
        script = "echo $WORD; read line </tmp/given; echo $line >/downloads/a.txt"
        assert self.call("exec", command=["sh", "-c", script]) == "[REDACTED]\n"
        script = "getent hosts other.test || echo blocked"
        assert self.call("exec", command=["sh", "-c", script]) == "blocked\n"

    def check_what_is_left(self, model):
        assert SECRET not in self.paddock.records(), "a secret shows"
        if self.is_complete:
            assert self.paddock.events("job", "blocked"), "the events are lost"
        elif len(self.started) < 2:
            # A warm-up needs no record.
            self.started.clear()
        super().check_what_is_left(model)
