"""Runs inside the sandbox, as `python3 -u -c`. Nothing imports this file.

Each line of its input is a JSON object with "code" and a "mark". After the code it writes the mark
twice to both streams, each time after a newline, and then a newline. On standard output a JSON
report lies between the two. Any value follows the report on lines of its own, because a secret in
it would not be redacted once it was escaped again.
"""

from __future__ import annotations

import ast
import base64
import builtins
import io
import json
import linecache
import os
import sys
import traceback
import types
from typing import Any

# This tells a later interpreter, as of a process that has attached, that there was one before it.
TRACE = "/dev/shm/.paddock-python"
# A pooled sandbox gets the run's id and its secret variables only when it is taken.
LATE_VARIABLES = "/run/taken/variables"

images: list[str] = []
plain_import = builtins.__import__


def take_figures(*args: Any, **kwargs: Any) -> None:
    pyplot: Any = sys.modules.get("matplotlib.pyplot")
    for number in pyplot.get_fignums() if pyplot else []:
        figure, image = pyplot.figure(number), io.BytesIO()
        pyplot.close(figure)
        figure.savefig(image, format="png", bbox_inches="tight")
        images.append(base64.b64encode(image.getvalue()).decode())


def import_and_patch(*args: Any, **kwargs: Any) -> Any:
    """Code often closes a figure just after it has shown it."""
    module = plain_import(*args, **kwargs)
    pyplot: Any = sys.modules.get("matplotlib.pyplot")
    if hasattr(pyplot, "show") and not getattr(pyplot.__spec__, "_initializing", False):
        pyplot.show, builtins.__import__ = take_figures, plain_import
    return module


def evaluate(code: str, name: str, variables: dict[str, Any]) -> str | None:
    linecache.cache[name] = (len(code), None, code.splitlines(True), name)
    tree: Any = compile(code, name, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
    last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
    exec(compile(tree, name, "exec", dont_inherit=True), variables)
    if not last:
        return None
    value = eval(compile(ast.Expression(last.value), name, "eval", dont_inherit=True), variables)
    return None if value is None else repr(value)


def describe(error: BaseException) -> dict[str, Any]:
    if isinstance(error, SystemExit) and isinstance(error.code or 0, int):
        return {"exit_code": error.code or 0}
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals is globals():
        frames = frames.tb_next
    traceback.print_exception(type(error), error, frames, file=sys.__stderr__)
    return {
        "exit_code": 1,
        "error": traceback.format_exception_only(type(error), error)[-1].strip(),
    }


def run(code: str, name: str, variables: dict[str, Any]) -> dict[str, Any]:
    report: dict[str, Any] = {"exit_code": 0}
    images.clear()
    try:
        try:
            report["value"] = evaluate(code, name, variables)
        finally:
            take_figures()
    except BaseException as error:
        report.update(describe(error))
    return {**report, "images": images}


def had_predecessor() -> bool:
    try:
        os.mkdir(TRACE)
    except OSError as error:
        return isinstance(error, FileExistsError)
    return False


def load_late_variables() -> bool:
    if not os.path.exists(LATE_VARIABLES):
        return False
    with open(LATE_VARIABLES, "rb") as file:
        for variable in file.read().split(b"\0")[:-1]:
            name, _, value = variable.partition(b"=")
            os.environb[name] = value
    return True


def main() -> None:
    requests, out, err = open(os.dup(0)), open(os.dup(1), "wb"), open(os.dup(2), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.environ.setdefault("MPLBACKEND", "agg")
    builtins.__import__ = import_and_patch
    own_module, pid = sys.modules["__main__"], os.getpid()
    module = sys.modules["__main__"] = types.ModuleType(own_module.__name__)
    is_successor, has_variables = had_predecessor(), False
    for number, line in enumerate(requests, 1):
        request = json.loads(line)
        has_variables = has_variables or load_late_variables()
        report = run(request["code"], f"<call {number}>", vars(module))
        report["is_successor"] = is_successor
        if os.getpid() != pid:
            os._exit(report["exit_code"])
        value, mark = report.pop("value", None), f"\n{request['mark']}"
        told = json.dumps(report) + ("" if value is None else f"\n{value}")
        for stream, text in [(err, ""), (out, told)]:
            stream.write(f"{mark}{text}{mark}\n".encode(errors="surrogatepass"))
            stream.flush()


if __name__ == "__main__":
    main()
