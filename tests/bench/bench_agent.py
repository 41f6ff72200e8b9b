"""A task of 20 steps inside and outside, the input of a long task, and an exec beside a start."""

import json
import os
import re
import statistics
import subprocess

from harness import REPO
from internet import Internet
from measure import PADDOCK, interleave, need, report, timed

API = {"host": "http://api.openai.com", "base_path": "/script"}
TASK = {"model": "m", "provider": "openai", "url": "http://ok.test/stage", "task": "Type"}
STEP = [{"type": "click", "button": "left", "x": 20, "y": 20}, {"type": "type", "text": "a"}]
MODELS = {"openai": "m", "anthropic": "claude-m", "gemini": "gemini-m"}
# The agent drops screenshots once in this many calls, so a figure is the mean of as many.
CYCLE = 6
IMAGE_TOKENS = 1600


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


def inside(folder, provider):
    profile = {
        "extends": "agent",
        "agent": {**TASK, "model": MODELS[provider], "provider": provider},
        "apis": [{**API, "kind": provider, "key": {"env": "KEY"}}],
        "budget": {"turns": 110},
    }
    (folder / "profile.json").write_text(json.dumps(profile))
    return [
        PADDOCK,
        "run",
        "-q",
        "-p",
        folder / "profile.json",
        "--allow=http://ok.test",
        "--cpus=2",
    ]


def estimated_tokens(request):
    text, images = re.subn(r"iVBORw0KGgo[^\"]*", "", request)
    return len(text) / 4 + images * IMAGE_TOKENS


def report_input(folder, net):
    (net.folder / "steps.json").write_text(json.dumps([STEP] * 103))
    print(f"\nA call's input in estimated tokens, as the mean of {CYCLE} calls")
    print(f"  {'':34}{'step 10':>10}{'step 50':>10}{'step 100':>10}  ratio of 100 to 10")
    for provider in MODELS:
        (net.folder / "calls.jsonl").unlink()
        timed(inside(folder, provider))()
        sizes = [*map(estimated_tokens, (net.folder / "calls.jsonl").read_text().splitlines())]
        means = [statistics.mean(sizes[step - 2 :][:CYCLE]) for step in (10, 50, 100)]
        figures = "".join(f"{mean:10.0f}" for mean in means)
        print(f"  {provider:34}{figures}  {means[-1] / means[0]:.2f}", flush=True)


def run(folder):
    os.environ["KEY"] = "a-mock-key"
    (folder / "home").mkdir()
    os.chown(folder / "home", 65534, 65534)
    folder.chmod(0o755)
    with Internet(folder) as net:
        (net.folder / "steps.json").write_text(json.dumps([STEP] * 20))
        cases = {
            "outside": timed(outside(folder / "home")),
            "paddock": timed(inside(folder, "openai")),
        }
        report("A task of 20 steps", "ms", interleave(cases, 3), "outside")
        modes = ["off", "always"]
        cases = {mode: timed([*inside(folder, "openai"), f"--record={mode}"]) for mode in modes}
        report("That task with --record", "ms", interleave(cases, 7), "off")
        report_input(folder, net)
    subprocess.run(
        [PADDOCK, "run", "-d", "--id", "idle", "sleep", "99"], stdout=subprocess.DEVNULL, check=True
    )
    cases = {
        "run": timed([PADDOCK, "run", "-q", "true"]),
        "exec": timed([PADDOCK, "exec", "idle", "true"]),
    }
    report("A round trip of `true`", "ms", interleave(cases, 60, 0.02), "run")
    subprocess.run([PADDOCK, "kill", "idle"], check=True)
