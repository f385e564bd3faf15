"""Local time in the zone that `TZ` names. To WASI's C library, local time is always UTC.

Each replacement calls the original unless there is such a zone, and `zoneinfo` does the arithmetic.
"""

import functools
import gc
import io
import logging
import math
import os
import re
import struct
import sys
import time
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

_zone: tzinfo | None = None

_now, _from_timestamp = vars(datetime)["now"], vars(datetime)["fromtimestamp"]
_timestamp, _astimezone = datetime.timestamp, datetime.astimezone
_asctime, _strftime = time.asctime, time.strftime


def install() -> None:
    for function in (localtime, mktime, ctime, asctime):
        setattr(time, function.__name__, staticmethod(_if_local(function, getattr(time, function.__name__))))
    # Like the built-in functions that they replace, these must not turn into methods when a class holds them.
    vars(time).update(strftime=staticmethod(strftime), tzset=staticmethod(tzset))
    logging.Formatter.converter = time.localtime

    _attributes(datetime).update(now=classmethod(now), fromtimestamp=classmethod(fromtimestamp))
    _attributes(datetime).update(timestamp=timestamp, astimezone=astimezone)
    _attributes(date).update(today=classmethod(today), fromtimestamp=classmethod(date_fromtimestamp))
    vars(sys)["_clear_internal_caches"]()


def _attributes(cls: type) -> dict[str, object]:
    """A built-in class refuses `setattr`. A subclass would not do, since C code makes instances of the original."""
    attributes: dict[str, object] = gc.get_referents(vars(cls))[0]
    return attributes


def _if_local(function: Callable[..., object], original: Callable[..., object]) -> Callable[..., object]:
    return functools.wraps(original)(lambda *args: function(*args) if _zone else original(*args))


def tzset() -> None:
    global _zone
    name = os.environ.get("TZ", "").removeprefix(":")
    _zone = None if name in ("", "UTC") else _load(name)
    year = time.gmtime().tm_year
    seasons = (datetime(year, month, 1, tzinfo=_zone or UTC) for month in (1, 7))
    winter, summer = sorted(seasons, key=_offset)
    vars(time).update(timezone=-_offset(winter), altzone=-_offset(summer), tzname=(winter.tzname(), summer.tzname()))
    time.daylight = int(time.timezone != time.altzone)


def _load(name: str) -> ZoneInfo:
    try:
        if name.startswith("/"):
            with open(name, "rb") as file:
                return ZoneInfo.from_file(file)
        try:
            return ZoneInfo(name)
        except ZoneInfoNotFoundError:
            if not re.match(r"([A-Za-z]{3,}|<.+?>)[-+]?\d", name):
                raise
        # A POSIX rule, such as CET-1CEST,M3.5.0,M10.5.0/3, is the footer of a zone file with no transitions.
        empty = b"TZif2" + struct.pack(">15x6l", 0, 0, 0, 0, 1, 1) + bytes(7)
        return ZoneInfo.from_file(io.BytesIO(empty * 2 + f"\n{name}\n".encode()))
    except (OSError, ValueError, ZoneInfoNotFoundError):
        raise ValueError(f"TZ is {name!r}, which is no time zone; use a name such as Europe/Berlin") from None


def _offset(moment: datetime) -> int:
    return (moment.utcoffset() or timedelta()) // timedelta(seconds=1)


def localtime(seconds: float | None = None) -> time.struct_time:
    moment = datetime.fromtimestamp(math.floor(time.time() if seconds is None else seconds), _zone)
    return time.struct_time((*moment.timetuple(), moment.tzname(), _offset(moment)))


def mktime(fields: tuple[int, ...]) -> float:
    """As in C, fields may be out of their ranges, and the last one can insist on summer or winter time."""
    year, month, day, hour, minute, second, _, _, summer = fields
    years, month = divmod(month - 1, 12)
    moment = datetime(year + years, month + 1, 1, tzinfo=_zone)
    moment += timedelta(days=day - 1, hours=hour, minutes=minute, seconds=second)
    nearby = [moment, moment.replace(fold=1), *(moment + timedelta(days) for days in (-91, 91, 182))]
    meant = next((other for other in nearby if summer < 0 or bool(other.dst()) == bool(summer)), moment)
    return _timestamp(moment.replace(tzinfo=UTC)) - _offset(meant)


def ctime(seconds: float | None = None) -> str:
    return _asctime(localtime(seconds))


def asctime(fields: time.struct_time | None = None) -> str:
    return _asctime(localtime() if fields is None else fields)


def strftime(format: str, fields: Any = None, /) -> str:
    if not _zone:
        return _strftime(format) if fields is None else _strftime(format, fields)
    fields = localtime() if fields is None else fields

    def expand(directive: re.Match[str]) -> str:
        if directive[0] == "%s":
            return str(int(mktime(fields)))
        if directive[0] == "%Z":
            return getattr(fields, "tm_zone", None) or ("" if fields[8] < 0 else time.tzname[bool(fields[8])])
        return directive[0]

    return _strftime(re.sub("%.", expand, format), fields)


def now(cls: type[datetime], tz: tzinfo | None = None) -> Any:
    return _now(cls, _zone).replace(tzinfo=None) if _zone and tz is None else _now(cls, tz)


def fromtimestamp(cls: type[datetime], timestamp: float, tz: tzinfo | None = None) -> Any:
    if _zone and tz is None:
        return _from_timestamp(cls, timestamp, _zone).replace(tzinfo=None)
    return _from_timestamp(cls, timestamp, tz)


def timestamp(moment: datetime) -> float:
    return _timestamp(_aware(moment) if _zone else moment)


def astimezone(moment: datetime, tz: tzinfo | None = None) -> datetime:
    if not _zone:
        return _astimezone(moment, tz)
    if moment.utcoffset() is None:
        # By way of UTC, which moves a time that the clocks skipped to one that exists.
        moment = _astimezone(_aware(moment), UTC)
    if tz is None:
        local = _astimezone(_astimezone(moment, UTC), _zone)
        tz = timezone(timedelta(seconds=_offset(local)), local.tzname() or "")
    return _astimezone(moment, tz)


def _aware(moment: datetime) -> datetime:
    return moment.replace(tzinfo=_zone) if moment.utcoffset() is None else moment


def today(cls: type[date]) -> date:
    return cls.fromtimestamp(time.time())


def date_fromtimestamp(cls: type[date], timestamp: float, /) -> date:
    return cls(*time.localtime(timestamp)[:3])
