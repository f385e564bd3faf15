//! Every key of a job file: who may set it, where it goes, how it is read and how it is shown.
//!
//! To add a key, give it a field in [`Settings`] (or in the policy or limits there), a row in [`KEYS`] and a
//! row in docs/jobs.md. Then write docs/job.schema.json anew, with `wasmcron schema`.

mod schema;
mod shape;
mod show;

use serde_json::Value as Json;
use wasmcron_protocol::{Missed, Overlap, Route};
use wasmcron_schedule::Dialect;

pub use schema::schema;

use crate::settings::Settings;
use crate::values::{MAX_COUNT, Value};

pub(crate) struct Key {
    /// The name includes the table, as in `limits.fuel`.
    pub name: &'static str,
    /// What an editor shows beside it.
    about: &'static str,
    pub scope: Scope,
    pub read: fn(Value) -> Result<Setter, String>,
    /// The JSON Schema of its value.
    shape: fn() -> Json,
    /// The canonical spelling. Revisions are hashes of it, so it must never change.
    pub show: fn(&Settings) -> Json,
}

pub(crate) type Setter = Box<dyn Fn(&mut Settings) + Send + Sync>;

/// What a handler's embedded defaults may do with a key.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Scope {
    /// Set it.
    Policy,
    /// Lower it.
    Limit,
    /// Nothing.
    Grant,
}

/// A row's reader names both a method of [`Value`] and the function in `shape` that describes what it takes.
macro_rules! keys {
    ($(
        #[doc = $about:literal]
        $name:literal, $scope:ident, $($field:ident).+, $reader:ident $(::<$type:ty>)? ($($arg:expr),*), $show:ident;
    )+) => {
        &[$(Key {
            name: $name,
            about: $about,
            scope: Scope::$scope,
            read: |input| {
                let value = input.$reader$(::<$type>)?($($arg),*)?;
                Ok(Box::new(move |settings| Clone::clone_from(&mut settings.$($field).+, &value)))
            },
            shape: || shape::$reader$(::<$type>)?($($arg),*),
            show: |settings| show::$show(&settings.$($field).+),
        }),+]
    };
}

pub(crate) static KEYS: &[Key] = keys! {
    /// A cron expression, an RRULE, "@every 30s", "@delay 30s" or "@at 2027-03-01T09:00:00Z"; "none" runs only when triggered.
    "schedule",        Policy, schedule,            schedule(),              plain;
    /// The IANA zone whose clocks the schedule follows.
    "timezone",        Policy, timezone,            timezone(),              zone;
    /// How cron fields are read.
    "dialect",         Policy, dialect,             keyword::<Dialect>(),    word;
    /// Shifts the slots of @every.
    "offset",          Policy, offset,              duration(),              span;
    /// Starts each slot up to this much later.
    "jitter",          Policy, policy.jitter,       duration(),              span;
    /// No slot is before this date or time.
    "starts",          Policy, starts,              bound(),                 moment;
    /// No slot is after this date or time.
    "ends",            Policy, ends,                bound(),                 moment;
    /// Dates, ranges and .ics files on which slots are skipped.
    "except",          Policy, except,              except(),                except;
    /// Instead of a schedule: the jobs that must first succeed for the slot.
    "after",           Grant,  policy.after,        names(64),               plain;
    /// The .wasm to run; by default the one with this file's name.
    "handler",         Grant,  handler,             path(),                  plain;
    /// A line for the shell, or a program and its arguments. The host needs --allow-exec.
    "command",         Grant,  command.line,        command(),               line;
    /// What runs the command's line.
    "shell",           Grant,  command.shell,       word(),                  plain;
    /// The command's standard input, in runs that have no input.
    "stdin",           Grant,  command.stdin,       long_text(),             plain;
    /// Whom the command runs as.
    "user",            Grant,  command.user,        word(),                  plain;
    /// Where the command starts; "~" is the user's home.
    "workdir",         Grant,  command.workdir,     word(),                  plain;
    /// The arguments, one item each.
    "args",            Grant,  args,                args(),                  plain;
    /// What becomes of a slot that comes while a run is open.
    "overlap",         Policy, policy.overlap,      keyword::<Overlap>(),    word;
    /// Which missed slots still run.
    "missed",          Policy, policy.missed,       keyword::<Missed>(),     word;
    /// How old a missed slot may be and still run.
    "catch_up",        Policy, policy.catch_up,     duration(),              span;
    /// The wall time of an attempt; "none" lifts it.
    "timeout",         Limit,  limits.timeout,      timeout(),               timeout;
    /// Further attempts after a failure.
    "retries",         Policy, policy.retries,      count(0, 1_000),         plain;
    /// The wait before the first retry, which then doubles.
    "backoff",         Policy, policy.backoff,      duration(),              span;
    /// The longest wait before a retry.
    "max_backoff",     Policy, policy.max_backoff,  duration(),              span;
    /// Further attempts after a host was lost or stopped; 0 means at most once, and is the default for a command.
    "takeovers",       Policy, policy.takeovers,    count(0, 1_000),         plain;
    /// How many runs are kept.
    "history",         Policy, policy.history,      count(0, 100_000_000),   plain;
    /// How long runs are kept.
    "keep_for",        Policy, policy.keep_for,     duration(),              span;
    /// How much log the runs that are kept have together; the oldest logs go first.
    "keep_logs",       Policy, policy.keep_logs,    size(0, 1 << 40),        bytes;
    /// Runs per slot: a number, or a list with one parameter for each.
    "shards",          Policy, policy.shards,       shards(),                shards;
    /// One run on every eligible host.
    "broadcast",       Policy, broadcast,           flag(),                  plain;
    /// What a host must have to be eligible.
    "labels",          Policy, policy.labels,       labels(),                plain;
    /// Which host is preferred.
    "route",           Policy, policy.route,        keyword::<Route>(),      word;
    /// Higher starts sooner when hosts are full.
    "priority",        Limit,  policy.priority,     count(-1_000, 1_000),    plain;
    /// The most runs at work in the fleet.
    "concurrency",     Policy, policy.concurrency,  runs(),                  plain;
    /// The most runs at work on one host.
    "per_host",        Policy, policy.per_host,     runs(),                  plain;
    /// The most runs of one group at work in the fleet.
    "per_group",       Policy, policy.per_group,    runs(),                  plain;
    /// The most starts in a period.
    "rate",            Policy, policy.rate,         rate(),                  rate;
    /// The work of an attempt, at about one unit per instruction.
    "limits.fuel",     Limit,  limits.fuel,         count(1, 10u64.pow(18)), plain;
    /// The memory of an attempt.
    "limits.memory",   Limit,  limits.memory,       size(64 << 10, 4 << 30), bytes;
    /// Environment variables.
    "env",             Grant,  env,                 env(),                   table;
    /// The names of the secrets that it may read.
    "secrets",         Grant,  secrets,             secrets(),               plain;
    /// For each origin, headers that the host adds to its requests, as in "Bearer secret:NAME".
    "secret_headers",  Grant,  secret_headers,      secret_headers(),        secret_headers;
    /// The origins that it may send requests to.
    "allow.http",      Grant,  http,                origins(),               allowed;
    /// The hosts and ports that it may open sockets to.
    "allow.tcp",       Grant,  tcp,                 endpoints(),             allowed;
    /// Its databases, each with the secret that holds its URL.
    "allow.sql",       Grant,  databases,           databases(),             databases;
    /// The other jobs whose runs it may enqueue and cancel.
    "allow.jobs",      Grant,  allowed_jobs,        names(256),              plain;
    /// Directories to read and write, as HOST::GUEST.
    "allow.dirs",      Grant,  dirs,                mounts(),                mounts;
    /// Directories to read only, as HOST::GUEST.
    "allow.read_dirs", Grant,  read_dirs,           mounts(),                mounts;
    /// Where alerts go: mailto:ADDRESS, a URL, or secret:NAME that holds a URL.
    "alert.to",        Grant,  policy.alert.to,     addresses(),             plain;
    /// The name of the secret that signs calls to those URLs.
    "alert.secret",    Grant,  policy.alert.secret, secret(),                plain;
    /// An attempt that takes longer is worth an alert.
    "alert.slow",      Grant,  policy.alert.slow,   slow(),                  timeout;
    /// A run that succeeds with more failed items is worth an alert; "none" lifts it.
    "alert.max_failed", Grant, policy.alert.max_failed, ceiling(),           ceiling;
    /// A run that succeeds with fewer items done is worth an alert.
    "alert.min_done",  Grant,  policy.alert.min_done, count(0, MAX_COUNT),   plain;
    /// The URL to call, or secret:NAME.
    "webhook.url",     Grant,  webhook.url,         url(),                   url;
    /// The method of the call.
    "webhook.method",  Grant,  webhook.method,      method(),                word;
    /// The headers of the call; a value may be secret:NAME.
    "webhook.headers", Grant,  webhook.headers,     headers(),               headers;
    /// The body, in runs that have no input.
    "webhook.body",    Grant,  webhook.body,        long_text(),             plain;
    /// The name of the secret that signs the call.
    "webhook.secret",  Grant,  webhook.secret,      secret(),                plain;
    /// Where the statements run; by default the only database in allow.sql.
    "sql.database",    Grant,  sql.database,        database(),              plain;
    /// One text with ; between statements, or a list.
    "sql.statement",   Grant,  sql.statements,      statements(),            one_or_many;
    /// How long after a slot the monitor waits for its ping.
    "monitor.grace",   Grant,  monitor.grace,       duration(),              span;
    /// Makes /ping/UUID the monitor's address.
    "monitor.uuid",    Grant,  monitor.uuid,        uuid(),                  plain;
};

pub(crate) fn find(name: &str) -> Option<&'static Key> {
    KEYS.iter().find(|key| key.name == name)
}

/// The keys that `settings` has from the operator's defaults.
pub(crate) fn defaulted(settings: &Settings) -> impl Iterator<Item = &'static Key> {
    settings.defaulted.iter().copied().filter_map(find)
}

/// Whether `name` only groups other keys, as `limits` does.
pub(crate) fn is_table(name: &str) -> bool {
    KEYS.iter().any(|key| key.name.split_once('.').is_some_and(|(table, _)| table == name))
}

/// Whether `name` means something outside any table.
pub(crate) fn is_top_level(name: &str) -> bool {
    is_table(name) || (!name.contains('.') && find(name).is_some())
}
