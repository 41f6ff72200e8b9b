"""The Debian packages and install.sh, each in a fresh Debian root. See `make test-packages`."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import REPO

TOOLS = REPO / "tests/tools"
ENVIRONMENT = {**os.environ, "DEBIAN_FRONTEND": "noninteractive", "LC_ALL": "C.UTF-8"}


def run(*command, **options):
    done = subprocess.run(
        command, capture_output=True, text=True, **{"env": ENVIRONMENT, **options}
    )
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout + done.stderr


def inside(root, script):
    mounts = 'mount -t proc proc "$0/proc"; mount --rbind /dev "$0/dev"'
    return run(
        "unshare", "-m", "sh", "-ec", f'{mounts}; exec chroot "$0" sh -ec "$1"', root, script
    )


@pytest.fixture(scope="module")
def folder():
    path = Path(tempfile.mkdtemp(prefix="paddock-packages-", dir="/var/tmp"))
    path.chmod(0o755)
    yield path
    shutil.rmtree(path)


@pytest.fixture(scope="module")
def bootstrapped(folder):
    """It reaches the package archives as the host does."""
    root = folder / "fresh"
    run("debootstrap", "--variant=minbase", "--include=ca-certificates", "bookworm", root)
    for name in [
        "etc/hosts",
        "etc/resolv.conf",
        "etc/npmrc",
        "root/.npmrc",
        "usr/local/share/ca-certificates",
    ]:
        if Path("/", name).exists():
            run("cp", "-rLT", f"/{name}", root / name)
    (root / "usr/sbin/policy-rc.d").write_text("#!/bin/sh\nexit 101\n")
    inside(root, "chmod +x /usr/sbin/policy-rc.d; update-ca-certificates; apt-get update -qq")
    return root


@pytest.fixture
def root(bootstrapped, folder):
    run("cp", "-a", bootstrapped, folder / "root")
    yield folder / "root"
    shutil.rmtree(folder / "root")


@pytest.fixture(scope="module")
def packages(folder):
    run("git", "clone", "-q", REPO, folder / "source")
    # npm may have come with Node from elsewhere, which dpkg cannot know.
    run("dpkg-buildpackage", "-b", "-d", "--no-sign", cwd=folder / "source")
    return sorted(folder.glob("paddock*_*.deb"))


def check_demo(root, prefix):
    """In the guest, since the root needs a cgroup tree of its own."""
    env = {**ENVIRONMENT, "IN_VM_TIMEOUT": "2000", "IN_VM_MEM": "4096"}
    said = run(TOOLS / "in-vm", TOOLS / "package-scenario", root, prefix, env=env)
    assert "published 1 file" in said and "exited: status 0" in said


def test_lintian_finds_nothing(packages, folder):
    assert {path.name.split("_")[0] for path in packages} >= {"paddock", "paddock-agent"}
    run("lintian", "--fail-on=error,warning", *folder.glob("*.changes"))


def test_the_packages_install_run_the_demo_and_leave_the_records(packages, root):
    for path in packages:
        shutil.copy(path, root / "srv")
    inside(root, "apt-get install -y -qq --no-install-recommends /srv/paddock_*.deb")
    assert "allowed" in inside(
        root,
        """echo '{"network": {"allow": [".b\u00fccher.example"]}}' |
           paddock check - --url https://xn--bcher-kva.example/""",
    )
    assert not (root / "usr/bin/node").exists()
    inside(root, "apt-get install -y -qq --no-install-recommends /srv/paddock-agent_*.deb chromium")
    check_demo(root, "/usr")
    inside(root, "mkdir -p /var/lib/paddock/runs/a; apt-get purge -y -qq paddock paddock-agent")
    assert (root / "var/lib/paddock/runs/a").exists() and not (root / "usr/bin/paddock").exists()


def test_the_installer_works_from_a_clone(root):
    run("git", "clone", "-q", "--bare", REPO, root / "srv/paddock.git")
    inside(
        root,
        """apt-get install -y -qq --no-install-recommends git
           git clone -q file:///srv/paddock.git /srv/clone
           export PREFIX=/opt/paddock
           /srv/clone/install.sh; /srv/clone/install.sh --agent
           rm -rf /srv/clone""",
    )
    check_demo(root, "/opt/paddock")
    inside(
        root,
        """git clone -q file:///srv/paddock.git /srv/clone
           PREFIX=/opt/paddock /srv/clone/install.sh --uninstall""",
    )
    assert not [path for path in (root / "opt/paddock").rglob("*") if not path.is_dir()]
