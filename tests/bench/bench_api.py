"""What the gate adds to a call to a model, on a warm connection."""

import json
import os
import subprocess

from harness import PAYLOADS, PYTHON, REPO
from internet import Internet
from measure import PADDOCK, interleave, report

ENTRY = {
    "host": "api.openai.com",
    "kind": "openai",
    "key": {"env": "OPENAI_API_KEY"},
    "store": False,
}


def run(folder):
    with Internet(folder) as net:
        profile = {
            "apis": [ENTRY],
            "network": {"ca_file": net.ca},
            "budget": {"turns": 9999, "tokens": 1e9},
        }
        (folder / "profile.json").write_text(json.dumps(profile))
        commands = {
            "direct": [PYTHON, REPO / "tests/payloads/timing.py"],
            "gate": [
                PADDOCK,
                "run",
                "-q",
                "-p",
                folder / "profile.json",
                *PAYLOADS,
                PYTHON,
                "/app/timing.py",
            ],
        }
        env = {**os.environ, "OPENAI_API_KEY": "a-mock-key", "SSL_CERT_FILE": net.ca}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "env": env}
        clients = {name: subprocess.Popen(command, **pipes) for name, command in commands.items()}

        def ask(client, kind):
            print(kind, file=client.stdin, flush=True)
            return float(client.stdout.readline())

        titles = {
            "small": "A small call",
            "large": "A call with a 2 MB screenshot",
            "first": "The first event of a 300 ms stream",
        }
        for kind, title in titles.items():
            cases = {
                name: lambda client=client: ask(client, kind) for name, client in clients.items()
            }
            report(title, "ms", interleave(cases, 10 if kind == "first" else 200), "direct")
        for client in clients.values():
            client.communicate()
