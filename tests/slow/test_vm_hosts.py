"""--isolation vm on other hosts: one with KVM, and a fresh Debian 13. See `make test-vm`."""

import json
import os
import subprocess

from harness import BUILD, IN_VM, REPO
from roots import fresh_root

SCENARIOS = "tests/e2e/test_{vm,streams,copy,outputs,workspace}.py"


def test_a_sandbox_runs_under_kvm_in_the_guest(tmp_path):
    """The guest's own /dev/kvm is real. This machine's is never opened."""
    flags = " ".join(str(flag) for flag in IN_VM if flag != "--vm-emulate")
    payload = "uname -n; grep -cw hypervisor /proc/cpuinfo; getent hosts ok.test"
    script = f"""cd {tmp_path}; export PADDOCK_STATE_DIR=/run/state
        {BUILD}/paddock run {flags} --allow ok.test --keep a.txt --out out --result result.json \
            sh -c '{{ {payload}; }} >/downloads/a.txt; sleep 5' &
        until pid=$(pgrep -f '^[^ ]*qemu-system.*-accel kvm') &&
            ls -l /proc/$pid/fd | grep kvm-vcpu; do
            kill -0 $! || exit; sleep 1
        done; wait $!"""
    env = {**os.environ, "IN_VM_KVM": "1", "IN_VM_OUT": tmp_path, "IN_VM_TIMEOUT": "600"}
    command = [REPO / "tests/tools/in-vm", "sh", "-c", script]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0 and "kvm-vcpu:0" in done.stdout, done.stderr
    result = json.loads((tmp_path / "result.json").read_text())
    assert (result["ok"], result["isolation"], result["accelerator"]) == (True, "vm", "kvm")
    [published] = tmp_path.glob("out/*/a.txt")
    assert published.read_text().startswith("paddock\n1\n29.213.")


def test_the_installer_sets_up_debian_13_and_the_scenarios_pass_with_its_qemu_and_kernel():
    with fresh_root("trixie") as root:
        root.run("./install.sh --vm; apt-get install -qq iproute2")
        assert not [*root.path.glob("boot/*")] and not (root.path / "lib/modules").exists()
        findings = json.loads(
            root.run("unshare -n sh -c 'ip link set lo up; paddock doctor --vm-emulate --json'")
        )
        [machine] = [one for one in findings if one["check"] == "virtual machine"]
        assert machine["status"] == "ok", machine
        assert root.run("paddock run -q --isolation vm --vm-emulate uname -r").startswith("6.12.")
        assert " 0 failed" in root.run(f"tests/run --vm {SCENARIOS}")
        root.run("./install.sh --uninstall")
        assert not (root.path / "var/lib/paddock-vm").exists()
