"""flood.py KIND COUNT: does one thing without end.

After COUNT times, it also prints without end, and takes the name "flooded".
The run's limits and deadline bound it.
"""

import contextlib
import itertools
import os
import socket
import sys
import threading

import edges
from wire import ask, question

HELD = []


def output(_):
    os.write(1, b"4111 1111 1111 1111 \x1b[2J sk-" * 4096)


def events(number):
    os.execv("/absent", ["x", str(number) * 100])


def connections(_):
    HELD.append(socket.create_connection(("ok.test", 5432)))
    if len(HELD) > 4200:
        HELD.pop().close()


def lookups(number):
    ask(question([b"n%d" % number, b"no" if number % 2 else b"ok", b"test"]))


def questions(number):
    peer = edges.ask()
    HELD.append(peer) if number < 20 else peer.recv(99)


def files(number):
    with open(f"/downloads/{number}", "wb") as file:
        file.write(bytes(65536))


def inodes(number):
    os.mkdir(f"/downloads/{number}")


def chatter():
    while True:
        output(0)


act, enough = globals()[sys.argv[1]], int(sys.argv[2])
for number in itertools.count():
    if number == enough:
        threading.Thread(target=chatter, daemon=True).start()
        with open("/proc/self/comm", "w") as name:
            name.write("flooded")
    with contextlib.suppress(OSError):
        act(number)
