"""The steps are those of ../README.md, and `python EXPRESSION` for what only this language has."""

import importlib
import logging
import os
import random
import time
from datetime import UTC, date, datetime, timedelta

import notes
from wasmcron import Context, Defaults, Error, NoRetry, RetryAfter, Schedule, http, log

defaults: Defaults = {"schedule": "0 0 1 1 *", "retries": 1, "limits": {"memory": "200MiB"}}

# At the top level, which must run anew in each attempt.
RANDOM = random.random()
ENVIRONMENT = dict(os.environ)
logging.basicConfig(level=logging.DEBUG)

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MILLISECOND = timedelta(milliseconds=1)


def run(ctx: Context) -> str:
    resumed = ctx.checkpoint.get_bytes() is not None
    answers = []
    for line in filter(None, (ctx.input or "").split("\n")):
        if resumed and line.startswith("fresh "):
            answers.append("resumed")
            continue
        name, _, rest = line.removeprefix("fresh ").partition(" ")
        end(name, rest)
        try:
            answers.append(show(step(ctx, name, rest)))
        except (Error, TypeError, ValueError) as error:
            answers.append(f"error: {error}")
    return "\n".join(answers)


def end(name: str, rest: str) -> None:
    match name:
        case "fail":
            raise Error(rest)
        case "no-retry":
            raise NoRetry(rest)
        case "retry-after":
            wait, message = rest.split(" ", 1)
            raise RetryAfter(int(wait) / 1000, message)
        case "crash":
            explode(rest)


def explode(message: str) -> None:
    raise LookupError(message)


def step(ctx: Context, name: str, rest: str) -> object:
    first, _, others = rest.partition(" ")
    db = ctx.database("db")
    match name:
        case "context":
            times = [ctx.slot, (ctx.slot_time - EPOCH) // MILLISECOND]
            places = [ctx.shard, ctx.shards, ctx.host, ctx.revision, ctx.parameter]
            facts = [ctx.job, ctx.run, *times, ctx.attempt, ctx.fence, *places, ctx.stopping(), ",".join(ctx.args)]
            return " ".join(map(show, facts))
        case "env":
            return ENVIRONMENT.get(rest)
        case "log":
            logging.debug("debug %s", rest)
            log.info("info %s", rest)
            logging.warning("warn %s", rest)
            log.error("error %s", rest)
            print("printed", rest)
        case "random":
            return RANDOM
        case "sleep":
            time.sleep(int(rest) / 1000)
        case "checkpoint-set":
            ctx.checkpoint.set(rest)
        case "checkpoint-get":
            return ctx.checkpoint.get()
        case "checkpoint-revision":
            return ctx.checkpoint.revision()
        case "state-set":
            ctx.state.set(first, others)
        case "state-get":
            return ctx.state.get(rest)
        case "state-delete":
            ctx.state.delete(rest)
        case "state-bytes":
            ctx.state.set(rest, b"\x00\xff\x80")
            return ctx.state.get_bytes(rest)
        case "secret":
            return f"{ctx.secret(rest)} {ctx.secret(rest)[::-1]}"
        case "http":
            url, body = others.split(" ", 1)
            response = http.request(first, url, headers={"X-Step": "http"}, data=given(body))
            return f"{response.status} {show(response.headers['X-Reply'])} {response.text()}"
        case "download":
            return len(http.get(rest).read())
        case "sql-execute":
            return db.execute(rest)
        case "sql-parameters":
            return db.execute(rest, [None, True, 9007199254740993, 1.5, "héllo", b"\x00\xff"])
        case "sql-query":
            return ";".join(",".join(f"{key}={show(cell)}" for key, cell in row.items()) for row in db.query(rest))
        case "sql-positions":
            with db.iterate_tuples(rest) as rows:
                named = (zip(rows.columns, row, strict=True) for row in rows)
                return ";".join(",".join(f"{key}={show(cell)}" for key, cell in row) for row in named)
        case "sql-sum":
            count = total = 0
            for row in db.iterate_tuples(rest):
                count, total = count + 1, total + row[0]
            return f"{count} {total}"
        case "sql-first":
            return next(iter(next(db.iterate(rest)).values()))
        case "sql-arrays":
            instant = EPOCH + 1799053200250 * MILLISECOND
            sent = (
                [1, None, 9007199254740993],
                ['a"b', "NULL"],
                [[1], [2]],
                [b"\x00\xff"],
                [instant],
                date(2027, 1, 4),
            )
            got = db.query_tuples(rest, sent)
            return "ok" if got == [sent] else got
        case "sql-commit":
            with db.transaction() as tx:
                tx.execute(rest)
        case "sql-rollback":
            with db.transaction() as tx:
                tx.execute(rest)
                raise Error("changed my mind")
        case "sql-once":
            return "ran" if db.once(first, lambda tx: tx.execute(others)) else "skipped"
        case "enqueue":
            key, at, text = others.split(" ", 2)
            return ctx.enqueue(
                first, key=given(key), at=EPOCH + int(at) * MILLISECOND if given(at) else None, input=text
            )
        case "replace":
            key, group, text = others.split(" ", 2)
            return ctx.enqueue(first, key=given(key), group=given(group), input=text, replace=True)
        case "key":
            return f"{show(ctx.key)} {show(ctx.group)}"
        case "schedule-set":
            key, zone, text, expression = others.split(" ", 3)
            ctx.schedules(first).set(key, expression, timezone=given(zone), input=given(text))
        case "schedule-get":
            return ctx.schedules(first).get(others)
        case "schedule-list":
            prefix, after, limit = others.split(" ")
            return ";".join(map(show, ctx.schedules(first).list(prefix=prefix, after=given(after), limit=int(limit))))
        case "schedule-pause" | "schedule-resume" | "schedule-delete":
            return getattr(ctx.schedules(first), name.removeprefix("schedule-"))(others)
        case "cancel":
            ctx.cancel(first, others)
        case "progress":
            failed, total = others.split(" ")
            ctx.progress(int(first), failed=int(failed), total=int(total) if given(total) else None)
        case "more":
            ctx.more()
        case "python":
            return eval(rest, {**globals(), "ctx": ctx, "db": db, "notes": notes, "use": importlib.import_module})
        case _:
            raise Error(f"unknown step {name}")
    return "ok"


def given(word: str) -> str | None:
    return None if word == "-" else word


def show(value: object) -> str:
    match value:
        case None:
            return "-"
        case bool():
            return str(value).lower()
        case bytes():
            return value.hex()
        case Schedule(key, schedule, timezone, text, paused, slot):
            return ",".join(map(show, [key, schedule, timezone, text, paused, slot and (slot - EPOCH) // MILLISECOND]))
    return str(value)
