#!/usr/bin/python3
"""Submits two jobs through the sudoers recipe. It cancels one, and reads both results."""

import json
import subprocess
import time
import uuid
from pathlib import Path
from typing import Any

PADDOCK = ["sudo", "-n", "/usr/local/bin/paddock"]


class Job:
    def __init__(self, base: str, **keys: Any) -> None:
        self.id = uuid.uuid4().hex
        command = [*PADDOCK, "job", base, "--json", "--redact", "all"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.process.stdin
        with self.process.stdin as job:
            job.write(json.dumps({"id": self.id, **keys}).encode())

    def is_running(self) -> bool:
        runs = json.loads(subprocess.check_output([*PADDOCK, "own", "ps", "--json"]))
        return any(run["id"] == self.id for run in runs)

    def cancel(self) -> None:
        while self.process.poll() is None and not self.is_running():
            time.sleep(0.05)
        subprocess.run([*PADDOCK, "own", "stop", self.id], check=False)

    def result(self) -> Any:
        """The payload can return any status, so go by the result's "ok" and "reason"."""
        assert self.process.stdout
        with self.process:
            return json.load(self.process.stdout)


def main() -> None:
    slow = Job("report", command=["sleep", "300"])
    quick = Job("report", labels={"team": "finance"}, limits={"time": "1m"})
    slow.cancel()
    print("the slow job:", slow.result()["reason"])
    result = quick.result()
    if not result["ok"]:
        raise SystemExit(result["detail"])
    print("the quick job:", (Path(result["out_dir"]) / "report.txt").read_text(), end="")


if __name__ == "__main__":
    main()
