"""Requests to the root process. supervisor/watch/broker.h has their form."""

import asyncio
import json
import socket
import struct
from typing import IO, Any

# The head of a `struct message`: its type, and eight numbers.
HEAD = struct.Struct("=2q56x")
FAILED, REQUEST = 1, 2
MAX_TEXT = 8000


class Refused(Exception):
    """Its message is for the viewer."""


class Broker:
    def __init__(self, requests: socket.socket) -> None:
        self.requests = requests

    async def ask(self, verb: str, run: str = "", argument: str = "", number: int = 0) -> int:
        """Returns the descriptor that came with the reply, or -1."""
        if " " in run or "\0" in run or len(run) > 200:
            raise Refused("that is not the id of a run")
        text = f"{verb} {run} {argument[:200]}".encode(errors="replace")
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        loop, answered = asyncio.get_running_loop(), asyncio.Event()
        with ours:
            with theirs:
                socket.send_fds(
                    self.requests, [HEAD.pack(REQUEST, number) + text], [theirs.fileno()]
                )
            loop.add_reader(ours, answered.set)
            try:
                await answered.wait()
            finally:
                loop.remove_reader(ours)
            reply, fds, _, _ = socket.recv_fds(ours, HEAD.size + MAX_TEXT, 1)
        if not reply:
            raise Refused("Paddock could not serve the request")
        if HEAD.unpack_from(reply)[0] == FAILED:
            raise Refused(reply[HEAD.size :].decode(errors="replace").strip())
        return fds[0] if fds else -1

    async def open(
        self, verb: str, run: str = "", argument: str = "", number: int = 0
    ) -> IO[bytes] | None:
        fd = await self.ask(verb, run, argument, number)
        return None if fd < 0 else open(fd, "rb", buffering=0)

    async def read(self, verb: str, run: str = "", argument: str = "", number: int = 0) -> bytes:
        file = await self.open(verb, run, argument, number)
        if not file:
            return b""
        with file:
            return file.read()

    async def read_json(self, verb: str, run: str, argument: str = "", number: int = 0) -> Any:
        """None if there is no such file."""
        text = await self.read(verb, run, argument, number)
        try:
            return json.loads(text) if text else None
        except ValueError:
            raise Refused(f"the {argument or verb} of the run {run} is damaged")

    def give_up(self, why: str) -> None:
        self.requests.send(HEAD.pack(FAILED, 0) + why.encode(errors="replace")[:MAX_TEXT])
