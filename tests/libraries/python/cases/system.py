"""Time zones, concurrency and hashes."""

import asyncio
import email.utils
import hashlib
import logging
import os
import queue
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo, available_timezones

from . import async_failure, failure

# Summer, winter, and both sides of the changes in Berlin and in New York.
INSTANTS = [1814400000.25, 1798759800, 1806195599, 1806195600, 1824942600, 1824946200, 1825565400, 1825569000, -1]
# An hour that Berlin skips, and one that it repeats.
WALL_TIMES = [(2027, 7, 1, 12, 0, 0), (2027, 1, 1, 0, 0, 0), (2027, 3, 28, 2, 30, 0), (2027, 10, 31, 2, 30, 0)]


def zones():
    moment = datetime(2027, 7, 1, tzinfo=UTC)
    names = ["Europe/Berlin", "America/St_Johns", "Asia/Kathmandu", "UTC"]
    known = set(names) <= available_timezones()
    return [[moment.astimezone(ZoneInfo(name)).strftime("%c %Z %z") for name in names], known, failure(ZoneInfo, "A/B")]


def local_time():
    def at(instant):
        fields, moment = time.localtime(instant), datetime.fromtimestamp(instant)
        record = logging.makeLogRecord({"created": instant, "msecs": 0})
        return [
            [*fields, fields.tm_zone, fields.tm_gmtoff, time.mktime(fields), time.ctime(instant)],
            time.strftime("%H %Z %z %%Z", fields),
            [repr(moment), moment.timestamp(), repr(moment.astimezone()), date.fromtimestamp(instant)],
            repr(datetime.fromtimestamp(instant, UTC).astimezone()),
            [logging.Formatter().formatTime(record), email.utils.formatdate(instant, localtime=True)],
        ]

    def in_zone(name):
        os.environ["TZ"] = name
        time.tzset()
        walls = [datetime(*fields, fold=fold) for fields in WALL_TIMES for fold in (0, 1)]
        return {
            "names": [time.tzname, time.timezone, time.altzone, time.daylight],
            "instants": list(map(at, INSTANTS)),
            "walls": [wall.timestamp() for wall in walls],
            # CPython has changed its mind about the skipped hour.
            "converted": [wall.astimezone(UTC) for wall in walls if wall.month != 3],
            "mktime": [time.mktime((2027, 14, 35, 25, 0, 0, 0, 0, summer)) for summer in (-1, 0)],
            "now": [abs(now().timestamp() - time.time()) < 600 for now in (datetime.now, datetime.today)],
        }

    return {name: in_zone(name) for name in ["Europe/Berlin", ":Asia/Kolkata", "EST5EDT,M3.2.0,M11.1.0", "UTC"]}


async def asyncio_tasks():
    order, items = [], asyncio.Queue(1)

    async def produce():
        for number in range(3):
            await items.put(number)
            await asyncio.sleep(0.01)

    async def consume():
        for _ in range(3):
            order.append(await items.get())

    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, order.clear)
    async with asyncio.TaskGroup() as group:
        group.create_task(consume())
        group.create_task(produce())
    return [
        order,
        await async_failure(asyncio.wait_for(asyncio.sleep(60), 0.01)),
        await asyncio.to_thread(lambda: asyncio.run(asyncio.sleep(0, "nested"))),
    ]


def thread_pools():
    started = []
    with ThreadPoolExecutor(1, initializer=started.append, initargs=[1]) as pool:
        futures = [pool.submit(divmod, 7, number) for number in range(3)]
        outcomes = sorted(repr("failed" if future.exception() else future.result()) for future in as_completed(futures))
    lock = threading.Lock()
    with lock:
        waits = [threading.Event().wait(0.01), lock.acquire(timeout=0.01), failure(queue.Queue().get, timeout=0.01)]
    return [outcomes, started, failure(pool.submit, int), waits]


def key_derivation():
    settings = [("sha1", 1, None), ("sha256", 100, 70), ("sha512", 2, 5)]
    return [hashlib.pbkdf2_hmac(name, b"password", b"salt", rounds, size).hex() for name, rounds, size in settings]
