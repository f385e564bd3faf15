from collections import deque
from collections.abc import Callable
from typing import Any, Generic, Self, TypeVar

from . import _host
from ._calls import call
from ._sql_values import from_host

R = TypeVar("R")

_NO_CURSOR = 0


class Cursor(Generic[R]):
    """The rows of a result, of which it holds a few at a time. It can be read once.

    It closes at its end, at the end of a `with` block, and when nothing refers to it any more.
    """

    columns: tuple[str, ...]
    """The columns' names, in order."""

    def __init__(self, opened: tuple[list[str], list[Any], int], to_row: Callable[[tuple[Any, ...]], R]) -> None:
        columns, cells, self._number = opened
        self.columns = tuple(columns)
        self._cells = deque(cells)
        self._to_row = to_row

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> R:
        if not self._cells and self._number != _NO_CURSOR:
            self._cells = deque(call(_host.sql.fetch, self._number))
        if not self._cells:
            self.close()
            raise StopIteration
        try:
            return self._to_row(tuple([from_host(self._cells) for _ in self.columns]))
        except BaseException:
            # The cells that are left begin in the middle of a row.
            self.close()
            raise

    def close(self) -> None:
        """Stops the statement, if that is still running."""
        if self._number != _NO_CURSOR:
            _host.sql.close_cursor(self._number)
        self._cells, self._number = deque(), _NO_CURSOR

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __del__(self) -> None:
        self.close()
