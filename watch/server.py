"""The web server of `paddock watch`. supervisor/cli/watch.c starts it, and says with what."""

import contextlib
import hmac
import json
import os
import secrets
import socket
import struct
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

PAGE: dict[str, str] = globals()["FILES"]
LISTENER, EVENTS, BROKER = socket.socket(fileno=3), 5, socket.socket(fileno=6)
HOST = "127.0.0.1:%d" % LISTENER.getsockname()[1]
ORIGIN, TOKEN = f"http://{HOST}", secrets.token_urlsafe(24)
NOVNC = Path("/usr/share/novnc")
TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
BASE_POLICY = "default-src 'none'; base-uri 'none'; form-action 'none'"
PAGE_POLICY = (
    f"{BASE_POLICY}; script-src 'self'; style-src 'self'; connect-src 'self'; frame-src 'self';"
    " frame-ancestors 'none'"
)
# The frame decodes the payload's bytes. It has no origin, no token and no network.
FRAME_POLICY = (
    f"{BASE_POLICY}; sandbox allow-scripts; script-src {ORIGIN}; style-src {ORIGIN};"
    f" img-src data:; frame-ancestors {ORIGIN}"
)
MESSAGE_FAILED, MAX_READ, AFTER_END_S = 1, 1 << 20, 3

broker_lock = threading.Lock()
screens: dict[str, socket.socket] = {}


def ask(request: str) -> int | None:
    """The descriptor that came with the reply, -1 if none did, or None after a failure."""
    with broker_lock:
        BROKER.send(request.encode())
        reply, fds, _, _ = socket.recv_fds(BROKER, 256, 1)
    if struct.unpack_from("q", reply)[0] == MESSAGE_FAILED:
        return None
    return fds[0] if fds else -1


def read_status() -> Any:
    fd = ask("status")
    if fd is None:
        return None
    with open(fd) as file:
        return json.load(file)


def connect_screen() -> socket.socket | None:
    for attempt in range(2):
        fd = ask("socket")
        if fd is None:
            break
        screen = socket.socket(fileno=fd)
        screen.setblocking(True)
        # A virtual machine takes any connection, so only the server's greeting tells.
        with contextlib.suppress(ConnectionError):
            screen.connect(("127.0.0.1", 5900))
            if screen.recv(1, socket.MSG_PEEK):
                return screen
        screen.close()
        if not attempt:
            ask("screen")
    return None


class Handler(BaseHTTPRequestHandler):
    timeout = 30

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def begin(self, status: int, kind: str = "text/plain", policy: str = BASE_POLICY) -> None:
        self.send_response(status)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Security-Policy", policy)
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Referrer-Policy", "same-origin")
        self.send_header("Cache-Control", "no-store")
        if kind == TYPES[".js"]:
            self.send_header("Access-Control-Allow-Origin", "null")
        self.end_headers()

    def send_file(self, name: str) -> None:
        path = (NOVNC / name.removeprefix("novnc/")).resolve()
        if name in PAGE:
            data = PAGE[name].encode()
        elif (
            name.startswith("novnc/")
            and path.is_relative_to(NOVNC)
            and path.suffix == ".js"
            and path.is_file()
        ):
            data = path.read_bytes()
        else:
            return self.begin(404)
        self.begin(200, TYPES[path.suffix], FRAME_POLICY if name == "screen.html" else PAGE_POLICY)
        self.wfile.write(data)

    def send_state(self, offset: int) -> None:
        status, text = read_status(), os.pread(EVENTS, 8 * MAX_READ, offset)
        text = text[: text.rfind(b"\n") + 1]
        events = [json.loads(line) for line in text.splitlines()]
        self.begin(200, "application/json")
        state = {"status": status, "events": events, "offset": offset + len(text)}
        self.wfile.write(json.dumps(state).encode())

    def send_screen(self, name: str) -> None:
        screen = connect_screen()
        if not screen:
            return self.begin(502)
        screens[name] = screen
        try:
            self.begin(200, "application/octet-stream")
            while data := screen.recv(MAX_READ):
                self.wfile.write(data)
        finally:
            screens.pop(name).close()

    def do_GET(self) -> None:
        if self.headers["Host"] != HOST:
            return self.begin(403)
        self.send_file(self.path[1:] or "index.html")

    def do_POST(self) -> None:
        token = self.headers.get("X-Token", "").encode()
        from_page = (self.headers["Host"], self.headers.get("Origin", ORIGIN)) == (HOST, ORIGIN)
        if not from_page or not hmac.compare_digest(token, TOKEN.encode()):
            return self.begin(403)
        word, _, argument = self.path[1:].partition("/")
        body = self.rfile.read(min(int(self.headers.get("Content-Length", 0)), MAX_READ))
        if word == "state" and argument.isdecimal():
            self.send_state(int(argument))
        elif word == "screen":
            self.send_screen(argument)
        elif word == "input" and argument in screens:
            screens[argument].sendall(body)
            self.begin(200)
        elif word in ("stop", "approve", "deny", "take", "give"):
            self.begin(409 if ask(f"{word} {argument[:32]}") is None else 200)
        else:
            self.begin(404)


class Server(ThreadingHTTPServer):
    def handle_error(self, request: Any, client_address: Any) -> None:
        """A closed tab is no news."""


def main() -> None:
    server = Server(("", 0), Handler, bind_and_activate=False)
    server.socket = LISTENER
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(f"{ORIGIN}/#{TOKEN}", flush=True)
    while read_status():
        time.sleep(0.5)
    time.sleep(AFTER_END_S)


main()
