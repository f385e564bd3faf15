"""Python's values as parameters, and the host's cells as Python's values."""

import json
from collections import deque
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from . import _host
from ._calls import EPOCH, since_epoch, text
from ._errors import Error


def to_host(value: object, what: str) -> object:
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
        case dict() | list() | tuple():
            spelled = json.dumps(value, ensure_ascii=False, allow_nan=False, default=lambda part: _spell(part, what))
            return sql.Value_Json(text(spelled, what))
    raise TypeError(f"{what} is a {type(value).__name__}, which SQL has no type for; convert it first")


def _spell(value: object, what: str) -> str:
    """What JSON has no type for becomes a string that Postgres reads as that type."""
    match value:
        case bytes() | bytearray() | memoryview():
            return rf"\x{value.hex()}"
        case Decimal():
            return f"{value:f}"
        case datetime():
            since_epoch(value, f"a value in {what}")
            return value.astimezone(UTC).isoformat()
        case date() | time() | UUID():
            return str(value)
    raise TypeError(f"{what} holds a {type(value).__name__}, which SQL has no type for; convert it first")


def from_host(cells: deque[Any]) -> object:
    """Takes one value from the cells: an array's elements follow it."""
    cell = cells.popleft()
    sql, kind = _host.sql, type(cell)
    if kind is sql.Cell_Null:
        return None
    if kind is sql.Cell_Decimal:
        return Decimal(cell.value)
    if kind is sql.Cell_Timestamp:
        try:
            return EPOCH + timedelta(microseconds=cell.value)
        except OverflowError:
            raise Error("a timestamp is outside the years 1 to 9999; cast it to text in the statement") from None
    if kind is sql.Cell_Uuid:
        return UUID(cell.value)
    if kind is sql.Cell_Json:
        return json.loads(cell.value)
    if kind is sql.Cell_Date:
        return date.fromisoformat(cell.value)
    if kind is sql.Cell_Array:
        return [from_host(cells) for _ in range(cell.value[0])]
    return cell.value
