"""Keeps pooled sandboxes ready. `paddock.Pool` and `paddock.aio.Pool` are handles to such a pool.

Each place in the pool has a thread, which opens a sandbox, warms it up, has it frozen, and then
waits until that is taken or has ended. So a pool refills whatever its owner is doing.
"""

from __future__ import annotations

import _thread
import difflib
import os
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from ._connection import Connection
from ._launch import Option, Seconds, prepare, to_seconds
from ._process import log
from ._python import Interpreter
from ._sandbox import MAX_OUTPUT, Sandbox
from ._take import check_secret_variables, describe_run
from ._waiting import BlockingMailbox, Mailbox, complete
from .errors import PaddockError, Refused, SandboxEnded
from .results import Json

MAX_SIZE = 256
MAX_REFILL_DELAY_S, FIRST_RETRY_S, MAX_RETRY_S = 1.0, 0.5, 60.0
NO_SUCH_PROGRAM = 127
STOPPED = "all sandboxes were stopped, so the pool stays empty until a take() succeeds"


@dataclass(eq=False)
class Member:
    """A sandbox that nobody has taken yet."""

    connection: Connection
    interpreter: Interpreter
    has_left: threading.Event = field(default_factory=threading.Event)


def check_spelling(options: Mapping[str, Option]) -> None:
    """The program suggests an option for any other mistake, but does not know these."""
    for name in options:
        for meant in difflib.get_close_matches(name, ["size", "warm_up", "python"], 1, 0.75):
            raise Refused(f"Pool has no option {name}; the nearest is {meant}")


class Pool:
    def __init__(
        self,
        size: int,
        base: str | None,
        warm_up: str | None,
        python: bool | None,
        options: Mapping[str, Option],
    ) -> None:
        if type(size) is not int or not 0 <= size <= MAX_SIZE:
            raise ValueError(f"size is {size!r}; give a whole number from 0 to {MAX_SIZE}")
        if not isinstance(warm_up, str | None):
            raise TypeError("give warm_up as a string of Python code")
        if warm_up and python is False:
            raise ValueError("warm_up runs in the interpreter, so leave out python=False")
        check_spelling(options)
        check_secret_variables(options)
        self.size, self.warm_up = size, warm_up or ""
        self.needs_python = bool(python or warm_up)
        self.starts_python = self.needs_python or (python is None and not options.get("cdp"))
        self.launch = prepare("open", base, options)
        self.launch.words.append("--pooled")
        self.launch.origin = os.getcwd(), dict(os.environ)
        self.owner = os.getpid()
        self.changed = threading.Condition()
        self.ready: deque[Member] = deque()
        self.untaken: set[Member] = set()
        self.watchers: list[Mailbox] = []
        self.is_closed = self.is_stopped = False
        self.threads = [
            threading.Thread(target=self.keep_place, name="paddock pool", daemon=True)
            for _ in range(size)
        ]
        self.failures: dict[threading.Thread, PaddockError] = {}
        for thread in self.threads:
            thread.start()

    def announce(self) -> None:
        """With the lock held."""
        self.changed.notify_all()
        for watcher in self.watchers:
            watcher.put(None)

    def check_usable(self) -> None:
        if os.getpid() != self.owner:
            raise Refused("the pool is the parent process's; make another in this one")
        if self.is_closed:
            raise Refused("the pool is closed")

    def empty(self) -> None:
        """With the lock held."""
        self.ready.clear()
        for member in self.untaken:
            member.connection.hang_up()
        self.announce()

    def note_end(self, member: Member) -> None:
        result = member.connection.result
        with self.changed:
            self.untaken.discard(member)
            if member in self.ready:
                self.ready.remove(member)
            if result and result.fields.get("pool", {}).get("stopped_with_all"):
                self.is_stopped = True
                self.empty()
            elif self.is_closed:
                self.announce()
        member.has_left.set()

    async def start_python(self, member: Member) -> None:
        result = await member.interpreter.run(self.warm_up, None, MAX_OUTPUT)
        if result.exit_code == NO_SUCH_PROGRAM and not self.needs_python:
            member.interpreter = Interpreter(member.connection)
        elif not result.ok:
            raise Refused(f"the warm-up has failed: {result.error or result.exit_code}")

    async def make_member(self, make_mailbox: Callable[[], Mailbox]) -> Member:
        connection = Connection(self.launch, make_mailbox)
        member = Member(connection, Interpreter(connection))
        try:
            with self.changed:
                self.untaken.add(member)
                connection.call_at_end(lambda: self.note_end(member))
                self.check_usable()
            await connection.open()
            if self.starts_python:
                await self.start_python(member)
        except BaseException:
            connection.hang_up()
            raise
        return member

    def fill_place(self) -> Member:
        member = complete(self.make_member(BlockingMailbox))
        try:
            complete(member.connection.ask("freeze"))
        except BaseException:
            member.connection.hang_up()
            raise
        with self.changed:
            self.failures.pop(threading.current_thread(), None)
            if self.is_closed or self.is_stopped:
                member.connection.hang_up()
            elif member in self.untaken:
                self.ready.append(member)
                self.announce()
        return member

    def note_failure(self, failure: PaddockError) -> None:
        with self.changed:
            if self.is_closed or self.is_stopped:
                return
            if not self.watchers:
                log.warning("the pool cannot refill: %s", failure)
            self.failures[threading.current_thread()] = failure
            self.announce()

    def await_turn(self, delay: float, is_retry: bool) -> bool:
        """Returns False once the pool is closed."""
        with self.changed:
            self.changed.wait_for(lambda: self.is_closed or not (is_retry or self.ready), delay)
            self.changed.wait_for(lambda: self.is_closed or not self.is_stopped)
            return not self.is_closed

    def keep_place(self) -> None:
        """While other sandboxes are ready, a refill first leaves the processors to the taker."""
        delay, retry = 0.0, 0.0
        while self.await_turn(retry or delay, is_retry=bool(retry)):
            began = time.monotonic()
            try:
                member = self.fill_place()
            except PaddockError as failure:
                self.note_failure(failure)
                retry = min(MAX_RETRY_S, 2 * retry or FIRST_RETRY_S)
            else:
                delay, retry = min(MAX_REFILL_DELAY_S, time.monotonic() - began), 0.0
                member.has_left.wait()

    async def wait(self, make_mailbox: Callable[[], Mailbox], timeout: Seconds | None) -> None:
        self.check_usable()
        seconds, watcher = to_seconds(timeout), make_mailbox()
        deadline = None if seconds is None else time.monotonic() + seconds
        with self.changed:
            self.watchers.append(watcher)
        try:
            while not self.is_full():
                await watcher.get(deadline and max(0, deadline - time.monotonic()))
        finally:
            with self.changed:
                self.watchers.remove(watcher)

    def is_full(self) -> bool:
        """Raises what keeps the pool from filling."""
        with self.changed:
            self.check_usable()
            if self.is_stopped:
                raise Refused(STOPPED)
            for failure in self.failures.values():
                raise failure
            return len(self.ready) == self.size

    async def hand_over(self, member: Member, run: Json, detach: bool) -> Sandbox:
        connection = member.connection
        try:
            done = (await connection.ask("take", run=run)).head
            connection.handle.update(run_id=done["run_id"], cdp_url=done["cdp_url"])
            if detach:
                await connection.ask("detach")
        except BaseException as cause:
            await connection.abandon(cause)
            raise
        finally:
            member.has_left.set()
        with self.changed:
            if self.is_stopped or not self.ready:
                self.is_stopped = False
                self.announce()
        return Sandbox(connection, member.interpreter)

    def pop_ready(self) -> Member | None:
        self.check_usable()
        with self.changed:
            if not self.ready:
                return None
            member = self.ready.popleft()
            self.untaken.remove(member)
            return member

    async def take(
        self, make_mailbox: Callable[[], Mailbox], detach: bool, options: Mapping[str, Option]
    ) -> Sandbox:
        run = describe_run(options)
        while member := self.pop_ready():
            member.connection.make_mailbox = make_mailbox
            member.interpreter.change_mailboxes()
            try:
                return await self.hand_over(member, run, detach)
            except PaddockError as failure:
                if not had_died(member, failure):
                    raise
        member = await self.make_member(make_mailbox)
        with self.changed:
            self.untaken.discard(member)
        return await self.hand_over(member, run, detach)

    def shut(self) -> None:
        """Ends the waiting sandboxes, and does not wait for that."""
        if os.getpid() == self.owner:
            with self.changed:
                self.is_closed = True
                self.empty()

    def close(self) -> None:
        self.shut()
        if os.getpid() == self.owner:
            for thread in self.threads:
                thread.join()
            with self.changed:
                self.changed.wait_for(lambda: not self.untaken)


class Handle:
    """The pool's threads keep it alive, so it is shut when this is collected."""

    def __init__(
        self,
        size: int = 1,
        *,
        base: str | None = None,
        warm_up: str | None = None,
        python: bool | None = None,
        **options: Option,
    ) -> None:
        self._pool = Pool(size, base, warm_up, python, options)
        # The collector can run in a thread that holds one of the locks that `shut` needs.
        weakref.finalize(self, _thread.start_new_thread, self._pool.shut, ()).atexit = False

    def __repr__(self) -> str:
        return f"<paddock.Pool: {self.ready} of {self.size} ready>"

    @property
    def size(self) -> int:
        return self._pool.size

    @property
    def ready(self) -> int:
        """How many sandboxes wait to be taken."""
        return len(self._pool.ready)


def had_died(member: Member, failure: PaddockError) -> bool:
    """Whether the sandbox had ended before the take reached it, so that another can be tried."""
    if isinstance(failure, SandboxEnded):
        return not failure.result.fields.get("pool", {}).get("taken")
    return member.connection.is_over and not member.connection.result
