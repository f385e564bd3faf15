"""Follows the project's imports, in functions too, to list the libraries that its snapshot needs.

A snapshot runs this, with the sandbox's parser. Before there is one, `wasmcron build` runs this file as a script, on
the machine's Python, for a first list. So it imports nothing of the SDK, and keeps to Python 3.9.
"""

from __future__ import annotations

import ast
import importlib.util
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

LIST = "imports.json"
CONDITIONAL = ("If", "Try", "TryStar", "With")
RESERVED = {"wasmcron", *getattr(sys, "stdlib_module_names", ())}


class Import(NamedTuple):
    place: str
    module: str
    members: tuple[str, ...]
    is_required: bool
    """Otherwise the project may skip it, or catch its failure."""

    def names(self) -> list[str]:
        return [self.module, *(f"{self.module}:{member}" for member in self.members)]


class Scan:
    def __init__(self, stage: Path) -> None:
        self.modules: dict[str, tuple[str, ast.Module]] = {}
        """The path and the tree of each of the project's modules that the handler reaches."""
        self.libraries: list[Import] = []
        self.errors: list[str] = []
        self._stage = stage
        self._seen: set[str] = set()
        self._read("handler")

    def names(self) -> list[str]:
        """Each `MODULE` and `MODULE:MEMBER` that the project takes from a library, in the order of their import."""
        return list(dict.fromkeys(name for library in self.libraries for name in library.names()))

    def save(self) -> None:
        (self._stage / LIST).write_text(json.dumps(self.names()))

    def _read(self, name: str) -> None:
        if name in self._seen or not (path := self._source(name)):
            return
        self._seen.add(name)
        try:
            tree = ast.parse((self._stage / "project" / path).read_bytes(), path)
        except (SyntaxError, ValueError) as error:
            self.errors.append(explain(path, error))
            return
        self.modules[name] = path, tree

        package = name if path.endswith("/__init__.py") else name.rpartition(".")[0]
        for node, required in _statements(tree, required=True):
            for module, members in _targets(node, package):
                self._follow(Import(f"{path}:{node.lineno}", module, members, required))

    def _follow(self, wanted: Import) -> None:
        name, top = wanted.module, wanted.module.partition(".")[0]
        if not top:
            self._fail(wanted, "this relative import leads out of the project's packages")
        elif top in RESERVED and (path := self._source(top)):
            self.errors.append(f"{wanted.place}: {path} has the name of a module of Python or of the SDK; rename it")
        elif top in RESERVED or not self._is_own(top):
            self.libraries.append(wanted)
        elif not self._source(name) and not self._is_directory(name):
            self._fail(wanted, f"the project has no module {name}")
        else:
            parts = name.split(".")
            above = [".".join(parts[: end + 1]) for end in range(len(parts))]
            # A member need not be a module, and a namespace package has no source.
            for module in above + [f"{name}.{member}" for member in wanted.members]:
                self._read(module)

    def _fail(self, wanted: Import, why: str) -> None:
        if wanted.is_required:
            self.errors.append(f"{wanted.place}: {why}")

    def _is_own(self, top: str) -> bool:
        """An installed package comes before a directory of the project that has no `__init__.py`."""
        return bool(self._source(top)) or (self._is_directory(top) and not self._source(top, "packages"))

    def _source(self, name: str, below: str = "project") -> str | None:
        stem = name.replace(".", "/")
        paths = (f"{stem}/__init__.py", f"{stem}.py")
        return next((path for path in paths if (self._stage / below / path).is_file()), None)

    def _is_directory(self, name: str) -> bool:
        return (self._stage / "project" / name.replace(".", "/")).is_dir()


def explain(path: str, error: SyntaxError | ValueError) -> str:
    return f"{path}:{getattr(error, 'lineno', None) or 1}: {getattr(error, 'msg', error)}"


def _statements(node: ast.AST, *, required: bool) -> Iterator[tuple[ast.stmt, bool]]:
    """Every statement that can run, and whether it runs on no condition."""
    if isinstance(node, ast.stmt):
        yield node, required
    if isinstance(node, ast.If) and "TYPE_CHECKING" in (getattr(node.test, "id", ""), getattr(node.test, "attr", "")):
        for child in node.orelse:
            yield from _statements(child, required=required)
    elif not isinstance(node, ast.expr):
        for inner in ast.iter_child_nodes(node):
            yield from _statements(inner, required=required and type(node).__name__ not in CONDITIONAL)


def _targets(node: ast.stmt, package: str) -> list[tuple[str, tuple[str, ...]]]:
    """Each module that a statement needs, with the names that it takes. One that cannot be resolved has no name."""
    if isinstance(node, ast.AsyncFunctionDef) and node.name == "run":
        return [("asyncio", ())]
    if isinstance(node, ast.Import):
        return [(alias.name, ()) for alias in node.names]
    if not isinstance(node, ast.ImportFrom):
        return []
    names = tuple(alias.name for alias in node.names)
    try:
        return [(importlib.util.resolve_name("." * node.level + (node.module or ""), package), names)]
    except ImportError:
        return [("", names)]


if __name__ == "__main__":
    Scan(Path(sys.argv[1])).save()
