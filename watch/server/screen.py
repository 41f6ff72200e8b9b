"""Carries a run's screen between x11vnc, inside the sandbox, and one viewer."""

import asyncio
import contextlib
import socket
import struct
from collections.abc import Callable

from .broker import Broker, Refused
from .input import LAYOUT_S, Input, open_input

ADDRESS = ("127.0.0.1", 5900)
CHUNK, GREETING_TIMEOUT_S = 1 << 18, 20

# The messages of an RFB client (RFC 6143), with their sizes. Two have more after that.
PIXEL_FORMAT, ENCODINGS, UPDATE, KEY, POINTER, CLIPBOARD = 0, 2, 3, 4, 5, 6
SIZES = {PIXEL_FORMAT: 20, ENCODINGS: 4, UPDATE: 10, KEY: 8, POINTER: 6, CLIPBOARD: 8}
# Its version, its choice of no password, and whether it shares the screen.
HANDSHAKE = (12, 1, 1)
MAX_MESSAGE = 1 << 16


class FromViewer:
    """Keys and the pointer count only from the viewer who has control, since a page can be altered.

    They go to the X server, and the viewer's other messages to x11vnc.
    """

    def __init__(self, broker: Broker, run: str, has_control: Callable[[], bool]) -> None:
        self.broker, self.run, self.has_control = broker, run, has_control
        self.input: Input | None = None
        self.pending = b""
        self.step = 0

    def close(self) -> None:
        if self.input:
            self.input.close()
        self.input = None

    async def flush(self) -> None:
        """Gives the browser inside a moment to read the last key."""
        if self.input:
            await asyncio.sleep(LAYOUT_S)

    async def act(self, message: bytes) -> None:
        if not self.has_control():
            return
        self.input = self.input or await open_input(self.broker, self.run)
        if message[0] == KEY:
            await self.input.press(int.from_bytes(message[4:], "big"), bool(message[1]))
        else:
            await self.input.point(*struct.unpack(">xBHH", message))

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

    async def feed(self, data: bytes) -> bytes:
        """Returns what is for x11vnc."""
        self.pending += data
        passed = b""
        while self.pending and len(self.pending) >= (size := self.size_of_next()):
            message, self.pending = self.pending[:size], self.pending[size:]
            if self.step < len(HANDSHAKE):
                # Another version or choice would shift the messages that follow.
                passed += (b"RFB 003.008\n", b"\1", b"\1")[self.step]
                self.step += 1
            elif message[0] in (KEY, POINTER):
                await self.act(message)
            elif message[0] != CLIPBOARD:
                passed += message
            if not self.has_control():
                self.close()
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
