"""The Nomad job, in the guest. `make test-nomad` runs this."""

import json
import os
import subprocess

from harness import BUILD, REPO


def test_nomad_dispatches_stops_and_retries(tmp_path):
    tools, nomad = REPO / "tests/tools", os.environ.get("NOMAD", BUILD / "nomad/bin/nomad")
    env = {**os.environ, "IN_VM_OUT": tmp_path, "IN_VM_TIMEOUT": "900", "IN_VM_MEM": "4096"}
    subprocess.run(
        [tools / "in-vm", "--systemd", tools / "nomad-scenario", nomad], env=env, check=True
    )

    def read(name):
        return json.loads((tmp_path / f"{name}.json").read_text())

    stopped, failing, late = map(read, ["stopped", "failing", "late"])
    assert stopped["reason"] == "stopped" and stopped["id"].startswith("dispatch-")
    assert failing["ok"] and failing["attempt"] > 1
    assert sorted(one["ClientStatus"] for one in read("late.allocations")) == ["complete", "failed"]
    assert late["attempt"] == 1
    assert read("pooled")["ok"] and read("pooled")["pool"]["taken"]
    assert sorted((tmp_path / "published").read_text().split()) == sorted(
        [failing["id"], late["id"]]
    )
    assert 'why="already_done"} 1' in (tmp_path / "metrics").read_text()
    assert not (tmp_path / "left").read_text()
