"""What handler.py declares. Its code runs only in an attempt, so this reads the source."""

import ast
import json

from . import BuildError

EXAMPLE = '{"schedule": "@hourly"}'


def check_run(handler: ast.Module) -> None:
    if not any(map(_binds_run, ast.walk(handler))):
        raise BuildError("handler.py has no function `run`; write `def run(ctx)`")


def _binds_run(node: ast.AST) -> bool:
    match node:
        case ast.FunctionDef(name="run") | ast.AsyncFunctionDef(name="run") | ast.Name(id="run", ctx=ast.Store()):
            return True
        case ast.alias(name=name, asname=alias):
            return (alias or name) in ("run", "*")
    return False


def defaults(handler: ast.Module) -> dict[str, object]:
    declared: dict[str, object] = {}
    for node in handler.body:
        match node:
            case (
                ast.Assign(targets=[ast.Name(id="defaults")], value=value)
                | ast.AnnAssign(target=ast.Name(id="defaults"), value=ast.expr() as value)
            ):
                declared = _table(value)
    return declared


def _table(node: ast.expr) -> dict[str, object]:
    try:
        table = _literal(node)
        json.dumps(table, allow_nan=False)
    except (ValueError, TypeError):
        table = None
    if not isinstance(table, dict):
        raise BuildError(f"handler.py:{node.lineno}: defaults must be a dict of literal values, such as {EXAMPLE}")
    return table


def _literal(node: ast.expr) -> object:
    match node:
        case ast.Call(func=ast.Name(id="dict" | "Defaults" | "Limits") | ast.Attribute(attr="Defaults"), args=[]):
            if all(keyword.arg for keyword in node.keywords):
                return {keyword.arg: _literal(keyword.value) for keyword in node.keywords}
    return ast.literal_eval(node)
