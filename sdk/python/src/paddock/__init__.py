"""Runs code and a browser in a Paddock sandbox. `paddock.aio` has the same with await.

Keywords are the options of `paddock run`, with underscores. This package only asks: the program
enforces every rule.
"""

from __future__ import annotations

from . import _pool, _sandbox
from ._launch import Command, Option, Seconds
from ._run import Run
from ._waiting import BlockingMailbox, blocking, complete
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


class Sandbox:
    """An open sandbox. Leaving its block closes it; after an exception, that stops it instead.

    Any thread may call it.
    """

    def __init__(self, sandbox: _sandbox.Sandbox) -> None:
        self._async = sandbox
        self.id = sandbox.id

    def __repr__(self) -> str:
        return repr(self._async)

    def __enter__(self) -> Sandbox:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        complete(self._async.__aexit__(kind))

    @property
    def cdp_url(self) -> str:
        return self._async.cdp_url

    @property
    def published(self) -> dict[int, int]:
        return self._async.published

    @property
    def result(self) -> Result:
        return self._async.result

    exec = blocking(_sandbox.Sandbox.exec)
    python = blocking(_sandbox.Sandbox.python)
    put = blocking(_sandbox.Sandbox.put)
    get = blocking(_sandbox.Sandbox.get)
    save = blocking(_sandbox.Sandbox.save)
    diff = blocking(_sandbox.Sandbox.diff)
    network = blocking(_sandbox.Sandbox.network)
    events = blocking(_sandbox.Sandbox.events)
    approvals = blocking(_sandbox.Sandbox.approvals)
    approve = blocking(_sandbox.Sandbox.approve)
    deny = blocking(_sandbox.Sandbox.deny)
    detach = blocking(_sandbox.Sandbox.detach)
    wait = blocking(_sandbox.Sandbox.wait)
    close = blocking(_sandbox.Sandbox.close)
    stop = blocking(_sandbox.Sandbox.stop)
    kill = blocking(_sandbox.Sandbox.kill)


class Pool(_pool.Handle):
    """Keeps `size` unused sandboxes ready, and returns once they are. It dies with this process.

    Any thread may call it. Leaving its block closes it.
    """

    def __init__(
        self,
        size: int = 1,
        *,
        base: str | None = None,
        warm_up: str | None = None,
        python: bool | None = None,
        **options: Option,
    ) -> None:
        super().__init__(size, base=base, warm_up=warm_up, python=python, **options)
        try:
            self.wait()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Pool:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def take(self, *, detach: bool = False, **options: Option) -> Sandbox:
        """Gives a sandbox that nobody has used. If none is ready, it starts one."""
        return Sandbox(complete(self._pool.take(BlockingMailbox, detach, options)))

    def wait(self, timeout: Seconds | None = None) -> None:
        """Waits until the pool is full. Raises what keeps it from filling, or TimeoutError."""
        complete(self._pool.wait(BlockingMailbox, timeout))

    def close(self) -> None:
        """Ends the sandboxes that wait. Those that were taken go on."""
        self._pool.close()


def run(
    command: Command | None = None,
    *,
    input: bytes | str = b"",
    base: str | None = None,
    max_output: int = _sandbox.MAX_OUTPUT,
    **options: Option,
) -> Result:
    """Runs a list of words, a string with sh, or the profile's command, in a new sandbox."""
    return complete(Run(command, base, options, input).finish(BlockingMailbox, max_output))


def open(*, base: str | None = None, detach: bool = False, **options: Option) -> Sandbox:
    """Opens a sandbox. It dies with this process, unless `detach` is set."""
    return Sandbox(complete(_sandbox.open_sandbox(BlockingMailbox, base, detach, options)))


def attach(id: str) -> Sandbox:
    """Connects to a sandbox that is open already. It does not die with this process."""
    return Sandbox(complete(_sandbox.attach_sandbox(BlockingMailbox, id)))
