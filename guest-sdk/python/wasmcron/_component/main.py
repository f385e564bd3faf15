"""The module that componentize-py starts from."""

from .. import _host
from . import attempt, code, libraries, project, snapshot

snapshot.prepare()


class WitWorld:
    def run(self) -> str:
        if code.load():
            return attempt.run()
        # With no project bundled, this is `wasmcron build`, which has the snapshot compile one that was edited.
        try:
            project.build()
        except libraries.Closed as missing:
            raise _host.Err(f"the snapshot lacks {missing}") from None
        return ""
