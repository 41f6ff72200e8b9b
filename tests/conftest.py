"""Fixtures for every test, and the closing count."""

import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from harness import Paddock, enter_own_namespaces
from host import Host
from internet import Internet
from terminal import Terminal


def pytest_addoption(parser):
    parser.addoption("--downloads", action="store_true", help="keep the host's network, for apt")


def pytest_configure(config):
    # Under nohup, the product would inherit an ignored HUP. A handler does not outlive exec.
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: None)
    if not config.getoption("downloads"):
        enter_own_namespaces()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that start runs here share one lane, as each would see the others' runs as leaks."""
    for item in items:
        lane = "aside" if item.get_closest_marker("aside") else "host"
        item.add_marker(pytest.mark.xdist_group(lane))


def pytest_unconfigure(config):
    if hasattr(config, "workerinput"):
        return
    stats = config.pluginmanager.get_plugin("terminalreporter").stats
    failed = len(stats.get("failed", [])) + len(stats.get("error", []))
    print(f"{len(stats.get('passed', []))} passed, {failed} failed")


@pytest.fixture
def paddock():
    """The product with a state directory of its own. Fails a test that leaves something behind."""
    home = Path(tempfile.mkdtemp(prefix="paddock-test-"))
    product = Paddock(home)
    yield product
    left = product.finish()
    shutil.rmtree(home)
    assert not left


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
    made.close()
