"""Start to teardown for an ordinary user. The measuring process is that user's too."""

import json
import os
import subprocess
import sys

import peers
from laptop import Laptop
from measure import PADDOCK, interleave, report, timed

MEASURE = "import bench_rootless, sys; bench_rootless.measure(sys.argv[1])"


def measure(commands):
    cases = {name: timed(command) for name, command in json.loads(commands).items()}
    title = "Start to teardown of `true` without root, in cgroups that were delegated by hand"
    report(title, "ms", interleave(cases, 100, 0.05), "bubblewrap")


def run(folder):
    laptop = Laptop(folder)
    try:
        crun = peers.crun_bundle(folder / "crun", "--rootless")
        laptop.adopt(also=folder)
        laptop.administer(peers.HIDE_HYBRID)
        laptop.joined = [group for group in laptop.joined if "unified" not in group.parts]
        paddock = [PADDOCK, "run", "-q"]
        commands = {
            "bubblewrap": peers.bubblewrap(),
            "crun": crun,
            "paddock": [*paddock, "true"],
            "paddock, with an allowlist": [*paddock, "--allow=a.test", "true"],
        }
        words = [sys.executable, "-B", "-c", MEASURE, json.dumps(commands, default=str)]
        env = {**laptop.env, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        subprocess.run([*laptop.as_user(), *words], env=env, check=True)
    finally:
        laptop.close()
