"""validate.py SCHEMA [FILE]: checks a JSON Schema, and a file against it. Runs in a sandbox."""

import json
import sys
from typing import Any, NoReturn

try:
    import jsonschema  # type: ignore[import]
except ImportError:
    sys.exit("there is no validator; install python3-jsonschema")


def refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Readers disagree on which of two values for a key counts."""
    if len(dict(pairs)) != len(pairs):
        raise ValueError("an object has a duplicate key")
    return dict(pairs)


def load(path: str) -> Any:
    with open(path, "rb") as file:
        return json.load(file, parse_constant=refuse_constant, object_pairs_hook=unique_keys)


def describe(error: Any) -> str:
    """A long message quotes a large value, in which a cut could leave half a secret."""
    place = "/".join(map(str, error.absolute_path)) or "the top"
    short = len(error.message) < 200
    return f"at {place}: {error.message if short else f'it breaks `{error.validator}`'}"


def main(schema_path: str, *paths: str) -> str | None:
    try:
        schema = load(schema_path)
        validator = jsonschema.validators.validator_for(schema)
        validator.check_schema(schema)
        for path in paths:
            validator(schema, format_checker=jsonschema.FormatChecker()).validate(load(path))
    except (jsonschema.SchemaError, jsonschema.ValidationError) as error:
        return describe(error)
    except (ValueError, TypeError, RecursionError, jsonschema.RefResolutionError) as error:
        return f"cannot read it: {error}"
    return None


sys.exit(main(*sys.argv[1:]))
