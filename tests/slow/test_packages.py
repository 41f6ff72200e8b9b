"""The Debian packages and install.sh, each in a fresh Debian root. See `make test-packages`."""

import shutil

import pytest

from roots import RELEASES, check_demo, fresh_root

APT = "DEBIAN_FRONTEND=noninteractive apt-get -y -qq --no-install-recommends"


def check_examples(root, prefix):
    assert " 0 failed, 0 skipped" in root.run(
        f"INSTALLED_PREFIX={prefix} tests/run tests/e2e/test_examples.py"
        " tests/e2e/test_mcp.py::test_it_works_through_sudoers_and_a_base_profile"
        " tests/e2e/test_pool.py::test_a_submitter_keeps_a_pool_within_a_base_profile"
    )


@pytest.fixture(scope="module", params=RELEASES)
def builder(request):
    """A root in which the packages were built, with only what debian/control asks for."""
    with fresh_root(request.param) as root:
        root.release = request.param
        root.run(f"{APT} update; {APT} build-dep .; dpkg-buildpackage -b --no-sign")
        yield root


def test_lintian_finds_nothing(builder):
    built = {path.name.split("_")[0] for path in builder.path.glob("srv/*.deb")}
    assert built >= {"paddock", "paddock-agent", "paddock-vm"}
    builder.run(f"{APT} install lintian; lintian --fail-on=error,warning /srv/*.changes")


def test_the_packages_run_the_demo_and_the_examples_and_leave_the_records(builder):
    with fresh_root(builder.release) as root:
        for path in builder.path.glob("srv/*.deb"):
            shutil.copy(path, root.path / "srv")
        root.run(f"{APT} update; {APT} install /srv/paddock_*.deb")
        assert "allowed" in root.run(
            """echo '{"network": {"allow": [".b\u00fccher.example"]}}' |
               paddock check - --url https://xn--bcher-kva.example/"""
        )
        assert not (root.path / "usr/bin/node").exists()
        root.run(f"{APT} install /srv/paddock-agent_*.deb chromium")
        check_demo(root.run("node /usr/share/paddock/agent/demo/run.js"))
        check_examples(root, "/usr")
        root.run(f"{APT} install /srv/paddock-vm_*.deb")
        assert "-amd64" in root.run("paddock run --isolation vm --vm-emulate uname -r")
        assert not [*root.path.glob("boot/*")]
        root.run(f"{APT} purge paddock paddock-agent paddock-vm")
        assert not (root.path / "var/lib/paddock-vm").exists()
        assert [*root.path.glob("var/lib/paddock/runs/*/result.json")]
        assert not [*root.path.glob("usr/*/paddock")]


def test_the_installer_works_under_another_prefix():
    """On Debian 12. .ci/run tries the default prefix on Debian 13."""
    with fresh_root("bookworm") as root:
        install = "PREFIX=/opt/paddock ./install.sh"
        root.run(f"{install}; {install} --agent; mv /srv/paddock /srv/away; mkdir /srv/paddock")
        demo = "PADDOCK=/opt/paddock/bin/paddock node /opt/paddock/share/paddock/agent/demo/run.js"
        check_demo(root.run(f"{demo}; mv -T /srv/away /srv/paddock"))
        check_examples(root, "/opt/paddock")
        root.run(f"{install} --uninstall")
        assert not [path for path in root.path.glob("opt/paddock/**/*") if not path.is_dir()]
