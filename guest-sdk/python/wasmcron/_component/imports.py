"""Follows the project's imports, in functions too.

Libraries are imported now, so that attempts do not pay for it. The project's own modules are only compiled: they run
in each attempt, so that their top level sees its clock, environment and random numbers.
"""

import ast
import importlib.util
import sys
from collections.abc import Iterator
from contextlib import suppress

from . import BuildError
from .bundle import Bundle

CONDITIONAL = ast.If | ast.Try | ast.TryStar | ast.With


def load(bundle: Bundle, name: str) -> ast.Module:
    """Compiles one of the project's modules, and loads all that it imports."""
    path, source = bundle.own_source(name)
    try:
        tree = ast.parse(source, path)
        bundle.compiled[name] = compile(tree, path, "exec", dont_inherit=True)
    except SyntaxError as error:
        raise BuildError(f"{path}:{error.lineno or 1}: {error.msg}") from None

    package = name if path.endswith("/__init__.py") else name.rpartition(".")[0]
    for node, required in _statements(tree, required=True):
        try:
            _follow(bundle, node, package)
        except BuildError:
            raise
        except Exception as error:
            if required:
                raise BuildError(f"{path}:{node.lineno}: {_explain(bundle, error)}") from None
    return tree


def _statements(node: ast.AST, *, required: bool) -> Iterator[tuple[ast.Import | ast.ImportFrom, bool]]:
    match node:
        case ast.Import() | ast.ImportFrom():
            yield node, required
        case ast.If(test=ast.Name(id="TYPE_CHECKING") | ast.Attribute(attr="TYPE_CHECKING")):
            for child in node.orelse:
                yield from _statements(child, required=required)
        case ast.expr():
            pass
        case _:
            for inner in ast.iter_child_nodes(node):
                yield from _statements(inner, required=required and not isinstance(node, CONDITIONAL))


def _follow(bundle: Bundle, node: ast.Import | ast.ImportFrom, package: str) -> None:
    names = [alias.name for alias in node.names]
    if isinstance(node, ast.Import):
        for name in names:
            _import(bundle, name, [])
    else:
        _import(bundle, importlib.util.resolve_name("." * node.level + (node.module or ""), package), names)


def _import(bundle: Bundle, name: str, members: list[str]) -> None:
    top = name.partition(".")[0]
    if top in bundle.hidden:
        raise BuildError(f"{bundle.hidden[top]} has the name of a module of Python or of the SDK; rename it")
    if top not in bundle.own:
        module = __import__(name, fromlist=members)
        if missing := [member for member in members if member != "*" and not hasattr(module, member)]:
            raise ImportError(f"cannot import name {missing[0]!r} from {name!r}")
        return
    if not bundle.find_spec(name):
        raise ImportError(f"the project has no module {name}")
    parts = name.split(".")
    parents = [".".join(parts[:length]) for length in range(1, len(parts))]
    for module_name in [*parents, name, *(f"{name}.{member}" for member in members)]:
        if module_name not in bundle.compiled:
            # A member need not be a module, and a namespace package has no source.
            with suppress(ModuleNotFoundError):
                load(bundle, module_name)


def _explain(bundle: Bundle, error: Exception) -> str:
    if not isinstance(error, ModuleNotFoundError) or not error.name:
        return f"the import failed: {type(error).__name__}: {error}"
    top = error.name.partition(".")[0]
    if error.name in bundle.native:
        return f"{error.name} is a native extension, which cannot run in the sandbox; use a pure-Python package"
    if top in sys.stdlib_module_names:
        return f"this needs the module {error.name}, which Python lacks in the sandbox"
    return f"there is no module {error.name}; add its package to requirements.txt"
