"""Fixtures for runs that publish files."""

import pytest


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def job(paddock, out):
    """Runs a script in /downloads under the id `job`, with these output rules."""

    def run(script, *flags, rules=[], **options):
        profile = paddock.profile(outputs=rules, workdir="/downloads")
        return paddock.sh(script, *profile, "--id", "job", "--out", out, *flags, **options)

    return run
