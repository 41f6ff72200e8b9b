"""The functions of `paddock`, for asyncio. Cancelling a call kills its command."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Coroutine, Generator
from typing import Any

from . import _pool
from ._launch import Command, Option, Seconds
from ._run import Run
from ._sandbox import MAX_OUTPUT, Sandbox, attach_sandbox, open_sandbox
from .errors import NotAllowed, NotFound, PaddockError, Refused, SandboxEnded, TooLarge
from .results import ExecResult, PythonResult, Result

__all__ = [
    "ExecResult",
    "NotAllowed",
    "NotFound",
    "PaddockError",
    "Pool",
    "PythonResult",
    "Refused",
    "Result",
    "Sandbox",
    "SandboxEnded",
    "TooLarge",
    "attach",
    "open",
    "run",
]


class _LoopMailbox:
    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self.items: asyncio.Queue[Any] = asyncio.Queue()

    def put(self, item: Any) -> None:
        # Once the loop is closed, nobody waits.
        with contextlib.suppress(RuntimeError):
            self.loop.call_soon_threadsafe(self.items.put_nowait, item)

    async def get(self, timeout: float | None = None) -> Any:
        if self.loop is not asyncio.get_running_loop():
            raise Refused("the sandbox was opened in another event loop; use attach(id)")
        try:
            return await asyncio.wait_for(self.items.get(), timeout)
        except asyncio.TimeoutError:
            raise TimeoutError from None


class _Opening(Coroutine[Any, Any, Sandbox]):
    """Gives the sandbox to `await`, and to `async with`."""

    def __init__(self, coroutine: Coroutine[Any, Any, Sandbox]) -> None:
        self.coroutine = coroutine

    def __await__(self) -> Any:
        return self.coroutine.__await__()

    def send(self, value: Any) -> Any:
        return self.coroutine.send(value)

    def throw(self, *error: Any) -> Any:
        return self.coroutine.throw(*error)

    def close(self) -> None:
        self.coroutine.close()

    async def __aenter__(self) -> Sandbox:
        self.sandbox = await self.coroutine
        return self.sandbox

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        await self.sandbox.__aexit__(kind)


class Pool(_pool.Handle):
    """Keeps `size` unused sandboxes ready. It dies with this process.

    It fills in the background, and `await` or `async with` waits for that. It needs no event loop,
    and can serve several.
    """

    def __await__(self) -> Generator[Any, None, Pool]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> Pool:
        try:
            await self.wait()
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def take(self, *, detach: bool = False, **options: Option) -> _Opening:
        """Gives a sandbox that nobody has used. If none is ready, it starts one."""

        async def take_while_holding_self() -> Sandbox:
            return await self._pool.take(_LoopMailbox, detach, options)

        return _Opening(take_while_holding_self())

    async def wait(self, timeout: Seconds | None = None) -> None:
        """Waits until the pool is full. Raises what keeps it from filling, or TimeoutError."""
        await self._pool.wait(_LoopMailbox, timeout)

    async def close(self) -> None:
        """Ends the sandboxes that wait. Those that were taken go on."""
        await asyncio.to_thread(self._pool.close)


async def run(
    command: Command | None = None,
    *,
    input: bytes | str = b"",
    base: str | None = None,
    max_output: int = MAX_OUTPUT,
    **options: Option,
) -> Result:
    """Runs a list of words, a string with sh, or the profile's command, in a new sandbox."""
    return await Run(command, base, options, input).finish(_LoopMailbox, max_output)


def open(*, base: str | None = None, detach: bool = False, **options: Option) -> _Opening:
    """Opens a sandbox. It dies with this process, unless `detach` is set."""
    return _Opening(open_sandbox(_LoopMailbox, base, detach, options))


def attach(id: str) -> _Opening:
    """Connects to a sandbox that is open already. It does not die with this process."""
    return _Opening(attach_sandbox(_LoopMailbox, id))
