"""edges.py KIND SIZE: sends the gate something of that size, and prints whether it was served."""

import contextlib
import resource
import socket
import struct
import sys
import time

import calls
from wire import PROXY, hello, in_records, statuses, talk

HEAD = "GET / HTTP/1.1\r\nHost: ok.test\r\n"


def is_served(request):
    return statuses(talk(("ok.test", 80), request))[:1] == [200]


def head(size):
    return is_served(f"{HEAD}X: ".ljust(size - 4, "x") + "\r\n\r\n")


def headers(count):
    return is_served(HEAD + "X: x\r\n" * (count - 1) + "\r\n")


def client_hello(size):
    body = bytearray(hello("ok.test")[9:])
    at = 35 + body[34]
    at += 2 + int.from_bytes(body[at : at + 2], "big")
    at += 1 + body[at]
    extra = size - len(body) - 4
    body += struct.pack("!HH", 0x1234, extra) + bytes(extra)
    body[at : at + 2] = struct.pack("!H", len(body) - at - 2)
    record = b"\x16\x03\x01\0\0\x01" + size.to_bytes(3, "big") + body
    return talk(("ok.test", 443), in_records(record, 4096)).startswith("\x16")


def reply_after_a_pause(port, request, seconds):
    with socket.create_connection(("ok.test", port)) as peer, contextlib.suppress(OSError):
        peer.sendall(request[:9])
        time.sleep(seconds)
        peer.sendall(request[9:])
        return peer.recv(99)
    return b""


def slow_head(seconds):
    return b" 200 " in reply_after_a_pause(80, f"{HEAD}\r\n".encode(), seconds)


def slow_hello(seconds):
    return reply_after_a_pause(443, hello("ok.test"), seconds).startswith(b"\x16")


def body(size):
    return calls.status('{"model":"m","input":"'.ljust(size - 2, "x") + '"}') == 200


def nesting(depth):
    return calls.status('{"model":"m","x":%s}' % ("[" * (depth - 1) + "]" * (depth - 1))) == 200


def values(count):
    return calls.status('{"model":"m","x":[%s]}' % ",".join("0" * (count - 2))) == 200


def members(count):
    return calls.status("{%s}" % ",".join(f'"{n}":0' for n in range(count))) == 200


def connections(count):
    """Where descriptors are short, the limit is a sixth of them."""
    count -= 4096 - min(4096, (resource.getrlimit(resource.RLIMIT_NOFILE)[1] - 512) // 6)
    held = []
    with contextlib.suppress(OSError):
        while len(held) < count and (peer := socket.create_connection(("ok.test", 5432))).recv(9):
            held.append(peer)
    return len(held) == count


def ask():
    peer = socket.create_connection(PROXY)
    peer.sendall(b"POST /ask HTTP/1.1\r\nHost: agent-proxy\r\nContent-Length: 1\r\n\r\n?")
    return peer


def held_bodies(total):
    """The gate makes room for a body when it invites it."""
    peers = {
        size: socket.create_connection(PROXY)
        for size in (2**27, 2**27 - 9, total - 2**28 + 9)
    }
    head = "POST /ask HTTP/1.1\r\nHost: agent-proxy\r\nExpect: 100-continue\r\nContent-Length: %d"
    return all(
        peer.send(f"{head % size}\r\n\r\n".encode()) and b" 100 " in peer.recv(99)
        for size, peer in peers.items()
    )


def questions(count):
    return all(b" 200 " in ask().recv(99) for _ in range(count))


def open_questions(count):
    """Each waits for its timeout, or is refused at once."""
    return all(b" 403 " in peer.recv(99) for peer in [ask() for _ in range(count)])


if __name__ == "__main__":
    print(globals()[sys.argv[1]](int(sys.argv[2])))
