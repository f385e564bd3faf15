"""What makes a project a component. Handlers do not import this.

componentize-py imports `main` once, at build time, and saves the interpreter's memory. Every attempt starts from that
snapshot. It is made from the list of the libraries that the project imports, and never sees the project's source:
`wasmcron build` adds that as bundled files. So an edit needs no new snapshot, and what it removes is gone.

| module | when | job |
|---|---|---|
| `paths` | both | where everything is |
| `snapshot` | build | prepares the interpreter, and the files that go with it |
| `imports` | build | follows the project's imports, and lists its libraries |
| `project` | build | checks and compiles the project's modules, and reports to `wasmcron build` |
| `libraries` | build | imports libraries, and explains those that cannot run |
| `declarations` | build | reads `run` and `defaults` from handler.py |
| `logs` | both | joins `logging` to the attempt's log |
| `code` | attempt | imports the project's compiled modules |
| `attempt` | attempt | runs the handler, and turns its end into the host's terms |
"""


class BuildError(Exception):
    """The project is at fault. The message names the place and the fix."""
