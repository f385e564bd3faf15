from typing import Literal, TypedDict


class Limits(TypedDict, total=False):
    fuel: int
    memory: str


class Defaults(TypedDict, total=False):
    """Job-file keys, for `defaults` in handler.py. A job file overrides them, and they never grant anything.

    `wasmcron build` reads them from the source, so they must be literals.
    """

    schedule: str
    timezone: str
    dialect: Literal["unix", "quartz"]
    offset: str
    jitter: str
    overlap: Literal["skip", "queue", "allow", "replace"]
    missed: Literal["latest", "all", "skip"]
    catch_up: str
    timeout: str
    retries: int
    backoff: str
    max_backoff: str
    takeovers: int
    limits: Limits
