"""Helpers for payloads that speak to the gate byte by byte."""

import errno
import socket
import ssl
import struct

PROXY = ("agent-proxy", 3128)


def talk(address, *pieces):
    """All that comes back until the connection ends, or the name of the error."""
    try:
        with socket.create_connection(address, 20) as peer:
            peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for piece in pieces:
                peer.sendall(piece if isinstance(piece, bytes) else piece.encode())
            try:
                peer.shutdown(socket.SHUT_WR)
            except OSError as error:
                if error.errno != errno.ENOTCONN:  # An early reset, which the read reports.
                    raise
            return peer.makefile("rb").read().decode("latin-1")
    except OSError as error:
        return errno.errorcode.get(error.errno, type(error).__name__)


def statuses(reply):
    return [int(part[:3]) for part in reply.split("HTTP/1.1 ")[1:]]


def connect_status(target):
    return statuses(talk(PROXY, b"CONNECT " + target + b" HTTP/1.1\r\n\r\n"))[0]


def hello(name):
    sent = ssl.MemoryBIO()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    try:
        context.wrap_bio(ssl.MemoryBIO(), sent, server_hostname=name).do_handshake()
    except ssl.SSLWantReadError:
        return sent.read()


def in_records(record, size):
    parts = [record[at : at + size] for at in range(5, len(record), size)]
    return b"".join(record[:3] + struct.pack("!H", len(part)) + part for part in parts)


def question(labels, kind=1):
    name = b"".join(bytes([len(label)]) + label for label in labels)
    return struct.pack("!6H", 7, 0x100, 1, 0, 0, 0) + name + struct.pack("!BHH", 0, kind, 1)


def ask(query, kind=socket.SOCK_DGRAM):
    """The code and the number of records in the stub's answer."""
    with socket.socket(type=kind) as peer:
        peer.settimeout(20)
        peer.connect((socket.gethostbyname(PROXY[0]), 53))
        frame = struct.pack("!H", len(query)) if kind == socket.SOCK_STREAM else b""
        peer.send(frame + query)
        answer = peer.recv(512)[len(frame) :]
        return [answer[3] & 15, answer[7]]
