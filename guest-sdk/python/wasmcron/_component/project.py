"""Checks and compiles the project, and reports all that is wrong at once.

This runs in a sandbox that starts from the snapshot, so none of the source gets into the snapshot's memory. The
project's modules are only compiled: they run in each attempt, so that their top level sees its clock, environment and
random numbers.
"""

import ast
import json
import marshal
import re

from . import BuildError, code, declarations, imports, libraries, paths

THREADS = re.compile(r"threading\.(Thread|Timer)|multiprocessing\.(pool|dummy)\..*")
PROCESSES = re.compile(
    r"(subprocess|multiprocessing)\.(run|call|check_\w+|get\w*output|Popen|Pool|Process)|os\.(system|popen|fork)"
    r"|concurrent\.futures\.ProcessPoolExecutor|asyncio\.create_subprocess_\w+"
)


def build() -> None:
    """Leaves the compiled modules and a report in the stage, or else the list for a new snapshot."""
    scan = imports.Scan(paths.STAGE)
    # A module that does not parse hides its imports, which are likely to be back with the next edit.
    if libraries.lack_any(scan.names()) or (libraries.exceed(scan.names()) and not scan.errors):
        scan.save()
        report: dict[str, object] = {"outdated": True}
    else:
        project = Project(scan)
        code.save(project.compiled)
        report = {"errors": project.errors, "warnings": project.warnings, "defaults": project.defaults}
    (paths.STAGE / "report.json").write_text(json.dumps(report))


class Project:
    def __init__(self, scan: imports.Scan) -> None:
        self.compiled: code.Modules = {}
        self.defaults: dict[str, object] = {}
        self.errors = list(scan.errors)
        self.warnings: list[str] = []
        self._words: dict[str, str] = {}
        """Those of its strings that could name a module, and their places."""

        for name, (path, tree) in scan.modules.items():
            self._compile(name, path, tree)
        self._check_imports(scan.libraries)
        self._check_packages({library.module.partition(".")[0] for library in scan.libraries})

    def _compile(self, name: str, path: str, tree: ast.Module) -> None:
        try:
            self.compiled[name] = path, marshal.dumps(compile(tree, path, "exec", dont_inherit=True))
            if name == "handler":
                declarations.check_run(tree)
                self.defaults = declarations.defaults(tree)
        except SyntaxError as error:
            self.errors.append(imports.explain(path, error))
        except BuildError as error:
            self.errors.append(str(error))

        nodes, bound = list(ast.walk(tree)), {}
        for node in nodes:
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                bound.update({alias.asname or alias.name: prefix + alias.name for alias in node.names})
        for node in nodes:
            self._inspect(node, path, bound)

    def _inspect(self, node: ast.AST, path: str, bound: dict[str, str]) -> None:
        match node:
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

    def _check_imports(self, wanted: list[imports.Import]) -> None:
        places: dict[str, str] = {}
        for library in wanted:
            if library.is_required and (fault := next(filter(None, map(libraries.fault, library.names())), None)):
                places.setdefault(fault, library.place)
        self.errors.extend(f"{place}: {fault}" for fault, place in places.items())

    def _check_packages(self, imported: set[str]) -> None:
        """Those that no statement imports may be imported by name, as a driver is from a database's URL."""
        for module, fault in libraries.unusable().items():
            if module in imported:
                continue
            if module in self._words:
                self.errors.append(f"{self._words[module]}: {fault}")
            else:
                self.warnings.append(f"if anything imports {module}, it will fail: {fault}")


def _dotted(node: ast.expr, bound: dict[str, str]) -> str:
    """The full name of what an expression refers to, as far as the module's imports tell."""
    match node:
        case ast.Name(id=name):
            return bound.get(name, name)
        case ast.Attribute(value=value, attr=attribute):
            return f"{_dotted(value, bound)}.{attribute}"
    return ""
