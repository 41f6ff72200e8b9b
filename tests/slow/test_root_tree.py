"""--root, with a debootstrapped tree in which install.sh --agent has run. .ci/run runs this."""

import os
from pathlib import Path

import pytest

from harness import PYTHON, REPO


@pytest.fixture
def tree():
    if "ROOT_TREE" not in os.environ:
        pytest.skip("ROOT_TREE must name a Debian root that has Python, Node and Chromium")
    return Path(os.environ["ROOT_TREE"])


def test_python_comes_from_the_tree(paddock, tree):
    script = "import ssl, sys; print(open('/etc/debian_version').read(), sys.version_info.minor)"
    release, minor = paddock.python(script, "--root", tree).split()
    assert release == (tree / "etc/debian_version").read_text().strip()
    assert os.readlink(tree / PYTHON[1:]) == f"python3.{minor}"


def test_chromium_comes_from_the_tree_and_keeps_its_sandbox(paddock, tree):
    example = REPO / "examples/browser/profile.json"
    profile = paddock.profile(extends=str(example), require_browser_sandbox=True)
    script = "$PADDOCK_BROWSER --version; node /app/agent.js"
    outcome = paddock.sh(script, *profile, "--root", tree)
    assert outcome.code == 0 and outcome.result["browser_sandbox"] == "on", outcome
    release = (tree / "etc/debian_version").read_text().split(".")[0]
    assert f"Debian GNU/Linux {release}" in outcome.out.splitlines()[0]
    assert outcome.out.count("read: ") == 3 and "You are adequately sandboxed." in outcome.out
