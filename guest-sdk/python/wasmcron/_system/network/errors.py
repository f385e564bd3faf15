"""The host's failures, as the exceptions that CPython raises for them."""

import _socket
import errno
import os
from typing import cast

SSL_ERROR_SSL, SSL_ERROR_WANT_READ, SSL_ERROR_WANT_WRITE, SSL_ERROR_WANT_X509_LOOKUP, SSL_ERROR_SYSCALL = 1, 2, 3, 4, 5
SSL_ERROR_ZERO_RETURN, SSL_ERROR_WANT_CONNECT, SSL_ERROR_EOF, SSL_ERROR_INVALID_ERROR_CODE = 6, 7, 8, 10


class SSLError(OSError):
    __module__ = "ssl"
    library: str | None = None
    reason: str | None = None

    def __str__(self) -> str:
        return self.strerror if isinstance(self.strerror, str) else str(self.args)


class SSLCertVerificationError(SSLError, ValueError):
    __module__ = "ssl"
    verify_code: int
    verify_message: str


SSLZeroReturnError, SSLWantReadError, SSLWantWriteError, SSLSyscallError, SSLEOFError = (
    cast(type[SSLError], type(f"SSL{kind}Error", (SSLError,), {"__module__": "ssl"}))
    for kind in ("ZeroReturn", "WantRead", "WantWrite", "Syscall", "EOF")
)

# By the error codes of `wasi:sockets` and `wasi:http`.
_NUMBERS = {
    "connection-refused": errno.ECONNREFUSED,
    "connection-reset": errno.ECONNRESET,
    "connection-terminated": errno.ECONNRESET,
    "connection-aborted": errno.ECONNABORTED,
    "connection-timeout": errno.ETIMEDOUT,
    "connection-read-timeout": errno.ETIMEDOUT,
    "http-response-timeout": errno.ETIMEDOUT,
    "timeout": errno.ETIMEDOUT,
    "destination-ip-prohibited": errno.EACCES,
    "destination-unavailable": errno.EHOSTUNREACH,
    "remote-unreachable": errno.EHOSTUNREACH,
    "connection-limit-reached": errno.EMFILE,
    "new-socket-limit": errno.EMFILE,
    "invalid-argument": errno.EINVAL,
}

# OpenSSL's codes and words, by the kinds of `wasmcron:handler/tls`.
_VERIFICATION = {
    "unknown-authority": (20, "unable to get local issuer certificate"),
    "wrong-name": (62, "Hostname mismatch"),
    "expired": (10, "certificate has expired"),
    "not-yet-valid": (9, "certificate is not yet valid"),
    "certificate": (1, "unspecified certificate verification error"),
}


def numbered(number: int, advice: str | None = None) -> OSError:
    """`OSError` picks its subclass by the number."""
    return OSError(number, os.strerror(number) + (f": {advice}" if advice else ""))


def denied(**entries: str) -> OSError:
    lines = " or, for HTTP, ".join(f'{key} = ["{entry}"]' for key, entry in entries.items())
    return numbered(errno.EACCES, f"put this under [allow] in the job file: {lines}")


def from_code(code: str, detail: str | None = None) -> OSError:
    match code:
        case "dns-error" | "name-unresolvable" | "permanent-resolver-failure":
            return _socket.gaierror(_socket.EAI_NONAME, "Name or service not known")
        case "dns-timeout" | "temporary-resolver-failure":
            return _socket.gaierror(_socket.EAI_AGAIN, "Temporary failure in name resolution")
        case "tls-certificate-error":
            return from_handshake("certificate", "under allow.http the host verifies it, and logs the reason")
        case "tls-protocol-error":
            return from_handshake("protocol", "the attempt's log has the reason")
    return numbered(_NUMBERS[code], detail) if code in _NUMBERS else numbered(errno.EPROTO, detail or code)


def from_handshake(kind: str, message: str) -> OSError:
    if kind == "connection":
        return numbered(errno.ECONNRESET, message)
    if kind not in _VERIFICATION:
        return ssl_error(f"the handshake failed: {message}")
    code, words = _VERIFICATION[kind]
    text = f"[SSL: CERTIFICATE_VERIFY_FAILED] certificate verify failed: {words} ({message})"
    error = SSLCertVerificationError(SSL_ERROR_SSL, text)
    error.library, error.reason = "SSL", "CERTIFICATE_VERIFY_FAILED"
    error.verify_code, error.verify_message = code, words
    return error


def ssl_error(message: str) -> SSLError:
    return SSLError(SSL_ERROR_SSL, f"[SSL] {message}")


def want_read() -> SSLError:
    return SSLWantReadError(SSL_ERROR_WANT_READ, "The operation did not complete (read)")


def want_write() -> SSLError:
    return SSLWantWriteError(SSL_ERROR_WANT_WRITE, "The operation did not complete (write)")
