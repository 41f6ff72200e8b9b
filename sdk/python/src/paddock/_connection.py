"""The connection to one sandbox, and the calls on it. docs/protocol.md has the protocol."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from subprocess import PIPE
from typing import IO, Any, NamedTuple, cast

from ._launch import Launch, explain_refusal, refusal
from ._process import Process, log, log_all_but_refusal, read_text, unnamed_file
from ._waiting import BlockingMailbox, Mailbox
from .errors import NotAllowed, NotFound, PaddockError, Refused, SandboxEnded
from .results import Json, Result

WINDOW, MAX_PIECE, MAX_LINE = 16, 256 << 10, 4 << 20
ABANDON_TIMEOUT_S = 10
ERRORS = {"not_found": NotFound, "not_allowed": NotAllowed}


class Message(NamedTuple):
    head: Json
    data: bytes | None = None


END = Message({"type": "end"})
# What each mailbox gets when the connection is over.
OVER = Message({"type": "over"})


def pieces(data: bytes) -> Iterator[Message]:
    for at in range(0, len(data), MAX_PIECE):
        yield Message({"type": "data"}, data[at : at + MAX_PIECE])


def encode(message: Message) -> bytes:
    """Whatever the connector cannot parse would end the connection, and so the sandbox."""
    head, data = message
    sized = head if data is None else {**head, "size": len(data)}
    line = json.dumps(sized, ensure_ascii=False, allow_nan=False).encode()
    if b"\\u0000" in line.replace(b"\\\\", b""):
        raise ValueError("embedded null byte")
    if len(line) > MAX_LINE:
        raise ValueError("the request is larger than 4 MB")
    return line + b"\n" + (data or b"")


class Connection:
    """A thread reads the connector's messages, and puts each in the mailbox of its call."""

    def __init__(self, launch: Launch, make_mailbox: Callable[[], Mailbox]) -> None:
        self.make_mailbox = make_mailbox
        self.handle: Json = {}
        self.result: Result | None = None
        self.last_events = b""
        self.failure: PaddockError | None = None
        self.is_over = False
        self.at_end: Callable[[], None] = lambda: None
        self.opening = make_mailbox()
        self.mailboxes = {0: self.opening}
        self.ids = itertools.count(1)
        self.lock, self.writing = threading.Lock(), threading.Lock()
        self.said = unnamed_file()
        self.process = Process(launch, stdin=PIPE, stdout=PIPE, stderr=self.said)
        self.input = cast(IO[bytes], self.process.stdin)
        connections.add(self)
        self.write(launch.job_line())
        threading.Thread(target=self.read, name="paddock", daemon=True).start()

    def read(self) -> None:
        output = cast(IO[bytes], self.process.stdout)
        try:
            while (line := output.readline()).endswith(b"\n"):
                head = json.loads(line)
                data = output.read(head["size"]) if "size" in head else None
                if data is None or len(data) == head["size"]:
                    self.deliver(Message(head, data))
        finally:
            self.hang_up()
            self.process.finish()
            said = read_text(self.said)
            if self.result and not self.handle:
                log_all_but_refusal(said)
            self.end(explain_refusal(said))
            self.said.close()

    def deliver(self, message: Message) -> None:
        head = message.head
        if head["type"] == "ended":
            self.result = Result({"id": self.handle.get("run_id", ""), **head["result"]})
            self.last_events = message.data or b""
            return
        if head["type"] == "ready":
            self.handle = head
            for note in read_text(self.said).splitlines():
                log.warning("%s", note)
            os.truncate(self.said.fileno(), 0)
            os.lseek(self.said.fileno(), 0, os.SEEK_SET)
        with self.lock:
            if mailbox := self.mailboxes.get(head.get("id", 0)):
                mailbox.put(message)

    def end(self, failure: PaddockError) -> None:
        with self.lock:
            self.is_over, self.failure = True, self.failure or failure
        self.at_end()
        with self.lock:
            for mailbox in self.mailboxes.values():
                mailbox.put(OVER)
        connections.discard(self)

    def call_at_end(self, callback: Callable[[], None]) -> None:
        with self.lock:
            if not self.is_over:
                self.at_end = callback
                return
        callback()

    def explain_end(self) -> PaddockError:
        if not self.result:
            return Refused(str(self.failure))
        if not self.handle and self.result.reason == "error":
            return refusal(self.result["detail"])
        return SandboxEnded(self.result)

    def write(self, data: bytes) -> None:
        """A connector that is gone is noticed by the thread that reads."""
        with self.writing, contextlib.suppress(BrokenPipeError):
            rest = memoryview(data)
            try:
                while rest and not self.input.closed:
                    rest = rest[os.write(self.input.fileno(), rest) :]
            finally:
                # After an interrupt, the next message would be taken for the rest of this one.
                if 0 < len(rest) < len(data):
                    self.input.close()

    def hang_up(self) -> None:
        with self.writing:
            self.input.close()

    async def abandon(self, cause: BaseException) -> None:
        """Waits for the sandbox's end where it can, so that the caller may use the id again."""
        self.hang_up()
        if not isinstance(cause, GeneratorExit):
            with contextlib.suppress(TimeoutError):
                await self.wait(ABANDON_TIMEOUT_S)

    async def open(self) -> Connection:
        try:
            if await self.opening.get() is OVER:
                raise self.explain_end()
        except BaseException as cause:
            await self.abandon(cause)
            raise
        return self

    async def wait(self, timeout: float | None = None) -> None:
        """Until the connection is over. Raises TimeoutError."""
        with Call(self) as call:
            await call.mailbox.get(timeout)

    async def ask(self, kind: str, **request: Any) -> Message:
        """Makes a call, and returns its "done" with all of its data."""
        received = []
        with Call(self).start(kind, request) as call:
            try:
                while (message := await call.next()).head["type"] != "done":
                    received.append(message.data or b"")
            finally:
                for notice in call.notices:
                    log.warning("%s", notice)
        return Message(message.head, b"".join(received))


class Call:
    """One request. Leaving its block before it is done cancels it."""

    def __init__(self, connection: Connection) -> None:
        self.connection, self.id = connection, next(connection.ids)
        self.mailbox = connection.make_mailbox()
        self.outgoing: Iterator[Message] = iter(())
        self.unacknowledged = self.acks_owed = 0
        self.notices: list[str] = []
        self.is_under_way = False

    def __enter__(self) -> Call:
        return self.listen()

    def __exit__(self, *_: object) -> None:
        self.cancel()
        with self.connection.lock:
            self.connection.mailboxes.pop(self.id, None)

    def listen(self) -> Call:
        with self.connection.lock:
            self.connection.mailboxes[self.id] = self.mailbox
            if self.connection.is_over:
                self.mailbox.put(OVER)
        return self

    def change_mailbox(self) -> None:
        """From the blocking one of a pool's thread to one of the kind that is now in use."""
        with self.connection.lock:
            earlier = cast(BlockingMailbox, self.mailbox).items
            self.mailbox = self.connection.mailboxes[self.id] = self.connection.make_mailbox()
            while not earlier.empty():
                self.mailbox.put(earlier.get())

    def send(self, message: Message) -> None:
        self.connection.write(encode(Message({**message.head, "id": self.id}, message.data)))

    def start(self, kind: str, request: Json) -> Call:
        given = {name: value for name, value in request.items() if value is not None}
        line = encode(Message({**given, "type": kind, "id": self.id}))
        self.listen().is_under_way = True
        self.connection.write(line)
        return self

    def cancel(self) -> None:
        if self.is_under_way:
            self.is_under_way = False
            self.send(Message({"type": "cancel"}))

    def feed(self, messages: Iterable[Message]) -> None:
        """`next` sends these, as the window has room."""
        self.outgoing = iter(messages)

    def acknowledge(self) -> None:
        """In batches, so that a command with little output needs none."""
        self.acks_owed += 1
        if self.acks_owed == WINDOW // 4:
            self.connection.write(encode(Message({"type": "ack", "id": self.id})) * self.acks_owed)
            self.acks_owed = 0

    async def next(self, deadline: float | None = None) -> Message:
        """The next "data", "entry" or "done". Raises TimeoutError past `deadline`."""
        while True:
            while self.unacknowledged < WINDOW and (sent := next(self.outgoing, None)):
                self.unacknowledged += sent.data is not None
                self.send(sent)
            left = None if deadline is None else deadline - time.monotonic()
            if left is not None and left <= 0:
                raise TimeoutError
            message: Message = await self.mailbox.get(left)
            kind = message.head["type"]
            if kind == "ack":
                self.unacknowledged -= 1
            elif kind == "notice":
                self.notices.append(message.head["message"])
            elif kind in ("data", "entry"):
                self.acknowledge()
                return message
            else:
                self.is_under_way = False
                return await self.finish(message)

    async def finish(self, message: Message) -> Message:
        head = message.head
        if head["type"] == "done":
            return message
        if message is OVER or head["kind"] == "ended":
            await self.connection.wait()
            raise self.connection.explain_end()
        raise ERRORS.get(head["kind"], Refused)(head["message"])


connections: set[Connection] = set()


def disown_connections() -> None:
    """A sandbox would outlive its opener if a forked child kept the connection open."""
    for connection in list(connections):
        connection.lock, connection.writing = threading.Lock(), threading.Lock()
        connection.input.close()
        connection.is_over = True
        connection.failure = Refused("the sandbox is the parent process's; use paddock.attach(id)")
    connections.clear()


os.register_at_fork(after_in_child=disown_connections)
