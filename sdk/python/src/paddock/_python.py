"""Keeps one interpreter (_interpreter.py) running in a sandbox."""

from __future__ import annotations

import base64
import json
import secrets
import string
import time
from importlib.resources import files

from ._connection import Call, Connection, Message, pieces
from ._process import log
from .errors import TooLarge
from .results import REDACTED, PythonResult

LOST = "the interpreter was ended, so the variables of earlier calls are lost"
NOT_SHARED = "this connection has a new interpreter, without the variables of any earlier one"
ALTERED = "the output has [REDACTED], which Paddock puts in place of a secret"


def note_redaction(*outputs: bytes) -> list[str]:
    """Paddock counts its redactions only when a command ends, and the interpreter goes on."""
    if not any(REDACTED in output for output in outputs):
        return []
    log.warning(ALTERED)
    return [ALTERED]


class Stream:
    """Gathers a stream up to its mark. What a thread prints later belongs to the next call."""

    def __init__(self) -> None:
        self.data = bytearray()

    def expect(self, mark: str) -> None:
        self.mark, self.mark_at, self.end = f"\n{mark}".encode(), -1, -1

    def add(self, data: bytes) -> None:
        known = max(0, len(self.data) - len(self.mark))
        self.data += data
        if self.mark_at < 0:
            self.mark_at = self.data.find(self.mark, known)
        if self.mark_at >= 0 > self.end:
            self.end = self.data.find(self.mark + b"\n", max(known, self.mark_at + 1))

    def take(self) -> tuple[bytes, bytes]:
        """What came before the mark, and what came between it and its repetition."""
        parts = self.data[: self.mark_at], self.data[self.mark_at + len(self.mark) : self.end]
        del self.data[: self.end + len(self.mark) + 1]
        return bytes(parts[0]), bytes(parts[1])


class Interpreter:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.call: Call | None = None
        self.streams: dict[str, Stream] = {}
        self.has_lost_state = False
        self.is_first_call = True
        self.change_mailboxes()

    def change_mailboxes(self) -> None:
        """To those that the connection makes now."""
        self.turn = self.connection.make_mailbox()
        self.turn.put(None)
        if self.call:
            self.call.change_mailbox()

    def start(self) -> Call:
        source = files("paddock").joinpath("_interpreter.py").read_text()
        self.streams = {"stdout": Stream(), "stderr": Stream()}
        request = {"command": ["python3", "-u", "-c", source], "stdin": True}
        return Call(self.connection).start("exec", request)

    def end(self) -> None:
        if self.call:
            self.call.__exit__()
        self.call, self.has_lost_state = None, True

    async def run(self, code: str, timeout: float | None, limit: int) -> PythonResult:
        await self.turn.get()
        try:
            self.call = self.call or self.start()
            return await self.exchange(self.call, code, timeout, limit)
        except BaseException:
            self.end()
            raise
        finally:
            self.is_first_call = False
            self.turn.put(None)

    async def exchange(
        self, call: Call, code: str, timeout: float | None, limit: int
    ) -> PythonResult:
        # Letters alone, since redaction could take digits for a card number.
        mark = "".join(secrets.choice(string.ascii_uppercase) for _ in range(24))
        streams = self.streams.values()
        for stream in streams:
            stream.expect(mark)
        call.send(Message({"type": "busy"}))
        call.feed(pieces(json.dumps({"code": code, "mark": mark}).encode() + b"\n"))
        deadline = None if timeout is None else time.monotonic() + timeout
        while any(stream.end < 0 for stream in streams):
            try:
                head, data = await call.next(deadline)
            except TimeoutError:
                call.notices.append(f"the code took longer than {timeout} s (timeout)")
                return self.report_death(call, 124, timed_out=True)
            if head["type"] == "done":
                return self.report_death(
                    call, head["exit_code"], out_of_memory=head["out_of_memory"]
                )
            self.streams[head["stream"]].add(data or b"")
            if sum(len(stream.data) for stream in streams) > limit:
                raise TooLarge(f"the code printed more than {limit} bytes; raise max_output")
        call.send(Message({"type": "idle"}))
        return self.report()

    def report(self) -> PythonResult:
        (stdout, text), (stderr, _) = [stream.take() for stream in self.streams.values()]
        head, has_value, value = text.partition(b"\n")
        report = json.loads(head)
        losses = [LOST] if self.has_lost_state else []
        if self.is_first_call and report["is_successor"]:
            losses.append(NOT_SHARED)
        self.has_lost_state = False
        return PythonResult(
            exit_code=int(report["exit_code"]),
            stdout=stdout,
            stderr=stderr,
            notices=[*losses, *note_redaction(stdout, stderr, text)],
            value=value.decode(errors="surrogatepass") if has_value else None,
            error=report.get("error"),
            images=[base64.b64decode(image, validate=True) for image in report["images"]],
            state_lost=bool(losses),
        )

    def report_death(
        self, call: Call, exit_code: int, timed_out: bool = False, out_of_memory: bool = False
    ) -> PythonResult:
        self.end()
        self.has_lost_state = False
        notices = [*call.notices, LOST]
        stdout, stderr = [bytes(stream.data) for stream in self.streams.values()]
        return PythonResult(
            exit_code=exit_code,
            stdout=stdout,
            stderr=stderr,
            timed_out=timed_out,
            out_of_memory=out_of_memory,
            notices=[*notices, *note_redaction(stdout, stderr)],
            error="; ".join(notices),
            state_lost=True,
        )
