from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

from . import _host
from ._calls import call, text
from ._errors import Error
from ._sql_cursor import Cursor
from ._sql_values import to_host

Row = dict[str, Any]
"""Values by column: None, bool, int, float, str, bytes, Decimal, UUID, date, datetime in UTC, list, or parsed JSON."""

_NO_TRANSACTION = 0


class Statements:
    """One statement a call, with the database's own placeholders: `$1` on Postgres, `?` on MySQL, either on SQLite.

    Parameters are of the types in a `Row`. A list or a tuple is sent as an array where Postgres expects one. Elsewhere
    it is JSON, as is a dict. A time is sent as ISO text.
    """

    def __init__(self, database: str, transaction: int = _NO_TRANSACTION) -> None:
        self._database = database
        self._transaction = transaction

    def query(self, statement: str, parameters: Sequence[object] = ()) -> list[Row]:
        """All rows, as dicts. It raises if two columns have one name."""
        return list(self.iterate(statement, parameters))

    def query_tuples(self, statement: str, parameters: Sequence[object] = ()) -> list[tuple[Any, ...]]:
        """All rows, each as a tuple of its values."""
        return list(self.iterate_tuples(statement, parameters))

    def iterate(self, statement: str, parameters: Sequence[object] = ()) -> Cursor[Row]:
        """Like `query`, one row after another, for a result of any length. Other statements may run in between."""
        opened = call(_host.sql.open_cursor, *self._request(statement, parameters))
        columns = opened[0]
        cursor = Cursor(opened, lambda values: dict(zip(columns, values, strict=True)))
        if len(set(columns)) == len(columns):
            return cursor
        cursor.close()
        twice = next(name for name in columns if columns.count(name) > 1)
        raise Error(f"two columns are named {twice!r}; rename one with AS, or use query_tuples or iterate_tuples")

    def iterate_tuples(self, statement: str, parameters: Sequence[object] = ()) -> Cursor[tuple[Any, ...]]:
        """Like `query_tuples`, one row after another."""
        return Cursor(call(_host.sql.open_cursor, *self._request(statement, parameters)), tuple)

    def execute(self, statement: str, parameters: Sequence[object] = ()) -> int:
        """Returns how many rows the statement inserted, updated or deleted."""
        return call(_host.sql.execute, *self._request(statement, parameters))

    def _request(self, statement: str, parameters: Sequence[object]) -> tuple[str, int, str, list[Any]]:
        if isinstance(parameters, str | bytes) or not isinstance(parameters, Sequence):
            raise TypeError(f"parameters must be in a list or a tuple, not {type(parameters).__name__}")
        values = [to_host(value, f"parameter {number}") for number, value in enumerate(parameters, 1)]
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
