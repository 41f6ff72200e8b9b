"""Ten times the rules, files, log and connections, and what that does to time and memory."""

import resource
import statistics
import subprocess

from harness import PYTHON
from measure import PADDOCK, interleave, need, timed

CONNECT = """
import socket, sys
held = [socket.create_connection(("a.test", 9000)) for _ in range(int(sys.argv[1]))]
assert all(peer.recv(1) for peer in held)"""
SERVE = """
import socket
server, held = socket.create_server(("127.0.0.1", 9000), backlog=4096), []
while True:
    held.append(server.accept()[0])
    held[-1].send(b"x")
    held = held[-3000:]"""


def rules(folder, count):
    (folder / f"{count}").write_text("".join(f"host{n}.test\n" for n in range(count)))
    return ["--allow-file", folder / f"{count}", "getent", "hosts", "host0.test"]


def files(folder, count):
    script = f"seq {count} | split -l1 -a4 - /downloads/"
    return ["--max-download=1g", "--keep=*", "--out", folder / "out", "sh", "-c", script]


def log(folder, megabytes):
    (folder / "log.json").write_text('{"limits": {"log": "1g"}}')
    return ["-p", folder / "log.json", "sh", "-c", f"yes a line of a log | head -c {megabytes}M"]


def connections(_, count):
    return ["--allow=tcp://a.test:9000", "--resolve=a.test=127.0.0.1", PYTHON, "-c", CONNECT, count]


def measured(folder, flags):
    """The milliseconds, and the peak resident MB of the largest process."""
    once = timed([need("time"), "-f%M", "-o", folder / "peak", PADDOCK, "run", "-q", *flags])
    return lambda: (once(), int((folder / "peak").read_text()) / 1024)


def run(folder):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    server = subprocess.Popen([PYTHON, "-c", SERVE])
    print(
        f"\n{'Ten times the work':20}{'ms':>8}{'ms':>8}{'ratio':>8}{'MB':>8}{'MB':>8}{'ratio':>8}"
    )
    for work, usual in [(rules, 5000), (files, 300), (log, 10), (connections, 250)]:
        cases = {size: measured(folder, work(folder, size)) for size in (usual, usual * 10)}
        small, large = ([*map(statistics.median, zip(*s))] for s in interleave(cases, 5).values())
        figures = "".join(f"{a:8.1f}{b:8.1f}{b / a:8.1f}" for a, b in zip(small, large))
        print(f"{usual:6} {work.__name__:13}{figures}", flush=True)
    server.kill()
    server.wait()
