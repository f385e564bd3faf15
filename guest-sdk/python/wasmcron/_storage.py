"""Values that outlive an attempt. A write from an attempt that was superseded never returns: the attempt ends."""

from . import _host
from ._calls import call, text


class Checkpoint:
    """One value per run, of up to 256 KiB."""

    def get(self) -> str | None:
        """The text that was last saved in this run."""
        return _decode(self.get_bytes(), "the checkpoint")

    def get_bytes(self) -> bytes | None:
        return call(_host.checkpoint.get)

    def revision(self) -> str | None:
        """The revision of the job that saved the value."""
        return call(_host.checkpoint.revision)

    def set(self, value: str | bytes) -> None:
        """Once this has returned, the next attempt sees the value."""
        call(_host.checkpoint.set, _encode(value))


class State:
    """A job's values by key, of up to 256 KiB each. A key is 1 to 256 bytes long and holds no control character."""

    def get(self, key: str) -> str | None:
        return _decode(self.get_bytes(key), f"the state {key!r}")

    def get_bytes(self, key: str) -> bytes | None:
        return call(_host.state.get, text(key, "a key"))

    def set(self, key: str, value: str | bytes) -> None:
        """Once this has returned, later attempts see the value."""
        call(_host.state.set, text(key, "a key"), _encode(value))

    def delete(self, key: str) -> None:
        """Deleting a key that has no value is no error."""
        call(_host.state.delete, text(key, "a key"))


def _encode(value: object) -> bytes:
    if isinstance(value, str):
        return value.encode()
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    raise TypeError(f"a value must be a str or bytes, not {type(value).__name__}; use str() or json.dumps()")


def _decode(value: bytes | None, what: str) -> str | None:
    try:
        return None if value is None else value.decode()
    except UnicodeDecodeError:
        raise ValueError(f"{what} is not text; read it with get_bytes()") from None
