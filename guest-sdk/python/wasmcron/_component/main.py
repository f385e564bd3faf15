"""The module that componentize-py starts from."""

from . import attempt, code, project, snapshot

snapshot.prepare()


class WitWorld:
    def run(self) -> str:
        if code.load():
            return attempt.run()
        # With no project bundled, this is `wasmcron build`, which has the snapshot check and compile one.
        project.build()
        return ""
