"""Imports libraries into the snapshot, and explains those that cannot run."""

import functools
import sys
from collections.abc import Iterator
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

_faults: dict[str, str | None] = {}
"""Why each `MODULE` or `MODULE:MEMBER` that was tried cannot be imported, if it cannot."""
_effective: set[str] = set()
"""Those that brought a module into the snapshot."""


def load(names: list[str]) -> None:
    for name in names:
        before = len(sys.modules)
        _faults[name] = fault(name.partition(":")[0]) or _import(name)
        if len(sys.modules) > before:
            _effective.add(name)
    unusable()


def fault(name: str) -> str | None:
    return _faults.get(name)


def lack_any(names: list[str]) -> bool:
    """Whether one of these has not been tried, and is not there without that."""
    untried = (name.partition(":") for name in names if name not in _faults)
    return not all(
        sys.modules.get(module) and (not member or member in vars(sys.modules[module])) for module, _, member in untried
    )


def exceed(names: list[str]) -> bool:
    """Whether the snapshot holds a module for an import that is not among these."""
    return not _effective.issubset(names)


@functools.cache
def unusable() -> dict[str, str]:
    """The modules of those packages that the project lists, that have native code, and that do not import without."""
    faults = {}
    for marker in sorted(paths.PACKAGES.glob("*.dist-info/REQUESTED")):
        files = [line.partition(",")[0] for line in (marker.parent / "RECORD").read_text().splitlines()]
        modules = {_module(file).partition(".")[0] for file in files if file.endswith(".so") and ".libs/" not in file}
        faults.update({name: why for name in sorted(modules) if name[0].isalpha() and (why := _import(name))})
    return faults


def _import(name: str) -> str | None:
    module, _, member = name.partition(":")
    try:
        imported = __import__(module, fromlist=[member] if member else [])
        if member not in ("", "*") and not hasattr(imported, member):
            raise ImportError(f"cannot import name {member!r} from {module!r}", name=f"{module}.{member}")
    except Exception as error:
        return _explain(module, error)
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
