"""What makes a project a component. Handlers do not import this.

componentize-py imports `main` once, at build time, and saves the interpreter's memory. Every attempt starts from that
snapshot, with none of the files that the build could see.

| module | when | job |
|---|---|---|
| `build` | build | prepares the snapshot, and reports to `wasmcron build` |
| `imports` | build | finds what the project imports, and imports the libraries among it |
| `declarations` | build | reads `run` and `defaults` from handler.py |
| `bundle` | both | holds every module and data file, and imports from them |
| `adapters` | both | sends the requests of `urllib` and `requests` through the host |
| `logs` | both | joins `logging` to the attempt's log |
| `attempt` | attempt | runs the handler, and turns its end into the host's terms |
"""


class BuildError(Exception):
    """The project is at fault. The message names the place and the fix."""
