"""An open sandbox. `paddock.aio` gives this class as it is, and `paddock.Sandbox` wraps it."""

from __future__ import annotations

import contextlib
import inspect
import json
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path, PurePath, PurePosixPath
from typing import Literal

from . import _files
from ._connection import END, Call, Connection, pieces
from ._launch import (
    Command,
    Launch,
    Option,
    Seconds,
    Word,
    on_own_job,
    prepare,
    spell,
    spell_all,
    to_bytes,
    to_seconds,
    words_of,
)
from ._process import log
from ._mode import needs_sudo
from ._python import Interpreter
from ._waiting import Mailbox
from .errors import Refused, SandboxEnded, TooLarge
from .results import ExecResult, Json, PythonResult, Result

MAX_OUTPUT = 256 << 20
OutputCallback = Callable[[bytes], object]


class Sandbox:
    """An open sandbox. Leaving its block closes it; after an exception, that stops it instead."""

    def __init__(self, connection: Connection, interpreter: Interpreter | None = None) -> None:
        self._connection = connection
        self._interpreter = interpreter or Interpreter(connection)
        self.id: str = connection.handle["run_id"]

    def __repr__(self) -> str:
        return f"<paddock.Sandbox {self.id}>"

    async def __aenter__(self) -> Sandbox:
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self._connection.is_over and not self._connection.result:
            return
        try:
            await (self.stop() if kind else self.close())
        finally:
            self._connection.hang_up()

    @property
    def cdp_url(self) -> str:
        """The address that drives the browser. It has the opener's file rights: keep it secret."""
        if not (url := self._connection.handle["cdp_url"]):
            raise Refused("the sandbox has no browser; open it with cdp=True")
        return str(url)

    @property
    def published(self) -> dict[int, int]:
        """For each port of `publish`, the port of the host's 127.0.0.1 that leads to it."""
        return {entry["port"]: entry["host_port"] for entry in self._connection.handle["published"]}

    @property
    def result(self) -> Result:
        """How the sandbox ended."""
        if self._connection.result:
            return self._connection.result
        if self._connection.is_over:
            raise self._connection.explain_end()
        raise Refused("the sandbox has no result yet; close() ends it, and wait() waits for that")

    async def exec(
        self,
        command: Command,
        *,
        input: bytes | str | None = None,
        env: Mapping[str, str] | None = None,
        workdir: Word | None = None,
        timeout: Seconds | None = None,
        detach: bool = False,
        on_stdout: OutputCallback | None = None,
        on_stderr: OutputCallback | None = None,
        redact: Literal["all", "declared", "none"] | None = None,
        max_output: int = MAX_OUTPUT,
    ) -> ExecResult:
        """Runs a list of words, or a string with sh.

        A stream that has a callback goes to that as it comes, and is not kept.
        """
        request = {
            "command": words_of(command),
            "env": {name: spell(value) for name, value in (env or {}).items()},
            "workdir": workdir and str(workdir),
            "timeout": to_seconds(timeout),
            "detach": detach,
            "redact": redact,
            "stdin": input is not None,
        }
        kept = {"stdout": bytearray(), "stderr": bytearray()}
        takers = {
            "stdout": on_stdout or kept["stdout"].extend,
            "stderr": on_stderr or kept["stderr"].extend,
        }
        messages = [] if input is None else [*pieces(to_bytes(input)), END]
        with Call(self._connection).start("exec", request) as call:
            call.feed(messages)
            while (message := await call.next()).head["type"] != "done":
                taken = takers[message.head["stream"]](message.data or b"")
                if inspect.isawaitable(taken):
                    await taken
                if sum(map(len, kept.values())) > max_output:
                    raise TooLarge(
                        f"the command printed more than {max_output} bytes, and was killed;"
                        " stream it with on_stdout, or raise max_output"
                    )
        done = message.head
        for notice in call.notices if done["exit_code"] == 0 else []:
            log.warning("%s", notice)
        return ExecResult(
            exit_code=done["exit_code"],
            stdout=bytes(kept["stdout"]),
            stderr=bytes(kept["stderr"]),
            timed_out=done["timed_out"],
            out_of_memory=done["out_of_memory"],
            notices=call.notices,
        )

    async def python(
        self, code: str, *, timeout: Seconds | None = None, max_output: int = MAX_OUTPUT
    ) -> PythonResult:
        """Runs code in the sandbox's one interpreter, whose variables last from call to call."""
        if not isinstance(code, str) or not isinstance(max_output, (int, float)):
            raise TypeError("give the code as a string, and max_output as a number")
        return await self._interpreter.run(code, to_seconds(timeout), max_output)

    async def put(self, source: bytes | PurePath, path: Word) -> None:
        """Copies bytes, a file or a folder in. `path` is read as `cp -r` would."""
        if isinstance(source, str):
            raise TypeError("give bytes for the contents, or a pathlib.Path for a file or folder")
        if isinstance(source, PurePath):
            listing = _files.list_tree(Path(source).resolve(strict=True))
            name, total = Path(os.path.abspath(source)).name, _files.total_size(listing)
            messages = _files.send_tree(listing)
        else:
            data = to_bytes(source)
            name, total, messages = ".", len(data), _files.send_bytes(data)
        request = {"path": str(path), "name": name, "total": total}
        with Call(self._connection).start("put", request) as call:
            call.feed(messages)
            await call.next()

    async def get(self, path: Word, *, max_output: int = MAX_OUTPUT) -> bytes:
        """Returns a file, if it passes the output rules that match it."""
        with Call(self._connection).start("get", {"path": str(path)}) as call:
            return await _files.receive_bytes(call, str(path), max_output)

    async def save(self, path: Word, destination: Word) -> Path:
        """Copies a file or a folder out in the same way, and returns where it is."""
        target = Path(destination)
        if target.is_dir() or str(destination).endswith("/"):
            target /= PurePosixPath(path).name
        if not target.parent.is_dir():
            raise Refused(f"there is no folder {target.parent}")
        with Call(self._connection).start("get", {"path": str(path)}) as call:
            await _files.receive_tree(call, target)
        return target

    async def diff(self) -> bytes:
        """The changes to the workspace so far, as a patch."""
        return (await self._connection.ask("diff")).data or b""

    async def network(
        self, *, allow: Sequence[str] = (), deny: Sequence[str] = (), off: bool = False
    ) -> None:
        """Changes the network rules. `off` cuts all sites but those of `allow`."""
        await self._connection.ask("network", allow=spell_all(allow), deny=spell_all(deny), off=off)

    async def events(self, type: str | None = None) -> list[Json]:
        """The events so far, or those of one type. They can be read after the end too."""
        try:
            text = (await self._connection.ask("events")).data or b""
        except SandboxEnded:
            text = self._connection.last_events
        events = map(json.loads, text.split(b"\n")[:-1])
        return [event for event in events if type in (None, event["type"])]

    async def approvals(self, *, wait: float = 0) -> list[Json]:
        """The questions that wait for a person. If there is none, waits `wait` seconds for one."""
        while (
            not (waiting := (await self._connection.ask("status")).head["approvals"]) and wait > 0
        ):
            with contextlib.suppress(TimeoutError):
                await self._connection.wait(min(wait, 0.05))
            wait -= 0.05
        return list(waiting)

    async def approve(self, question: str | Json) -> None:
        """Approves one of `approvals()`, or the question with this id."""
        await self._answer(question, True)

    async def deny(self, question: str | Json) -> None:
        await self._answer(question, False)

    async def _answer(self, question: str | Json, approved: bool) -> None:
        name = question if isinstance(question, str) else question["id"]
        await self._connection.ask("answer", question=name, approved=approved)

    async def detach(self) -> None:
        """Lets go of the sandbox, which lives on. `attach(id)` finds it again."""
        await self._connection.ask("detach")
        self._connection.failure = Refused("the sandbox was detached; use paddock.attach(id)")
        self._connection.hang_up()
        await self._connection.wait()

    async def wait(self, timeout: Seconds | None = None) -> Result:
        """Waits until the sandbox has ended. Raises TimeoutError."""
        await self._connection.wait(to_seconds(timeout))
        return self.result

    async def close(self) -> Result:
        """Ends the sandbox as a success: its files are checked and published."""
        if not (result := await self._end("close")).ok:
            log.warning("%s", result.message)
        return result

    async def stop(self) -> Result:
        """Ends the sandbox, and publishes nothing."""
        return await self._end("stop")

    async def kill(self) -> Result:
        """The same, with no grace."""
        return await self._end("kill")

    async def _end(self, how: str) -> Result:
        with contextlib.suppress(SandboxEnded):
            await self._connection.ask(how)
        return await self.wait()


async def open_sandbox(
    make_mailbox: Callable[[], Mailbox],
    base: str | None,
    detach: bool,
    options: Mapping[str, Option],
) -> Sandbox:
    launch = prepare("open", base, options)
    launch.words.append("--connect")
    connection = await Connection(launch, make_mailbox).open()
    if detach:
        await connection.ask("detach")
    return Sandbox(connection)


async def attach_sandbox(make_mailbox: Callable[[], Mailbox], id: str) -> Sandbox:
    words = ["connect", "--", id]
    launch = on_own_job(*words) if needs_sudo("inspect", "--", id) else Launch(words)
    return Sandbox(await Connection(launch, make_mailbox).open())
