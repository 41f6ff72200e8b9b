"""The gate beside Squid and a direct connection, with the same allowlist."""

import resource
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

from harness import BUILD, living_processes, wait_until
from measure import PADDOCK, interleave, memory_mb, need, report

TRAFFIC, TARGET = str(BUILD / "traffic"), "site.test:9443"
SANDBOX = [PADDOCK, "run", "-q", "--cpus", "2", "--allow", TARGET, "--mount", f"{TRAFFIC}:/traffic"]
SANDBOX += ["--resolve", "site.test=127.0.0.1", "/traffic"]
PATHS = {
    "direct": ([TRAFFIC], ["127.0.0.1", "9443"]),
    "Squid": ([TRAFFIC], ["127.0.0.1", "3128", TARGET]),
    "gate, CONNECT": (SANDBOX, ["agent-proxy", "3128", TARGET]),
    "gate, transparent": (SANDBOX, TARGET.split(":")),
}
SET_LOOPBACK_ROUTE = "ip route replace local 127.0.0.1 dev lo table local".split()
SQUID = """
http_port 127.0.0.1:3128
acl sites dstdomain site.test
acl ports port 9443
http_access allow sites ports
http_access deny all
hosts_file {0}/hosts
dns_nameservers 127.0.0.1
cache deny all
access_log none
cache_log /dev/null
pid_filename none
pinger_enable off
max_filedescriptors 8192
"""


@contextmanager
def server(command, port):
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: socket.socket().connect_ex(("127.0.0.1", port)) == 0)
            yield process
        finally:
            process.kill()


def client(path, mode, count):
    return [*PATHS[path][0], mode, str(count), *PATHS[path][1]]


def figures(mode, count):
    def case(path):
        command = client(path, mode, count)
        return lambda: float(subprocess.check_output(command, stdin=subprocess.DEVNULL))

    return interleave({path: case(path) for path in PATHS}, 9)


def peak_while_holding(path, count, find_pid):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(client(path, "hold", count), **pipes) as holder:
        assert holder.stdout.readline() == b"open\n"
        memory = memory_mb(find_pid(), "Rss")
        holder.communicate(b"\n")
    assert holder.returncode == 0
    return [memory]


def find_gate():
    return living_processes(lambda status: status["Name"] == "paddock-gate")[0]


def congestion_controls():
    """The host's default, and CUBIC. BBR's pacing slows even a direct download on loopback."""
    settings = Path("/proc/sys/net/ipv4")
    default = (settings / "tcp_congestion_control").read_text().strip()
    available = (settings / "tcp_available_congestion_control").read_text().split()
    return sorted({default, "cubic"} & {*available})


def run(folder):
    resource.setrlimit(
        resource.RLIMIT_NOFILE, (8192, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    )
    folder.chmod(0o755)
    (folder / "hosts").write_text("127.0.0.1 site.test\n")
    (folder / "squid.conf").write_text(SQUID.format(folder))
    squid_command = [need("squid"), "-N", "-n", "paddockbench", "-f", folder / "squid.conf"]
    with server([TRAFFIC, "serve", "9443"], 9443), server(squid_command, 3128) as squid:
        for count in [10, 2000]:
            memory = {
                "Squid": peak_while_holding("Squid", count, lambda: squid.pid),
                "gate": peak_while_holding("gate, CONNECT", count, find_gate),
            }
            report(f"Resident memory with {count} open tunnels", "MB", memory, "Squid")
        report("Connection, first byte and close", "µs", figures("dial", 1000), "Squid")
        for algorithm in congestion_controls():
            subprocess.run([*SET_LOOPBACK_ROUTE, "congctl", algorithm], check=True)
            speeds = figures("pull", 1024)
            for base in ["Squid", "direct"]:
                report(f"Download of 1 GB from a server with {algorithm}", "MB/s", speeds, base)
