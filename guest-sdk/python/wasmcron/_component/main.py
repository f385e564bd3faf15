"""The module that componentize-py starts from."""

from . import attempt, build

build.prepare()


class WitWorld:
    def run(self) -> str:
        return attempt.run()
