"""Fuzzes the named targets, or all, side by side, and prints what each covers.

FUZZ_SECONDS is the CPU time for each. With FUZZ_KEEP=1, the kept corpus becomes the least that
covers as much.
"""

import ast
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import corpus

REPO = corpus.HERE.parent.parent
WORK = REPO / "build/fuzzing"
LITERAL = re.compile(r'"((?:[^"\\\n]|\\.)*)"')


def parsers(target):
    comment = (corpus.HERE / f"targets/{target}.c").read_text().split("*/")[0]
    return re.findall(r"\S+\.c", comment)


def literals(paths):
    found = (text for path in paths for text in LITERAL.findall(path.read_text()))
    return {
        text.encode().decode("unicode_escape", "ignore").encode("latin-1", "ignore")
        for text in found
    }


def seeds():
    """Each string and each constant object in the tests, and each JSON file of the project."""
    found = literals(REPO.glob("tests/unit/*.c"))
    for path in REPO.glob("tests/e2e/*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            try:
                value = ast.literal_eval(node) if isinstance(node, (ast.Constant, ast.Dict)) else ""
                text = value if isinstance(value, (str, bytes)) else json.dumps(value)
                found.add(text if isinstance(text, bytes) else text.encode())
            except (ValueError, TypeError):
                pass
    files = [
        *REPO.glob("profiles/*.json"),
        *REPO.glob("profiles/seccomp/*"),
        *REPO.glob("examples/*/*.json"),
    ]
    return sorted({*found, *(path.read_bytes()[:8192] for path in files)})


def write_dictionary(target, path):
    texts = literals(
        [corpus.HERE / f"targets/{target}.c", *(REPO / name for name in parsers(target))]
    )
    words = {word for text in texts for word in [text, *text.split()] if 1 < len(word) < 40}
    words |= {
        b'"%s":' % word for word in words if target in ("profile", "seccomp", "streams", "take")
    }
    path.write_text(
        "".join('"%s"\n' % "".join(f"\\x{byte:02x}" for byte in word) for word in sorted(words))
    )


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def fuzz(target, seconds):
    folder = WORK / target
    corpus.unpack(corpus.read(target), folder)
    write_dictionary(target, WORK / f"{target}.dict")
    flags = ["-max_len=8192", "-print_final_stats=1"]
    flags += [f"-dict={WORK}/{target}.dict", f"-artifact_prefix={WORK}/{target}-"]
    with open(WORK / f"{target}.log", "w+", errors="replace") as log:
        process = subprocess.Popen(
            [REPO / f"build/libfuzzer/fuzz/{target}", *flags, folder, WORK / "seeds"], stderr=log
        )
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            if cpu_seconds(process.pid) >= seconds:
                os.kill(process.pid, signal.SIGUSR1)
            time.sleep(1)
        _, status, usage = ended
        log.seek(0)
        runs = re.findall(r"number_of_executed_units: (\d+)", log.read())
    return status, int(runs[-1]) if runs else 0, usage.ru_utime + usage.ru_stime


def keep(target):
    with tempfile.TemporaryDirectory() as least:
        merge = [
            REPO / f"build/libfuzzer/fuzz/{target}",
            "-merge=1",
            "-use_counters=0",
            least,
            WORK / target,
            WORK / "seeds",
        ]
        subprocess.run(merge, check=True, capture_output=True)
        corpus.write(target, [path.read_bytes() for path in Path(least).iterdir()])


def coverage(target):
    program, profile = REPO / f"build/coverage/fuzz/{target}", WORK / f"{target}.profile"
    env = {**os.environ, "LLVM_PROFILE_FILE": f"{profile}.raw"}
    subprocess.run(
        [program, "-runs=0", WORK / target, WORK / "seeds"], env=env, capture_output=True
    )
    subprocess.run(["llvm-profdata", "merge", "-o", profile, f"{profile}.raw"], check=True)
    export = [
        "llvm-cov",
        "export",
        "-summary-only",
        program,
        f"-instr-profile={profile}",
        *parsers(target),
    ]
    return json.loads(subprocess.check_output(export, cwd=REPO))["data"][0]["totals"]["lines"]


def main():
    targets, seconds = sys.argv[1:] or corpus.TARGETS, int(os.environ.get("FUZZ_SECONDS", 1200))
    corpus.unpack(seeds(), WORK / "seeds", "seed")
    with ThreadPoolExecutor(len(targets)) as pool:
        outcomes = [*pool.map(lambda target: fuzz(target, seconds), targets)]
    print(f"{'':10}{'inputs':>12}{'CPU s':>8}{'lines':>8}{'covered':>9}")
    for target, (status, runs, used) in zip(targets, outcomes):
        if os.environ.get("FUZZ_KEEP") and not status:
            keep(target)
        lines, finding = coverage(target), f"  see {WORK}/{target}.log" if status else ""
        print(
            f"{target:10}{runs:12,}{used:8.0f}{lines['count']:8}{lines['percent']:8.1f}%{finding}"
        )
    sys.exit(any(status for status, _, _ in outcomes))


main()
