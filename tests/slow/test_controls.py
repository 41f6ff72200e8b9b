"""Each attempt to get out succeeds in a build that lacks its control. See `make test-controls`."""

import pytest

from containment.attempts import ATTEMPTS
from harness import BUILD


@pytest.mark.parametrize("name", ATTEMPTS)
def test_without_its_control_the_payload_can(paddock, name):
    removal, escapes = ATTEMPTS[name]
    paddock.program = BUILD / "removed" / removal / "paddock"
    assert escapes(paddock), "it fails even without the control"
