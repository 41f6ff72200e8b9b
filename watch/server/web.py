"""The console's HTTP and WebSocket routes.

A page follows a run, or the list, on one WebSocket, and is a *viewer* for as long as that lasts. A
screen has a second one. A browser allows a host only six plain connections, so none is held open.
"""

import asyncio
import contextlib
import hmac
import secrets
import socket
import sys
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable
from pathlib import Path

from aiohttp import WSMsgType, web

from . import DAMAGED, Json, screen
from .broker import Refused
from .control import Control
from .frames import media_type
from .run import Run
from .runs import Runs
from .settings import Settings
from .words import one_line

NOVNC = Path("/usr/share/novnc")
TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
BASE_POLICY = "default-src 'none'; base-uri 'none'; form-action 'none'"
WRONG_TOKEN = 4403
RUN_EVERY_S, LIST_EVERY_S, PING_EVERY_S, LINGER_S = 0.3, 0.7, 10, 20
MAX_OUTPUT = 256 << 10


class Console:
    def __init__(self, settings: Settings, port: int) -> None:
        self.settings, self.broker = settings, settings.broker
        self.host = f"127.0.0.1:{port}"
        self.origin, self.token = f"http://{self.host}", secrets.token_urlsafe(24)
        self.control = Control(self.broker)
        self.viewers: dict[str, Run | Runs] = {}
        self.last_viewed = 0.0
        self.starting_screen: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def policy_for(self, path: str) -> str:
        # The frame decodes the payload's bytes. It has no origin, no token and no network.
        if path == "/frame.html":
            return (
                f"{BASE_POLICY}; sandbox allow-scripts; script-src {self.origin};"
                f" style-src {self.origin}; img-src data:; frame-ancestors {self.origin}"
            )
        return (
            f"{BASE_POLICY}; script-src 'self'; style-src 'self'; img-src blob: data:;"
            f" connect-src 'self' ws://{self.host}; frame-src 'self'; frame-ancestors 'none'"
        )

    async def add_headers(self, request: web.Request, response: web.StreamResponse) -> None:
        response.headers["Content-Security-Policy"] = self.policy_for(request.path)
        response.headers["X-Content-Type-Options"] = "nosniff"
        response.headers["Referrer-Policy"] = "same-origin"
        response.headers["Cache-Control"] = "no-store"
        if request.path.endswith(".js"):
            response.headers["Access-Control-Allow-Origin"] = "null"

    def check_sender(self, request: web.Request, needs_origin: bool = True) -> None:
        if request.headers.get("Host") != self.host:
            raise web.HTTPForbidden(text=f"Use the address {self.origin}, also through a tunnel.")
        if needs_origin and request.headers.get("Origin", self.origin) != self.origin:
            raise web.HTTPForbidden(text="Only the console's own page may ask.")

    def is_token(self, text: object) -> bool:
        return hmac.compare_digest(str(text).encode(errors="replace"), self.token.encode())

    async def send_file(self, request: web.Request) -> web.Response:
        self.check_sender(request, needs_origin=False)
        name = request.match_info["name"] or "index.html"
        path = (NOVNC / name.removeprefix("novnc/").replace("\0", "")).resolve()
        is_of_novnc = name.startswith("novnc/") and path.is_relative_to(NOVNC)
        if name in self.settings.page:
            text = self.settings.page[name]
        elif is_of_novnc and path.suffix == ".js" and path.is_file():
            text = path.read_text()
        else:
            raise web.HTTPNotFound()
        return web.Response(text=text, content_type=TYPES[path.suffix])

    async def perform(self, verb: str, argument: str, run: str, viewer: str) -> bytes:
        followed = self.viewers.get(viewer)
        if verb in ("stop", "approve", "deny", "kill", "frame"):
            return await self.broker.read(verb, run, argument)
        if verb == "take":
            await self.control.take(run, viewer)
            if viewer and viewer not in self.viewers:
                self.control.leave(run, viewer)
        elif verb == "give":
            self.control.give_back(run, viewer)
        elif verb == "recorded" and isinstance(followed, Run) and argument.isdecimal():
            return followed.frames.read(int(argument))
        else:
            raise web.HTTPNotFound()
        return b""

    async def act(self, request: web.Request) -> web.Response:
        self.check_sender(request)
        if not self.is_token(request.headers.get("X-Token")):
            raise web.HTTPForbidden(text="The link's token is wrong.")
        verb, _, argument = request.match_info["action"].partition("/")
        run = request.query.get("run") or self.settings.only_run
        try:
            body = await self.perform(verb, argument, run, request.query.get("viewer", ""))
        except Refused as refusal:
            raise web.HTTPConflict(text=one_line(refusal))
        is_image = verb in ("frame", "recorded")
        return web.Response(body=body, content_type=media_type(body) if is_image else "text/plain")

    async def accept(self, request: web.Request) -> tuple[web.WebSocketResponse, Json | None]:
        """A browser cannot give a WebSocket a header, so its first message has the token."""
        self.check_sender(request)
        peer = web.WebSocketResponse(heartbeat=PING_EVERY_S, max_msg_size=1 << 17, compress=False)
        await peer.prepare(request)
        with contextlib.suppress(*DAMAGED, TimeoutError):
            hello = await asyncio.wait_for(peer.receive_json(), PING_EVERY_S)
            if self.is_token(hello["token"]):
                return peer, hello
            await peer.close(code=WRONG_TOKEN)
        # A page that was only slow tries again.
        await peer.close()
        return peer, None

    async def tell(self, peer: web.WebSocketResponse, run: str, viewer: str) -> None:
        """Sends the parts that have changed. An empty update still shows that the rest holds."""
        followed, sent = self.viewers[viewer], dict[str, object]()
        while True:
            try:
                view: Json = {"problem": "", **await followed.look()}
            except Refused as refusal:
                view = {"problem": one_line(refusal)}
            except DAMAGED:
                view = {"problem": "the record is damaged; `paddock inspect --json` may show it"}
            view["has_control"] = self.control.has(run, viewer)
            added = {key: part for key in ("rows", "output") if (part := view.pop(key, None))}
            changed = {key: view[key] for key in view if key not in sent or sent[key] != view[key]}
            sent |= changed
            await peer.send_json({"now": time.time() * 1000, **changed, **added})
            await asyncio.sleep(RUN_EVERY_S if run else LIST_EVERY_S)

    async def follow(self, request: web.Request) -> web.StreamResponse:
        peer, hello = await self.accept(request)
        if not hello:
            return peer
        settings, viewer = self.settings, secrets.token_hex(8)
        run = str(hello.get("run") or settings.only_run)
        attempt = min(abs(int(hello.get("attempt") or 0)), 1 << 31)
        self.viewers[viewer] = Run(settings, run, attempt, MAX_OUTPUT) if run else Runs(settings)
        try:
            scope = {"sees_all": not settings.only_run, "is_submitter": settings.is_submitter}
            await peer.send_json({"hello": {"viewer": viewer, "run": run, **scope}})
            async with sending(peer, self.tell(peer, run, viewer)):
                async for _ in peer:
                    pass
        finally:
            self.control.leave(run, viewer)
            self.viewers.pop(viewer).close()
            self.last_viewed = time.monotonic()
        return peer

    async def carry_screen(self, peer: web.WebSocketResponse, run: str, viewer: str) -> None:
        if not (NOVNC / "core/rfb.js").exists():
            raise Refused(f"This machine has no noVNC in {NOVNC}.")
        loop = asyncio.get_running_loop()
        server, greeting = await screen.connect(self.broker, run, self.starting_screen[run])
        from_viewer = screen.FromViewer(self.broker, run, lambda: self.control.has(run, viewer))

        async def pass_on(data: bytes) -> None:
            while data:
                await peer.send_bytes(data)
                data = await loop.sock_recv(server, screen.CHUNK)

        with server, contextlib.closing(from_viewer):
            async with sending(peer, pass_on(greeting)):
                async for message in peer:
                    if message.type == WSMsgType.BINARY:
                        await loop.sock_sendall(server, await from_viewer.feed(message.data))
                    elif message.data == "flush":
                        await from_viewer.flush()
                        await peer.send_str("flush")

    async def show_screen(self, request: web.Request) -> web.StreamResponse:
        peer, hello = await self.accept(request)
        with contextlib.suppress(ConnectionError):
            try:
                if hello:
                    run = str(hello.get("run") or self.settings.only_run)
                    await self.carry_screen(peer, run, str(hello.get("viewer")))
            except Refused as refusal:
                await peer.send_str(one_line(refusal))
        return peer

    async def outlast_run(self) -> None:
        """Returns once the one run has ended, and nobody has looked at it for a while."""
        run = self.settings.only_run
        with contextlib.suppress(Refused):
            while not await self.broker.read("file", run, "result.json"):
                await asyncio.sleep(1)
        self.last_viewed = time.monotonic()
        while self.viewers or time.monotonic() - self.last_viewed < LINGER_S:
            await asyncio.sleep(0.5)


@contextlib.asynccontextmanager
async def sending(peer: web.WebSocketResponse, work: Awaitable[None]) -> AsyncIterator[None]:
    """Does `work` during the block. If that ends first, the WebSocket is closed."""

    async def work_and_close() -> None:
        try:
            await work
        except Exception as error:
            await peer.close()
            if not isinstance(error, ConnectionError):
                raise
        await peer.close()

    task = asyncio.create_task(work_and_close())
    try:
        yield
    finally:
        task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await task


async def serve(settings: Settings, listener: socket.socket, is_live: bool) -> None:
    console = Console(settings, listener.getsockname()[1])
    app = web.Application()
    app.on_response_prepare.append(console.add_headers)
    app.router.add_get("/follow", console.follow)
    app.router.add_get("/screen", console.show_screen)
    app.router.add_get("/{name:.*}", console.send_file)
    app.router.add_post("/{action:.*}", console.act)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.SockSite(runner, listener).start()
    print(f"{console.origin}/#{console.token}", flush=True)
    # A script that has started the console of one live run may wait for it to exit.
    await (console.outlast_run() if is_live and not sys.stdout.isatty() else asyncio.Event().wait())
