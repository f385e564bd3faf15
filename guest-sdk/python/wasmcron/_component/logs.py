import logging
from typing import Any

from .. import _host, log
from .._calls import printable


class HostHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            message = printable(self.format(record))
        except Exception:
            self.handleError(record)
            return
        if record.levelno >= logging.ERROR:
            _host.log.error(message)
        elif record.levelno >= logging.WARNING:
            _host.log.warn(message)
        elif record.levelno >= logging.INFO:
            _host.log.info(message)
        else:
            _host.log.debug(message)

    def format(self, record: logging.LogRecord) -> str:
        """The host adds the time and the level."""
        message = super().format(record)
        return message if self.formatter or record.name in ("root", log.name) else f"{record.name}: {message}"


def install() -> None:
    """Call this after the libraries are imported: there is no host yet to take what they log."""
    # `force` drops a handler that a library has left.
    logging.basicConfig(handlers=[handler := HostHandler()], level=logging.INFO, force=True)
    handler.setFormatter(None)
    configure = logging.basicConfig

    def configure_level_too(**options: Any) -> None:
        """`basicConfig` ignores even its level once there is a handler."""
        configure(**options)
        if options.get("level") is not None:
            logging.root.setLevel(options["level"])

    logging.basicConfig = configure_level_too
