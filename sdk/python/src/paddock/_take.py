"""Turns the keywords of `Pool.take` into the run that the request "take" describes."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path, PurePath

from ._launch import Option, add_to_job, spell, spell_all
from .errors import Refused
from .results import Json

AS_IN_A_JOB = ["label", "allow", "deny", "timeout", "idle", "max_transfer"]
SECRET_KEYS = {"secret": "secrets", "secret_env": "secret_env"}
KEYWORDS = ["id", *AS_IN_A_JOB, "budget", *SECRET_KEYS, "login", "again", "repeat_approved"]


def read_variable(name: str) -> str:
    if name not in os.environ:
        raise Refused(f"secret {name}: the variable {name} is not set")
    return os.environ[name]


def read_secret(name: str, source: str | bytes | PurePath) -> str:
    """`source` is the value or a file."""
    if not isinstance(source, PurePath):
        return os.fsdecode(source)
    try:
        return Path(source).read_bytes().decode("utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise Refused(f"secret {name}: cannot read {source}: {error}") from None


def read_secrets(given: Option) -> dict[str, str]:
    """From a dict, or from words that are NAME or NAME=@FILE."""
    if isinstance(given, Mapping):
        return {name: read_secret(name, source) for name, source in given.items()}
    secrets = {}
    for word in spell_all(given):
        name, equals, source = word.partition("=")
        if equals and not source.startswith("@"):
            raise Refused(f"write {name} for a variable, or {name}=@FILE; never the value")
        secrets[name] = read_secret(name, Path(source[1:])) if equals else read_variable(name)
    return secrets


def check_secret_variables(options: Mapping[str, Option]) -> None:
    """A pool keeps the environment that it was made in, so one that lacks these is of no use."""
    for given in map(options.get, SECRET_KEYS):
        if given and not isinstance(given, Mapping):
            for word in spell_all(given):
                if "=" not in word:
                    read_variable(word)


def describe_run(options: Mapping[str, Option]) -> Json:
    run: Json = {}
    for name, value in options.items():
        if value is None or value is False:
            continue
        if name not in KEYWORDS:
            raise Refused(
                f"take() has no option {name}; give it to the pool."
                f" A taker can set {', '.join(KEYWORDS)}"
            )
        if name in AS_IN_A_JOB:
            add_to_job(run, name, value)
        elif name in SECRET_KEYS:
            run[SECRET_KEYS[name]] = read_secrets(value)
        elif name == "login":
            run[name] = os.path.abspath(spell(value))
        else:
            run[name] = spell(value) if name == "id" else value
    return run
