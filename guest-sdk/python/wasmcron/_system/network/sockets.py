"""`_socket.socket`, for TCP clients."""

import _socket
import errno
import itertools
import operator
import struct
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NoReturn

from . import errors, names
from .connection import Address, Connection, Pipe, wait
from .tcp import Tcp


@dataclass
class Endpoint:
    """What a descriptor stands for. Several can share one, and it can pass from one socket object to another."""

    family: int
    proto: int
    connection: Connection | None = None
    options: dict[tuple[int, int], int | bytes] = field(default_factory=dict)
    descriptors: int = 0


endpoints: dict[int, Endpoint] = {}
# Far above the descriptors of files.
_descriptors = itertools.count(1 << 16)


def _open(endpoint: Endpoint) -> int:
    endpoints[descriptor := next(_descriptors)] = endpoint
    endpoint.descriptors += 1
    return descriptor


def _endpoint(descriptor: int) -> Endpoint:
    if descriptor not in endpoints:
        raise errors.numbered(errno.EBADF)
    return endpoints[descriptor]


def dup(descriptor: int) -> int:
    return _open(_endpoint(descriptor))


def close(descriptor: int) -> None:
    endpoint = _endpoint(descriptor)
    del endpoints[descriptor]
    endpoint.descriptors -= 1
    if endpoint.connection and not endpoint.descriptors:
        endpoint.connection.close()


def socketpair(family: int, type: int, proto: int) -> tuple["Socket", "Socket"]:
    _check_type(type)
    first, second = Pipe(), Pipe()
    first.other, second.other = second, first
    return Socket(fileno=_open(Endpoint(family, proto, first))), Socket(fileno=_open(Endpoint(family, proto, second)))


def _check_type(type: int) -> None:
    if type & ~(_socket.SOCK_NONBLOCK | _socket.SOCK_CLOEXEC) != _socket.SOCK_STREAM:
        raise errors.numbered(errno.EPROTONOSUPPORT, "the sandbox has only TCP; use a command for UDP")


class Socket:
    __slots__ = ("_descriptor", "_family", "_proto", "_timeout")

    def __new__(cls, *args: object, **kwargs: object) -> "Socket":
        self = super().__new__(cls)
        self._descriptor = -1
        return self

    def __init__(
        self, family: int = _socket.AF_INET, type: int = -1, proto: int = 0, fileno: int | None = None
    ) -> None:
        self._timeout = _socket.getdefaulttimeout()
        if fileno is None:
            if family not in (_socket.AF_INET, _socket.AF_INET6):
                raise errors.numbered(errno.EAFNOSUPPORT, "the sandbox has only TCP; give a host and a port")
            _check_type(_socket.SOCK_STREAM if type == -1 else type)
            fileno = _open(Endpoint(family, proto))
        if type > 0 and type & _socket.SOCK_NONBLOCK:
            self._timeout = 0.0
        self._family, self._proto = _endpoint(fileno).family, _endpoint(fileno).proto
        self._descriptor: int = fileno

    family = property(lambda self: self._family)
    type = property(lambda self: _socket.SOCK_STREAM)
    proto = property(lambda self: self._proto)
    timeout = property(lambda self: self._timeout)

    def __del__(self) -> None:
        if self._descriptor in endpoints:
            Socket.close(self)

    def fileno(self) -> int:
        return self._descriptor

    def detach(self) -> int:
        descriptor, self._descriptor = self._descriptor, -1
        return descriptor

    def close(self) -> None:
        if (descriptor := Socket.detach(self)) >= 0:
            close(descriptor)

    def gettimeout(self) -> float | None:
        return self._timeout

    def settimeout(self, seconds: float | None) -> None:
        if seconds is not None and not seconds >= 0:
            raise ValueError("Timeout value out of range")
        _endpoint(self._descriptor)
        self._timeout = None if seconds is None else float(seconds)

    def getblocking(self) -> bool:
        return self._timeout != 0

    def setblocking(self, flag: bool) -> None:
        self.settimeout(None if flag else 0)

    def setsockopt(self, level: int, option: int, value: int | bytes) -> None:
        """The host takes the keep-alive options. The others only tune a connection, which is the host's to do."""
        endpoint = _endpoint(self._descriptor)
        endpoint.options[level, option] = value
        if isinstance(endpoint.connection, Tcp) and isinstance(value, int):
            endpoint.connection.set_option((level, option), value)

    def getsockopt(self, level: int, option: int, size: int = 0) -> int | bytes:
        endpoint = _endpoint(self._descriptor)
        value = endpoint.options.get((level, option), 0)
        if (level, option) == (_socket.SOL_SOCKET, _socket.SO_TYPE):
            value = _socket.SOCK_STREAM
        elif (level, option) == (_socket.SOL_SOCKET, _socket.SO_ERROR) and endpoint.connection:
            failure = endpoint.connection.failure if endpoint.connection.is_settled() else None
            value = errno.EHOSTUNREACH if isinstance(failure, _socket.gaierror) else getattr(failure, "errno", 0)
        packed = struct.pack("i", value) if isinstance(value, int) else bytes(value)
        return packed[:size] if size else int(struct.unpack_from("i", packed)[0])

    def bind(self, address: Address) -> None:
        """Libraries bind to any free port to learn whether there is IPv6."""
        if address[0] not in ("", "0.0.0.0", "::", "::1") or address[1]:
            raise errors.numbered(errno.EACCES, "the host chooses a socket's own address")

    def listen(self, backlog: int = 0) -> NoReturn:
        raise errors.numbered(errno.EACCES, "a handler cannot accept connections")

    _accept = listen

    def connect(self, address: Address) -> None:
        endpoint = _endpoint(self._descriptor)
        if not isinstance(address, tuple):
            raise TypeError(f"connect(): the address must be a tuple, not {type(address).__name__}")
        if not 0 <= operator.index(address[1]) <= 0xFFFF:
            raise OverflowError("connect(): port must be 0-65535.")
        if endpoint.connection and endpoint.connection.connected:
            raise errors.numbered(errno.EISCONN)
        if not endpoint.connection:
            endpoint.connection = names.connect(address[0], address[1], endpoint.family)
            for option, value in list(endpoint.options.items()):
                self.setsockopt(*option, value)
        connection = endpoint.connection
        self._wait(connection.is_settled, connection, self._timeout, reading=False, busy=errno.EINPROGRESS)
        if not connection.connected and connection.failure:
            endpoint.connection = None
            connection.close()
            raise connection.failure

    def connect_ex(self, address: Address) -> int:
        try:
            Socket.connect(self, address)
        except _socket.gaierror:
            raise
        except OSError as error:
            return error.errno or errno.EAGAIN
        return 0

    def getsockname(self) -> Address:
        connection = _endpoint(self._descriptor).connection
        if connection and connection.is_settled() and connection.connected:
            return connection.local
        return ("::", 0, 0, 0) if self._family == _socket.AF_INET6 else ("0.0.0.0", 0)

    def getpeername(self) -> Address:
        connection = self._connection()
        if not (connection.is_settled() and connection.connected):
            raise errors.numbered(errno.ENOTCONN)
        return connection.peer

    def recv(self, size: int, flags: int = 0) -> bytes:
        if size < 0:
            raise ValueError("negative buffersize in recv")
        connection, peek = self._connection(), bool(flags & _socket.MSG_PEEK)
        timeout = 0 if flags & _socket.MSG_DONTWAIT else self._timeout
        parts = []
        while size:
            self._wait(connection.is_readable, connection, timeout, reading=True)
            parts.append(connection.receive(size, peek))
            size -= len(parts[-1])
            if peek or not parts[-1] or timeout is not None or not flags & _socket.MSG_WAITALL:
                break
        return b"".join(parts)

    def recv_into(self, buffer: Any, nbytes: int = 0, flags: int = 0) -> int:
        with memoryview(buffer) as view, view.cast("B") as target:
            if nbytes > len(target):
                raise ValueError("buffer too small for requested bytes")
            data = Socket.recv(self, nbytes or len(target), flags)
            target[: len(data)] = data
        return len(data)

    def recvfrom(self, size: int, flags: int = 0) -> tuple[bytes, None]:
        return Socket.recv(self, size, flags), None

    def recvfrom_into(self, buffer: Any, nbytes: int = 0, flags: int = 0) -> tuple[int, None]:
        return Socket.recv_into(self, buffer, nbytes, flags), None

    def send(self, data: Any, flags: int = 0) -> int:
        with memoryview(data) as view, view.cast("B") as source:
            return self._send(source, 0 if flags & _socket.MSG_DONTWAIT else self._timeout)

    def sendall(self, data: Any, flags: int = 0) -> None:
        """The timeout is for all of it."""
        started, sent = time.monotonic(), 0
        with memoryview(data) as view, view.cast("B") as source:
            while sent < len(source):
                timeout = self._timeout and max(self._timeout - (time.monotonic() - started), 1e-9)
                with source[sent:] as rest:
                    sent += self._send(rest, timeout)

    def sendto(self, data: Any, *flags_and_address: object) -> int:
        """A connected socket ignores the address."""
        return Socket.send(self, data)

    def shutdown(self, how: int) -> None:
        Socket.getpeername(self)
        connection = self._connection()
        if how != _socket.SHUT_RD:
            connection.end_output()
        if how != _socket.SHUT_WR:
            connection.ended = True

    def _connection(self) -> Connection:
        if connection := _endpoint(self._descriptor).connection:
            return connection
        raise errors.numbered(errno.ENOTCONN)

    def _send(self, data: memoryview, timeout: float | None) -> int:
        connection = self._connection()
        self._wait(connection.is_writable, connection, timeout, reading=False)
        return connection.send(data)

    @staticmethod
    def _wait(
        check: Callable[[], bool],
        connection: Connection,
        timeout: float | None,
        reading: bool,
        busy: int = errno.EAGAIN,
    ) -> None:
        if not wait(check, lambda: connection.pollables(reading, not reading), timeout):
            raise errors.numbered(busy) if timeout == 0 else TimeoutError("timed out")
