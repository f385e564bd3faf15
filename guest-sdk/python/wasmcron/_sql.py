import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from . import _host
from ._calls import EPOCH, call, since_epoch, text
from ._errors import Error

Row = dict[str, Any]
"""Values by column: None, bool, int, float, str, bytes, Decimal, UUID, a datetime in UTC, or parsed JSON."""

_NO_TRANSACTION = 0


class Statements:
    """One statement a call, with the database's own placeholders: `$1` on Postgres, `?` on MySQL, either on SQLite.

    Parameters are of the types in a `Row`. A dict or a list is sent as JSON, and a date or a time as ISO text.
    """

    def __init__(self, database: str, transaction: int = _NO_TRANSACTION) -> None:
        self._database = database
        self._transaction = transaction

    def query(self, statement: str, parameters: Sequence[object] = ()) -> list[Row]:
        columns, values = call(_host.sql.query, *self._request(statement, parameters))
        if len(set(columns)) < len(columns):
            twice = next(name for name in columns if columns.count(name) > 1)
            raise Error(f"two columns are named {twice!r}; rename one with AS")
        cells = map(_from_host, values)
        return [dict(zip(columns, row, strict=True)) for row in zip(*[cells] * len(columns), strict=True)]

    def execute(self, statement: str, parameters: Sequence[object] = ()) -> int:
        """Returns how many rows the statement inserted, updated or deleted."""
        return call(_host.sql.execute, *self._request(statement, parameters))

    def _request(self, statement: str, parameters: Sequence[object]) -> tuple[str, int, str, list[Any]]:
        if isinstance(parameters, str | bytes) or not isinstance(parameters, Sequence):
            raise TypeError(f"parameters must be in a list or a tuple, not {type(parameters).__name__}")
        values = [_to_host(value, f"parameter {number}") for number, value in enumerate(parameters, 1)]
        return self._database, self._transaction, text(statement, "a statement"), values


class Database(Statements):
    """Outside a transaction, each statement commits by itself."""

    def transaction(self) -> AbstractContextManager[Statements]:
        """`with db.transaction() as tx:` commits at the end of the block, and rolls back if it raises."""
        return self._complete(call(_host.sql.begin, self._database))

    def once(self, step: str, body: Callable[[Statements], object]) -> bool:
        """A transaction that commits at most once in a run, however many attempts that takes.

        Returns False, and does not call `body`, if the step is already committed. It takes a function because a `with`
        block cannot be skipped.
        """
        transaction = call(_host.sql.once, self._database, text(step, "a step"))
        if transaction == _NO_TRANSACTION:
            return False
        with self._complete(transaction) as statements:
            body(statements)
        return True

    @contextmanager
    def _complete(self, transaction: int) -> Iterator[Statements]:
        try:
            yield Statements(self._database, transaction)
        except BaseException:
            # A transaction that cannot be rolled back is gone already, and the first error says more.
            with suppress(Error):
                call(_host.sql.rollback, transaction)
            raise
        call(_host.sql.commit, transaction)


def _to_host(value: object, what: str) -> object:
    sql = _host.sql
    match value:
        case None:
            return sql.Value_Null()
        case bool():
            return sql.Value_Boolean(value)
        case int():
            return sql.Value_Integer(int(value)) if -(2**63) <= value < 2**63 else sql.Value_Decimal(f"{value:d}")
        case float():
            return sql.Value_Real(float(value))
        case str():
            return sql.Value_Text(text(value, what))
        case bytes() | bytearray() | memoryview():
            return sql.Value_Bytes(bytes(value))
        case Decimal():
            return sql.Value_Decimal(f"{value:f}")
        case datetime():
            return sql.Value_Timestamp(since_epoch(value, what) // timedelta(microseconds=1))
        case date() | time():
            return sql.Value_Text(value.isoformat())
        case UUID():
            return sql.Value_Uuid(str(value))
        case dict() | list():
            return sql.Value_Json(text(json.dumps(value, ensure_ascii=False, allow_nan=False), what))
    raise TypeError(f"{what} is a {type(value).__name__}, which SQL has no type for; convert it first")


def _from_host(cell: Any) -> object:
    sql, kind = _host.sql, type(cell)
    if kind is sql.Value_Null:
        return None
    if kind is sql.Value_Decimal:
        return Decimal(cell.value)
    if kind is sql.Value_Timestamp:
        try:
            return EPOCH + timedelta(microseconds=cell.value)
        except OverflowError:
            raise Error("a timestamp is outside the years 1 to 9999; cast it to text in the statement") from None
    if kind is sql.Value_Uuid:
        return UUID(cell.value)
    if kind is sql.Value_Json:
        return json.loads(cell.value)
    return cell.value
