"""The TLS of one connection, behind an `ssl.SSLSocket` or an `ssl.SSLObject`."""

import _socket
import base64
import ipaddress
import weakref
from typing import Any, NamedTuple, NoReturn

from . import certificates, errors
from .connection import Agreement, wait
from .handshake import TOKEN_BYTES, Handshake
from .sockets import Socket

ENCODING_PEM, ENCODING_DER = 1, 2


class MemoryBIO:
    def __init__(self) -> None:
        self._data = bytearray()
        self._ended = False

    pending = property(lambda self: len(self._data))
    eof = property(lambda self: self._ended and not self._data)

    def read(self, size: int = -1) -> bytes:
        data = bytes(self._data if size < 0 else self._data[:size])
        del self._data[: len(data)]
        return data

    def write(self, data: Any) -> int:
        if self._ended:
            raise errors.ssl_error("cannot write() after write_eof()")
        self._data += data
        return memoryview(data).nbytes

    def write_eof(self) -> None:
        self._ended = True


class Certificate(NamedTuple):
    der: bytes

    def public_bytes(self, format: int = ENCODING_PEM) -> bytes | str:
        return self.der if format == ENCODING_DER else pem(self.der)

    def get_info(self) -> dict[str, Any]:
        return certificates.describe(self.der)


def pem(der: bytes) -> str:
    return f"-----BEGIN CERTIFICATE-----\n{base64.encodebytes(der).decode()}-----END CERTIFICATE-----\n"


class Session:
    server_side = session_reused = False
    session = None

    def __init__(self, context: object, handshake: Handshake) -> None:
        self.context = context
        self.server_hostname = handshake.server_name or None
        self._handshake = handshake
        self._agreement: Agreement | None = None

    def _shake_hands(self) -> None:
        """Returns once the handshake is over."""
        raise NotImplementedError

    def _receive(self, size: int) -> bytes:
        raise NotImplementedError

    def do_handshake(self) -> None:
        if not self._agreement and not self._handshake.failure:
            self._shake_hands()
        if self._handshake.failure:
            raise self._handshake.failure
        self._agreement = self._handshake.agreement

    def read(self, size: int, buffer: Any = None) -> bytes | int:
        self.do_handshake()
        if buffer is None:
            return self._receive(size)
        with memoryview(buffer) as view, view.cast("B") as target:
            data = self._receive(size if 0 < size < len(target) else len(target))
            target[: len(data)] = data
        return len(data)

    def getpeercert(self, binary_form: bool = False) -> dict[str, Any] | bytes:
        if not self._agreement:
            raise ValueError("handshake not done yet")
        if binary_form:
            return self.get_unverified_chain()[0].der
        if self._handshake.values("verify") == ["none"]:
            return {}
        if name := self._agreement.verified_name:
            try:
                return {"subjectAltName": (("IP Address", str(ipaddress.ip_address(name))),)}
            except ValueError:
                return {"subjectAltName": (("DNS", name.rstrip(".")),)}
        return self.get_unverified_chain()[0].get_info()

    def get_unverified_chain(self) -> list[Certificate]:
        if self._agreement and self._agreement.verified_name:
            raise errors.ssl_error("the server's certificate can be seen only under allow.tcp, and not allow.http")
        return list(map(Certificate, self._agreement.certificates)) if self._agreement else []

    def get_verified_chain(self) -> NoReturn:
        raise errors.ssl_error("the host does not tell which chain it verified; use get_unverified_chain()")

    def get_channel_binding(self, kind: str) -> NoReturn:
        raise ValueError(f"{kind!r} channel binding type not implemented; use tls-server-end-point")

    def version(self) -> str | None:
        return self._agreement.version if self._agreement else None

    def selected_alpn_protocol(self) -> str | None:
        return self._agreement.alpn if self._agreement else None

    def cipher(self) -> tuple[str, str | None, int] | None:
        """In OpenSSL's spelling."""
        if not self._agreement or not (name := self._agreement.cipher):
            return None
        bits = 128 if "AES_128" in name else 256
        if "_WITH_" in name:
            name = name.removeprefix("TLS_").replace("_WITH", "").replace("AES_", "AES").replace("_", "-")
            name = name.replace("POLY1305-SHA256", "POLY1305")
        return name, self.version(), bits

    def shared_ciphers(self) -> None:
        return None

    def compression(self) -> None:
        return None


class SocketSession(Session):
    def __init__(self, context: object, handshake: Handshake, socket: Socket) -> None:
        super().__init__(context, handshake)
        # The socket owns the session, and closes as soon as nothing else refers to it.
        self._owner: Any = weakref.ref(socket)
        self._started = False

    def _shake_hands(self) -> None:
        socket, handshake = self._owner(), self._handshake
        connection = socket._connection()
        if not self._started:
            self._started = True
            handshake.is_over(lambda: connection.start_tls(handshake))
        timeout = socket.gettimeout()
        if not wait(
            lambda: handshake.is_over(connection.finish_tls), lambda: connection.pollables(False, True), timeout
        ):
            raise errors.want_write() if timeout == 0 else TimeoutError("The handshake operation timed out")

    def _receive(self, size: int) -> bytes:
        try:
            return Socket.recv(self._owner(), size)
        except BlockingIOError:
            raise errors.want_read() from None

    def write(self, data: Any) -> int:
        """Like OpenSSL, it writes everything unless the socket is non-blocking."""
        self.do_handshake()
        if (socket := self._owner()).getblocking():
            Socket.sendall(socket, data)
            return memoryview(data).nbytes
        try:
            return Socket.send(socket, data)
        except BlockingIOError:
            raise errors.want_write() from None

    def pending(self) -> int:
        return len(self._owner()._connection().received)

    def shutdown(self) -> Any:
        """The host cannot go back to plain text, so the socket is good only for closing."""
        Socket.shutdown(self._owner(), _socket.SHUT_WR)
        return self._owner()


class BufferSession(Session):
    def __init__(self, context: object, handshake: Handshake, incoming: MemoryBIO, outgoing: MemoryBIO) -> None:
        super().__init__(context, handshake)
        self._incoming, self._outgoing = incoming, outgoing

    def _shake_hands(self) -> None:
        if not self._handshake.token:
            self._outgoing.write(self._handshake.announce())
        if self._incoming.eof:
            raise errors.SSLEOFError(errors.SSL_ERROR_EOF, "EOF occurred in violation of protocol")
        if self._incoming.pending < TOKEN_BYTES:
            raise errors.want_read()
        if self._incoming.read(TOKEN_BYTES) != self._handshake.token:
            self._handshake.agreement = None
            self._handshake.failure = errors.ssl_error("the sandbox has TLS only directly on a socket")

    def _receive(self, size: int) -> bytes:
        if not self._incoming.pending and not self._incoming.eof:
            raise errors.want_read()
        return self._incoming.read(size)

    def write(self, data: Any) -> int:
        self.do_handshake()
        return self._outgoing.write(data)

    def pending(self) -> int:
        return 0

    def shutdown(self) -> None:
        """The host ends TLS when the socket is closed."""
