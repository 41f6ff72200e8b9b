"""Each attempt to get out fails. slow/test_controls.py shows that each can succeed."""

import os

import pytest

from containment.attempts import ATTEMPTS
from containment.removals import REMOVALS
from harness import REPO

LINUX_VERSION = [int(part) for part in os.uname().release.split(".")[:2]]


@pytest.mark.also_rootless
@pytest.mark.parametrize("name", ATTEMPTS)
def test_the_payload_cannot(paddock, name):
    if paddock.laptop and name == "swap a workspace's link for a folder" and LINUX_VERSION < [6, 6]:
        pytest.skip("before Linux 6.6, a rootless payload cannot make that swap")
    _, escapes = ATTEMPTS[name]
    assert not escapes(paddock)


@pytest.mark.aside
def test_each_removal_is_used_and_still_fits_the_source():
    assert {removal for removal, _ in ATTEMPTS.values()} == {*REMOVALS}
    edits = [edit for removal in REMOVALS.values() for edit in removal]
    assert not [(file, old) for file, old, _ in edits if (REPO / file).read_text().count(old) != 1]
