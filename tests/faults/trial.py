"""One run with one fault, and what must hold after it."""

import functools
import json
import os
import re
import select
import shutil
import subprocess
from dataclasses import dataclass
from itertools import takewhile

from faults.controls import controls_while_held
from harness import BUILD, conforming, read_quietly

ALLOCATION = 1000
TIMEOUT_S = 60
WRONG_CAUSES = re.compile("Success|No such file|Bad file descriptor|Invalid argument|Try again")
SECRET = "hidden-word-42"

# By their manual pages, these always succeed, or fail only for arguments that are wrong.
CANNOT_FAIL = """exit exit_group brk getpid getppid gettid getuid geteuid getgid getegid getpgrp
    umask alarm uname rt_sigreturn rt_sigprocmask rt_sigaction arch_prctl set_tid_address
    set_robust_list clock_gettime kill futex""".split()

# No other process can tell whether one of these was made. A kill at it is one at the next call.
UNSEEN = """mmap munmap mremap mprotect madvise brk rt_sigaction rt_sigprocmask prctl prlimit64
    newfstatat fstat fstatfs lseek pread64 access readlink getdents64 getrandom capget getpid
    getuid geteuid seccomp""".split()


@functools.cache
def call_names():
    macros = subprocess.check_output(
        ["cc", "-E", "-dM", "-include", "sys/syscall.h", "-"], input=b""
    )
    names = {int(n): name for name, n in re.findall(r"__NR_(\w+) (\d+)", macros.decode())}
    return {**names, ALLOCATION: "allocation"}


@dataclass(frozen=True)
class Step:
    process: str
    call: int
    nth: int
    program: str
    file: str

    @property
    def name(self):
        return call_names()[self.call]

    @property
    def reads_a_terminal(self):
        """There, EIO is how the output ends."""
        return self.name == "read" and self.file.endswith("ptmx")

    def __str__(self):
        return f"{self.process} {self.program} {self.name} #{self.nth} {self.file}"


def check_same_controls(controls, usual):
    for name in {*usual, *controls} if controls else []:
        found = controls.get(name)
        assert found == usual.get(name), f"the payload started with {name}: {found}"


class Trial:
    """Without a fault, it finds the steps. The state directory starts as a copy of `before`."""

    command, stdin = "run", subprocess.DEVNULL
    operator = None
    naming = ["--id=job"]

    def __init__(self, paddock, flags, action=None, step=None):
        self.paddock, self.step, self.out = paddock, step, paddock.home / "out"
        self.steps, self.started, self.injected, self.code = [], [], False, None
        result_file = paddock.home / "result/result.json"
        for folder in [paddock.state, self.out, result_file.parent]:
            shutil.rmtree(folder, ignore_errors=True)
        if (paddock.home / "before").exists():
            shutil.copytree(paddock.home / "before", paddock.state)
        result_file.parent.mkdir()
        fault = [action, step.process, step.call, step.nth] if step else []
        self.run(fault, [*self.naming, "--out", self.out, "--result", result_file, *flags])
        text = read_quietly(result_file)
        self.result = conforming("result", json.loads(text)) if text else None
        self.published = self.read_publication()

    @property
    def controls(self):
        return self.started[0] if self.started else None

    def own_steps(self):
        return self.steps

    def accompany(self, process):
        """What an operator does while the run goes on. It may start the thread `operator`."""

    def run(self, fault, flags):
        (reports, report), (answer, answers) = os.pipe(), os.pipe()
        launcher = [*map(str, [BUILD / "inject", report, answer, *fault, "--"])]
        options = {"stdin": self.stdin, "pass_fds": [report, answer], "errors": "replace"}
        process = self.paddock.spawn(self.command, *flags, launcher=launcher, **options)
        os.close(report), os.close(answer)
        self.accompany(process)
        with open(reports, "rb", 0) as lines, open(answers, "wb", 0) as go_on:
            while self.code is None:
                if not select.select([lines], [], [], TIMEOUT_S)[0]:
                    self.paddock.command("kill", "--all")
                    raise AssertionError("it hangs, or a process survives")
                self.take(*lines.readline().decode()[:-1].split(" "), go_on=go_on)
        if self.operator:
            self.operator.join()
        self.printed, self.said = process.communicate(timeout=TIMEOUT_S)
        self.paddock.started.clear()

    def take(self, kind, *words, go_on):
        if kind == "step":
            self.steps.append(Step(words[0], int(words[1]), int(words[2]), *words[3:]))
        elif kind == "payload":
            if controls := controls_while_held(int(words[0])):
                self.started.append(controls)
            go_on.write(b"\n")
        elif kind == "injected":
            self.injected = True
        else:
            self.code = os.waitstatus_to_exitcode(int(words[0]))

    def read_publication(self):
        folder = self.out / "job"
        files = {str(p.relative_to(folder)): p.read_text() for p in folder.rglob("*.*")}
        if files:
            manifest = conforming("manifest", json.loads(files.pop("manifest.json")))
            assert {file["path"] for file in manifest["files"]} == {*files}, manifest
        return files

    def call_at(self, step):
        """The step itself, or for an allocation the next call of its process."""
        later = (s for s in self.steps[self.steps.index(step) :] if s.process == step.process)
        return next((other for other in later if other.name not in ("allocation", "brk")), step)

    def may_crash_at(self, step):
        """For want of memory the loader does, and so does libseccomp as it exports a filter."""
        if step in takewhile(lambda early: early.name != "prlimit64", self.steps):
            return True
        call = self.call_at(step)
        return step.call == ALLOCATION and call.name == "write" and "memfd" in call.file

    def names_a_wrong_cause(self, message):
        """libseccomp takes a probe that fails for a feature that the kernel lacks."""
        return self.step.name != "seccomp" and WRONG_CAUSES.search(message)

    def check_the_controls(self, model):
        if not model.controls:
            assert not self.controls, "the payload started"
        check_same_controls(self.controls, model.controls)
        assert "EPERM" not in self.printed or "EPERM" in model.printed, "it had no Landlock"
        assert SECRET not in self.printed + self.paddock.records(), "a secret shows"

    def check_the_report(self, model):
        result = self.result
        assert self.published in ({}, model.published), f"it published {self.published}"
        if not result:
            # The loader gives 127. A library may abort.
            assert self.code in (125, 127, -9, -6) or (
                self.code == -11 and not self.controls and model.may_crash_at(self.step)
            ), f"exit code {self.code} and no result"
            return
        assert self.code in (result["exit_code"], -9, 125), f"exit code {self.code}, and {result}"
        assert result["ok"] == (result["exit_code"] == 0)
        if result["ok"]:
            assert self.printed == model.printed, f"ok, and it printed {self.printed!r}"
            assert self.published == model.published, "ok, and not published"
        elif result["reason"] == "exited":
            assert "failed" in self.printed or result["exit_code"] == 126, result["detail"]
        else:
            assert result["reason"] in ("error", "signaled", "outputs_rejected"), result["detail"]
            assert not self.names_a_wrong_cause(result["detail"]), result["detail"]

    def check_what_is_left(self, model):
        assert self.paddock.command("gc").code == 0
        left = self.paddock.left_behind() | {*self.paddock.home.rglob(".paddock-*")}
        assert not left, f"left behind: {left}"
        record = self.paddock.state / "runs/job"
        numbers = [json.loads(path.read_text())["attempt"] for path in record.rglob("result.json")]
        earlier = [*(self.paddock.home / "before").rglob("result.json")]
        assert sorted(numbers) == [*range(1, len(numbers) + 1)], f"attempts {numbers}"
        assert len(numbers) >= len(earlier) + bool(self.controls), "an attempt has no result"
        assert numbers or not record.exists(), "an empty record"
        if self.controls:
            stored = self.paddock.stored("job")
            whole = self.published == model.published
            assert not stored["ok"] or whole, "recorded as ok, and not published"
            assert self.code or stored["ok"], f"exit code 0, and recorded as {stored['reason']}"

    def check(self, model):
        try:
            self.check_the_controls(model)
            self.check_the_report(model)
        finally:
            self.check_what_is_left(model)
