//! The settings of a job that decide when and how often it runs.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasmcron_model::{Time, duration, keywords};
use wasmcron_schedule::{Calendar, Schedule};

use crate::stored::is_default;

keywords! {
    /// What becomes of a slot that comes while a run is open.
    #[derive(Default)]
    pub enum Overlap {
        #[default]
        Skip = "skip",
        Queue = "queue",
        Allow = "allow",
        Replace = "replace",
    }
}

keywords! {
    /// Which missed slots still run.
    #[derive(Default)]
    pub enum Missed {
        #[default]
        Latest = "latest",
        All = "all",
        Skip = "skip",
    }
}

keywords! {
    /// Which eligible host gets a run that has one shard.
    #[derive(Default)]
    pub enum Route {
        #[default]
        Spread = "spread",
        Sticky = "sticky",
        RoundRobin = "round-robin",
        LeastBusy = "least-busy",
    }
}

/// How many runs a slot has.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Shards {
    #[default]
    One,
    Count(u32),
    /// One for each parameter.
    List(Vec<String>),
    /// One for each eligible host.
    Broadcast,
}

impl Shards {
    pub const MAX: u32 = 1_024;

    /// `None` for a broadcast.
    pub fn count(&self) -> Option<u32> {
        match self {
            Shards::One => Some(1),
            Shards::Count(count) => Some((*count).clamp(1, Shards::MAX)),
            Shards::List(parameters) => Some(parameters.len().clamp(1, Shards::MAX as usize) as u32),
            Shards::Broadcast => None,
        }
    }

    pub fn parameter(&self, shard: u32) -> Option<String> {
        if let Shards::List(parameters) = self { parameters.get(shard as usize).cloned() } else { None }
    }
}

/// At most `starts` attempts begin in any period of length `per`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rate {
    pub starts: u32,
    #[serde(with = "duration")]
    pub per: Duration,
}

const CATCH_UP_SECONDS: u64 = 86_400;
const BACKOFF_SECONDS: u64 = 10;
const MAX_BACKOFF_SECONDS: u64 = 3_600;
const KEEP_FOR_SECONDS: u64 = 90 * 86_400;
const KEEP_LOGS_BYTES: u64 = 32 << 20;
const TAKEOVERS: u32 = 2;
const HISTORY: u32 = 1_000;

/// Each job's record holds it, so it leaves out what is at its default. That makes the defaults part of
/// the store format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Policy {
    /// `None` runs only when triggered.
    pub schedule: Option<Schedule>,
    #[serde(with = "duration", skip_serializing_if = "is_default")]
    pub jitter: Duration,
    #[serde(skip_serializing_if = "is_default")]
    pub overlap: Overlap,
    #[serde(skip_serializing_if = "is_default")]
    pub missed: Missed,
    #[serde(with = "duration", skip_serializing_if = "lasts::<CATCH_UP_SECONDS>")]
    pub catch_up: Duration,
    #[serde(skip_serializing_if = "is_default")]
    pub retries: u32,
    #[serde(with = "duration", skip_serializing_if = "lasts::<BACKOFF_SECONDS>")]
    pub backoff: Duration,
    #[serde(with = "duration", skip_serializing_if = "lasts::<MAX_BACKOFF_SECONDS>")]
    pub max_backoff: Duration,
    #[serde(skip_serializing_if = "is::<TAKEOVERS>")]
    pub takeovers: u32,
    #[serde(skip_serializing_if = "is::<HISTORY>")]
    pub history: u32,
    #[serde(with = "duration", skip_serializing_if = "lasts::<KEEP_FOR_SECONDS>")]
    pub keep_for: Duration,
    /// The most bytes of log that the job's ended runs keep together.
    #[serde(skip_serializing_if = "is_usual_log_limit")]
    pub keep_logs: u64,
    #[serde(skip_serializing_if = "Calendar::is_empty")]
    pub except: Calendar,
    /// Instead of a schedule: the jobs that must first succeed for a slot.
    #[serde(skip_serializing_if = "is_default")]
    pub after: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub shards: Shards,
    /// A host is eligible only if it has all of these.
    #[serde(skip_serializing_if = "is_default")]
    pub labels: Labels,
    #[serde(skip_serializing_if = "is_default")]
    pub route: Route,
    #[serde(skip_serializing_if = "is_default")]
    pub priority: i32,
    /// The most runs at work in the fleet, and on one host.
    #[serde(skip_serializing_if = "is_default")]
    pub concurrency: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub per_host: Option<u32>,
    /// The most runs of one group at work in the fleet.
    #[serde(skip_serializing_if = "is_default")]
    pub per_group: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub rate: Option<Rate>,
    #[serde(skip_serializing_if = "is_default")]
    pub alert: Alerting,
    /// Makes the job a monitor: it runs elsewhere, and has this long after each slot to ping.
    #[serde(skip_serializing_if = "is_default")]
    pub grace: Option<Duration>,
    /// The [`ping_id`](crate::ping_id) of a monitor's UUID.
    #[serde(skip_serializing_if = "is_default")]
    pub ping_id: Option<String>,
}

fn lasts<const SECONDS: u64>(duration: &Duration) -> bool {
    *duration == Duration::from_secs(SECONDS)
}

fn is_usual_log_limit(bytes: &u64) -> bool {
    *bytes == KEEP_LOGS_BYTES
}

fn is<const DEFAULT: u32>(number: &u32) -> bool {
    *number == DEFAULT
}

/// It is in the store, so that any host can alert, even about a job that none holds any more.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Alerting {
    pub to: Vec<String>,
    /// The name of the secret that signs webhooks.
    pub secret: Option<String>,
    /// An attempt that takes longer is worth an alert.
    pub slow: Option<Duration>,
    /// A run that succeeds is worth an alert if it reports more failed items than this.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_failed: u64,
    /// A run that succeeds is worth an alert if it reports fewer items as done than this.
    #[serde(default, skip_serializing_if = "is_default")]
    pub min_done: u64,
}

/// How much history a job keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Keep {
    pub rows: u32,
    #[serde(with = "duration")]
    pub time: Duration,
    pub log_bytes: u64,
}

impl Keep {
    /// The larger of each limit.
    pub fn max(self, other: Keep) -> Keep {
        let (rows, time) = (self.rows.max(other.rows), self.time.max(other.time));
        Keep { rows, time, log_bytes: self.log_bytes.max(other.log_bytes) }
    }
}

pub type Labels = BTreeMap<String, String>;

/// Stretches of a calendar. One that recurs may except every slot for ever.
const MAX_EXCEPTED_IN_A_ROW: usize = 10_000;

impl Policy {
    /// The schedule that gives the job its slots. A monitor's `@every` counts from the last ping, as a fixed delay.
    pub fn slot_schedule(&self) -> Option<Schedule> {
        self.schedule.as_ref().map(|it| if self.is_monitor() { it.to_fixed_delay() } else { it.clone() })
    }

    pub fn is_monitor(&self) -> bool {
        self.grace.is_some()
    }

    /// The first slot after this instant that the calendar does not except.
    pub fn next_to_run(&self, after: Time) -> Option<Time> {
        self.next_unexcepted(&self.slot_schedule()?.counted_from(after), after)
    }

    pub(crate) fn next_unexcepted(&self, schedule: &Schedule, mut after: Time) -> Option<Time> {
        for _ in 0..MAX_EXCEPTED_IN_A_ROW {
            let slot = schedule.next_after(after)?;
            match self.except.next_window(slot) {
                Some(window) if window.start <= slot => after = window.end - Duration::from_micros(1),
                _ => return Some(slot),
            }
        }
        None
    }

    pub fn keep(&self) -> Keep {
        Keep { rows: self.history, time: self.keep_for, log_bytes: self.keep_logs }
    }

    /// Whether the job's cursor has a say in each start, also in those of its keyed schedules.
    pub fn limits_starts(&self) -> bool {
        self.concurrency.is_some() || self.rate.is_some()
    }

    pub fn accepts(&self, host: &Labels) -> bool {
        self.labels.iter().all(|(key, value)| host.get(key) == Some(value))
    }
}

impl Default for Policy {
    fn default() -> Policy {
        Policy {
            schedule: None,
            jitter: Duration::ZERO,
            overlap: Overlap::Skip,
            missed: Missed::Latest,
            catch_up: Duration::from_secs(CATCH_UP_SECONDS),
            retries: 0,
            backoff: Duration::from_secs(BACKOFF_SECONDS),
            max_backoff: Duration::from_secs(MAX_BACKOFF_SECONDS),
            takeovers: TAKEOVERS,
            history: HISTORY,
            keep_for: Duration::from_secs(KEEP_FOR_SECONDS),
            keep_logs: KEEP_LOGS_BYTES,
            except: Calendar::default(),
            after: Vec::new(),
            shards: Shards::One,
            labels: Labels::new(),
            route: Route::Spread,
            priority: 0,
            concurrency: None,
            per_host: None,
            per_group: None,
            rate: None,
            alert: Alerting::default(),
            grace: None,
            ping_id: None,
        }
    }
}

/// A job as the fleet knows it. Its handler, grants and environment stay on the hosts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Definition {
    /// A hash of the handler and of the settings as written.
    pub revision: String,
    pub policy: Policy,
}
