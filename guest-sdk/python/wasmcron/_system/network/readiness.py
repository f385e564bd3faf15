"""`select.poll` and `select.select`. A descriptor that is no socket is a file, which is always ready."""

import errno
import os
from collections.abc import Iterable
from select import POLLERR, POLLHUP, POLLIN, POLLNVAL, POLLOUT
from typing import Any

from . import errors
from .connection import wait
from .sockets import endpoints


class Poll:
    def __init__(self) -> None:
        self._wanted: dict[int, int] = {}

    def register(self, file: Any, events: int = POLLIN | POLLOUT) -> None:
        self._wanted[_descriptor(file)] = events

    def modify(self, file: Any, events: int) -> None:
        if _descriptor(file) not in self._wanted:
            raise errors.numbered(errno.ENOENT)
        self.register(file, events)

    def unregister(self, file: Any) -> None:
        del self._wanted[_descriptor(file)]

    def poll(self, timeout: float | None = None) -> list[tuple[int, int]]:
        """The timeout is in milliseconds."""
        return wait(self._ready, self._pollables, None if timeout is None or timeout < 0 else timeout / 1000)

    def _ready(self) -> list[tuple[int, int]]:
        events = ((descriptor, _events(descriptor, wanted)) for descriptor, wanted in self._wanted.items())
        return [pair for pair in events if pair[1]]

    def _pollables(self) -> list[Any]:
        return [
            pollable
            for descriptor, wanted in self._wanted.items()
            if descriptor in endpoints and (connection := endpoints[descriptor].connection)
            for pollable in connection.pollables(bool(wanted & POLLIN), bool(wanted & POLLOUT))
        ]


def select(
    readers: Iterable[Any], writers: Iterable[Any], others: Iterable[Any], timeout: float | None = None, /
) -> tuple[list[Any], list[Any], list[Any]]:
    if timeout is not None and timeout < 0:
        raise ValueError("timeout must be non-negative")
    poll, groups = Poll(), {POLLIN: list(readers), POLLOUT: list(writers)}
    for event, files in groups.items():
        for file in files:
            poll.register(file, poll._wanted.get(_descriptor(file), 0) | event)
    ready = dict(poll.poll(timeout and timeout * 1000))
    if POLLNVAL in ready.values():
        raise errors.numbered(errno.EBADF)
    readable, writable = (
        [file for file in files if ready.get(_descriptor(file), 0) & (event | POLLHUP)]
        for event, files in groups.items()
    )
    return readable, writable, []


def _descriptor(file: Any) -> int:
    descriptor: int = file if isinstance(file, int) else file.fileno()
    if descriptor < 0:
        raise ValueError(f"file descriptor cannot be a negative integer ({descriptor})")
    return descriptor


def _events(descriptor: int, wanted: int) -> int:
    if descriptor not in endpoints:
        try:
            os.fstat(descriptor)
        except OSError:
            return POLLNVAL
        return wanted & (POLLIN | POLLOUT)
    if not (connection := endpoints[descriptor].connection):
        return POLLHUP
    readable = POLLIN if wanted & POLLIN and connection.is_readable() else 0
    writable = POLLOUT if wanted & POLLOUT and connection.is_writable() else 0
    return readable | writable | (POLLERR if (readable or writable) and connection.failure else 0)
