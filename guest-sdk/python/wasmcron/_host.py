"""The bindings that componentize-py generates, found on first use so that the SDK imports anywhere."""

import importlib


def __getattr__(name: str) -> object:
    if name.startswith("__"):
        raise AttributeError(name)
    try:
        if name == "Err":
            found = importlib.import_module("componentize_py_types").Err
        else:
            found = importlib.import_module(f"wit_world.imports.{name}")
    except ModuleNotFoundError:
        raise RuntimeError("this call needs a host; use `wasmcron try`, or a mock in a unit test") from None
    globals()[name] = found
    return found
