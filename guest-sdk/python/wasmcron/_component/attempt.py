import atexit
import json
import os
import traceback
from collections.abc import Iterator
from datetime import timedelta
from types import AsyncGeneratorType, CoroutineType, GeneratorType

from .. import Error, NoRetry, RetryAfter, _context, _host
from .._calls import MAX_COUNT, printable
from .._system import localtime
from . import code

MAX_CAUSES = 8


def run() -> str:
    """The bindings turn only `Err` into a failure. Any other exception would be a trap."""
    try:
        return printable(_as_text(_call_handler()))
    except SystemExit as stop:
        if stop.code in (None, 0):
            return ""
        reason = f"exited with status {stop.code}" if isinstance(stop.code, int) else str(stop.code)
    except BaseException as error:
        _advise(error)
        _host.log.error(printable(_traceback(error)))
        reason = ": ".join(map(_describe, _causes(error)))
    raise _host.Err(printable(reason))


def _call_handler() -> object:
    code.choose_working_directory()
    if "TZ" in os.environ:
        localtime.tzset()
    try:
        result = __import__("handler").run(_context.current())
        return __import__("asyncio").run(result) if isinstance(result, CoroutineType) else result
    finally:
        atexit._run_exitfuncs()


def _as_text(result: object) -> str:
    if isinstance(result, GeneratorType | AsyncGeneratorType):
        raise NoRetry("`run` must return its result, and not `yield` it")
    if result is None:
        return ""
    return result if isinstance(result, str) else json.dumps(result, ensure_ascii=False, default=str)


def _advise(error: BaseException) -> None:
    """The outermost advice counts."""
    for cause in _causes(error):
        if isinstance(cause, NoRetry):
            return _host.retry.never()
        if isinstance(cause, RetryAfter):
            return _host.retry.after(min(max(cause.delay // timedelta(milliseconds=1), 0), MAX_COUNT))


def _causes(error: BaseException) -> Iterator[BaseException]:
    for _ in range(MAX_CAUSES):
        yield error
        if error.__cause__ is None:
            return
        error = error.__cause__


def _describe(error: BaseException) -> str:
    """`KeyError: 'id'` says nothing without its type."""
    kind = type(error).__name__
    try:
        message = str(error)
    except Exception:
        message = ""
    if not message:
        return kind
    return message if isinstance(error, Error) or type(error) is Exception else f"{kind}: {message}"


def _traceback(error: BaseException) -> str:
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [frame for frame in report.stack if not _is_machinery(frame.filename)]
    return "".join(report.format()).rstrip()


def _is_machinery(filename: str) -> bool:
    return filename.startswith("<frozen importlib") or "/wasmcron/_" in filename
