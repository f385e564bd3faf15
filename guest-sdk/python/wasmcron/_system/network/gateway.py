"""A connection whose other end reads HTTP/1.1, and makes each request through `wasi:http`.

So any HTTP client works with `allow.http` alone, and keeps its own pools, retries, redirects and timeouts.
"""

import errno
import re
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from http import HTTPStatus
from typing import Any, ClassVar, TypeVar
from urllib.parse import urlsplit

from ... import _host
from ..._exchange import Head, RequestError, send
from . import errors
from .connection import BUFFER_BYTES, Address, Agreement, Connection
from .handshake import Handshake

T = TypeVar("T")
Steps = Generator[list[Any], None, T]
"""Work that stops where it would wait, and yields the pollables to wait for. With none, it waits for the client."""

MAX_HEAD_BYTES = 256 << 10
# The host's limit on open requests. Further ones wait here, where they hold none of the attempt's resources.
MAX_OPEN_REQUESTS = 128
# The socket's timeout is to count, and not the host's.
NO_TIMEOUT = 366 * 86400.0
# These describe the connection, which is the host's.
HOP_BY_HOP = {"connection", "expect", "host", "keep-alive", "proxy-connection", "te", "transfer-encoding"}
DEFAULT_PORTS = {"http": 80, "https": 443}
REASONS = {status.value: status.phrase for status in HTTPStatus}


def origin(scheme: str, host: str, port: int) -> str:
    host = f"[{host}]" if ":" in host else host
    return f"{scheme}://{host}" if port in (0, DEFAULT_PORTS[scheme]) else f"{scheme}://{host}:{port}"


class Gateway(Connection):
    _open_requests: ClassVar[int] = 0

    def __init__(self, host: str, peer: Address, schemes: list[str]) -> None:
        """`schemes` are those that the job grants at this host and port."""
        super().__init__(("::", 0, 0, 0) if ":" in peer[0] else ("0.0.0.0", 0), peer)
        self._host, self._schemes = host, schemes
        self._scheme = "http"
        self._tls_failure: OSError | None = None
        self._alpn: str | None = None
        self._sent = bytearray()
        self._output_ended = False
        self._in_body = self._refused = False
        self._awaited: list[Any] = []
        self._steps = self._serve()

    def advance(self) -> None:
        try:
            self._awaited = next(self._steps)
        except StopIteration:
            self._awaited, self.ended = [], True
        except OSError as error:
            self._awaited, self.failure = [], error

    def has_room(self) -> bool:
        return len(self._sent) <= MAX_HEAD_BYTES or self._refused or self.ended

    def write(self, data: memoryview) -> int:
        # The rest of a body that the server has refused is dropped, so that the client goes on to read why.
        if not self._refused:
            if self.ended:
                raise errors.numbered(errno.EPIPE)
            self._sent += data[:BUFFER_BYTES]
            self.advance()
        return min(len(data), BUFFER_BYTES)

    def pollables(self, reading: bool, writing: bool) -> list[Any]:
        return self._awaited

    def end_output(self) -> None:
        self._output_ended = True

    def close(self) -> None:
        self._steps.close()

    def start_tls(self, handshake: Handshake) -> None:
        if "https" not in self._schemes:
            raise errors.denied(http=origin("https", self._host, self.peer[1]))
        if handshake.values("cert"):
            raise errors.ssl_error(self._needs_tcp("a client certificate"))
        if handshake.server_name and not self._is_host(handshake.server_name):
            raise errors.ssl_error(self._needs_tcp(f"the server name {handshake.server_name}"))
        if (own := _certificates(*handshake.values("ca"))) and not own <= _certificates(_host.tls.authorities()):
            raise errors.from_handshake("unknown-authority", self._needs_tcp("an authority that --ca-file lacks"))
        self._scheme, self._alpn = "https", "http/1.1" if "http/1.1" in handshake.values("alpn") else None

    def finish_tls(self) -> Agreement:
        if self._tls_failure:
            raise self._tls_failure
        return Agreement(None, None, self._alpn, [], self._host)

    def _is_host(self, name: str) -> bool:
        return name.lower().rstrip(".") == self._host.lower().rstrip(".")

    def _needs_tcp(self, what: str) -> str:
        entry = origin("http", self._host, 0).removeprefix("http://") + f":{self.peer[1]}"
        return f'{what} needs more than allow.http; put this under [allow] in the job file: tcp = ["{entry}"]'

    def _unsupported(self, what: str) -> OSError:
        return errors.numbered(errno.EACCES, self._needs_tcp(what))

    def _serve(self) -> Steps[None]:
        # Clients tell a failure to connect from a failure to read, so the host connects now.
        try:
            with ExitStack() as resources:
                yield from self._request(self._head("PRECONNECT", self._schemes[0], "/", []), None, resources)
        except errors.SSLError as error:
            self._tls_failure = error
        self.connected = True
        while (yield from self._exchange()):
            pass

    def _exchange(self) -> Steps[bool]:
        """Returns whether the connection stays open."""
        while not self._sent:
            if self._output_ended:
                return False
            yield []
        if not re.match(rb"[A-Za-z-]+(?: |\Z)", self._sent):
            raise self._unsupported("anything but HTTP")
        while (lines := self._take_through(b"\r\n\r\n")) is None:
            yield []
        method, target, version, fields = self._parse(lines)
        named = {name: value.lower() for name, value in fields}
        self._check(target, named)

        if named.get("expect") == b"100-continue":
            self.received += b"HTTP/1.1 100 Continue\r\n\r\n"
        chunks = None
        if b"chunked" in named.get("transfer-encoding", b""):
            chunks = self._chunked()
        elif "content-length" in named:
            chunks = self._counted(self._number(named["content-length"], 10))
        self._in_body = chunks is not None
        fields = [(name, value) for name, value in fields if name not in HOP_BY_HOP]
        with ExitStack() as resources:
            head = self._head(method, self._scheme, target, fields)
            response = yield from self._request(head, None if chunks is None else self._body(chunks), resources)
            self._refused = self._in_body
            stays = version == "1.1" and b"close" not in named.get("connection", b"") and not self._refused
            whole = yield from self._respond(response, method, version, stays, resources)
        return whole and stays

    def _parse(self, head: bytes) -> tuple[str, str, str, list[tuple[str, bytes]]]:
        first, *lines = re.sub(rb"\r\n[ \t]+", b" ", head).split(b"\r\n")
        if not (request := re.fullmatch(r"(\S+) (\S+) HTTP/(1\.[01])", first.decode("latin-1"))):
            raise self._unsupported("anything but HTTP/1")
        parts = (line.partition(b":") for line in lines)
        fields = [(name.decode("latin-1").lower(), value.strip()) for name, _, value in parts]
        return request[1], request[2], request[3], fields

    def _check(self, target: str, named: dict[str, bytes]) -> None:
        if self._scheme not in self._schemes:
            raise errors.denied(http=origin(self._scheme, self._host, self.peer[1]))
        if not target.startswith("/") or "proxy-authorization" in named:
            raise self._unsupported("a proxy of the handler's own")
        if "upgrade" in named:
            raise self._unsupported("an upgrade, as to a WebSocket,")
        if "host" in named and not self._is_host(urlsplit("//" + named["host"].decode("latin-1")).hostname or ""):
            raise self._unsupported("a Host header that names another server")

    def _head(self, method: str, scheme: str, target: str, fields: list[tuple[str, bytes]]) -> Head:
        authority = origin(scheme, self._host, self.peer[1]).partition("//")[2]
        return Head(method, scheme, authority, target, fields, NO_TIMEOUT)

    def _request(self, head: Head, chunks: Iterator[bytes] | None, resources: ExitStack) -> Steps[Any]:
        while Gateway._open_requests >= MAX_OPEN_REQUESTS:
            yield []
        Gateway._count(1)
        resources.callback(Gateway._count, -1)
        try:
            return (yield from send(head, chunks, resources))
        except RequestError as error:
            raise errors.from_code(error.code, error.detail) from None
        except ValueError as error:
            raise errors.numbered(errno.EINVAL, str(error)) from None

    @staticmethod
    def _count(requests: int) -> None:
        Gateway._open_requests += requests

    def _take_through(self, end: bytes) -> bytes | None:
        """What the client has sent before `end`, if it has got so far."""
        if (at := self._sent.find(end)) >= 0:
            return self._take(at + len(end))[:at]
        if len(self._sent) > MAX_HEAD_BYTES:
            raise errors.numbered(errno.EMSGSIZE, f"a request's head has at most {MAX_HEAD_BYTES} bytes")
        return None

    def _take(self, size: int) -> bytes:
        data = bytes(self._sent[:size])
        del self._sent[:size]
        return data

    def _number(self, digits: bytes, base: int) -> int:
        try:
            return int(digits.partition(b";")[0], base)
        except ValueError:
            raise errors.numbered(errno.EINVAL, "the length of the request's body is no number") from None

    # A body's chunks are empty while the client has sent nothing more.

    def _body(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        yield from chunks
        self._in_body = False

    def _counted(self, size: int) -> Iterator[bytes]:
        while size > 0:
            chunk = self._take(size)
            size -= len(chunk)
            yield chunk

    def _chunked(self) -> Iterator[bytes]:
        while size := self._number((yield from self._line()), 16):
            yield from self._counted(size)
            yield from self._line()
        if (yield from self._line()):
            raise self._unsupported("a trailer")

    def _line(self) -> Generator[bytes, None, bytes]:
        while (line := self._take_through(b"\r\n")) is None:
            yield b""
        return line

    def _respond(self, response: Any, method: str, version: str, stays: bool, resources: ExitStack) -> Steps[bool]:
        """Returns whether the body was whole. If it is not, the connection ends, and the client sees it cut short."""
        status = response.status()
        with response.headers() as headers:
            fields = headers.entries() + [("connection", b"close")] * (not stays)
        left = next((int(value) for name, value in fields if name == "content-length" and value.isdigit()), None)
        if method == "HEAD" or status in (204, 304):
            left = 0
        chunked = left is None and version == "1.1"
        fields += [("transfer-encoding", b"chunked")] * chunked
        self.received += f"HTTP/1.1 {status} {REASONS.get(status, '')}\r\n".encode()
        self.received += b"".join(b"%s: %s\r\n" % (name.encode(), value) for name, value in fields) + b"\r\n"

        stream = resources.enter_context(resources.enter_context(response.consume()).stream())
        arrival = resources.enter_context(stream.subscribe())
        while left != 0:
            while len(self.received) >= BUFFER_BYTES:
                yield []
            try:
                data = stream.read(BUFFER_BYTES)
            except _host.Err as end:
                whole = not isinstance(end.value, _host.streams.StreamError_LastOperationFailed)
                if not whole and left is None and not chunked:
                    raise errors.numbered(errno.ECONNRESET) from None
                self.received += b"0\r\n\r\n" * (whole and chunked)
                return whole and left is None
            if data:
                self.received += b"%x\r\n%s\r\n" % (len(data), data) if chunked else data
                left = None if left is None else left - len(data)
            else:
                yield [arrival]
        return True


def _certificates(*lists: str) -> set[str]:
    found = re.findall("-----BEGIN CERTIFICATE-----([^-]*)", "".join(lists))
    return {"".join(certificate.split()) for certificate in found}
