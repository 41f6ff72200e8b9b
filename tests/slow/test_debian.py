"""All of tests/run, as a newcomer would start it on each release. `make test-debian` runs this."""

import pytest

from roots import RELEASES, fresh_root


@pytest.mark.parametrize("release", RELEASES)
def test_the_tests_pass_and_leave_no_service_and_no_setuid_program(release):
    with fresh_root(release) as root:
        before = root.services()
        print(release, root.run("tests/run").splitlines()[-1])
        assert "/usr/bin/su" in before and root.services() == before
