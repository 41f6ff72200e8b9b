"""Types and points on a run's screen, through its X server's extension XTEST.

x11vnc could do that, but it gives each letter that the screen's keyboard lacks a spare key for
good. There are about twenty of those, and it then drops letters. Here they are used in turn.
"""

import asyncio
import contextlib
import socket
import struct
import time

from .broker import Broker, Refused

ADDRESS = ("127.0.0.1", 6000)
QUERY_EXTENSION, CHANGE_KEYBOARD_MAPPING, GET_KEYBOARD_MAPPING, FAKE_INPUT = 98, 100, 101, 2
KEY_DOWN, KEY_UP, BUTTON_DOWN, BUTTON_UP, MOTION = range(2, 7)
MAX_REPLY, TIMEOUT_S = 1 << 20, 10

SHIFTS = (0xFFE1, 0xFFE2)
# From Shift to Hyper. A lock is left out, since a character arrives in the case that was meant.
MODIFIERS, LOCKS = range(0xFFE1, 0xFFEF), (0xFFE5, 0xFFE6, 0xFF7F)
# A browser learns of a change to the keyboard some time after the X server does. Until then it
# drops a key that was blank, and gives any other key its earlier letter.
NEW_KEY_S, LAYOUT_S = 0.08, 0.5


def is_character(keysym: int) -> bool:
    return 0x20 <= keysym < 0xFD00 or 0x1000100 <= keysym <= 0x110FFFF


class Input:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer = reader, writer
        self.xtest = self.buttons = 0
        # By keysym: the key, and whether it needs Shift.
        self.keys: dict[int, tuple[int, bool]] = {}
        # The spare keys: those that are blank, and for the others when each was last pressed.
        self.blank: list[int] = []
        self.lent: dict[int, float] = {}
        self.held: set[int] = set()
        self.ignoring: asyncio.Task[None] | None = None

    async def read_reply(self, head_size: int, length: struct.Struct) -> bytes:
        head = await self.reader.readexactly(head_size)
        size = 4 * length.unpack_from(head)[0]
        if head[0] != 1 or size > MAX_REPLY:
            raise ValueError
        return head + await self.reader.readexactly(size)

    async def ask(self, request: bytes) -> bytes:
        self.writer.write(request)
        return await self.read_reply(32, struct.Struct("<4xI"))

    async def greet(self) -> None:
        self.writer.write(struct.pack("<cxHH6x", b"l", 11, 0))
        first, last = (await self.read_reply(8, struct.Struct("<6xH")))[34:36]
        self.xtest = (await self.ask(struct.pack("<BxHH2x8s", QUERY_EXTENSION, 4, 5, b"XTEST")))[9]
        reply = await self.ask(
            struct.pack("<BxHBB2x", GET_KEYBOARD_MAPPING, 2, first, last - first + 1)
        )
        for key, keysyms in enumerate(struct.iter_unpack(f"<{reply[1]}I", reply[32:]), first):
            plain, shifted = keysyms[:2]
            if key > first and not any(keysyms):
                self.blank.append(key)
            elif plain == shifted and plain > 0x7F and is_character(plain):
                self.keys[plain], self.lent[key] = (key, False), 0
            else:
                self.keys.setdefault(plain, (key, False))
                self.keys.setdefault(shifted, (key, True))
        if not (self.blank or self.lent) or SHIFTS[0] not in self.keys:
            raise ValueError
        self.ignoring = asyncio.create_task(self.ignore_events())

    async def ignore_events(self) -> None:
        with contextlib.suppress(ConnectionError):
            while await self.reader.read(MAX_REPLY):
                pass

    def fake(self, kind: int, detail: int, x: int = 0, y: int = 0) -> None:
        self.writer.write(
            struct.pack("<BBHBB18xHH8x", self.xtest, FAKE_INPUT, 9, kind, detail, x, y)
        )

    def tap(self, key: int) -> None:
        self.fake(KEY_DOWN, key)
        self.fake(KEY_UP, key)

    def assign(self, key: int, keysym: int) -> None:
        request = struct.pack("<BBHBB2x2I", CHANGE_KEYBOARD_MAPPING, 1, 4, key, 2, keysym, keysym)
        self.writer.write(request)

    async def free_keys(self) -> None:
        await asyncio.sleep(max(self.lent.values()) + LAYOUT_S - time.monotonic())
        for key in self.lent:
            self.assign(key, 0)
        self.keys = {
            keysym: place for keysym, place in self.keys.items() if place[0] not in self.lent
        }
        self.blank, self.lent = [*self.lent], {}
        await asyncio.sleep(LAYOUT_S)

    async def lend_key(self, keysym: int) -> None:
        if not self.blank:
            await self.free_keys()
        key = self.blank.pop(0)
        self.assign(key, keysym)
        self.keys[keysym], self.lent[key] = (key, False), time.monotonic()
        await asyncio.sleep(NEW_KEY_S)

    async def type(self, keysym: int) -> None:
        """The viewer's own keyboard may need Shift where the screen's does not, and the reverse."""
        if keysym not in self.keys:
            await self.lend_key(keysym)
        key, needs_shift = self.keys[keysym]
        shifts = [self.keys[one][0] for one in SHIFTS if one in self.held]
        changed = shifts if not needs_shift else [] if shifts else [self.keys[SHIFTS[0]][0]]
        for shift in changed:
            self.fake(KEY_DOWN if needs_shift else KEY_UP, shift)
        self.tap(key)
        for shift in changed:
            self.fake(KEY_UP if needs_shift else KEY_DOWN, shift)
        if key in self.lent:
            self.lent[key] = time.monotonic()

    async def press(self, keysym: int, is_down: bool) -> None:
        """Only a modifier stays down, so a slow connection cannot make a key repeat."""
        if is_character(keysym):
            if is_down:
                await self.type(keysym)
        elif keysym in LOCKS or keysym not in self.keys:
            return
        elif keysym in MODIFIERS:
            self.fake(KEY_DOWN if is_down else KEY_UP, self.keys[keysym][0])
            (self.held.add if is_down else self.held.discard)(keysym)
        elif is_down:
            self.tap(self.keys[keysym][0])
        await self.writer.drain()

    def set_buttons(self, buttons: int) -> None:
        for bit in range(8):
            if (buttons ^ self.buttons) >> bit & 1:
                self.fake(BUTTON_DOWN if buttons >> bit & 1 else BUTTON_UP, bit + 1)
        self.buttons = buttons

    async def point(self, buttons: int, x: int, y: int) -> None:
        self.fake(MOTION, 0, x, y)
        self.set_buttons(buttons)
        await self.writer.drain()

    def close(self) -> None:
        """Lets go of whatever is held down."""
        self.set_buttons(0)
        for keysym in self.held:
            self.fake(KEY_UP, self.keys[keysym][0])
        self.writer.close()


async def open_input(broker: Broker, run: str) -> Input:
    with contextlib.ExitStack() as unless_greeted:
        server = unless_greeted.enter_context(socket.socket(fileno=await broker.ask("socket", run)))
        server.setblocking(False)
        try:
            async with asyncio.timeout(TIMEOUT_S):
                await asyncio.get_running_loop().sock_connect(server, ADDRESS)
                opened = Input(*await asyncio.open_connection(sock=server))
                unless_greeted.pop_all()
                unless_greeted.callback(opened.close)
                await opened.greet()
        except (OSError, EOFError, ValueError, struct.error):
            raise Refused("Its X server takes no input.")
        unless_greeted.pop_all()
    return opened
