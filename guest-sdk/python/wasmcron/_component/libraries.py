"""Imports libraries into the snapshot, and explains those that cannot run."""

import functools
import sys
from collections.abc import Iterator
from typing import NamedTuple
from zoneinfo import ZoneInfoNotFoundError

from . import paths

# What to use instead, by a package's module.
ALTERNATIVES = {
    "MySQLdb": "PyMySQL",
    "asyncpg": "pg8000",
    "lxml": "xml.etree",
    "orjson": "json",
    "psycopg": "pg8000",
    "psycopg2": "pg8000",
    "pydantic": "pydantic<2",
    "ujson": "json",
}


class Fault(NamedTuple):
    text: str
    is_certain: bool = False
    """It counts even where the project could catch it."""


class Closed(Exception):
    """The snapshot has been taken without a library, so the project needs a new one."""


_outcomes: dict[tuple[str, tuple[str, ...]], Fault | None] = {}
_is_closed = False


def close() -> None:
    global _is_closed
    _is_closed = True


def load(name: str, members: tuple[str, ...]) -> Fault | None:
    if (name, members) not in _outcomes:
        if _is_closed and not (name in sys.modules and vars(sys.modules[name]).keys() >= set(members)):
            raise Closed(name)
        _outcomes[name, members] = _import(name, members)
    return _outcomes[name, members]


def is_installed(top: str) -> bool:
    """Such a package comes before a directory of the project that has no `__init__.py`."""
    return (paths.PACKAGES / top / "__init__.py").exists() or (paths.PACKAGES / f"{top}.py").exists()


@functools.cache
def unusable() -> dict[str, Fault]:
    """The modules of those packages that the project lists, that have native code, and that do not import without."""
    faults = {}
    for marker in sorted(paths.PACKAGES.glob("*.dist-info/REQUESTED")):
        files = [line.partition(",")[0] for line in (marker.parent / "RECORD").read_text().splitlines()]
        modules = {_module(file).partition(".")[0] for file in files if file.endswith(".so") and ".libs/" not in file}
        faults.update({name: fault for name in sorted(modules) if name[0].isalpha() and (fault := load(name, ()))})
    return faults


def _import(name: str, members: tuple[str, ...]) -> Fault | None:
    try:
        module = __import__(name, fromlist=members)
        for member in members:
            if member != "*" and not hasattr(module, member):
                raise ImportError(f"cannot import name {member!r} from {name!r}", name=f"{name}.{member}")
    except Exception as error:
        return Fault(_explain(name, error))
    return None


def _explain(name: str, error: Exception) -> str:
    top = name.partition(".")[0]
    missing = [module for cause in _chain(error) for module in _missing(cause)]
    if native := next((module for module in missing if module in _native()), None):
        owner = native.partition(".")[0]
        needs = "is native code" if owner.strip("_") == top else f"needs {owner}, which is native code"
        advice = ALTERNATIVES.get(top, "a pure-Python package")
        return f"{top} {needs}, and that cannot run in the sandbox; use {advice}, or run this job as a `command`"
    if isinstance(error, ZoneInfoNotFoundError):
        return f"{name} needs a time zone while it is imported; add tzdata to requirements.txt"
    if isinstance(error, ModuleNotFoundError) and error.name:
        if error.name.partition(".")[0] in sys.stdlib_module_names:
            needed = "" if error.name == name else f", and {name} needs it"
            return f"Python lacks the module {error.name} in the sandbox{needed}"
        return f"there is no module {error.name}; add its package to requirements.txt"
    advice = f"; use {ALTERNATIVES[top]}" if top in ALTERNATIVES else ""
    return f"importing {name} failed: {type(error).__name__}: {error}{advice}"


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _missing(error: BaseException) -> list[str]:
    if not isinstance(error, ImportError) or not error.name:
        return []
    return [error.name, f"{error.name}.{getattr(error, 'name_from', None)}"]


@functools.cache
def _native() -> set[str]:
    return {_module(str(path.relative_to(paths.PACKAGES))) for path in paths.PACKAGES.rglob("*.so")}


def _module(file: str) -> str:
    return file.partition(".")[0].replace("/", ".")
