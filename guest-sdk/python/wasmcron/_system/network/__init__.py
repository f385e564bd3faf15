"""`_socket`, `select` and `_ssl`, on which `socket`, `ssl`, `asyncio` and every network library rest.

The job's grants decide what a socket is connected to. Where `allow.tcp` grants the port, it is a TCP socket of the
host. Where only `allow.http` does, it is a gateway, which reads the HTTP that is written to it and makes each request
through `wasi:http`. Either way the host does the TLS.

| module | job |
|---|---|
| `sockets` | `_socket.socket`, and the table of descriptors |
| `readiness` | `select` and `poll` |
| `names` | looks up names, and chooses between TCP and the gateway |
| `connection` | what all connections share, and waiting for them |
| `tcp`, `gateway` | the two ways out |
| `tls`, `sessions` | `_ssl`: its contexts, and the TLS of one connection |
| `handshake`, `certificates` | what TLS asks of the host, and what `getpeercert` returns |
| `errors` | the host's failures as CPython's exceptions |
"""

import _socket
import select
import sys
from collections.abc import Callable

from . import names, readiness, sockets, tls

# Libraries name these while they are imported. The values are Linux's, where WASI has not taken them.
_CONSTANTS = {"AF_UNIX": 3, "SOCK_RAW": 3, "SO_BROADCAST": 6, "SO_LINGER": 13, "SO_REUSEPORT": 15}


def install() -> None:
    assert "socket" not in sys.modules, "socket has already made a subclass of the original"
    vars(_socket).update(_CONSTANTS, socket=sockets.Socket, SocketType=sockets.Socket)
    functions: list[Callable[..., object]] = [sockets.socketpair, sockets.dup, sockets.close, *names.FUNCTIONS]
    for function in functions:
        setattr(_socket, function.__name__, staticmethod(function))
    vars(select).update(select=staticmethod(readiness.select), poll=readiness.Poll)
    sys.modules["_ssl"] = tls
