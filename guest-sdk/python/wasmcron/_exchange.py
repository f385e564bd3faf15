"""One request and its response, over `wasi:http`.

The host traps if a resource is dropped before its children, and the garbage collector knows no order. So every
resource that has or is a child is released by a `with` block or an `ExitStack`.
"""

import io
import re
import weakref
from collections.abc import Generator, Iterable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any

from . import _host
from ._errors import Error

READ_BYTES = 64 * 1024


class RequestError(Error, ConnectionError):
    """No response came, or it broke off. The attempt's log has the host's explanation."""

    def __init__(self, what: str, code: str, detail: str | None = None) -> None:
        hint = "add the origin to `allow.http` in the job file" if code == "http-request-denied" else detail
        super().__init__(f"{what} failed: {code.replace('-', ' ')}" + (f"; {hint}" if hint else ""))
        self.code = code
        """The `error-code` of `wasi:http` in lower case, such as "connection-refused"."""
        self.detail = detail


@dataclass(frozen=True)
class Head:
    method: str
    scheme: str
    authority: str
    target: str
    headers: list[tuple[str, bytes]]
    timeout: float | None

    def __str__(self) -> str:
        """Without the path and the query, which may be secret."""
        return f"{self.method} {self.scheme}://{self.authority}"


class Download(io.RawIOBase):
    """A response, whose body is read as it arrives."""

    def __init__(self, what: str, response: Any, resources: ExitStack) -> None:
        self.what = what
        self.status: int = response.status()
        with response.headers() as fields:
            self.headers: list[tuple[str, bytes]] = fields.entries()
        self._stream = resources.enter_context(resources.enter_context(response.consume()).stream())
        self._failure: RequestError | None = None
        self._release = weakref.finalize(self, resources.pop_all().close)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._next(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self._next(READ_BYTES), b""))

    def close(self) -> None:
        self._release()
        super().close()

    def _next(self, size: int) -> bytes:
        while size and self._release.alive:
            try:
                if data := self._stream.blocking_read(min(size, READ_BYTES)):
                    return bytes(data)
            except _host.Err as end:
                if isinstance(end.value, _host.streams.StreamError_LastOperationFailed):
                    self._failure = _failure(self.what, _host.types.http_error_code(end.value.value))
                # An attempt may have only so many requests open.
                self._release()
        if self._failure:
            raise self._failure
        return b""


def exchange(head: Head, chunks: Iterable[bytes] | None) -> Download:
    with ExitStack() as resources:
        steps = send(head, chunks, resources)
        try:
            while True:
                if pollables := next(steps):
                    _host.poll.poll(pollables)
        except StopIteration as end:
            return Download(str(head), end.value, resources)


def send(head: Head, chunks: Iterable[bytes] | None, resources: ExitStack) -> Generator[list[Any], None, Any]:
    """Returns the response. It never waits, but yields the pollables to wait for, and none after an empty chunk."""
    request = _request(head)
    body: Any = None if chunks is None else request.body()
    try:
        future = resources.enter_context(_host.outgoing_handler.handle(request, _options(head.timeout)))
    except _host.Err as refusal:
        raise _failure(str(head), refusal.value) from None
    reply = _Reply(head, future, resources)
    if chunks is not None and not (yield from _upload(body, chunks, reply)):
        # Dropping an unfinished body breaks the connection, on which the response is still arriving.
        resources.enter_context(body)
    while not reply.has_arrived():
        yield [reply.arrival]
    return reply.response


class _Reply:
    def __init__(self, head: Head, future: Any, resources: ExitStack) -> None:
        self.head = head
        self.arrival = resources.enter_context(future.subscribe())
        self.response: Any = None
        self._future = future
        self._resources = resources

    def has_arrived(self) -> bool:
        if self.response is None and self.arrival.ready():
            outcome = self._future.get().value
            if isinstance(outcome, _host.Err):
                raise _failure(str(self.head), outcome.value)
            self.response = self._resources.enter_context(outcome.value)
        return self.response is not None


def _upload(body: Any, chunks: Iterable[bytes], reply: _Reply) -> Generator[list[Any], None, bool]:
    """Returns False if the server refuses early. If the stream closes, the reply tells why."""
    with suppress(_host.Err), body.write() as stream, stream.subscribe() as room:
        for chunk in chunks:
            if not (rest := memoryview(chunk).cast("B")):
                yield []
            while rest:
                if size := stream.check_write():
                    stream.write(bytes(rest[:size]))
                    rest = rest[size:]
                elif not reply.has_arrived():
                    yield [room, reply.arrival]
                elif reply.response.status() < 300:
                    yield [room]
                else:
                    return False
    with suppress(_host.Err):
        _host.types.OutgoingBody.finish(body, None)
    return True


def _request(head: Head) -> Any:
    types = _host.types
    fields = types.Fields()
    for name, value in head.headers:
        try:
            fields.append(name, value)
        except _host.Err as refusal:
            forbidden = isinstance(refusal.value, types.HeaderError_Forbidden)
            why = "is the host's to set" if forbidden else "has a character that HTTP does not allow"
            raise ValueError(f"the header {name!r} {why}") from None
    request = types.OutgoingRequest(fields)
    try:
        request.set_method(types.Method_Other(head.method))
        request.set_scheme(types.Scheme_Https() if head.scheme == "https" else types.Scheme_Http())
        request.set_authority(head.authority)
        request.set_path_with_query(head.target)
    except _host.Err:
        raise ValueError(f"{head}: the method or the URL is not valid") from None
    return request


def _options(timeout: float | None) -> Any:
    if timeout is None:
        return None
    nanoseconds = int(min(timeout * 1e9, 2**62))
    options = _host.types.RequestOptions()
    options.set_connect_timeout(nanoseconds)
    options.set_first_byte_timeout(nanoseconds)
    options.set_between_bytes_timeout(nanoseconds)
    return options


def _failure(what: str, code: object) -> RequestError:
    if code is None:
        return RequestError(what, "connection-terminated")
    words = re.findall("[A-Z][a-z]*", type(code).__name__.removeprefix("ErrorCode_"))
    detail = getattr(code, "value", None)
    return RequestError(what, "-".join(words).lower(), detail if isinstance(detail, str) else None)
