"""A browser from a pool beside one that is launched outside, and what shortens a launch."""

import json
import subprocess
import time

import paddock as sdk
import peers
from harness import REPO
from internet import Internet
from measure import interleave, need, report

URL = "http://ok.test/store"
LIMITS = {"cpus": 2, "memory": "2g", "pids_limit": 1024}
MOUNTS = {REPO / "tests/payloads": "/app", REPO / "node_modules": "/node_modules"}


def taking(folder):
    """One Playwright, which is running already, does each case. Refills are not timed."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    options = {"cdp": True, "allow": "http://ok.test", **LIMITS}

    def load(**order):
        print(json.dumps({"url": URL, **order}), file=client.stdin, flush=True)
        return float(client.stdout.readline())

    def through(start, **order):
        began = time.perf_counter()
        with start() as box:
            elapsed = (time.perf_counter() - began) * 1000 + load(address=box.cdp_url, **order)
        for pool in [full, shell]:
            pool.wait()
        return elapsed

    with (
        peers.limited(2, 2 << 30, 1024) as limits,
        subprocess.Popen(
            [*limits, *peers.as_a_user(folder), "node", "app/first-page.js"], **pipes
        ) as client,
        sdk.Pool(size=2, **options) as full,
        sdk.Pool(size=2, browser=need("chromium-headless-shell"), **options) as shell,
    ):
        cases = {
            "launched outside": load,
            "paddock.open": lambda: through(lambda: sdk.open(**options)),
            "pool, a new context": lambda: through(full.take),
            "pool, its first tab": lambda: through(full.take, usesFirstTab=True),
            "pool of headless shells, a new context": lambda: through(shell.take),
        }
        report("Chromium, to the first page", "ms", interleave(cases, 15, 0.3), "launched outside")


def launching(folder):
    """Each launch has a fresh sandbox. Copying the prepared profile in is not timed."""

    def launch(prepare=lambda box: None, mount={}, **options):
        options |= {"profile": "browser", "allow": "http://ok.test", **LIMITS}
        with sdk.open(mount=MOUNTS | mount, **options) as box:
            prepare(box)
            order = json.dumps({"url": URL, "profile": "/tmp/profile"})
            done = box.exec("node /app/first-page.js", input=order)
            assert done.ok, done.stderr
            if not (folder / "profile").exists():
                box.save("/tmp/profile", folder)
            return float(done.stdout)

    (folder / "empty").mkdir()
    launch()
    cases = {
        "Chromium": launch,
        "the headless shell": lambda: launch(browser=need("chromium-headless-shell")),
        "Chromium, a prepared profile": lambda: launch(
            lambda box: box.put(folder / "profile", "/tmp")
        ),
        "Chromium, no font cache": lambda: launch(
            mount={folder / "empty": "/var/cache/fontconfig"}
        ),
    }
    report("A launch inside, to the first page", "ms", interleave(cases, 15, 0.3), "Chromium")


def run(folder):
    with Internet(folder):
        taking(folder)
        launching(folder)
