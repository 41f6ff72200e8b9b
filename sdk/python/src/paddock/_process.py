"""Starts the `paddock` program."""

from __future__ import annotations

import json
import logging
import os
import subprocess
import tempfile
from typing import IO, Any

from ._launch import Launch
from .errors import Refused

log = logging.getLogger("paddock")


def unnamed_file(data: bytes = b"") -> IO[bytes]:
    file = tempfile.TemporaryFile()
    file.write(data)
    file.seek(0)
    return file


def read_text(file: IO[bytes]) -> str:
    """Leaves the offset alone, since the program shares it."""
    return os.pread(file.fileno(), 1 << 20, 0).decode(errors="replace")


class Process(subprocess.Popen[bytes]):
    """A profile that was given as a dict lies in a file with no name, for as long as this lives."""

    def __init__(self, launch: Launch, *more: str, **streams: Any) -> None:
        self.profile = None
        if launch.profile is not None:
            self.profile = unnamed_file(json.dumps(launch.profile, default=os.fspath).encode())
            # sudo passes no descriptor on, and a rootless Paddock cannot open this process's.
            holder = os.getpid() if launch.uses_sudo else "self"
            more = (f"--profile=/proc/{holder}/fd/{self.profile.fileno()}", *more)
            streams["pass_fds"] = [self.profile.fileno()]
        argv = launch.argv(*more)
        folder, variables = launch.origin or (None, os.environ)
        try:
            super().__init__(argv, cwd=folder, env={**variables, **launch.secrets}, **streams)
        except OSError as error:
            if folder and error.filename == folder:
                raise Refused(f"cannot enter {folder}: {error.strerror}") from error
            why = ", which base= and PADDOCK_MODE=root need" if launch.uses_sudo else ""
            raise Refused(f"cannot run {argv[0]}{why}: {error.strerror}") from error

    def finish(self) -> None:
        self.wait()
        for file in [self.profile, self.stdin, self.stdout, self.stderr]:
            if file:
                file.close()


def log_all_but_refusal(said: str) -> None:
    """Such as why a key command has failed. The program's last line is raised instead."""
    for line in said.strip().splitlines()[:-1]:
        log.warning("%s", line)
