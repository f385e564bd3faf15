//! A job's settings with every default filled in, and its paths still as written.

mod kinds;
mod work;

use std::path::Path;
use std::time::Duration;

use wasmcron_attempt::{BoundSecret, Database, Limits, Secrets};
use wasmcron_http::AllowList;
use wasmcron_protocol::{Policy, Route, Shards};
use wasmcron_schedule::{Calendar, Dialect, Moment, Options, Period, Schedule, Setting};

use kinds::{CommandKeys, MonitorKeys, SqlKeys, WebhookKeys};
pub(crate) use kinds::{KINDS, has_use_for, kind_of};

#[derive(Default)]
pub(crate) struct Settings {
    pub schedule: Option<String>,
    pub timezone: Option<String>,
    pub dialect: Dialect,
    pub offset: Duration,
    pub starts: Option<Moment>,
    pub ends: Option<Moment>,
    pub except: Except,
    pub broadcast: bool,
    pub policy: Policy,
    pub limits: Limits,
    pub handler: Option<String>,
    /// One of [`KINDS`], if the job file names it.
    pub kind: Option<&'static str>,
    pub command: CommandKeys,
    pub webhook: WebhookKeys,
    pub sql: SqlKeys,
    pub monitor: MonitorKeys,
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    pub secrets: Vec<String>,
    pub secret_headers: Vec<BoundSecret>,
    pub http: AllowList,
    pub tcp: wasmcron_net::AllowList<wasmcron_net::Endpoint>,
    pub databases: Vec<Database>,
    pub allowed_jobs: Vec<String>,
    pub dirs: Vec<Mount>,
    pub read_dirs: Vec<Mount>,
    /// The names of the keys that have their value, or a part of it, from the operator's defaults.
    pub defaulted: Vec<&'static str>,
}

/// The value of `except`, sorted and without repeats.
#[derive(Clone, Default)]
pub(crate) struct Except {
    pub periods: Vec<Period>,
    /// The `.ics` files, as written.
    pub files: Vec<String>,
}

/// A granted directory: `HOST::GUEST`.
#[derive(Clone)]
pub(crate) struct Mount {
    pub host: String,
    pub guest: String,
}

/// A key that is sound by itself, but not together with the others.
pub(crate) struct Conflict {
    /// The keys to blame, the likeliest first.
    pub keys: Vec<&'static str>,
    pub message: String,
}

impl Conflict {
    pub fn new(key: &'static str, others: &[&'static str], message: &str) -> Conflict {
        let message = if message.starts_with(key) { message.to_owned() } else { format!("{key}: {message}") };
        Conflict { keys: [&[key], others].concat(), message }
    }
}

impl Settings {
    /// Completes the policy from the keys that only mean something together.
    pub fn combine(&mut self) -> Vec<Conflict> {
        [self.parse_schedule(), self.place(), self.complete_kind(), self.check_secret_headers()]
            .into_iter()
            .filter_map(Result::err)
            .collect()
    }

    /// What [`Settings::combine`] would find in every job that had these settings.
    pub fn combine_shared(&mut self) -> Vec<Conflict> {
        let schedule = self.schedule.is_some().then(|| self.parse_schedule());
        schedule.into_iter().chain([self.place()]).filter_map(Result::err).collect()
    }

    pub fn is_defaulted(&self, key: &str) -> bool {
        self.defaulted.contains(&key)
    }

    /// The job's zone. A `CRON_TZ=` prefix counts after [`Settings::combine`].
    pub fn zone(&self) -> &str {
        self.timezone.as_deref().unwrap_or("UTC")
    }

    /// Makes the policy's calendar from the dates in `except`, and from what its `files` hold.
    pub fn make_calendar(&mut self, files: &[Calendar]) -> Result<(), Conflict> {
        if !self.except.periods.is_empty() || !files.is_empty() {
            let calendar = Calendar::new(self.zone(), &self.except.periods, files);
            self.policy.except = calendar.map_err(|message| Conflict::new("except", &[], &message))?;
        }
        Ok(())
    }

    /// A job that is deployed has no directory for its paths to start from.
    pub fn check_travel(&self) -> Result<(), Conflict> {
        if !self.except.files.is_empty() {
            return Err(Conflict::new("except", &[], "an .ics file cannot be deployed; list its dates instead"));
        }
        let mounts = [("allow.dirs", &self.dirs), ("allow.read_dirs", &self.read_dirs)];
        let mounts = mounts.into_iter().flat_map(|(key, mounts)| mounts.iter().map(move |mount| (key, &mount.host)));
        let workdir = self.command.workdir.iter().filter(|dir| *dir != "~").map(|dir| ("workdir", dir));
        match mounts.chain(workdir).find(|(_, path)| Path::new(path).is_relative()) {
            Some((key, path)) => Err(Conflict::new(
                key,
                &[],
                &format!("a deployed job has no directory for {path} to be in; write the whole path"),
            )),
            None => Ok(()),
        }
    }

    fn check_secret_headers(&self) -> Result<(), Conflict> {
        for BoundSecret { origin, secret, .. } in &self.secret_headers {
            let message = if self.kind.is_some_and(|kind| kind != "handler") {
                "it is only for a job with a handler; remove it".to_owned()
            } else if !self.http.allows(origin) {
                format!("{origin} is not allowed; add it to allow.http")
            } else if self.secrets.iter().any(|own| Secrets::variable(own) == Secrets::variable(secret)) {
                format!("{secret} is also in secrets, so the handler could read it; remove it from there")
            } else {
                continue;
            };
            return Err(Conflict::new("secret_headers", &[], &message));
        }
        Ok(())
    }

    fn place(&mut self) -> Result<(), Conflict> {
        let is_routed = self.policy.route != Route::Spread;
        if self.broadcast && self.policy.shards != Shards::One {
            let message = "a broadcast has one run for each host, so it cannot have shards; remove one of the two";
            return Err(Conflict::new("broadcast", &["shards"], message));
        }
        if self.broadcast && is_routed {
            let message = "a broadcast runs on every eligible host, so it has no route; remove one of the two";
            return Err(Conflict::new("route", &["broadcast"], message));
        }
        if is_routed && self.policy.shards.count() != Some(1) {
            let message = "shards are always spread over the eligible hosts; remove route or shards";
            return Err(Conflict::new("route", &["shards"], message));
        }
        if self.policy.per_group.is_some() && (self.broadcast || self.policy.shards != Shards::One) {
            let message = "the shards of a run are admitted together, so no group could keep to it; use concurrency";
            return Err(Conflict::new("per_group", &["shards", "broadcast"], message));
        }
        if self.broadcast {
            self.policy.shards = Shards::Broadcast;
        }
        Ok(())
    }

    /// Makes the policy's schedule from the keys that describe it, and respells those canonically.
    fn parse_schedule(&mut self) -> Result<(), Conflict> {
        let Some(expression) = &self.schedule else {
            let Some(bound) = self.starts.map(|_| "starts").or(self.ends.map(|_| "ends")) else { return Ok(()) };
            let fix = if self.policy.after.is_empty() { "add one" } else { "move it to the jobs in after" };
            return Err(Conflict::new(bound, &[], &format!("this job has no schedule to bound; {fix}, or remove it")));
        };
        if !self.policy.after.is_empty() {
            let message =
                "this job takes its slots from those jobs, so it cannot have a schedule; remove one of the two";
            return Err(Conflict::new("after", &[], message));
        }
        let options = Options { timezone: self.timezone.as_deref(), dialect: self.dialect, offset: self.offset };
        let schedule = Schedule::parse(expression, options).and_then(|parsed| parsed.between(self.starts, self.ends));
        let schedule = schedule.map_err(|error| {
            let key = match error.setting() {
                Setting::Expression => "schedule",
                Setting::Timezone => "timezone",
                Setting::Offset => "offset",
                Setting::Ends => "ends",
            };
            Conflict::new(key, &["schedule", "dialect", "offset", "timezone", "starts"], &error.to_string())
        })?;
        self.schedule = Some(in_one_case(schedule.expression()));
        self.timezone = Some(schedule.timezone().to_owned());
        (self.dialect, self.offset) = (schedule.dialect(), schedule.offset());
        self.policy.schedule = Some(schedule);
        Ok(())
    }
}

/// Names in lower case, and `L` and `W` in upper case, so that `MON-FRI` and `mon-fri` have one revision.
fn in_one_case(expression: &str) -> String {
    if expression.starts_with('@') || expression.starts_with("DTSTART") {
        return expression.to_owned();
    }
    let mut text = expression.as_bytes().to_ascii_uppercase();
    let words = text.chunk_by_mut(|a, b| a.is_ascii_alphabetic() && b.is_ascii_alphabetic());
    words.filter(|word| word.len() > 2).for_each(<[u8]>::make_ascii_lowercase);
    String::from_utf8_lossy(&text).into_owned()
}
