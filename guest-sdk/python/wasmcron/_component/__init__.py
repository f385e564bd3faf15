"""What makes a project a component. Handlers do not import this.

componentize-py imports `main` once, at build time, and saves the interpreter's memory. Every attempt starts from that
snapshot. It holds the libraries that the project imports, but none of the project: `wasmcron build` adds that as
bundled files, so that an edit needs no new snapshot.

| module | when | job |
|---|---|---|
| `paths` | both | where everything is |
| `snapshot` | build | prepares the interpreter, and the files that go with it |
| `project` | build | checks and compiles the project's modules, and reports to `wasmcron build` |
| `libraries` | build | imports libraries, and explains those that cannot run |
| `declarations` | build | reads `run` and `defaults` from handler.py |
| `logs` | both | joins `logging` to the attempt's log |
| `code` | attempt | imports the project's compiled modules |
| `attempt` | attempt | runs the handler, and turns its end into the host's terms |
"""


class BuildError(Exception):
    """The project is at fault. The message names the place and the fix."""
