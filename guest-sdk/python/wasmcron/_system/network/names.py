"""Names and addresses, and which kind of connection leads to them.

`allow.http` grants no lookup: the host resolves the name with each request. So such a name gets a placeholder address
from 240.0.0.0/4, which no real server has, and connecting to the placeholder leads back to the name.
"""

import _socket
import errno
import operator
from contextlib import ExitStack
from typing import NoReturn

from ... import _host
from . import errors, tcp
from .connection import Address, Connection
from .gateway import Gateway, origin

online = False
"""False while the handler is built, when a call to the host would trap."""

_SERVICES = {"http": 80, "https": 443, "smtp": 25, "submission": 587, "imaps": 993, "ftp": 21, "ssh": 22}
_placeholders: dict[str, str] = {}
_names: dict[str, str] = {}
"""By address, for placeholders and for what lookups gave."""


def connect(host: str, port: int, family: int) -> Connection:
    address = getaddrinfo(host, port, family, _socket.SOCK_STREAM)[0][4]
    _check_online()
    name: str = _names.get(address[0]) or address[0]
    is_placeholder = _placeholders.get(name) == address[0]
    target = name if is_placeholder else address[0]
    if (is_placeholder or not _host.grants.allows("tcp", target, port)) and (schemes := _schemes(target, port)):
        return Gateway(target, address, schemes)
    if is_placeholder:
        raise _denied(name, port)
    return tcp.Tcp(address, _denied(name, port))


def getaddrinfo(
    host: str | bytes | None,
    port: str | bytes | int | None,
    family: int = 0,
    type: int = 0,
    proto: int = 0,
    flags: int = 0,
) -> list[tuple[int, int, int, str, Address]]:
    name = host.decode() if isinstance(host, bytes) else host or ""
    name = name if name.isascii() else name.encode("idna").decode()
    number = _port(port)
    if not name:
        addresses = ["0.0.0.0", "::"] if flags & _socket.AI_PASSIVE else ["127.0.0.1", "::1"]
    elif literal := _literal(name):
        addresses = [literal]
    else:
        addresses = [] if flags & _socket.AI_NUMERICHOST else _addresses(name, number)

    protocols = {_socket.SOCK_STREAM: _socket.IPPROTO_TCP, _socket.SOCK_DGRAM: _socket.IPPROTO_UDP}
    canonical = name if flags & _socket.AI_CANONNAME else ""
    found = [
        (_family(address), kind, protocol, canonical, (address, number, 0, 0) if ":" in address else (address, number))
        for address in addresses
        for kind, protocol in protocols.items()
        if family in (0, _family(address)) and type in (0, kind) and proto in (0, protocol)
    ]
    if not found:
        raise errors.from_code("name-unresolvable")
    return found


def gethostname() -> str:
    """The sandbox is a machine of its own."""
    return "localhost"


def gethostbyname(name: str) -> str:
    return gethostbyname_ex(name)[2][0]


def gethostbyname_ex(name: str) -> tuple[str, list[str], list[str]]:
    if name == gethostname() and not (online and _host.grants.allows("tcp", name, 0)):
        return name, [], ["127.0.0.1"]
    return name, [], [entry[4][0] for entry in getaddrinfo(name, None, _socket.AF_INET, _socket.SOCK_STREAM)]


def gethostbyaddr(address: str) -> NoReturn:
    raise _socket.herror(1, "Unknown host: the sandbox cannot look up the name of an address")


def getnameinfo(address: Address, flags: int) -> tuple[str, str]:
    """An address with no known name is given as a number."""
    if flags & _socket.NI_NAMEREQD:
        raise errors.from_code("name-unresolvable")
    services = {} if flags & _socket.NI_NUMERICSERV else {port: name for name, port in _SERVICES.items()}
    return address[0], services.get(address[1], str(address[1]))


FUNCTIONS = (getaddrinfo, gethostname, gethostbyname, gethostbyname_ex, gethostbyaddr, getnameinfo)


def _port(port: str | bytes | int | None) -> int:
    service = port.decode() if isinstance(port, bytes) else port or 0
    if isinstance(service, str):
        service = int(service) if service.isdecimal() else _SERVICES.get(service, -1)
    if not 0 <= operator.index(service) <= 0xFFFF:
        raise _socket.gaierror(_socket.EAI_SERVICE, "Servname not supported for ai_socktype")
    return int(service)


def _family(address: str) -> int:
    return _socket.AF_INET6 if ":" in address else _socket.AF_INET


def _literal(name: str) -> str | None:
    try:
        return _socket.inet_ntop(_family(name), _socket.inet_pton(_family(name), name))
    except OSError:
        return None


def _addresses(name: str, port: int) -> list[str]:
    _check_online()
    if _host.grants.allows("tcp", name, port):
        addresses = _look_up(name)
    elif _schemes(name, port):
        addresses = [_placeholders.setdefault(name, _socket.inet_ntoa((0xF0000001 + len(_placeholders)).to_bytes(4)))]
    else:
        raise _denied(name, port)
    _names.update(dict.fromkeys(addresses, name))
    return addresses


def _look_up(name: str) -> list[str]:
    addresses = []
    with ExitStack() as resources:
        try:
            network = resources.enter_context(_host.instance_network.instance_network())
            answers = resources.enter_context(_host.ip_name_lookup.resolve_addresses(network, name))
            resources.enter_context(answers.subscribe()).block()
            while answer := answers.resolve_next_address():
                addresses.append(tcp.text(answer.value))
        except _host.Err as error:
            raise errors.from_code(tcp.code(error)) from None
    return addresses


def _schemes(host: str, port: int) -> list[str]:
    return [scheme for scheme in ("https", "http") if _host.grants.allows(scheme, host, port)]


def _denied(host: str, port: int) -> OSError:
    tcp_entry = f"[{host}]" if ":" in host else host
    return errors.denied(
        tcp=f"{tcp_entry}:{port or 'PORT'}", http=origin("https" if port % 1000 == 443 else "http", host, port)
    )


def _check_online() -> None:
    if not online:
        raise errors.numbered(errno.ENETDOWN, "a library is imported while the handler is built, with no network")
