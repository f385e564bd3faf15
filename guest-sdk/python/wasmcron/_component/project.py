"""Follows the project's imports, in functions too, and reports all that is wrong at once.

Libraries are imported now, so that attempts do not pay for it. The project's own modules are only compiled: they run
in each attempt, so that their top level sees its clock, environment and random numbers.
"""

import ast
import importlib.util
import json
import marshal
import re
import sys
from collections.abc import Iterator

from . import BuildError, code, declarations, libraries, paths

CONDITIONAL = ast.If | ast.Try | ast.TryStar | ast.With
THREADS = re.compile(r"threading\.(Thread|Timer)|multiprocessing\.(pool|dummy)\..*")
PROCESSES = re.compile(
    r"(subprocess|multiprocessing)\.(run|call|check_\w+|get\w*output|Popen|Pool|Process)|os\.(system|popen|fork)"
    r"|concurrent\.futures\.ProcessPoolExecutor|asyncio\.create_subprocess_\w+"
)


def build() -> bool:
    """Leaves the compiled modules and a report in the stage, and returns whether the project can run."""
    project, defaults = Project(), {}
    if handler := project.load("handler"):
        try:
            declarations.check_run(handler)
            defaults = declarations.defaults(handler)
        except BuildError as error:
            project.errors.append(str(error))
    project.check_packages()
    code.save(project.compiled)
    report = {"errors": project.errors, "warnings": project.warnings, "defaults": defaults}
    (paths.STAGE / "report.json").write_text(json.dumps(report))
    return not project.errors


class Project:
    def __init__(self) -> None:
        self.compiled: code.Modules = {}
        self.errors: list[str] = []
        self.warnings: list[str] = []
        self._seen: set[str] = set()
        self._explained: set[str] = set()
        self._imported: set[str] = set()
        self._words: dict[str, str] = {}
        """Those of its strings that could name a module, and their places."""

    def load(self, name: str) -> ast.Module | None:
        """Compiles one of the project's modules, and loads all that it imports."""
        if name in self._seen or not (path := _source(name)):
            return None
        self._seen.add(name)
        try:
            tree = ast.parse((paths.STAGED_PROJECT / path).read_bytes(), path)
            self.compiled[name] = path, marshal.dumps(compile(tree, path, "exec", dont_inherit=True))
        except SyntaxError as error:
            self.errors.append(f"{path}:{error.lineno or 1}: {error.msg}")
            return None

        package = name if path.endswith("/__init__.py") else name.rpartition(".")[0]
        bound = {}
        for node, required in _statements(tree, required=True):
            for module, members in _targets(node, package):
                fault = self._import(module, members)
                if fault and (required or fault.is_certain) and fault.text not in self._explained:
                    self._explained.add(fault.text)
                    self.errors.append(f"{path}:{node.lineno}: {fault.text}")
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            bound.update({alias.asname or alias.name: prefix + alias.name for alias in node.names})
        for inner in ast.walk(tree):
            self._inspect(inner, path, bound)
        return tree

    def _import(self, name: str, members: tuple[str, ...]) -> libraries.Fault | None:
        top = name.partition(".")[0]
        if not top:
            return libraries.Fault("this relative import leads out of the project's packages")
        if top in sys.stdlib_module_names or top == "wasmcron":
            if path := _source(top):
                return libraries.Fault(f"{path} has the name of a module of Python or of the SDK; rename it", True)
        elif _source(top) or (_is_directory(top) and not libraries.is_installed(top)):
            if not _source(name) and not _is_directory(name):
                return libraries.Fault(f"the project has no module {name}")
            parts = name.split(".")
            # A member need not be a module, and a namespace package has no source.
            for module in [
                *(".".join(parts[: end + 1]) for end in range(len(parts))),
                *(f"{name}.{m}" for m in members),
            ]:
                self.load(module)
            return None
        self._imported.add(top)
        return libraries.load(name, members)

    def _inspect(self, node: ast.AST, path: str, bound: dict[str, str]) -> None:
        match node:
            case ast.AsyncFunctionDef(name="run"):
                libraries.load("asyncio", ())
            case ast.Constant(value=str(text)) if word := re.fullmatch(r"(?:\w+\+)?(\w+)(?:[.:]\S*)?", text):
                self._words.setdefault(word[1], f"{path}:{node.lineno}")
            case ast.Call(func=function):
                name = _dotted(function, bound)
                if THREADS.fullmatch(name):
                    self.warnings.append(
                        f"{path}:{node.lineno}: {name} will fail: the sandbox has one thread; use asyncio"
                    )
                elif PROCESSES.fullmatch(name):
                    advice = "the sandbox has no processes; use a job with a `command`"
                    self.warnings.append(f"{path}:{node.lineno}: {name} will fail: {advice}")

    def check_packages(self) -> None:
        """Those that no statement imports may be imported by name, as a driver is from a database's URL."""
        for module, fault in libraries.unusable().items():
            if module in self._imported:
                continue
            if module in self._words:
                self.errors.append(f"{self._words[module]}: {fault.text}")
            else:
                self.warnings.append(f"if anything imports {module}, it will fail: {fault.text}")


def _source(name: str) -> str | None:
    stem = name.replace(".", "/")
    return next(
        (path for path in (f"{stem}/__init__.py", f"{stem}.py") if (paths.STAGED_PROJECT / path).is_file()), None
    )


def _is_directory(name: str) -> bool:
    return (paths.STAGED_PROJECT / name.replace(".", "/")).is_dir()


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


def _targets(node: ast.Import | ast.ImportFrom, package: str) -> list[tuple[str, tuple[str, ...]]]:
    """Each module, with the names that are taken from it. One that cannot be resolved has no name."""
    names = tuple(alias.name for alias in node.names)
    if isinstance(node, ast.Import):
        return [(name, ()) for name in names]
    try:
        return [(importlib.util.resolve_name("." * node.level + (node.module or ""), package), names)]
    except ImportError:
        return [("", names)]


def _dotted(node: ast.expr, bound: dict[str, str]) -> str:
    """The full name of what an expression refers to, as far as the module's imports tell."""
    match node:
        case ast.Name(id=name):
            return bound.get(name, name)
        case ast.Attribute(value=value, attr=attribute):
            return f"{_dotted(value, bound)}.{attribute}"
    return ""
