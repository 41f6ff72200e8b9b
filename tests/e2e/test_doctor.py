"""paddock doctor, on this host and with faults staged."""

import json
import subprocess

import pytest

from harness import BUILD, with_mounts


def failures(paddock, **options):
    outcome = paddock.command("doctor", "--json", **options)
    failed = {
        one["check"]: one["detail"] for one in json.loads(outcome.out) if one["status"] == "failed"
    }
    assert outcome.code == bool(failed)
    return failed


def test_this_host_is_well(paddock):
    outcome = paddock.command("doctor")
    assert outcome.code == 0 and not paddock.state.exists(), outcome.out
    assert "adequately sandboxed" in outcome.out and "was gone in" in outcome.out
    assert "carried a request" in outcome.out and "passed its schema" in outcome.out


def test_a_colliding_uid_range_is_named(paddock, tmp_path):
    (tmp_path / "subuid").write_text("someone:2000000000:200000000\n")
    failed = failures(paddock, launcher=with_mounts(f"mount --bind {tmp_path}/subuid /etc/subuid"))
    assert [*failed] == ["uid range"] and "PADDOCK_UID_BASE" in failed["uid range"]


def test_a_missing_browser_is_named(paddock, tmp_path):
    (tmp_path / "stub").write_text("#!/bin/sh\nexit 1\n")
    (tmp_path / "stub").chmod(0o755)
    broken = with_mounts(f"mount --bind {tmp_path}/stub /usr/bin/chromium")
    assert "--explain" in failures(paddock, launcher=broken)["Chromium's sandbox"]
    hiding = [f"mkdir {tmp_path}/top", f"mknod {tmp_path}/top/chromium c 0 0"]
    hiding += [f"mount -t overlay -o lowerdir={tmp_path}/top:/usr/bin none /usr/bin"]
    outcome = paddock.command("doctor", launcher=with_mounts(*hiding))
    assert outcome.code == 0 and "warning  no browser was found" in outcome.out


@pytest.mark.parametrize(
    "helper, checks", [("gate", ["gate"]), ("collector", ["outputs", "schema validator"])]
)
def test_a_helper_that_aborts_is_named(paddock, tmp_path, helper, checks):
    source = "#include <stdlib.h>\nint main(void) { abort(); }"
    subprocess.run(["cc", "-xc", "-", "-o", tmp_path / "stub"], input=source, text=True, check=True)
    launcher = with_mounts("ulimit -c 0", f"mount --bind {tmp_path}/stub {BUILD}/paddock-{helper}")
    failed = failures(paddock, launcher=launcher)
    assert [*failed] == checks and f"the {helper} aborted" in failed[checks[0]], failed
