"""Write wasmcron handlers in Python.

    from wasmcron import Context, Defaults, http, log

    defaults: Defaults = {"schedule": "0 9 * * mon-fri"}

    def run(ctx: Context) -> str:
        orders = http.get("https://api.example.com/orders").raise_for_status().json()
        log.info("reporting on %s", ctx.slot)
        return f"{len(orders)} orders"

Nothing here calls the host when it is imported, so a handler's logic can have ordinary unit tests.
"""

import logging

from ._context import Context
from ._defaults import Defaults, Limits
from ._errors import Error, NoRetry, RetryAfter
from ._schedules import Schedule, Schedules
from ._sql import Database, Row, Statements
from ._sql_cursor import Cursor
from ._storage import Checkpoint, State

__all__ = [
    "Checkpoint",
    "Context",
    "Cursor",
    "Database",
    "Defaults",
    "Error",
    "Limits",
    "NoRetry",
    "RetryAfter",
    "Row",
    "Schedule",
    "Schedules",
    "State",
    "Statements",
    "log",
]

log = logging.getLogger("wasmcron")
"""The attempt's log, at every level. Other loggers reach it too, from INFO up."""
log.setLevel(logging.DEBUG)
