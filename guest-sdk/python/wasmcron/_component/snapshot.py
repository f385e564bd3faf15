"""Prepares the interpreter that attempts start from, and the files that go with it."""

import atexit
import gc
import importlib
import json
import os
import py_compile
import shutil
import sys
import tempfile
import weakref
from importlib.machinery import PathFinder
from pathlib import Path

from .. import _host, _system
from .._system.network import names, tls
from . import code, imports, libraries, logs, paths

# Parts of the standard library that are large, and of no use without a terminal, a screen or processes.
LEFT_OUT = ["_pyrepl", "config-*", "curses", "ensurepip", "idlelib", "pydoc_data", "tkinter", "turtle*", "venv"]
# The standard library imports these only when it first needs them, which would be in every attempt.
IMPORTED_LATE = ["_strptime", "encodings.ascii", "encodings.idna", "encodings.latin_1"]
# More than this is generated code, of which an attempt imports little.
MAX_PRECOMPILED_BYTES = 6 << 20


def prepare() -> None:
    sys.path[:] = map(str, [paths.STANDARD_LIBRARY, paths.BINDINGS, paths.SDK, "/bundled", paths.PACKAGES])
    # The next snapshot need not compile the same libraries again.
    sys.pycache_prefix = str(paths.STAGE / "cache")
    # Libraries unpack data files while they are imported.
    tempfile.tempdir = str(paths.STAGE / "temporary")
    tls.packages_directory = str(paths.PACKAGES)
    _system.install()
    for interface in ["Err", *(path.stem for path in paths.BINDINGS.glob("wit_world/imports/[!_]*.py"))]:
        getattr(_host, interface)
    for name in IMPORTED_LATE:
        importlib.import_module(name)

    libraries.load(json.loads((paths.STAGE / imports.LIST).read_text()))
    _copy_standard_library()
    imported = {vars(module).get("__file__") for module in sys.modules.values() if type(module) is type(sys)}
    for package in paths.PACKAGES.iterdir():
        _precompile([source for source in package.rglob("*.py") if str(source) not in imported])
    logs.install()
    _forget_the_build()


def _copy_standard_library() -> None:
    """To where `wasmcron build` can see it."""
    for directory, below, files in os.walk(paths.STANDARD_LIBRARY):
        unwanted = shutil.ignore_patterns("__pycache__", *LEFT_OUT)(directory, below + files)
        below[:] = set(below) - unwanted
        os.makedirs(f"{paths.STAGE}{directory}", exist_ok=True)
        for name in set(files) - unwanted:
            shutil.copyfile(f"{directory}/{name}", f"{paths.STAGE}{directory}/{name}")


def _precompile(sources: list[Path]) -> None:
    """For what a library imports only when it is used, as SQLAlchemy does its dialects and drivers."""
    if sum(source.stat().st_size for source in sources) > MAX_PRECOMPILED_BYTES:
        return
    unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
    for source in sources:
        compiled = source.parent / "__pycache__" / f"{source.stem}.{sys.implementation.cache_tag}.pyc"
        if not compiled.exists() and not {"test", "tests", "testing"} & set(source.parts):
            py_compile.compile(str(source), str(compiled), invalidation_mode=unchecked, quiet=2)


def _forget_the_build() -> None:
    names.online = True
    os.environ.clear()
    sys.pycache_prefix, sys.dont_write_bytecode = None, True
    sys.path[:] = map(str, [paths.STANDARD_LIBRARY, paths.SDK, paths.PROJECT, paths.PACKAGES])
    sys.meta_path.insert(sys.meta_path.index(PathFinder), code.Finder())
    importlib.invalidate_caches()
    # Otherwise every attempt would draw the same names for its temporary files.
    vars(tempfile).update(tempdir=None, _name_sequence=None)
    # At exit, `weakref` would drop the host's resources under handlers that still use them. It registers only once.
    weakref.finalize(_forget_the_build, int).detach()
    atexit.unregister(weakref.finalize._exitfunc)  # type: ignore[attr-defined]
    # A collection that walked the snapshot's objects would make each attempt copy their pages.
    gc.collect()
    gc.freeze()
