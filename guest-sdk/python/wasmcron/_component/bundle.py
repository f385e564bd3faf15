"""The standard library, the project and its packages, as a zip file in memory. So any import works at any time."""

import importlib.abc
import io
import os
import sys
import zipfile
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder
from importlib.resources.abc import Traversable, TraversableResources
from pathlib import Path
from types import CodeType, ModuleType

from . import adapters

# Parts of the standard library that are large, and of no use without a terminal, a screen or processes.
LEFT_OUT = {"_pyrepl", "curses", "ensurepip", "idlelib", "pydoc_data", "tkinter", "turtle.py", "turtledemo", "venv"}
LEFT_OUT_ENDINGS = (".pyc", ".pyi", ".a", ".o", ".c", ".h")


class Bundle(importlib.abc.MetaPathFinder):
    def __init__(self, scratch: Path, standard_library: Path, sdk: Path, project: Path, packages: Path) -> None:
        self.own: set[str] = set()
        """The project's top-level modules."""
        self.hidden: dict[str, str] = {}
        """Those that cannot be imported because their name is taken, and their paths."""
        self.native: set[str] = set()
        """The extension modules that were left out."""
        self.compiled: dict[str, CodeType] = {}
        self._origins: dict[str, str] = {}

        with zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as archive:
            for root in (standard_library, sdk, project, packages):
                for path in _files(root):
                    if root == project:
                        wanted = self._claim(path)
                    else:
                        wanted = root != standard_library or path.partition("/")[0] not in LEFT_OUT
                    if path.endswith(".so"):
                        self.native.add(path.partition(".")[0].replace("/", "."))
                    elif wanted and path not in self._origins:
                        archive.writestr(path, (root / path).read_bytes())
                        # A library may open files beside its `__file__` while it is imported.
                        self._origins[path] = path if root == project else f"{root}/{path}"
        self._archive = zipfile.ZipFile(io.BytesIO(scratch.read_bytes()))
        self._root = zipfile.Path(self._archive)
        self._root.joinpath("handler.py").exists()  # Builds its index now, and not in each attempt.

    def _claim(self, path: str) -> bool:
        top = path.partition("/")[0]
        name = top.removesuffix(".py")
        if name not in sys.stdlib_module_names and name != "wasmcron":
            self.own.add(name)
        elif path in (top, f"{top}/__init__.py"):
            self.hidden[name] = path
        return name in self.own

    def install(self) -> None:
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)

    def own_source(self, name: str) -> tuple[str, bytes]:
        if path := self._source_path(name):
            return path, self._archive.read(path)
        raise ModuleNotFoundError(name=name)

    def find_spec(self, fullname: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if source := self._source_path(fullname):
            origin = self._origins[source]
            loader = _Loader(self._root, source, origin, self.compiled)
            spec = ModuleSpec(fullname, loader, origin=origin)
            spec.has_location = True
            if source.endswith("/__init__.py"):
                spec.submodule_search_locations = [os.path.dirname(origin)]
            return spec
        directory = fullname.replace(".", "/")
        if self._root.joinpath(directory).is_dir():
            return ModuleSpec(fullname, _Namespace(self._root / directory), is_package=True)
        return None

    def _source_path(self, name: str) -> str | None:
        stem = name.replace(".", "/")
        return next((path for path in (f"{stem}/__init__.py", f"{stem}.py") if path in self._origins), None)


class _Resources(TraversableResources):
    """Serves `importlib.resources`."""

    def __init__(self, directory: zipfile.Path) -> None:
        self._directory = directory

    def files(self) -> Traversable:
        return self._directory

    def get_resource_reader(self, fullname: str) -> TraversableResources:
        return self


class _Namespace(_Resources, importlib.abc.Loader):
    def exec_module(self, module: ModuleType) -> None:
        pass


class _Loader(_Resources, importlib.abc.SourceLoader):  # type: ignore[misc]  # The stubs of its own bases disagree.
    def __init__(self, root: zipfile.Path, source: str, origin: str, compiled: dict[str, CodeType]) -> None:
        super().__init__(root / os.path.dirname(source))
        self._root = root
        self._origin = origin
        self._prefix = origin.removesuffix(source)
        self._compiled = compiled

    def get_filename(self, fullname: str) -> str:
        return self._origin

    def get_data(self, path: str) -> bytes:
        return (self._root / os.path.normpath(path).removeprefix(self._prefix)).read_bytes()

    def get_code(self, fullname: str) -> CodeType | None:
        return self._compiled.get(fullname) or super().get_code(fullname)

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        adapters.adapt(module)


def _files(root: Path) -> Iterator[str]:
    for directory, below, names in os.walk(root):
        below[:] = [name for name in below if name != "__pycache__"]
        prefix = f"{directory}/".removeprefix(f"{root}/")
        yield from (prefix + name for name in names if not name.endswith(LEFT_OUT_ENDINGS))
