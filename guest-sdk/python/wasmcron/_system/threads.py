"""The sandbox has one thread. A pool runs each task as it is submitted, and what needs a second thread raises."""

import importlib.abc
import queue
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any, NoReturn

ADVICE = "use asyncio, or the job's `shards`, for work side by side"


class Deadlock(RuntimeError):
    def __init__(self) -> None:
        super().__init__(f"this would wait for ever: the sandbox has no other thread to end the wait; {ADVICE}")


def install() -> None:
    _replace(threading.Thread, start=_refuse_to_start)
    _replace(threading.Condition, wait=_wait)
    # The one in C would wait where no exception can be raised.
    vars(queue).update(SimpleQueue=vars(queue)["_PySimpleQueue"])
    sys.meta_path.insert(0, _AdaptingFinder())


def _replace(cls: type, **methods: object) -> None:
    for name, method in methods.items():
        setattr(cls, name, method)


def _refuse_to_start(thread: threading.Thread) -> NoReturn:
    raise RuntimeError(f"can't start new thread: the sandbox has only one; {ADVICE}")


def _wait(condition: Any, timeout: float | None = None) -> bool:
    """Events, semaphores, queues and futures all wait here."""
    if not condition._is_owned():
        raise RuntimeError("cannot wait on un-acquired lock")
    if timeout is None:
        raise Deadlock
    time.sleep(max(timeout, 0))
    return False


def _adapt_pools(module: ModuleType) -> None:
    def submit(pool: Any, function: Callable[..., object], /, *args: object, **kwargs: object) -> Any:
        if pool._shutdown:
            raise RuntimeError("cannot schedule new futures after shutdown")
        if "_worker" not in vars(pool):
            worker = pool._create_worker_context()
            worker.initialize()
            pool._worker = worker
        future = module._base.Future()
        future.set_running_or_notify_cancel()
        try:
            future.set_result(_outside_the_event_loop(lambda: function(*args, **kwargs)))
        except Deadlock:
            # The task may wait for one that is submitted later, and nobody need ever look at its future.
            raise
        except BaseException as error:
            future.set_exception(error)
        return future

    _replace(module.ThreadPoolExecutor, submit=submit)


def _outside_the_event_loop(task: Callable[[], object]) -> object:
    """A task on a thread of its own would see no running loop, and could start one."""
    asyncio = sys.modules.get("asyncio")
    if not asyncio or not (loop := asyncio._get_running_loop()):
        return task()
    with ExitStack() as undo:
        if caller := asyncio.current_task():
            asyncio._leave_task(loop, caller)
            undo.callback(asyncio._enter_task, loop, caller)
        asyncio._set_running_loop(None)
        undo.callback(asyncio._set_running_loop, loop)
        return task()


def _adapt_event_loop(module: ModuleType) -> None:
    async def shutdown_default_executor(loop: Any, timeout: float | None = None) -> None:
        """The original waits for the pool on a thread."""
        loop._executor_shutdown_called = True
        if loop._default_executor:
            loop._default_executor.shutdown()

    _replace(module.BaseEventLoop, shutdown_default_executor=shutdown_default_executor)


# These are adapted as they are imported, because they are large and most handlers need neither.
_ADAPTERS = {"concurrent.futures.thread": _adapt_pools, "asyncio.base_events": _adapt_event_loop}


class _AdaptingFinder(importlib.abc.MetaPathFinder):
    def find_spec(self, fullname: str, path: Any, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(fullname, path) if fullname in _ADAPTERS else None
        if spec and spec.origin:
            spec.loader = _AdaptingLoader(fullname, spec.origin)
        return spec


class _AdaptingLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _ADAPTERS[self.name](module)
