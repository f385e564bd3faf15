import sys
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from . import _host
from ._calls import EPOCH, call, count, optional_text, since_epoch, text
from ._schedules import Schedules
from ._sql import Database
from ._storage import Checkpoint, State


@dataclass(frozen=True, kw_only=True)
class Context:
    """The attempt that a handler is running in. The job's `[env]` is in `os.environ`."""

    job: str
    """The job's name."""
    run: str
    """The run's id. Every attempt of a run sees the same one, so it serves as an idempotency key."""
    slot: str
    """The instant at which the run was due, as RFC 3339 in UTC."""
    slot_time: datetime
    """The same instant, in UTC."""
    attempt: int
    """The attempt's number within the run, from 1."""
    fence: int
    """Grows with every attempt. A system that remembers the highest fence it has seen can refuse older attempts."""
    shard: int
    """This run's shard, from 0."""
    shards: int
    """How many shards the slot has."""
    parameter: str | None
    """This shard's entry in the job's `shards` list."""
    host: str
    """The name of the host that runs this attempt."""
    revision: str
    """The revision of the job that this attempt runs."""
    input: str | None
    """The input that the run was given."""
    key: str | None = None
    """The key that the run was enqueued under, or the key of its schedule."""
    group: str | None = None
    """Whose run this is, if it was given a group."""
    args: tuple[str, ...]
    """The job's `args`."""
    checkpoint: Checkpoint = field(default_factory=Checkpoint, repr=False)
    """Where this run has got to, for a later attempt to resume from."""
    state: State = field(default_factory=State, repr=False)
    """What the job keeps from run to run."""

    def stopping(self) -> bool:
        """Whether the host is shutting down. The attempt is cut off when the host's grace period ends."""
        return _host.context.stopping()

    def secret(self, name: str) -> str:
        """One of the job's `secrets`. The host masks its value in the log, the error and the result."""
        return call(_host.secrets.get, text(name, "a secret's name"))

    def database(self, name: str) -> Database:
        """A database, by its name in the job's `allow.sql`."""
        return Database(text(name, "a database's name"))

    def enqueue(
        self,
        job: str,
        *,
        input: str | None = None,
        at: datetime | None = None,
        key: str | None = None,
        replace: bool = False,
        group: str | None = None,
    ) -> str:
        """Asks for one run of this job, or of one in `allow.jobs`, now or `at` an instant, and returns its id.

        The same key twice is one run. Without a key, a call that a later attempt repeats is still one run.
        With `replace`, the key's run is moved if it is still waiting, and otherwise the key gets a new run.
        Each `group` takes its turn, and the job's `per_group` limits it.
        """
        due = None if at is None else max(0, since_epoch(at, "at") // timedelta(milliseconds=1))
        job, input, key = text(job, "a job"), optional_text(input, "an input"), optional_text(key, "a key")
        return call(_host.runs.enqueue_with, job, input, due, key, bool(replace), optional_text(group, "a group"))

    def cancel(self, job: str, key: str) -> None:
        """Cancels the run that has this key. It is no error if there is none, or if it has ended."""
        call(_host.runs.cancel, text(job, "a job"), text(key, "a key"))

    def schedules(self, job: str) -> Schedules:
        """The keyed schedules of this job, or of one in `allow.jobs`."""
        return Schedules(text(job, "a job"))

    def progress(self, done: int, *, failed: int = 0, total: int | None = None) -> None:
        """Totals so far, for `wasmcron runs` to show. It is cheap enough to call for every item."""
        total = None if total is None else count(total, "total")
        _host.progress.report(count(done, "done"), count(failed, "failed"), total)

    def more(self) -> None:
        """If this attempt succeeds, the run goes on at once in a fresh sandbox, with its checkpoint."""
        _host.progress.more()


def current() -> Context:
    context = _host.context
    return Context(
        job=context.job(),
        run=context.run(),
        slot=context.slot(),
        slot_time=EPOCH + timedelta(milliseconds=context.slot_unix_ms()),
        attempt=context.attempt(),
        fence=context.fence(),
        shard=context.shard(),
        shards=context.shards(),
        parameter=context.parameter(),
        host=context.host(),
        revision=context.revision(),
        input=context.input(),
        key=context.key(),
        group=context.group(),
        args=tuple(sys.argv[1:]),
    )
