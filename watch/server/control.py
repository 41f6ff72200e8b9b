"""Which viewer has taken over which run. supervisor/control/takeover.h has the run's side."""

import contextlib
import socket

from .broker import Broker, Refused


class Control:
    def __init__(self, broker: Broker) -> None:
        self.broker = broker
        self.held: dict[tuple[str, str], socket.socket] = {}

    def has(self, run: str, viewer: str) -> bool:
        return (run, viewer) in self.held

    async def take(self, run: str, viewer: str) -> None:
        if self.has(run, viewer):
            return
        fd = await self.broker.ask("take", run)
        if fd < 0:
            raise Refused("the run was started by an earlier Paddock, and cannot be taken over")
        self.held[run, viewer] = socket.socket(fileno=fd)

    def give_back(self, run: str, viewer: str) -> None:
        """This also answers a hand-over."""
        if not self.has(run, viewer):
            raise Refused("you do not have control")
        with self.held.pop((run, viewer)) as hold, contextlib.suppress(ConnectionError):
            hold.send(b"!")

    def leave(self, run: str, viewer: str) -> None:
        if self.has(run, viewer):
            self.held.pop((run, viewer)).close()
