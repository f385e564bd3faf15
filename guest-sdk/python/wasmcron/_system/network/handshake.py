"""What an `ssl.SSLContext` asks of the host, and how the request gets to a connection that TLS has no hold of.

asyncio and anyio give TLS no socket, only two buffers whose bytes they carry to and from one. But the host secures
the socket itself. So a handshake writes a random token to its buffer. The connection that is sent the token starts
TLS, and answers with the same token when it is over. From then on the buffers carry plain text.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar
from weakref import WeakValueDictionary

TOKEN_BYTES = 16


@dataclass(eq=False)
class Handshake:
    server_name: str
    options: list[tuple[str, str]]
    """As `wasmcron:handler/tls` takes them."""
    token: bytes = field(default=b"", init=False)
    agreement: Any = field(default=None, init=False)
    failure: OSError | None = field(default=None, init=False)

    _announced: ClassVar["WeakValueDictionary[bytes, Handshake]"] = WeakValueDictionary()

    def values(self, option: str) -> list[str]:
        return [value for name, value in self.options if name == option]

    def announce(self) -> bytes:
        self.token = os.urandom(TOKEN_BYTES)
        self._announced[self.token] = self
        return self.token

    @classmethod
    def claim(cls, sent: memoryview) -> "Handshake | None":
        return cls._announced.pop(bytes(sent[:TOKEN_BYTES]), None) if cls._announced else None

    def is_over(self, step: Callable[[], object]) -> bool:
        """Takes the step, unless it is over already, and keeps what comes of it."""
        if not self.agreement and not self.failure:
            try:
                self.agreement = step()
            except OSError as error:
                self.failure = error
        return bool(self.agreement or self.failure)
