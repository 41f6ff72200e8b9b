"""validate.py [RULE]: checks files against the schemas of the output rules. Runs in a sandbox.

Each line of standard input has the number of a rule, a space, and a path under /downloads. The
reply for a file that passes is a NUL. At the first that fails, it says why and exits. With RULE, it
first checks that rule's schema itself.
"""

import functools
import json
import os
import signal
import sys
from typing import Any, NoReturn

try:
    import jsonschema  # type: ignore[import]
except ImportError:
    sys.exit("there is no validator; install python3-jsonschema")


SECONDS_PER_FILE = 60


def refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Readers disagree on which of two values for a key counts."""
    if len(dict(pairs)) != len(pairs):
        raise ValueError("an object has a duplicate key")
    return dict(pairs)


def load(path: str | bytes) -> Any:
    with open(path, "rb") as file:
        return json.load(file, parse_constant=refuse_constant, object_pairs_hook=unique_keys)


def describe(error: Any) -> str:
    """A long message quotes a large value, in which a cut could leave half a secret."""
    place = "/".join(map(str, error.absolute_path)) or "the top"
    short = len(error.message) < 200
    return f"at {place}: {error.message if short else f'it breaks `{error.validator}`'}"


@functools.cache
def validator_for(rule: int) -> Any:
    schema = load(f"/run/schemas/{rule}.json")
    validator = jsonschema.validators.validator_for(schema)
    validator.check_schema(schema)
    return validator(schema, format_checker=jsonschema.FormatChecker())


def main(*rules: str) -> str | None:
    try:
        for rule in rules:
            validator_for(int(rule))
        for line in sys.stdin.buffer:
            number, path = line.removesuffix(b"\n").split(b" ", 1)
            signal.alarm(SECONDS_PER_FILE)
            validator_for(int(number)).validate(load(b"/downloads/" + path))
            signal.alarm(0)
            os.write(1, b"\0")
    except (jsonschema.SchemaError, jsonschema.ValidationError) as error:
        return describe(error)
    except Exception as error:  # The class for a bad $ref depends on the library's version.
        return f"cannot read it: {error}"
    return None


sys.exit(main(*sys.argv[1:]))
