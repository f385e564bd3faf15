"""A library remembers where it was imported from, so `wasmcron build` bundles each file where the build saw it.

componentize-py mounts the standard library and the bindings by name, and each `--python-path` by number.
"""

from pathlib import Path

STANDARD_LIBRARY = Path("/python")
BINDINGS = Path("/world")
SDK = Path("/0")
STAGE = Path("/1")
PACKAGES = STAGE / "packages"

STAGED_CODE = STAGE / "code"
CODE = "/0/code"
"""The project's compiled modules in an attempt. It is outside the stage, so that a build never runs them."""

STAGED_PROJECT = STAGE / "project"
PROJECT = "/app"
"""The project in an attempt."""

TOP = ("0", "1", "app", "python", "tmp", "usr")
"""What is in `/` without a grant."""
