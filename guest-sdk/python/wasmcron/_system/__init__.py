"""The parts of CPython that need an operating system, supplied at the lowest layer. Handlers do not import this.

The standard library and packages then run as they are.

| module | supplies |
|---|---|
| `network` | `_socket`, `select` and `_ssl` |
| `localtime` | the zone in `TZ`, for `time` and `datetime` |
| `threads` | thread pools that need no thread, and errors for what does need one |
| `process` | a user with a home, a locale that says what it is, and signal handlers for asyncio |
| `hashes` | `hashlib.pbkdf2_hmac` |
"""

from . import hashes, localtime, network, process, threads


def install() -> None:
    """Call this before any library is imported, since libraries keep references to what it replaces."""
    for part in (network, localtime, threads, process, hashes):
        part.install()
