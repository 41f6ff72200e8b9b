"""Imports the server from the files that it was handed, since it may be unable to read them."""

import importlib
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

FILES: dict[str, str] = globals()["FILES"]


def path_of(name: str) -> str:
    return "server/__init__.py" if name == "server" else name.replace(".", "/") + ".py"


class Importer(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        is_ours = path_of(name) in FILES
        return ModuleSpec(name, self, is_package=name == "server") if is_ours else None

    def exec_module(self, module: ModuleType) -> None:
        path = path_of(module.__name__)
        exec(compile(FILES[path], path, "exec"), vars(module))


sys.meta_path.insert(0, Importer())
importlib.import_module("server.main").main(FILES)
