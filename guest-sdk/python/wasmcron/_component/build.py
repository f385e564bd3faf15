import gc
import json
import os
import sys
import tempfile
from pathlib import Path

from .. import _host
from . import BuildError, declarations, imports, logs
from .bundle import Bundle

# componentize-py mounts the standard library and the bindings by name, and each `--python-path` by number.
STANDARD_LIBRARY = Path("/python")
BINDINGS = Path("/world/wit_world/imports")
SDK = Path("/0")
STAGE = Path("/1")


def prepare() -> None:
    try:
        report = _prepare()
    except BuildError as error:
        _write_report({"error": str(error)})
        raise
    _write_report(report)
    _forget_the_build()


def _prepare() -> dict[str, object]:
    sys.dont_write_bytecode = True
    # Libraries look for their own metadata, and unpack data files, while they are imported.
    sys.path.append(str(STAGE / "packages"))
    tempfile.tempdir = str(STAGE / "temporary")

    bundle = Bundle(STAGE / "bundle.zip", STANDARD_LIBRARY, SDK, STAGE / "project", STAGE / "packages")
    bundle.install()
    for interface in ["Err", *(path.stem for path in BINDINGS.glob("[!_]*.py"))]:
        getattr(_host, interface)
    handler = imports.load(bundle, "handler")
    declarations.check_run(handler)
    logs.install()

    warnings = []
    if "zoneinfo" in sys.modules and not bundle.find_spec("tzdata"):
        warnings.append("zoneinfo knows no time zone in the sandbox; if you need one, add tzdata to requirements.txt")
    return {"defaults": declarations.defaults(handler), "warnings": warnings}


def _write_report(report: dict[str, object]) -> None:
    (STAGE / "report.json").write_text(json.dumps(report))


def _forget_the_build() -> None:
    os.environ.clear()
    # Otherwise every attempt would draw the same names for its temporary files.
    vars(tempfile).update(tempdir=None, _name_sequence=None)
    # A collection that walked the snapshot's objects would make each attempt copy their pages.
    gc.collect()
    gc.freeze()
