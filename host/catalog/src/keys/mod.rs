//! Every key of a job file: who may set it, where it goes, how it is read and how it is shown.
//!
//! To add a key, give it a field in [`Settings`] (or in the policy or limits there), a row in [`KEYS`] and a
//! row in docs/jobs.md.

mod show;

use serde_json::Value as Json;

use crate::job_file::Value;
use crate::settings::Settings;

pub(crate) struct Key {
    /// With its table, as in `limits.fuel`.
    pub name: &'static str,
    pub scope: Scope,
    pub read: fn(Value) -> Result<Setter, String>,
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

macro_rules! keys {
    ($($name:literal, $scope:ident, $($field:ident).+, $read:expr, $show:ident;)+) => {
        &[$(Key {
            name: $name,
            scope: Scope::$scope,
            read: |input| {
                let read: fn(Value) -> Result<_, String> = $read;
                let value = read(input)?;
                Ok(Box::new(move |settings| Clone::clone_from(&mut settings.$($field).+, &value)))
            },
            show: |settings| show::$show(&settings.$($field).+),
        }),+]
    };
}

pub(crate) static KEYS: &[Key] = keys! {
    "schedule",        Policy, schedule,           |v| v.schedule(),              plain;
    "timezone",        Policy, timezone,           |v| v.timezone().map(Some),    zone;
    "dialect",         Policy, dialect,            |v| v.keyword(),               word;
    "offset",          Policy, offset,             |v| v.duration(),              span;
    "jitter",          Policy, policy.jitter,      |v| v.duration(),              span;
    "starts",          Policy, starts,             |v| v.bound(),                 moment;
    "ends",            Policy, ends,               |v| v.bound(),                 moment;
    "except",          Policy, except,             |v| v.except(),                except;
    "after",           Grant,  policy.after,       |v| v.names(64),               plain;
    "handler",         Grant,  handler,            |v| v.path().map(Some),        plain;
    "command",         Grant,  command.line,       |v| v.command(),               line;
    "shell",           Grant,  command.shell,      |v| v.word(),                  plain;
    "stdin",           Grant,  command.stdin,      |v| v.long_text(),             plain;
    "user",            Grant,  command.user,       |v| v.word(),                  plain;
    "workdir",         Grant,  command.workdir,    |v| v.word(),                  plain;
    "args",            Grant,  args,               |v| v.args(),                  plain;
    "overlap",         Policy, policy.overlap,     |v| v.keyword(),               word;
    "missed",          Policy, policy.missed,      |v| v.keyword(),               word;
    "catch_up",        Policy, policy.catch_up,    |v| v.duration(),              span;
    "timeout",         Limit,  limits.timeout,     |v| v.timeout(),               timeout;
    "retries",         Policy, policy.retries,     |v| v.count(0, 1_000),         plain;
    "backoff",         Policy, policy.backoff,     |v| v.duration(),              span;
    "max_backoff",     Policy, policy.max_backoff, |v| v.duration(),              span;
    "takeovers",       Policy, policy.takeovers,   |v| v.count(0, 1_000),         plain;
    "history",         Policy, policy.history,     |v| v.count(0, 100_000_000),   plain;
    "keep_for",        Policy, policy.keep_for,    |v| v.duration(),              span;
    "shards",          Policy, policy.shards,      |v| v.shards(),                shards;
    "broadcast",       Policy, broadcast,          |v| v.flag(),                  plain;
    "labels",          Policy, policy.labels,      |v| v.labels(),                plain;
    "route",           Policy, policy.route,       |v| v.keyword(),               word;
    "priority",        Limit,  policy.priority,    |v| v.count(-1_000, 1_000),    plain;
    "concurrency",     Policy, policy.concurrency, |v| v.runs(),                  plain;
    "per_host",        Policy, policy.per_host,    |v| v.runs(),                  plain;
    "rate",            Policy, policy.rate,        |v| v.rate(),                  rate;
    "limits.fuel",     Limit,  limits.fuel,        |v| v.count(1, 10u64.pow(18)), plain;
    "limits.memory",   Limit,  limits.memory,      |v| v.size(64 << 10, 4 << 30), bytes;
    "env",             Grant,  env,                |v| v.env(),                   table;
    "secrets",         Grant,  secrets,            |v| v.secrets(),               plain;
    "allow.http",      Grant,  http,               |v| v.origins(),               origins;
    "allow.sql",       Grant,  databases,          |v| v.databases(),             databases;
    "allow.jobs",      Grant,  allowed_jobs,       |v| v.names(256),              plain;
    "allow.dirs",      Grant,  dirs,               |v| v.mounts(),                mounts;
    "allow.read_dirs", Grant,  read_dirs,          |v| v.mounts(),                mounts;
    "alert.to",        Grant,  policy.alert.to,    |v| v.addresses(),             plain;
    "alert.secret",    Grant,  policy.alert.secret, |v| v.secret(),               plain;
    "alert.slow",      Grant,  policy.alert.slow,  |v| v.slow(),                  timeout;
    "webhook.url",     Grant,  webhook.url,        |v| v.url(),                   url;
    "webhook.method",  Grant,  webhook.method,     |v| v.method(),                word;
    "webhook.headers", Grant,  webhook.headers,    |v| v.headers(),               headers;
    "webhook.body",    Grant,  webhook.body,       |v| v.long_text(),             plain;
    "webhook.secret",  Grant,  webhook.secret,     |v| v.secret(),                plain;
    "sql.database",    Grant,  sql.database,       |v| v.database(),              plain;
    "sql.statement",   Grant,  sql.statements,     |v| v.statements(),            one_or_many;
    "monitor.grace",   Grant,  monitor.grace,      |v| v.duration(),              span;
    "monitor.uuid",    Grant,  monitor.uuid,       |v| v.uuid(),                  plain;
};

pub(crate) fn find(name: &str) -> Option<&'static Key> {
    KEYS.iter().find(|key| key.name == name)
}

/// Whether `name` only groups other keys, as `limits` does.
pub(crate) fn is_table(name: &str) -> bool {
    KEYS.iter().any(|key| key.name.split_once('.').is_some_and(|(table, _)| table == name))
}

/// Whether `name` means something outside any table.
pub(crate) fn is_top_level(name: &str) -> bool {
    is_table(name) || (!name.contains('.') && find(name).is_some())
}
