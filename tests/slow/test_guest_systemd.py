"""Runs under systemd, and its unit and timer as installed. `make test-guests` runs this."""

import json
import os
import subprocess

import pytest

from test_limits import TOOLS, check_every_limit, result_in


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    out = tmp_path_factory.mktemp("guest")
    command = [TOOLS / "in-vm", "--systemd", TOOLS / "systemd-scenarios"]
    env = {**os.environ, "IN_VM_OUT": out, "IN_VM_TIMEOUT": "600"}
    subprocess.run(command, env=env, check=True)
    return out


@pytest.mark.parametrize("caller", ["login", "service", "delegated"])
def test_every_limit_holds_for_each_kind_of_caller(guest, caller):
    check_every_limit(guest, caller)


def test_nothing_is_left(guest):
    assert (guest / "left").read_text() == ""


def test_a_delegated_service_holds_the_run(guest):
    notes = json.loads((guest / "delegated.cgroup").read_text())
    assert all("/delegated.service/" in path for path in notes["cgroups"])


def test_the_systemd_template_runs_stops_and_fires_by_timer(guest):
    runs = {run["labels"]["unit"]: run["reason"] for run in result_in(guest, "units")}
    assert runs == {
        "paddock@keyed.service": "exited",
        "paddock@slow.service": "stopped",
        "paddock@report.service": "exited",
    }
    assert (guest / "unit.results").read_text().split() == [*["success"] * 3, "exit-code"]
    assert (guest / "unit.key").read_text() == "the-credential\n"
    assert "/paddock@slow.service/paddock-" in (guest / "unit.cgroups").read_text()


def test_the_journal_hides_a_guessed_secret(guest):
    journal = (guest / "unit.journal").read_text()
    assert "password=[REDACTED]" in journal and "hunter2" not in journal
