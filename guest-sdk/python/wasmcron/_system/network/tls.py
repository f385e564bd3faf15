"""The module `_ssl`, for clients. The standard library's `ssl` imports these names, and the host does the TLS."""

import base64
import os
import re
from pathlib import Path
from typing import Any

from ... import _host
from . import certificates, errors, sessions
from .handshake import Handshake
from .sockets import Socket

MemoryBIO, ENCODING_PEM, ENCODING_DER = sessions.MemoryBIO, sessions.ENCODING_PEM, sessions.ENCODING_DER
globals().update({name: value for name, value in vars(errors).items() if name.startswith("SSL")})

# Libraries refuse, or warn of, a version that does not start like this.
OPENSSL_VERSION = "OpenSSL 3.0.0 (its interface; wasmcron's host does the TLS)"
OPENSSL_VERSION_NUMBER = 0x30000000
OPENSSL_VERSION_INFO = _OPENSSL_API_VERSION = (3, 0, 0, 0, 0)
_DEFAULT_CIPHERS = "ECDH+AESGCM:ECDH+CHACHA20"
HAS_SNI = HAS_ECDH = HAS_ALPN = HAS_TLSv1_2 = HAS_TLSv1_3 = True
HAS_NPN = HAS_SSLv2 = HAS_SSLv3 = HAS_TLSv1 = HAS_TLSv1_1 = HAS_PSK = HAS_PHA = False

CERT_NONE, CERT_OPTIONAL, CERT_REQUIRED = 0, 1, 2
PROTOCOL_TLS = PROTOCOL_SSLv23 = 2
PROTOCOL_TLSv1, PROTOCOL_TLSv1_1, PROTOCOL_TLSv1_2, PROTOCOL_TLS_CLIENT, PROTOCOL_TLS_SERVER = 3, 4, 5, 16, 17
PROTO_MINIMUM_SUPPORTED, PROTO_MAXIMUM_SUPPORTED = -2, -1
PROTO_SSLv3, PROTO_TLSv1, PROTO_TLSv1_1, PROTO_TLSv1_2, PROTO_TLSv1_3 = range(0x300, 0x305)
OP_ALL = 0x80000050
OP_NO_SSLv2 = OP_SINGLE_DH_USE = OP_SINGLE_ECDH_USE = 0
OP_LEGACY_SERVER_CONNECT, OP_IGNORE_UNEXPECTED_EOF, OP_NO_TICKET, OP_NO_COMPRESSION = 0x4, 0x80, 0x4000, 0x20000
OP_ENABLE_MIDDLEBOX_COMPAT, OP_CIPHER_SERVER_PREFERENCE = 0x100000, 0x400000
OP_NO_SSLv3, OP_NO_TLSv1, OP_NO_TLSv1_2, OP_NO_TLSv1_1, OP_NO_TLSv1_3, OP_NO_RENEGOTIATION = (
    1 << bit for bit in range(25, 31)
)
VERIFY_DEFAULT, VERIFY_CRL_CHECK_LEAF, VERIFY_CRL_CHECK_CHAIN, VERIFY_X509_STRICT = 0, 0x4, 0xC, 0x20
VERIFY_ALLOW_PROXY_CERTS, VERIFY_X509_TRUSTED_FIRST, VERIFY_X509_PARTIAL_CHAIN = 0x40, 0x8000, 0x80000
ALERT_DESCRIPTION_HANDSHAKE_FAILURE, ALERT_DESCRIPTION_INTERNAL_ERROR = 40, 80
HOSTFLAG_NEVER_CHECK_SUBJECT = 0x20

_PURPOSES = [
    (129, "serverAuth", "TLS Web Server Authentication", "1.3.6.1.5.5.7.3.1"),
    (130, "clientAuth", "TLS Web Client Authentication", "1.3.6.1.5.5.7.3.2"),
]
_PEM = re.compile(r"-----BEGIN CERTIFICATE-----([^-]*)-----END CERTIFICATE-----")

packages_directory = ""
"""Where the handler's packages are."""


def txt2obj(text: str | int, name: bool = False) -> tuple[int, str, str, str]:
    for purpose in _PURPOSES:
        if text in purpose:
            return purpose
    raise ValueError(f"unknown object {text!r}")


nid2obj = txt2obj
RAND_bytes = os.urandom


def RAND_status() -> bool:
    return True


def RAND_add(data: object, entropy: float) -> None:
    """The host's random numbers need no seed."""


def get_default_verify_paths() -> tuple[str, str, str, str]:
    return "SSL_CERT_FILE", "/etc/ssl/cert.pem", "SSL_CERT_DIR", "/etc/ssl/certs"


class SSLSession:
    """There are none to resume."""


class _Setting:
    """`ssl.SSLContext` overrides these with properties, which reach them through `super()`."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, context: Any, owner: type | None = None) -> Any:
        return self if context is None else context._settings[self._name]

    def __set__(self, context: Any, value: Any) -> None:
        if self._name == "verify_mode":
            if value not in (CERT_NONE, CERT_OPTIONAL, CERT_REQUIRED):
                raise ValueError("invalid value for verify_mode")
            if value == CERT_NONE and context.check_hostname:
                raise ValueError("Cannot set verify_mode to CERT_NONE when check_hostname is enabled.")
        if self._name == "check_hostname" and value and context.verify_mode == CERT_NONE:
            context._settings["verify_mode"] = CERT_REQUIRED
        context._settings[self._name] = value


class _SSLContext:
    protocol, options, verify_mode, verify_flags = _Setting(), _Setting(), _Setting(), _Setting()
    check_hostname, minimum_version, maximum_version, _msg_callback = _Setting(), _Setting(), _Setting(), _Setting()
    post_handshake_auth = sni_callback = None
    _host_flags = HOSTFLAG_NEVER_CHECK_SUBJECT

    _settings: dict[str, Any]
    _authorities: list[str]
    _trusts_host = False
    _trusts_packaged = False
    _identity: tuple[tuple[str, str], ...] = ()
    _alpn: tuple[str, ...] = ()

    def __new__(cls, protocol: int) -> "_SSLContext":
        self, is_client = super().__new__(cls), protocol == PROTOCOL_TLS_CLIENT
        self._authorities = []
        self._settings = {
            "protocol": protocol,
            "options": OP_ALL
            | OP_NO_SSLv3
            | OP_NO_COMPRESSION
            | OP_CIPHER_SERVER_PREFERENCE
            | OP_ENABLE_MIDDLEBOX_COMPAT,
            "verify_mode": CERT_REQUIRED if is_client else CERT_NONE,
            "verify_flags": VERIFY_X509_TRUSTED_FIRST,
            "check_hostname": is_client,
            "minimum_version": PROTO_TLSv1_2,
            "maximum_version": PROTO_MAXIMUM_SUPPORTED,
            "_msg_callback": None,
        }
        return self

    def set_default_verify_paths(self) -> None:
        if os.path.isfile(file := os.environ.get("SSL_CERT_FILE", "")):
            self.load_verify_locations(file)
        else:
            self._trusts_host = True

    def load_verify_locations(self, cafile: Any = None, capath: Any = None, cadata: str | bytes | None = None) -> None:
        if cafile is None and capath is None and cadata is None:
            raise TypeError("cafile, capath and cadata cannot be all omitted")
        if cadata is not None:
            self._trust(
                cadata if isinstance(cadata, str) else "".join(map(sessions.pem, certificates.split(bytes(cadata))))
            )
        if cafile is not None:
            self._trust(_read(cafile))
            # Such as certifi's list, which is there only because Python has no list of its own.
            self._trusts_packaged |= os.fsdecode(cafile).startswith(packages_directory + "/")
        if capath is not None:
            self._authorities += map(_read, Path(os.fsdecode(capath)).glob("????????.[0-9]"))

    def _trust(self, pem: str) -> None:
        if "-----BEGIN CERTIFICATE-----" not in pem:
            raise errors.ssl_error("no certificate or crl found")
        if pem not in self._authorities:
            self._authorities.append(pem)

    def load_cert_chain(self, certfile: Any, keyfile: Any = None, password: object = None) -> None:
        key = _read(certfile if keyfile is None else keyfile)
        if "ENCRYPTED" in key:
            raise errors.ssl_error("the sandbox cannot decrypt a private key; give it one that has no password")
        self._identity = (("cert", _read(certfile)), ("key", key))

    def get_ca_certs(self, binary_form: bool = False) -> list[Any]:
        lists = self._authorities + ([_host.tls.authorities()] if self._trusts_host else [])
        found = list(dict.fromkeys(map(base64.b64decode, _PEM.findall("".join(lists)))))
        return found if binary_form else list(map(certificates.describe, found))

    def cert_store_stats(self) -> dict[str, int]:
        count = len(self.get_ca_certs(binary_form=True))
        return {"x509": count, "crl": 0, "x509_ca": count}

    def set_ciphers(self, ciphers: str) -> None:
        """The host offers only suites with forward secrecy and authenticated encryption, whatever is asked for."""

    def _set_alpn_protocols(self, protocols: bytes) -> None:
        self._alpn = ()
        while protocols:
            self._alpn += (protocols[1 : 1 + protocols[0]].decode(),)
            protocols = protocols[1 + protocols[0] :]

    def _wrap_socket(
        self, socket: Socket, server_side: bool, server_hostname: str | None, **rest: Any
    ) -> sessions.Session:
        return sessions.SocketSession(self, self._handshake(server_side, server_hostname), socket)

    def _wrap_bio(
        self, incoming: Any, outgoing: Any, server_side: bool, server_hostname: str | None, **rest: Any
    ) -> sessions.Session:
        return sessions.BufferSession(self, self._handshake(server_side, server_hostname), incoming, outgoing)

    def _handshake(self, server_side: bool, server_name: str | None) -> Handshake:
        if server_side or self.protocol == PROTOCOL_TLS_SERVER:
            raise errors.ssl_error("the sandbox has only the client's side of TLS")
        if self.verify_flags & VERIFY_CRL_CHECK_LEAF:
            raise errors.ssl_error("the sandbox cannot check revocation lists")
        options = [*self._verification(server_name), *self._versions(), *self._identity]
        return Handshake(server_name or "", options + [("alpn", protocol) for protocol in self._alpn])

    def _verification(self, server_name: str | None) -> list[tuple[str, str]]:
        if self.verify_mode == CERT_NONE:
            return [("verify", "none")]
        if not self._authorities and not self._trusts_host:
            raise errors.from_handshake("unknown-authority", "the context trusts none; call load_default_certs()")
        option = "extra-ca" if self._trusts_host or self._trusts_packaged else "ca"
        verify = "full" if self.check_hostname and server_name else "chain"
        return [("verify", verify), *((option, pem) for pem in self._authorities)]

    def _versions(self) -> list[tuple[str, str]]:
        limits = {PROTO_MINIMUM_SUPPORTED: PROTO_TLSv1_2, PROTO_MAXIMUM_SUPPORTED: PROTO_TLSv1_3}
        lowest, highest = (limits.get(limit, limit) for limit in (self.minimum_version, self.maximum_version))
        only = {PROTOCOL_TLSv1: PROTO_TLSv1, PROTOCOL_TLSv1_1: PROTO_TLSv1_1, PROTOCOL_TLSv1_2: PROTO_TLSv1_2}
        highest = min(highest, only.get(self.protocol, highest))
        known = [("1.2", PROTO_TLSv1_2, OP_NO_TLSv1_2), ("1.3", PROTO_TLSv1_3, OP_NO_TLSv1_3)]
        if not (
            names := [name for name, number, off in known if lowest <= number <= highest and not self.options & off]
        ):
            raise errors.ssl_error("no protocols available: the sandbox has TLS 1.2 and 1.3")
        return [("min-version", names[0]), ("max-version", names[-1])]


def _read(path: Any) -> str:
    """Comments between certificates can hold any bytes."""
    with open(path, encoding="ascii", errors="replace") as file:
        return file.read()
