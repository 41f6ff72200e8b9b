"""Takes the X server's place. It gives false greetings and pictures, and then a true one."""

import contextlib
import os
import socket
import struct
import time

BLUE = b"\xff\0\0\0"
QUERY_EXTENSION, GET_IMAGE, DAMAGE = 98, 73, 0x8F
QUERY_VERSION, CREATE = (DAMAGE, 0), (DAMAGE, 1)


def greeting(width=8, height=8, vendor=0, screens=1):
    head = struct.pack("<4I2H8B4x", 0, 1 << 21, 0x1FFFFF, 0, vendor, 65535, screens, *[0] * 7)
    screen = struct.pack("<5I2H16x", 1, 0, 0, 0, 0, width, height) * screens
    return struct.pack("<Bx3H", 1, 11, 0, len(head + screen) // 4) + head + screen


def serve(peer, hello, picture):
    stream = peer.makefile("rb")
    stream.read(12)
    peer.sendall(hello)
    for number in range(1, 99):
        code, detail, length = struct.unpack("<BBH", stream.read(4))
        stream.read(4 * length - 4)
        if code == QUERY_EXTENSION or (code, detail) == QUERY_VERSION:
            peer.sendall(struct.pack("<BxHI3B21x", 1, number, 0, 1, DAMAGE, 91))
        elif (code, detail) == CREATE:
            peer.sendall(struct.pack("<BxH28x", 91, number))
        elif code == GET_IMAGE:
            peer.sendall(struct.pack("<BxHI24x", 1, number, len(picture) // 4) + picture)
            return time.sleep(0.3)


os.system("pkill -KILL -x Xvfb")
while True:
    with contextlib.suppress(OSError):
        server = socket.create_server(("127.0.0.1", 6000))
        break
for hello, picture in [
    (b"\1\0\x0b\0\0\0\0\0", b""),
    (greeting(screens=0), b""),
    (greeting(vendor=60000), b""),
    (greeting(), BLUE),
    (greeting(0, 0), b""),
    (greeting(65535, 65535), BLUE * 64),
    (greeting(), BLUE * 64),
]:
    with server.accept()[0] as peer, contextlib.suppress(OSError, struct.error):
        serve(peer, hello, picture)
print("served")
