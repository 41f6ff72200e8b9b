"""Start to teardown, and the memory of an idle run."""

import subprocess
from pathlib import Path

from harness import BUILD
from measure import PADDOCK, children, interleave, memory_mb, need, report, timed


def bubblewrap():
    links = [
        word for name in ["lib", "lib64", "bin"] for word in ["--symlink", f"usr/{name}", name]
    ]
    files = ["--ro-bind", "/usr", "/usr", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
    return [need("bwrap"), "--unshare-all", "--die-with-parent", *links, *files, "/usr/bin/true"]


def idle_memory(*flags, script="echo; read line"):
    command = [PADDOCK, "run", "-q", *flags, "sh", "-c", script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        return memory_mb(run.pid), sum(map(memory_mb, [run.pid, *children(run.pid)]))


def run(folder):
    has_v1 = Path("/sys/fs/cgroup/memory").exists()
    cases = {
        "floor.c": [BUILD / "floor", *(["tasks"] if has_v1 else [])],
        "bubblewrap": bubblewrap(),
        "paddock code": [PADDOCK, "run", "-q", "true"],
        "paddock browser": [PADDOCK, "run", "-q", "-p", "browser", "true"],
    }
    samples = interleave({name: timed(command) for name, command in cases.items()}, 100, 0.05)
    report("Start to teardown of `true`", "ms", samples, "bubblewrap")
    print("\nIdle run, PSS: supervisor %.2f MB; with its helpers %.2f MB" % idle_memory())
