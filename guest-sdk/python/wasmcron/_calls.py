"""What every call to the host needs. The bindings trap on an argument of the wrong type or range."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import ParamSpec, TypeVar

from . import _host
from ._errors import Error

P = ParamSpec("P")
T = TypeVar("T")

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MAX_COUNT = 2**64 - 1


def call(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Turns the host's refusal into an `Error`."""
    try:
        return function(*args, **kwargs)
    except _host.Err as refusal:
        reason = refusal.value
    raise Error(reason)


def text(value: object, what: str) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{what} must be a str, not {type(value).__name__}")
    # This refuses a lone surrogate.
    return value.encode().decode()


def optional_text(value: object, what: str) -> str | None:
    return None if value is None else text(value, what)


def printable(message: str) -> str:
    """A file's name that is not UTF-8 brings lone surrogates with it."""
    return message.encode(errors="backslashreplace").decode()


def count(value: object, what: str) -> int:
    if not isinstance(value, int) or not 0 <= value <= MAX_COUNT:
        raise ValueError(f"{what} must be a whole number from 0 up, not {value!r}")
    return int(value)


def since_epoch(instant: object, what: str) -> timedelta:
    if not isinstance(instant, datetime):
        raise TypeError(f"{what} must be a datetime, not {type(instant).__name__}")
    if instant.utcoffset() is None:
        raise ValueError(f"{what} is a datetime with no zone; give it one, as in datetime.now(UTC)")
    return instant - EPOCH
