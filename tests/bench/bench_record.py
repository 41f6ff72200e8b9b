"""The cost of redaction, of collection, and of recording programs."""

import random
import shutil
import subprocess
import time

from harness import BUILD, parts_of
from measure import PADDOCK, interleave, memory_mb, report, timed

LOOP = "s=$(date +%s%N); for i in $(seq 1000); do /bin/true; done; echo $(($(date +%s%N) - s))"


def write_log(path, megabytes):
    seeded = random.Random(1)
    words = "request served user session passed basket checkout because task skipped page".split()
    lines = [
        f"2026-03-14T12:{seeded.randint(10, 59)}:07.{seeded.randint(100, 999)}Z"
        f" INFO {' '.join(seeded.sample(words, 5))} id={seeded.getrandbits(64):016x} status=200"
        f' path="/items/{seeded.randint(1, 99999)}" ms={seeded.randint(1, 5000)}\n'
        for _ in range(10000)
    ]
    block = "".join(lines).encode()[: 1 << 20]
    path.write_bytes(block * megabytes)


def filtering(folder):
    write_log(folder / "log", 256)
    sandbox = [PADDOCK, "run", "-q", "--cpus", "2", "--mount", f"{folder}/log:/log"]
    cases = {
        "cat | cat": ["/bin/sh", "-c", f"cat {folder}/log | cat"],
        "paddock": [*sandbox, "cat", "/log"],
    }
    speeds = {name: lambda once=timed(command): 256_000 / once() for name, command in cases.items()}
    report("256 MB of log text", "MB/s", interleave(speeds, 5), "cat | cat")
    script = "echo >&2; read x; for i in 1 2 3 4; do cat /log; done; echo >&2; read x"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen([*sandbox, "sh", "-c", script], bufsize=0, **pipes) as run:
        for moment in ["before", "after"]:
            run.stderr.readline()
            print(f"  Paddock {moment} 1 GB: {sum(map(memory_mb, parts_of(run.pid))):.2f} MB")
            run.stdin.write(b"\n")


def collecting(folder):
    source = "/dev/shm/paddock-bench"
    fill = "head -c 1G /dev/zero >"

    def with_paddock():
        flags = ["--memory", "2g", "--max-download", "1g", "--keep", "big", "--out", folder / "out"]
        command = [PADDOCK, "run", "-q", *flags, "sh", "-c", f"{fill}/downloads/big; echo"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as run:
            run.stdout.readline()
            start = time.perf_counter()
        elapsed = (time.perf_counter() - start) * 1000
        assert run.returncode == 0
        shutil.rmtree(folder / "out")
        return elapsed

    def by_hand():
        elapsed = timed(["/bin/sh", "-c", f"cp {source} {folder}/big; sha256sum {folder}/big"])()
        (folder / "big").unlink()
        return elapsed

    subprocess.run(
        f"mount -t tmpfs -o size=2g none /dev/shm; {fill}{source}", shell=True, check=True
    )
    samples = interleave({"cp and sha256sum": by_hand, "paddock": with_paddock}, 3)
    subprocess.run(["umount", "/dev/shm"], check=True)
    report("Collection of 1 GB", "ms", samples, "cp and sha256sum")


def recording():
    def case(*launcher):
        env = {"PATH": "/usr/bin:/bin"}
        command = [*launcher, "env", "-i", *map("=".join, env.items()), "sh", "-c", LOOP]
        return lambda: int(subprocess.check_output(command, stdin=subprocess.DEVNULL)) / 1e6

    cases = {
        "outside": case(BUILD / "allow-all"),
        "paddock": case(PADDOCK, "run", "-q", "--cpus", "2"),
    }
    report("A loop of 1,000 programs", "ms", interleave(cases, 15), "outside")


def run(folder):
    filtering(folder)
    collecting(folder)
    recording()
