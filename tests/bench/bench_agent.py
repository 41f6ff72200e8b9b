"""A task of 20 steps inside and outside, and an exec beside a start."""

import json
import os
import subprocess

from harness import REPO
from internet import Internet
from measure import PADDOCK, interleave, need, report, timed

API = {"host": "http://api.openai.com", "base_path": "/script"}
TASK = {"model": "m", "url": "http://ok.test/stage", "task": "Type"}
STEPS = [
    [{"type": "click", "button": "left", "x": 20, "y": 20}, {"type": "type", "text": "a"}]
] * 20


def outside(folder):
    """The same agent on a screen of its own, as an ordinary user, in a folder that it can read."""
    settings = {**TASK, "network": {"allow": ["http://ok.test"]}, "api": {**API, "variable": "KEY"}}
    (folder / "agent.json").write_text(json.dumps(settings))
    subprocess.run(["cp", "-R", REPO / "agent", folder], check=True)
    script = (
        "{ Xvfb -screen 0 1290x810x24 -terminate -displayfd 3 3>&1 2>/dev/null & } | "
        "{ read n; DISPLAY=:$n node agent/dist/main.js agent.json; }"
    )
    user = [need("setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups", "--reset-env"]
    env = [f"HOME={folder}", "KEY=key", "PADDOCK_BROWSER=/usr/bin/chromium"]
    return [*user, "env", "-C", folder, *env, "sh", "-c", script]


def run(folder):
    os.environ["KEY"] = "a-mock-key"
    (folder / "home").mkdir()
    os.chown(folder / "home", 65534, 65534)
    folder.chmod(0o755)
    with Internet(folder) as net:
        (net.folder / "steps.json").write_text(json.dumps(STEPS))
        profile = {
            "extends": "agent",
            "agent": TASK,
            "apis": [{**API, "kind": "openai", "key": {"env": "KEY"}}],
        }
        (folder / "profile.json").write_text(json.dumps(profile))
        inside = [
            PADDOCK,
            "run",
            "-q",
            "-p",
            folder / "profile.json",
            "--allow",
            "http://ok.test",
            "--cpus",
            "2",
        ]
        cases = {"outside": timed(outside(folder / "home")), "paddock": timed(inside)}
        report("A task of 20 steps", "ms", interleave(cases, 3), "outside")
    subprocess.run(
        [PADDOCK, "run", "-d", "--id", "idle", "sleep", "99"], stdout=subprocess.DEVNULL, check=True
    )
    cases = {
        "run": timed([PADDOCK, "run", "-q", "true"]),
        "exec": timed([PADDOCK, "exec", "idle", "true"]),
    }
    report("A round trip of `true`", "ms", interleave(cases, 60, 0.02), "run")
    subprocess.run([PADDOCK, "kill", "idle"], check=True)
