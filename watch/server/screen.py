"""Carries a run's screen between x11vnc, inside the sandbox, and one viewer."""

import asyncio
import contextlib
import socket
from collections.abc import Callable

from .broker import Broker, Refused

ADDRESS = ("127.0.0.1", 5900)
CHUNK, GREETING_TIMEOUT_S = 1 << 18, 20

# The messages of an RFB client (RFC 6143), with their sizes. Two have more after that.
PIXEL_FORMAT, ENCODINGS, UPDATE, KEY, POINTER, CLIPBOARD = 0, 2, 3, 4, 5, 6
SIZES = {PIXEL_FORMAT: 20, ENCODINGS: 4, UPDATE: 10, KEY: 8, POINTER: 6, CLIPBOARD: 8}
# Its version, its choice of no password, and whether it shares the screen.
HANDSHAKE = (12, 1, 1)
MAX_MESSAGE = 1 << 16


class InputFilter:
    """Passes keys and the pointer only from the viewer who has control. A page can be altered."""

    def __init__(self, has_control: Callable[[], bool]) -> None:
        self.has_control = has_control
        self.pending = b""
        self.step = 0

    def size_of_next(self) -> int:
        data = self.pending
        if self.step < len(HANDSHAKE):
            return HANDSHAKE[self.step]
        size = SIZES.get(data[0], MAX_MESSAGE + 1)
        if data[0] == ENCODINGS and len(data) >= size:
            size += 4 * int.from_bytes(data[2:4], "big")
        if data[0] == CLIPBOARD and len(data) >= size:
            size += abs(int.from_bytes(data[4:8], "big", signed=True))
        if size > MAX_MESSAGE:
            raise Refused("The viewer sent a message that the screen does not take.")
        return size

    def feed(self, data: bytes) -> bytes:
        self.pending += data
        passed = b""
        while self.pending and len(self.pending) >= (size := self.size_of_next()):
            message, self.pending = self.pending[:size], self.pending[size:]
            if self.step < len(HANDSHAKE):
                # Another version or choice would shift the messages that follow.
                passed += (b"RFB 003.008\n", b"\1", b"\1")[self.step]
                self.step += 1
            elif message[0] < KEY or (message[0] != CLIPBOARD and self.has_control()):
                passed += message
        return passed


async def dial(broker: Broker, run: str) -> tuple[socket.socket, bytes] | None:
    """A virtual machine takes any connection, so only the server's greeting tells."""
    loop = asyncio.get_running_loop()
    with contextlib.ExitStack() as unless_greeted, contextlib.suppress(ConnectionError):
        screen = unless_greeted.enter_context(socket.socket(fileno=await broker.ask("socket", run)))
        screen.setblocking(False)
        await loop.sock_connect(screen, ADDRESS)
        if greeting := await loop.sock_recv(screen, CHUNK):
            unless_greeted.pop_all()
            return screen, greeting
    return None


async def connect(broker: Broker, run: str, starting: asyncio.Lock) -> tuple[socket.socket, bytes]:
    """The first viewer starts x11vnc."""
    try:
        async with asyncio.timeout(GREETING_TIMEOUT_S), starting:
            if found := await dial(broker, run):
                return found
            await broker.read("screen", run)
            if found := await dial(broker, run):
                return found
    except TimeoutError:
        pass
    raise Refused("Its x11vnc does not answer.")
