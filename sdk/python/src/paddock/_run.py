"""One run with a command, from its start to its result."""

from __future__ import annotations

import json
import os
import secrets
import selectors
import subprocess
import tempfile
import threading
from collections.abc import Callable, Mapping
from datetime import datetime, timezone
from pathlib import Path
from typing import IO, cast

from ._launch import (
    Command,
    Option,
    explain_refusal,
    on_own_job,
    prepare,
    refusal,
    to_bytes,
    words_of,
)
from ._process import Process, log, log_all_but_refusal, unnamed_file
from ._waiting import Mailbox
from .errors import Refused, TooLarge
from .results import REDACTED, Json, Result


def read_output(process: Process, limit: int) -> tuple[bytes, bytes]:
    """Reads on after the limit, since the run cannot end while its output waits."""
    output = {
        cast(IO[bytes], pipe).fileno(): bytearray() for pipe in [process.stdout, process.stderr]
    }
    total = 0
    with selectors.DefaultSelector() as selector:
        for fd in output:
            selector.register(fd, selectors.EVENT_READ)
        while selector.get_map():
            for key, _ in selector.select():
                if not (data := os.read(key.fd, 1 << 16)):
                    selector.unregister(key.fd)
                if total <= limit < total + len(data):
                    process.terminate()
                if (total := total + len(data)) <= limit:
                    output[key.fd] += data
    process.finish()
    if total > limit:
        raise TooLarge(
            f"the run printed more than {limit} bytes, and was stopped; raise max_output"
        )
    stdout, stderr = map(bytes, output.values())
    return stdout, stderr


def read_job_result(run_id: str, began: datetime, status: int) -> Json | None:
    """A job that was refused has no record, or that of an earlier attempt."""
    words = on_own_job("inspect", "--json", run_id).argv()
    shown = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True)
    if shown.returncode:
        return None
    result: Json = json.loads(shown.stdout)
    if result["started"] >= began.isoformat(timespec="milliseconds")[:-6]:
        return result
    is_done = {"reason": "already_done", "detail": "this id has already succeeded"}
    return None if status else {**result, **is_done}


def make_result(fields: Json | None, stdout: bytes, stderr: bytes) -> Result:
    if not fields:
        raise explain_refusal(stderr.decode(errors="replace"))
    if fields["reason"] == "error" and {*fields["payload"].values()} <= {None}:
        log_all_but_refusal(stderr.decode(errors="replace"))
        raise refusal(fields["detail"])
    own, mark, line = stderr.rpartition(f"paddock: run {fields['id']} ended after ".encode())
    result = Result(fields, stdout, own if mark and line.count(b"\n") == 1 else stderr)
    # Under -q, a success has a closing line only if data may have been altered or cut.
    if result.ok and result.stderr != stderr:
        log.warning("%s", result.message)
    if fields["redactions"] and REDACTED in result.stderr:
        log.warning("standard error was altered: possible secrets were replaced by [REDACTED]")
    return result


class Run:
    """A thread reads the output, so that the caller only waits, and can be interrupted."""

    def __init__(
        self,
        command: Command | None,
        base: str | None,
        options: Mapping[str, Option],
        input: bytes | str,
    ) -> None:
        if options.get("result") or options.get("detach"):
            raise Refused("run() waits, and returns the result; open() takes result and detach")
        self.began = datetime.now(timezone.utc)
        self.id = str(options.get("id") or secrets.token_hex(6))
        self.launch = prepare("run", base, options if base is None else {**options, "id": self.id})
        words = words_of(command) if command is not None else []
        more = ["--quiet", f"--die-with={os.getpid()}"]
        self.folder = tempfile.TemporaryDirectory(prefix="paddock-")
        self.result_file = Path(self.folder.name, "result.json")
        if self.launch.job is None:
            more += [f"--result={self.result_file}", "--", *words]
        elif input:
            raise Refused("a job has no standard input; use open() and exec()")
        elif words:
            self.launch.job["command"] = words
        with unnamed_file(self.launch.job_line() or to_bytes(input)) as stdin:
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            self.process = Process(self.launch, *more, stdin=stdin, **pipes)

    def read_result(self) -> Json | None:
        if self.launch.job is not None:
            return read_job_result(self.id, self.began, self.process.returncode)
        result: Json | None = (
            json.loads(self.result_file.read_bytes()) if self.result_file.exists() else None
        )
        return result

    def attend(self, limit: int, mailbox: Mailbox) -> None:
        outcome: Result | Exception
        try:
            with self.folder:
                output = read_output(self.process, limit)
                outcome = make_result(self.read_result(), *output)
        except Exception as error:
            outcome = error
        mailbox.put(outcome)

    async def finish(self, make_mailbox: Callable[[], Mailbox], limit: int) -> Result:
        mailbox = make_mailbox()
        threading.Thread(target=self.attend, args=[limit, mailbox], daemon=True).start()
        try:
            outcome: Result | Exception = await mailbox.get()
        except BaseException:
            self.process.terminate()
            raise
        if isinstance(outcome, Exception):
            raise outcome
        return outcome
