"""What all connections share. None of their methods waits; `wait` does, for any number of them at once."""

import errno
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NamedTuple, TypeVar

from ... import _host
from ..threads import Deadlock
from . import errors
from .handshake import Handshake

T = TypeVar("T")
Address = tuple[Any, ...]

BUFFER_BYTES = 64 * 1024


class Agreement(NamedTuple):
    """What a TLS handshake settled. Of the server's certificate, a gateway knows only a name that it is valid for."""

    version: str | None
    cipher: str | None
    alpn: str | None
    certificates: list[bytes]
    verified_name: str | None = None


class Connection:
    """One end of a stream of bytes."""

    def __init__(self, local: Address, peer: Address) -> None:
        self.local, self.peer = local, peer
        self.connected = False
        self.received = bytearray()
        self.ended = False
        """Nothing follows what has been received."""
        self.failure: OSError | None = None
        self._handshake: Handshake | None = None

    def advance(self) -> None:
        """Does whatever has become possible, and updates the attributes."""

    def has_room(self) -> bool:
        raise NotImplementedError

    def write(self, data: memoryview) -> int:
        """Takes at least one byte, if there is room."""
        raise NotImplementedError

    def pollables(self, reading: bool, writing: bool) -> list[Any]:
        """Once one of them is ready, `advance` can get further."""
        return []

    def end_output(self) -> None:
        pass

    def close(self) -> None:
        pass

    def start_tls(self, handshake: Handshake) -> None:
        raise errors.ssl_error("the sandbox has TLS only for connections to a server")

    def finish_tls(self) -> Agreement | None:
        """None until the handshake is over."""
        raise NotImplementedError

    def is_settled(self) -> bool:
        """Whether connecting has succeeded or failed."""
        self.advance()
        return self.connected or self.failure is not None

    def is_readable(self) -> bool:
        if not self._handshake:
            self.advance()
        elif self._handshake.is_over(self.finish_tls):
            self.received += self._handshake.token
            self._handshake = None
        return bool(self.received) or (not self._handshake and (self.ended or self.failure is not None))

    def is_writable(self) -> bool:
        return self.is_settled() and (self.failure is not None or self.has_room())

    def receive(self, size: int, peek: bool) -> bytes:
        """Call this once it is readable."""
        if not self.received and self.failure:
            raise self.failure.with_traceback(None)
        data = bytes(self.received[:size])
        if not peek:
            del self.received[:size]
        return data

    def send(self, data: memoryview) -> int:
        """Call this once it is writable."""
        if self.failure:
            raise self.failure.with_traceback(None)
        if handshake := Handshake.claim(data):
            self._handshake = handshake
            handshake.is_over(lambda: self.start_tls(handshake))
            return len(handshake.token)
        return self.write(data)


class Pipe(Connection):
    """One end of a `socketpair`, with which an event loop wakes itself."""

    other: "Pipe"

    def __init__(self) -> None:
        super().__init__((), ())
        self.connected = True
        self.closed = False

    def has_room(self) -> bool:
        return self.other.closed or len(self.other.received) < 4 * BUFFER_BYTES

    def write(self, data: memoryview) -> int:
        if self.other.closed:
            raise errors.numbered(errno.EPIPE)
        self.other.received += data[:BUFFER_BYTES]
        return min(len(data), BUFFER_BYTES)

    def end_output(self) -> None:
        self.other.ended = True

    def close(self) -> None:
        self.end_output()
        self.closed = True


def wait(check: Callable[[], T], pollables: Callable[[], list[Any]], timeout: float | None) -> T:
    """Returns the first true result of `check`, or its last one when the time is up."""
    deadline = None if timeout is None else time.monotonic() + timeout
    while not (result := check()):
        left = None if deadline is None else deadline - time.monotonic()
        if left is not None and left <= 0:
            break
        with ExitStack() as resources:
            awaited = list(pollables())
            if left is not None:
                timer = _host.monotonic_clock.subscribe_duration(int(min(left * 1e9, 2**62)) + 1)
                awaited.append(resources.enter_context(timer))
            if not awaited:
                raise Deadlock
            _host.poll.poll(awaited)
    return result
