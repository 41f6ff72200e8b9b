"""Fresh Debian roots, for the tests that install Paddock. They need pytest's --downloads."""

import contextlib
import subprocess
import tempfile
from pathlib import Path

from harness import REPO

TOOLS = REPO / "tests/tools"
RELEASES = ["bookworm", "trixie"]


def run(*command):
    """What a command that must succeed prints, on either stream."""
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(command, text=True, **streams)
    assert done.returncode == 0, done.stdout[-12000:]
    return done.stdout


class Root:
    def __init__(self, path):
        self.path = path

    def run(self, script):
        """The script starts in the root's copy of the checkout."""
        return run(TOOLS / "in-root", self.path, "bash", "-ec", script)

    def services(self):
        return {*run(TOOLS / "list-services", self.path).splitlines()}


@contextlib.contextmanager
def fresh_root(release):
    path = Path(tempfile.mkdtemp(prefix=f"paddock-{release}-", dir="/var/tmp"))
    path.chmod(0o755)
    try:
        run(TOOLS / "in-root", "--make", release, path)
        yield Root(path)
    finally:
        run(TOOLS / "in-root", "--remove", path)


def check_demo(said):
    assert "published 1 file" in said and "exited: status 0" in said, said[-4000:]
