"""The project's modules, as the build compiled them. One read of one file costs an attempt less than any search."""

import importlib.abc
import io
import marshal
import os
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import CodeType

from . import paths

Modules = dict[str, tuple[str, bytes]]
"""Each module's path in the project, and its marshalled code."""

_modules: Modules = {}
_data: list[str] = []
"""The entries at the project's top that are data files, or hold some."""


def save(modules: Modules) -> None:
    files = (path for path in paths.STAGED_PROJECT.rglob("*") if path.is_file() and path.suffix != ".py")
    data = sorted({path.relative_to(paths.STAGED_PROJECT).parts[0] for path in files})
    with open(paths.STAGED_CODE, "wb") as file:
        marshal.dump((modules, data), file)


def load() -> bool:
    """Returns whether the handler has a project."""
    try:
        file = os.open(paths.CODE, os.O_RDONLY)
    except FileNotFoundError:
        return False
    with io.FileIO(file) as source:
        modules, _data[:] = marshal.loads(source.readall())
    _modules.update(modules)
    return True


def choose_working_directory() -> None:
    """A relative path leads to the project's data files, unless there are none, or the job grants their name."""
    if _data and not any(os.path.exists(f"/{name}") for name in _data if name not in paths.TOP):
        os.chdir(paths.PROJECT)


class Finder(importlib.abc.MetaPathFinder):
    def find_spec(self, fullname: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if fullname not in _modules:
            return None
        origin = f"{paths.PROJECT}/{_modules[fullname][0]}"
        spec = ModuleSpec(fullname, _Loader(fullname, origin), origin=origin)
        spec.has_location = True
        if origin.endswith("/__init__.py"):
            spec.submodule_search_locations = [os.path.dirname(origin)]
        return spec


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        code: CodeType = marshal.loads(_modules[fullname][1])
        return code
