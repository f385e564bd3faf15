"""Bundled and temporary files."""

import glob
import importlib
import importlib.metadata
import importlib.resources
import os
import pkgutil
import shutil
import sqlite3
import tempfile
import zipfile
from contextlib import closing
from pathlib import Path

from . import failure

TOP = Path(__file__).parent.parent


def bundled_files():
    queries = TOP / "queries"
    return {
        "pathlib": {path.name: path.read_text() for path in queries.glob("*.sql")},
        "glob": sorted(glob.glob("queries/*.sql")),
        "modules": [module.name for module in pkgutil.iter_modules([os.path.dirname(__file__)])],
        "package data": (importlib.resources.files("certifi") / "cacert.pem").stat().st_size,
        "version": importlib.metadata.version("jinja2"),
        "entry points": [entry.value for entry in importlib.metadata.distribution("jinja2").entry_points],
        "absent": [failure(open, queries / "absent.sql"), failure(importlib.metadata.version, "absent")],
    }


def late_imports():
    use = importlib.import_module
    return [
        use("tomllib").loads("a = 1"),
        use("email.mime.text").MIMEText("é", _charset="utf-8").as_string(),
        use("jinja2.sandbox").SandboxedEnvironment().from_string("{{ 6 * 7 }}").render(),
        "ω".encode("cp1253").hex(),
        failure(use, "absent"),
    ]


def temporary_files():
    with tempfile.TemporaryFile() as unnamed, tempfile.SpooledTemporaryFile(10) as spooled:
        for file in (unnamed, spooled):
            file.write(b"0123456789" * 10_000)
            file.seek(-3, os.SEEK_END)
        ends = [unnamed.read().decode(), spooled.read().decode()]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copytree(TOP / "queries", folder / "a" / "b")
        shutil.copy(TOP / "queries" / "due.sql", folder / "a")
        shutil.move(folder / "a", folder / "c")
        with zipfile.ZipFile(shutil.make_archive(folder / "all", "zip", folder / "c")) as archive:
            archived = sorted(archive.namelist())
        with closing(sqlite3.connect(folder / "cache")) as database, database:
            database.execute("CREATE TABLE numbers AS SELECT 7")
        with closing(sqlite3.connect(folder / "cache")) as database:
            rows = database.execute("SELECT * FROM numbers").fetchall()
    return [ends, archived, rows, folder.exists()]
