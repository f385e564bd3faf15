"""The schedules that a job has under keys, as for each customer."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from . import _host
from ._calls import EPOCH, call, count, optional_text, text

MAX_U32 = 2**32 - 1


@dataclass(frozen=True)
class Schedule:
    """A keyed schedule as it stands."""

    key: str
    schedule: str
    timezone: str
    input: str | None
    paused: bool
    next: datetime | None
    """Its next slot, in UTC, if it has one."""


class Schedules:
    """The keyed schedules of one job."""

    def __init__(self, job: str) -> None:
        self._job = job

    def set(self, key: str, schedule: str, *, timezone: str | None = None, input: str | None = None) -> None:
        """Creates the key's schedule, or changes it. Setting the same again does nothing.

        `schedule` is an expression as in a job file, such as `0 9 * * mon`. Without a `timezone` it is in UTC.
        """
        timezone, input = optional_text(timezone, "a time zone"), optional_text(input, "an input")
        call(_host.schedules.set, self._job, text(key, "a key"), text(schedule, "a schedule"), timezone, input)

    def get(self, key: str) -> Schedule | None:
        entry = call(_host.schedules.get, self._job, text(key, "a key"))
        return None if entry is None else _named(*entry)

    def list(self, *, prefix: str = "", after: str | None = None, limit: int = 1000) -> list[Schedule]:
        """Up to `limit` of those whose keys start with `prefix` and come after `after`, in the order of their keys."""
        prefix, after, limit = text(prefix, "a prefix"), optional_text(after, "after"), count(limit, "a limit")
        return [_named(*entry) for entry in call(_host.schedules.page, self._job, prefix, after, min(limit, MAX_U32))]

    def pause(self, key: str) -> bool:
        """Skips the schedule's slots until it is resumed. Returns False if the key has no schedule."""
        return call(_host.schedules.pause, self._job, text(key, "a key"))

    def resume(self, key: str) -> bool:
        """Returns False if the key has no schedule."""
        return call(_host.schedules.resume, self._job, text(key, "a key"))

    def delete(self, key: str) -> bool:
        """Returns False if the key had no schedule."""
        return call(_host.schedules.delete, self._job, text(key, "a key"))


def _named(key: str, schedule: str, timezone: str, input: str | None, paused: bool, next_ms: int | None) -> Schedule:
    slot = None if next_ms is None else EPOCH + timedelta(milliseconds=next_ms)
    return Schedule(key, schedule, timezone, input, paused, slot)
