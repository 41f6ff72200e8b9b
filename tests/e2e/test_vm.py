"""What is particular to --isolation vm. conftest.py says which other tests run in a machine."""

import os
import signal
import time
from pathlib import Path

import pytest

from harness import FIRST_ID, IN_VM, KERNEL, PYTHON, VM_PROFILE, leased_processes, with_mounts
from test_privileges import can_be_privileged, descendants, name_of, status_of


def test_a_run_has_its_own_kernel_and_qemu_is_an_ordinary_payload(paddock):
    script = "trap 'echo stopped; exit' TERM; uname -r; date +%s; echo ready; sleep 99 & wait"
    running = paddock.start(*IN_VM, "--timeout=1m", "sh", "-c", script)
    release, seconds = running.line(), int(running.line())
    assert release.encode() in (KERNEL / "modules.cpio").read_bytes()
    assert abs(seconds - time.time()) < 20 and release != os.uname().release
    running.ready()
    parts = {name_of(pid): pid for pid in descendants(running.process.pid)}
    assert [name for name in parts if can_be_privileged(parts[name])] == ["paddock-monitor"]
    qemu, helper = status_of(parts["qemu-system-x86_64"]), status_of(parts["paddock-vm"])
    assert qemu["Seccomp_filters"] == ["2"] and helper["Seccomp"] == ["2"]
    assert FIRST_ID <= int(qemu["Uid"][0]) != int(helper["Uid"][0]) >= FIRST_ID
    assert not os.listdir(f"/proc/{parts['paddock-vm']}/root")
    assert not Path(f"/proc/{parts['qemu-system-x86_64']}/root/dev/kvm").exists()
    # As a scheduler does, which signals every process of its job.
    for pid in [*{*leased_processes()} - paddock.before]:
        os.kill(pid, signal.SIGTERM)
    outcome = running.finish()
    assert (outcome.out, outcome.result["reason"]) == ("stopped\n", "stopped")
    assert (outcome.result["isolation"], outcome.result["accelerator"]) == ("vm", "emulation")


def test_a_container_says_so(paddock):
    for flags in [[], [*IN_VM, "--isolation=container"]]:
        result = paddock.run(*flags, "true").result
        assert result["isolation"] == "container" and "accelerator" not in result


def test_without_kvm_it_refuses_and_names_the_option(paddock):
    flags = [flag for flag in IN_VM if flag != "--vm-emulate"]
    refusal = paddock.refusal(*flags)
    assert "needs KVM" in refusal and "--vm-emulate" in refusal


@pytest.mark.parametrize(
    "flags, words",
    [
        (["--vm-emulate"], "need --isolation vm"),
        (["--isolation=jail"], "container"),
        ([*IN_VM, "--vm-kernel=/absent"], "cannot find the kernel /absent"),
        ([*IN_VM, "--vm-kernel=/usr/share"], "paddock-prepare-kernel -o /usr/share"),
        ([*IN_VM, "--vm-kernel=/etc/os-release"], "the virtual machine did not boot: qemu"),
        ([*IN_VM, "--vm-qemu=/absent"], "cannot find QEMU at /absent"),
        ([*IN_VM, "--vm-qemu=/usr/bin/false"], "did not boot: it printed nothing"),
        ([*IN_VM, "--vm-qemu=/usr/lib/os-release"], "cannot run QEMU"),
    ],
)
def test_a_machine_that_cannot_start_says_why(paddock, flags, words):
    assert words in paddock.refusal(*flags)


def test_a_host_that_is_not_set_up_is_told_how(paddock):
    flags = [*IN_VM[:3], *IN_VM[5:]]
    refusal = paddock.refusal(*flags, launcher=with_mounts("mount -t tmpfs none /var/lib"))
    assert "install.sh --vm" in refusal


def test_the_plan_gives_the_machine_more_than_the_payload(paddock):
    _, profile = paddock.profile(**VM_PROFILE, limits={"memory": "1g", "cpus": 0.5})
    plan = paddock.json("check", "--plan", profile)["plan"]
    assert (plan["isolation"], plan["vm"]["accelerator"], plan["vm"]["cpus"]) == (
        "vm",
        "emulation",
        1,
    )
    assert 1 << 30 < plan["vm"]["memory"] < plan["vm"]["host_memory"] < 2 << 30


MAP_AND_WRITE = """import mmap, sys
for path in sys.argv[1:]:
    file = open(path, "w+b", 0); file.write(b"..........\\n")
    try:
        mapped = mmap.mmap(file.fileno(), 0)
    except OSError:
        print("refused"); file.seek(0); file.write(b"MMAP")
    else:
        mapped[:4] = b"MMAP"
    file.seek(5); file.write(b"WRITE")"""


def test_a_write_to_a_mapped_file_is_never_lost(paddock, tmp_path, out):
    (tmp_path / "project").mkdir()
    flags = [*IN_VM, "--workspace", tmp_path / "project", "--keep=a", "--out", out, "--id=r"]
    printed = paddock.output(*flags, PYTHON, "-c", MAP_AND_WRITE, "/workspace/a", "/downloads/a")
    assert printed in ("", "refused\n") and (out / "r/a").read_text() == "MMAP.WRITE\n"
    assert "+MMAP.WRITE\n" in (out / "r/workspace.patch").read_text()
