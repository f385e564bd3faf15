"""A TCP connection, over `wasi:sockets`."""

import _socket
import errno
import struct
from contextlib import ExitStack, suppress
from typing import Any

from ... import _host
from . import errors
from .connection import BUFFER_BYTES, Address, Agreement, Connection
from .handshake import Handshake

_SECOND = 10**9
# Each option's setter, and its unit.
_OPTIONS = {
    (_socket.SOL_SOCKET, _socket.SO_KEEPALIVE): ("set_keep_alive_enabled", None),
    (_socket.IPPROTO_TCP, _socket.TCP_KEEPIDLE): ("set_keep_alive_idle_time", _SECOND),
    (_socket.IPPROTO_TCP, _socket.TCP_KEEPINTVL): ("set_keep_alive_interval", _SECOND),
    (_socket.IPPROTO_TCP, _socket.TCP_KEEPCNT): ("set_keep_alive_count", 1),
}


class Tcp(Connection):
    def __init__(self, peer: Address, refusal: OSError) -> None:
        """`refusal` is raised if the job does not grant the address."""
        super().__init__((), peer)
        self._securing = False
        # The host traps if a resource is dropped before its children, and the garbage collector knows no order.
        with ExitStack() as resources, _host.instance_network.instance_network() as network:
            try:
                family = _host.network.IpAddressFamily(int(":" in peer[0]))
                self._socket = resources.enter_context(_host.tcp_create_socket.create_tcp_socket(family))
                self._socket.start_connect(network, _socket_address(peer))
            except _host.Err as error:
                raise (refusal if code(error) == "access-denied" else errors.from_code(code(error))) from None
            self._connecting = resources.enter_context(self._socket.subscribe())
            self._resources = resources.pop_all()

    def set_option(self, option: tuple[int, int], value: int) -> None:
        if option in _OPTIONS and not self.failure:
            setter, unit = _OPTIONS[option]
            with suppress(_host.Err):
                getattr(self._socket, setter)(max(value, 1) * unit if unit else bool(value))

    def is_settled(self) -> bool:
        """Reads nothing, since what follows may be a TLS handshake, which is the host's."""
        if not self.connected and not self.failure:
            self._finish_connecting()
        return self.connected or self.failure is not None

    def _finish_connecting(self) -> None:
        try:
            streams = self._socket.finish_connect()
        except _host.Err as error:
            if code(error) != "would-block":
                self.failure = errors.from_code(code(error))
            return
        keep = self._resources.enter_context
        self._input, self._output = map(keep, streams)
        self._arrival, self._room = keep(self._input.subscribe()), keep(self._output.subscribe())
        local = self._socket.local_address().value
        self.local = (text(local.address), local.port, *self.peer[2:])
        self.connected = True

    def advance(self) -> None:
        if self.is_settled() and not (self.failure or self.received or self.ended):
            try:
                self.received += self._input.read(BUFFER_BYTES)
            except _host.Err as error:
                self.failure = _stream_failure(error)
                self.ended = True

    def has_room(self) -> bool:
        try:
            return bool(self._output.check_write())
        except _host.Err:
            return True

    def write(self, data: memoryview) -> int:
        try:
            size: int = min(len(data), self._output.check_write())
            self._output.write(bytes(data[:size]))
        except _host.Err as error:
            raise _stream_failure(error) or errors.numbered(errno.EPIPE) from None
        return size

    def pollables(self, reading: bool, writing: bool) -> list[Any]:
        if not self.connected:
            return [self._connecting]
        if self._securing:
            return [self._room]
        return [self._arrival] * reading + [self._room] * writing

    def end_output(self) -> None:
        with suppress(_host.Err):
            self._socket.shutdown(_host.tcp.ShutdownType.SEND)

    def close(self) -> None:
        self._resources.close()

    def start_tls(self, handshake: Handshake) -> None:
        if self.received:
            raise errors.ssl_error("the server sent plain text where the handshake should begin")
        try:
            _host.tls.start(self.local[1], handshake.server_name, handshake.options)
        except _host.Err as error:
            raise errors.ssl_error(error.value) from None
        self._securing = True

    def finish_tls(self) -> Agreement | None:
        tls, port = _host.tls, self.local[1]
        try:
            self._securing = not tls.finish(port)
        except _host.Err as error:
            self._securing = False
            raise errors.from_handshake(*error.value) from None
        if self._securing:
            return None
        version, cipher, alpn = (tls.agreed(port, what) for what in ("version", "cipher", "alpn"))
        return Agreement(version, cipher, alpn, tls.peer_certificates(port))


def code(error: Any) -> str:
    name: str = error.value.name
    return name.lower().replace("_", "-")


def text(address: tuple[int, ...]) -> str:
    if len(address) == 4:
        return _socket.inet_ntoa(bytes(address))
    return _socket.inet_ntop(_socket.AF_INET6, struct.pack(">8H", *address))


def _socket_address(address: Address) -> Any:
    network, (host, port) = _host.network, address[:2]
    if ":" not in host:
        return network.IpSocketAddress_Ipv4(network.Ipv4SocketAddress(port, tuple(_socket.inet_aton(host))))
    groups = struct.unpack(">8H", _socket.inet_pton(_socket.AF_INET6, host))
    return network.IpSocketAddress_Ipv6(network.Ipv6SocketAddress(port, 0, groups, 0))


def _stream_failure(error: Any) -> OSError | None:
    """None if the stream has only ended."""
    if not isinstance(error.value, _host.streams.StreamError_LastOperationFailed):
        return None
    cause = error.value.value.to_debug_string()
    known = {"Broken pipe": errno.EPIPE, "timed out": errno.ETIMEDOUT}
    return OSError(next((number for words, number in known.items() if words in cause), errno.ECONNRESET), cause)
