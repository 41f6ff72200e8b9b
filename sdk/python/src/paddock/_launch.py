"""Turns keywords into the command line of the `paddock` program."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import PurePath
from typing import Any, TypeAlias

from ._mode import find_program, is_root, needs_sudo
from .errors import Refused
from .results import Json

Word: TypeAlias = str | PurePath
Seconds: TypeAlias = float | timedelta
Command: TypeAlias = str | Sequence[Word]
Option: TypeAlias = Word | float | timedelta | Sequence[Word | int] | Mapping[str, Any] | None

# Where a job has the options that it may set.
JOB_LIMITS = {
    **{name: ("limits", name) for name in ["memory", "cpus", "idle", "grace", "scratch"]},
    "pids_limit": ("limits", "pids"),
    "timeout": ("limits", "time"),
    "max_download": ("limits", "downloads"),
    "shm_size": ("limits", "shm"),
    "max_transfer": ("limits", "transfer"),
    "warm_up_timeout": ("pool", "warm_up"),
    "max_age": ("pool", "max_age"),
}
JOB_KEYS = {"env": "env", "task": "task", "cdp": "cdp", "image": "image"}


@dataclass
class Launch:
    """What to start, and the job or profile that goes with it."""

    words: list[str] = field(default_factory=list)
    uses_sudo: bool = False
    secrets: dict[str, str] = field(default_factory=dict)
    job: Json | None = None
    profile: Mapping[str, Any] | None = None
    # The working directory and the variables to start with, if not the present ones.
    origin: tuple[str, Mapping[str, str]] | None = None

    def add_option(self, name: str, value: Option) -> None:
        flag = "--" + name.replace("_", "-")
        if name == "profile" and isinstance(value, Mapping):
            self.profile = value
        elif name in ("secret", "secret_env") and isinstance(value, Mapping):
            self.words += [f"{flag}={self.hide(key, item)}" for key, item in value.items()]
        elif name == "mount" and isinstance(value, Mapping):
            self.words += [f"{flag}={source}:{spell(place)}" for source, place in value.items()]
        elif name == "entrypoint" and not value:
            self.words.append(f"{flag}=")
        elif value is True:
            self.words.append(flag)
        else:
            self.words += [f"{flag}={item}" for item in spell_all(value)]

    def hide(self, name: str, value: Word) -> str:
        """Any user can read a command line, so a secret's value goes by the environment."""
        if isinstance(value, PurePath):
            return f"{name}=@{value}"
        if self.secrets.setdefault(name, value) != value:
            raise ValueError(f"secret and secret_env give {name} two values; they share one name")
        return name

    def argv(self, *more: str) -> list[str]:
        kept = [f"--preserve-env={','.join(self.secrets)}"] if self.secrets else []
        sudo = ["sudo", "-n", *kept] if self.uses_sudo else []
        return [*sudo, find_program(), *self.words, *more]

    def job_line(self) -> bytes:
        return b"" if self.job is None else json.dumps(self.job).encode() + b"\n"


def to_bytes(data: bytes | str) -> bytes:
    """Raises TypeError for anything but text or a buffer."""
    if isinstance(data, str):
        return data.encode()
    return data if isinstance(data, bytes) else memoryview(data).tobytes()


def to_seconds(time: Seconds | None) -> float | None:
    if isinstance(time, timedelta):
        return time.total_seconds()
    if time is not None and not isinstance(time, (int, float)):
        raise TypeError(f"give a time as a number of seconds or a timedelta, not {time!r}")
    return time


def spell(value: object) -> str:
    if value is None or isinstance(value, bytes):
        raise TypeError(f"give a string, a number or a path, not {value!r}")
    return f"{value.total_seconds():f}" if isinstance(value, timedelta) else str(value)


def spell_all(value: Option) -> list[str]:
    if isinstance(value, Mapping):
        return [f"{key}={spell(item)}" for key, item in value.items()]
    if isinstance(value, (Sequence, set, frozenset)) and not isinstance(value, str):
        return [spell(item) for item in value]
    return [spell(value)]


def words_of(command: Command) -> list[str]:
    return ["sh", "-c", command] if isinstance(command, str) else [*map(spell, command)]


def add_to_job(job: Json, name: str, value: Option) -> bool:
    """Returns False for an option that a job lacks. That goes to the program, to take or refuse."""
    if name in JOB_LIMITS:
        group, key = JOB_LIMITS[name]
        job.setdefault(group, {})[key] = value if isinstance(value, (int, float)) else spell(value)
    elif name in ("allow", "deny"):
        job.setdefault("network", {})[name] = spell_all(value)
    elif name == "keep":
        job["outputs"] = spell_all(value)
    elif name == "label" and isinstance(value, Mapping):
        job["labels"] = {key: spell(item) for key, item in value.items()}
    elif name == "label":
        job["labels"] = dict(word.partition("=")[::2] for word in spell_all(value))
    elif name in JOB_KEYS:
        job[JOB_KEYS[name]] = value
    else:
        return False
    return True


def prepare(verb: str, base: str | None, options: Mapping[str, Option]) -> Launch:
    launch = Launch([verb]) if base is None else Launch(["job", base], job={})
    for name, value in options.items():
        if value is None or value is False:
            continue
        if launch.job is None or not add_to_job(launch.job, name, value):
            launch.add_option(name, value)
    bearing = [word for word in launch.words if word.startswith(("--waive=", "--cgroup-parent="))]
    launch.uses_sudo = needs_sudo("mode", *bearing) if base is None else not is_root()
    return launch


def on_own_job(*words: str) -> Launch:
    """A command about a job that this user has submitted."""
    return Launch([*words]) if is_root() else Launch(["own", *words], uses_sudo=True)


def refusal(message: str) -> Refused:
    """A profile that was given as a dict reaches the program under a name that says nothing."""
    return Refused(re.sub(r"/proc/(self|\d+)/fd/\d+", "the profile", message))


def explain_refusal(said: str) -> Refused:
    """From what the program, or sudo, has printed."""
    lines = said.strip().splitlines() or ["the paddock program ended without a word"]
    if lines[-1].startswith(("sudo:", "Sorry,")):
        return Refused(
            f"{lines[-1]}; run as root, or give base=NAME for a base profile that sudoers grants"
        )
    return refusal(lines[-1].removeprefix("paddock: "))
