"""Fixtures for every test, and the closing count."""

import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from harness import AS_CALLER, SANITIZED, SDK, Paddock, SanitizerReports, enter_own_namespaces
from host import Host
from internet import Internet
from laptop import Laptop
from terminal import Terminal

pytest_plugins = ["images", "playback", "publishing", "viewer"]

IN_LANE = "IN_LANE" in os.environ
# Each test in these files runs twice: with the plain build, and under ASan and UBSan.
ALSO_SANITIZED = {
    "test_network.py",
    "test_network_http.py",
    "test_network_lookups.py",
    "test_apis.py",
    "test_image_trees.py",
    "test_api_property.py",
    "test_api_renewal.py",
    "test_api_routes.py",
}


# With --vm, each test in these files runs in a virtual machine, unless it is marked container_only.
# Those that are marked also_in_vm do so in any case, as well as in a container.
BOTH_BACKENDS = {
    *("test_streams.py", "test_mounts.py", "test_copy.py", "test_workspace.py", "test_secrets.py"),
    *("test_network.py", "test_network_http.py", "test_apis.py", "test_approvals.py"),
    *("test_outputs.py", "test_checks.py", "test_open.py", "test_images.py", "test_programs.py"),
    *("test_lifecycle.py", "test_limits.py"),
}


# With --rootless, an ordinary user runs the tests of these files, but for those marked root_only.
# Those that are marked also_rootless run both ways in any case.
BOTH_MODES = BOTH_BACKENDS | {
    *("test_containment.py", "test_cdp.py", "test_login.py", "test_mcp.py", "test_browser.py"),
    *("test_record.py", "test_retries.py", "test_operating.py", "test_api_renewal.py"),
    *("test_learn.py", "test_rule_changes.py", "test_seccomp.py", "test_protocol.py"),
    *("test_console.py", "test_console_cards.py", "test_console_screen.py", "test_frames.py"),
    "test_spares.py",
}


def pytest_addoption(parser):
    parser.addoption("--rootless", action="store_true", help="run the scenarios with no root")
    parser.addoption("--vm", action="store_true", help="run the scenarios in virtual machines")
    parser.addoption("--faults", action="store_true", help="run test_faults.py in all workers")
    parser.addoption("--downloads", action="store_true", help="keep the host's network, for apt")


def pytest_configure(config):
    # Under nohup, the product would inherit an ignored HUP. A handler does not outlive exec.
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: None)
    if not config.getoption("downloads"):
        enter_own_namespaces()


def pytest_generate_tests(metafunc):
    test = metafunc.definition
    if "paddock" not in metafunc.fixturenames:
        return
    ways = ["plain"]
    if test.path.name in ALSO_SANITIZED:
        ways.append(pytest.param("sanitized", marks=pytest.mark.sanitized))
    if test.get_closest_marker("also_in_vm"):
        ways.append("vm")
    if metafunc.config.getoption("vm") and test.path.name in BOTH_BACKENDS:
        why_not = test.get_closest_marker("container_only")
        ways = [pytest.param("vm", marks=pytest.mark.skip(*why_not.args) if why_not else ())]
    if test.get_closest_marker("also_rootless"):
        ways.append("rootless")
    if metafunc.config.getoption("rootless") and test.path.name in BOTH_MODES:
        why_not = test.get_closest_marker("root_only")
        if "host" in metafunc.fixturenames:
            why_not = pytest.mark.root_only("jobs need root")
        ways = [pytest.param("rootless", marks=pytest.mark.skip(*why_not.args) if why_not else ())]
    if test.path.name.startswith("test_rootless"):
        ways = ["rootless"]
    if ways != ["plain"]:
        metafunc.parametrize("paddock", ways, indirect=True)


def is_run_as(way, item):
    own = item.callspec.params.get("paddock") if hasattr(item, "callspec") else None
    return own == way or item.path.name.startswith(f"test_{way}")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Workers in lanes take a file each. Without tools/in-lane, the tests that start runs share one
    worker, as each would see the others' runs as leaks."""
    for way in filter(config.getoption, ["vm", "rootless", "faults"]):
        items[:] = [item for item in items if is_run_as(way, item)]
    for item in items:
        if IN_LANE and config.getoption("faults"):
            group = item.name.translate(str.maketrans("[]", "--"))
        elif IN_LANE:
            group = "sanitized" if item.get_closest_marker("sanitized") else item.path.stem
        else:
            group = "aside" if item.get_closest_marker("aside") else "host"
        item.add_marker(pytest.mark.xdist_group(group))


def pytest_unconfigure(config):
    if hasattr(config, "workerinput"):
        return
    stats = config.pluginmanager.get_plugin("terminalreporter").stats

    def count(*kinds):
        return sum(len(stats.get(kind, [])) for kind in kinds)

    passed, failed, skipped = count("passed"), count("failed", "error"), count("skipped", "xfailed")
    print(f"{passed} passed, {failed} failed, {skipped} skipped")


@pytest.fixture
def laptop(tmp_path_factory, tmp_path):
    made = Laptop(tmp_path_factory.getbasetemp())
    made.own.append(tmp_path)
    AS_CALLER[:] = made.as_user()
    yield made
    AS_CALLER.clear()
    made.close()


@pytest.fixture
def paddock(request):
    """The product with a state directory of its own.

    Fails a test that leaves something behind, or in which a sanitizer finds a fault.
    """
    home = Path(tempfile.mkdtemp(prefix="paddock-test-"))
    is_rootless = getattr(request, "param", None) == "rootless"
    product = Paddock(home, request.getfixturevalue("laptop") if is_rootless else None)
    if getattr(request, "param", None) == "sanitized":
        product.program = SANITIZED / "paddock"
    product.in_vm = getattr(request, "param", None) == "vm"
    is_sanitized = Path(product.program).resolve().parent == SANITIZED.resolve()
    reports = SanitizerReports(SANITIZED) if is_sanitized else None
    yield product
    try:
        left = product.finish()
    finally:
        report = reports and reports.read()
    shutil.rmtree(home)
    if report:
        pytest.fail(f"a sanitizer reported:\n{report}", pytrace=False)
    assert not left


@pytest.fixture
def python_package(paddock, monkeypatch):
    """The package, in this process and in its children, uses this test's Paddock."""
    paddock.env |= {"PADDOCK_BIN": str(paddock.program), "PYTHONPATH": str(SDK)}
    paddock.env["PYTHONDONTWRITEBYTECODE"] = "1"
    for name, value in paddock.env.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="session")
def mocks(tmp_path_factory):
    with Internet(tmp_path_factory.mktemp("internet")) as internet:
        yield internet


@pytest.fixture
def net(mocks):
    """The mock sites, which have seen nothing yet."""
    mocks.forget()
    return mocks


@pytest.fixture
def terminal():
    with Terminal() as made:
        yield made


@pytest.fixture
def host(paddock):
    made = Host(paddock)
    yield made
    assert not made.close()
