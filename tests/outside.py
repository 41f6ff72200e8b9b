"""Clients that drive a sandbox's browser from outside, and what the mock store gives them."""

import base64
import hashlib
import json
import os
import socket
import struct
import subprocess
from urllib.parse import urlsplit

from harness import AS_CALLER, REPO

INVOICE = b"%PDF-1.4\n" + bytes(index % 251 for index in range(300000))
SESSION = "session-7f3a9c2e41"
UPLOAD = bytes(range(256)) * 300
RECEIVED = f"my order.bin {hashlib.sha256(UPLOAD).hexdigest()}"
IMPOSTOR = ("--cdp", "--browser", REPO / "tests/payloads/impostor/browser")
GUID = "01234567-89ab-cdef-0123-456789abcdef"
INCOMING = f"/downloads/.incoming-0/{GUID}"
SHOPPING = """
const page = await browser.newPage();
await logIn(page);
await page.setInputFiles("#file", "my order.bin");
await (await download(page, "#invoice")).saveAs("invoice.pdf");
return page.innerText("#sum");"""


def open_browser(paddock, net, *flags, **options):
    return paddock.open("--cdp", "--allow=ok.test", "--ca-file", net.ca, *flags, **options)


def playwright(address, script, folder, node="node", env={}, timeout=100):
    done = subprocess.run(
        [
            *AS_CALLER,
            "env",
            "-C",
            folder,
            node,
            REPO / "tests/clients/playwright.js",
            address,
            script,
        ],
        **{"env": {**os.environ, **env}, "capture_output": True, "timeout": timeout},
    )
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)


def read_frame(file):
    if not (head := file.read(2)) or head[0] & 15 == 8:
        raise EOFError
    size = head[1] & 127
    if size > 125:
        size = int.from_bytes(file.read(2 if size == 126 else 8), "big")
    return file.read(size)


class Cdp:
    """A client that sends each command by hand."""

    def __init__(self, address):
        url = urlsplit(address)
        self.socket = socket.create_connection((url.hostname, url.port), timeout=60)
        self.file, self.events, self.last_id = self.socket.makefile("rb"), [], 0
        key = base64.b64encode(os.urandom(16)).decode()
        self.socket.sendall(
            f"GET {url.path} HTTP/1.1\r\nHost: x\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
            f"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: {key}\r\n\r\n".encode()
        )
        if b" 101 " not in (status := self.file.readline()):
            raise ConnectionError(status + self.file.read())
        while self.file.readline().strip():
            pass

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.file.close()
        self.socket.close()

    def send(self, method, session=None, **params):
        self.last_id += 1
        command = {"id": self.last_id, "method": method, "params": params}
        text = json.dumps(command | ({"sessionId": session} if session else {})).encode()
        self.socket.sendall(struct.pack("!BBQI", 0x81, 0xFF, len(text), 0) + text)

    def call(self, method, session=None, **params):
        self.send(method, session, **params)
        while (message := json.loads(read_frame(self.file))).get("id") != self.last_id:
            self.events.append(message)
        return message.get("result", message.get("error"))

    def event(self, method, **wanted):
        while True:
            for message in self.events:
                if message.get("method") == method and wanted.items() <= message["params"].items():
                    self.events.remove(message)
                    return message["params"]
            self.events.append(json.loads(read_frame(self.file)))

    def new_page(self):
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        return self.call("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]

    def evaluate(self, page, expression):
        options = {"returnByValue": True, "awaitPromise": True, "userGesture": True}
        reply = self.call("Runtime.evaluate", page, expression=expression, **options)
        return reply["result"].get("value")

    def save(self, page, name, text):
        """Has the page offer a download."""
        link = (
            f"{{ href: URL.createObjectURL(new Blob([{json.dumps(text)}])), download: '{name}' }}"
        )
        self.evaluate(page, f"Object.assign(document.createElement('a'), {link}).click()")

    def emit(self, method, **params):
        """Has the impostor send an event."""
        self.call("Impostor.emit", event={"method": method, "params": params})

    def finish_download(self, folder, name, **changes):
        """Has the impostor report the file INCOMING, and returns what the client hears."""
        self.call("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(folder))
        self.emit("Browser.downloadWillBegin", guid=GUID, suggestedFilename=name)
        ending = {"guid": GUID, "state": "completed", "filePath": INCOMING, **changes}
        self.emit("Browser.downloadProgress", **ending)
        return self.event("Browser.downloadProgress")
