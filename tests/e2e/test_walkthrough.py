"""Follows docs/walkthrough.md as a reader would, and compares what is printed with the page."""

import re
import shutil
import subprocess

from harness import BUILD, REPO, with_mounts
from terminal import Terminal

PAGE = REPO / "docs/walkthrough.md"
FOLDER_ON_THE_PAGE = "/home/me/tour"
# A code block, with the name of the file to save it as if the page gives one.
BLOCK = re.compile(r"(?:Save this as `([^`]+)`:\n\n)?^```(\w*)\n(.*?)^```$", re.S | re.M)
# In a console block: a command, and the lines up to the next one.
COMMAND = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.M)
END_OF_OUTPUT = "\x1e"

# All that may differ between the page and a real run.
VARYING = {
    r"^mode +root(less)?$": "MODE",
    r"(?<=^paddock: run )[0-9a-f]{12}\b": "ID",
    r"(?<=_hash=)[0-9a-f]{64}\b": "HASH",
    r"\d{4}-\d\d-\d\dT[\d:.]+Z": "TIME",
    r"(?<=ended after )[\d.]+m?s": "DURATION",
    r"(?<=duration_ms=)\d+": "DURATION",
    r"[\d.]+m?s, [\d.]+m?s of CPU, [\d.]+ [KM]B of memory": "USAGE",
}


def without_varying_parts(text):
    for pattern, placeholder in VARYING.items():
        text = re.sub(pattern, placeholder, text, flags=re.M)
    return text


class Reader:
    """Types commands at a terminal, on a host whose only trusted authority is the mock sites'."""

    def __init__(self, paddock, net):
        self.folder = paddock.home / "tour"
        self.folder.mkdir()
        certificates = paddock.home / "certificates"
        certificates.mkdir()
        shutil.copy(net.ca, certificates / "ca-certificates.crt")
        self.launcher = with_mounts(f"mount --bind {certificates} /etc/ssl/certs")
        self.env = {**paddock.env, "PATH": f"{BUILD}:/usr/bin:/bin"}
        self.last_status = 0

    def enter(self, command):
        """Returns what the terminal shows. Each command has a new shell, which is given `$?`."""
        script = f"""sudo() {{ "$@"; }}
                     trap "printf {END_OF_OUTPUT}" EXIT
                     (exit {self.last_status})
                     {command}"""
        with Terminal() as terminal:
            shell = subprocess.Popen(
                [*self.launcher, "setsid", "-c", "bash", "-c", script],
                cwd=self.folder,
                env=self.env,
                stdin=terminal.slave,
                stdout=terminal.slave,
                stderr=terminal.slave,
            )
            terminal.expect(END_OF_OUTPUT)
            self.last_status = shell.wait(30)
        shown = terminal.seen.removesuffix(END_OF_OUTPUT).replace("\r\n", "\n")
        return shown.replace(str(self.folder), FOLDER_ON_THE_PAGE)


def test_each_command_prints_what_the_page_shows(paddock, net):
    page = PAGE.read_text()
    reader = Reader(paddock, net)
    entered = 0
    for file_name, language, text in BLOCK.findall(page):
        if file_name:
            (reader.folder / file_name).write_text(text)
            continue
        assert language == "console" and text.startswith("$ "), f"nothing runs this block:\n{text}"
        for command, on_the_page in COMMAND.findall(text):
            printed = reader.enter(command)
            assert without_varying_parts(printed) == without_varying_parts(on_the_page), command
            entered += 1
    assert entered == page.count("\n$ ") > 0
    assert {request["host"] for request in net.seen("request")} == {"example.com"}
