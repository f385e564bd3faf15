"""A small web application that reminds customers of their appointments, and sends each a report at their own time.

It never talks to wasmcron. Whatever must happen later is a row in `wasmcron_outbox`, which commits or rolls back
together with the change that causes it. To try it, in this directory:

    export WASMCRON_SECRET_APP_URL=sqlite://app.db
    wasmcron outbox-ddl sqlite | python3 app.py migrate app.db
    wasmcron run jobs --outbox sqlite://app.db &
    python3 app.py serve app.db 8000 &

    curl -X PUT localhost:8000/customers/ada -d '{"report": "* * * * *", "timezone": "Europe/London"}'
    curl -X PUT localhost:8000/appointments/dentist -d '{"customer": "ada", "at": "2030-01-04T09:00:00Z"}'
    curl localhost:8000/messages/ada

It checks nobody's identity, and so listens only on loopback.
"""

import json
import sqlite3
import sys
from contextlib import closing
from datetime import datetime, timedelta
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

NOTICE = timedelta(days=1)
MAX_BODY_BYTES = 4096


def save_customer(db: sqlite3.Connection, name: str, body: dict[str, str]) -> None:
    db.execute("INSERT INTO customers (name) VALUES (?) ON CONFLICT DO NOTHING", [name])
    db.execute(
        "INSERT INTO wasmcron_outbox (job, job_key, schedule, timezone) VALUES ('report', ?, ?, ?)",
        [name, body["report"], body["timezone"]],
    )


def delete_customer(db: sqlite3.Connection, name: str) -> None:
    db.execute("INSERT INTO wasmcron_outbox (job, operation, job_key) VALUES ('report', 'unschedule', ?)", [name])
    # This fails while the customer has appointments, and the row above is then rolled back.
    db.execute("DELETE FROM customers WHERE name = ?", [name])


def save_appointment(db: sqlite3.Connection, name: str, body: dict[str, str]) -> None:
    at = datetime.fromisoformat(body["at"])
    if at.tzinfo is None:
        raise ValueError("`at` needs an offset, as in 2030-01-04T09:00:00Z")
    # `replace` moves the reminder if the appointment has one already.
    db.execute(
        "INSERT INTO wasmcron_outbox (job, operation, job_key, run_group, run_at)"
        " VALUES ('remind', 'replace', ?, ?, ?)",
        [name, body["customer"], (at - NOTICE).isoformat()],
    )
    db.execute("REPLACE INTO appointments (name, customer, at) VALUES (?, ?, ?)", [name, body["customer"], body["at"]])


def delete_appointment(db: sqlite3.Connection, name: str) -> None:
    db.execute("INSERT INTO wasmcron_outbox (job, operation, job_key) VALUES ('remind', 'cancel', ?)", [name])
    db.execute("DELETE FROM appointments WHERE name = ?", [name])


def messages(db: sqlite3.Connection, customer: str) -> list[str]:
    return [text for (text,) in db.execute("SELECT text FROM messages WHERE customer = ? ORDER BY id", [customer])]


class Handler(BaseHTTPRequestHandler):
    def answer(self) -> None:
        try:
            with closing(sqlite3.connect(sys.argv[2], timeout=30)) as db:
                db.execute("PRAGMA foreign_keys = ON")
                # Each request is one transaction.
                with db:
                    status, reply = self.route(db)
        except (KeyError, TypeError, ValueError) as error:
            status, reply = HTTPStatus.BAD_REQUEST, repr(error)
        except sqlite3.IntegrityError as error:
            status, reply = HTTPStatus.CONFLICT, str(error)
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode() + b"\n")

    def route(self, db: sqlite3.Connection) -> tuple[HTTPStatus, object]:
        body = self.rfile.read(min(max(int(self.headers.get("Content-Length", 0)), 0), MAX_BODY_BYTES))
        match [self.command, *self.path.split("/")[1:]]:
            case ["PUT", "customers", name]:
                save_customer(db, name, json.loads(body))
            case ["DELETE", "customers", name]:
                delete_customer(db, name)
            case ["PUT", "appointments", name]:
                save_appointment(db, name, json.loads(body))
            case ["DELETE", "appointments", name]:
                delete_appointment(db, name)
            case ["GET", "messages", customer]:
                return HTTPStatus.OK, messages(db, customer)
            case _:
                return HTTPStatus.NOT_FOUND, "there is no such route"
        return HTTPStatus.OK, "done"

    do_GET = do_PUT = do_DELETE = answer


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["migrate", file]:
            with closing(sqlite3.connect(file)) as connection:
                connection.executescript(Path(__file__).with_name("schema.sql").read_text() + sys.stdin.read())
        case ["serve", _, port]:
            ThreadingHTTPServer(("127.0.0.1", int(port)), Handler).serve_forever()
        case _:
            sys.exit("usage: app.py migrate FILE < OUTBOX.sql, or app.py serve FILE PORT")
