//! The operator's defaults: keys for every job that does not set them, as far as they can apply to it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use wasmcron_protocol::{Alerting, Route, Shards};
use wasmcron_schedule::{Options, Schedule};

use super::sections::Section;
use super::text::{self, Lines};
use super::{Fault, Spec, fingerprint, syntax};
use crate::Problem;
use crate::keys::{KEYS, Key, Scope};
use crate::problem::Report;
use crate::settings::{Conflict, Settings, has_use_for};

/// These say which job it is, so no two jobs could share them.
const OWN_KEYS: [&str; 6] = ["job", "name", "handler", "command", "after", "monitor.uuid"];

/// The default value sets nothing.
#[derive(Default)]
pub struct Defaults {
    pub(crate) path: PathBuf,
    pub(crate) spec: Spec,
    /// The settings of a job that has these keys alone.
    alone: Settings,
    lines: Lines,
}

impl Defaults {
    pub(crate) fn parse(path: &Path, bytes: Vec<u8>) -> Result<Defaults, Vec<Problem>> {
        let (text, fault) = text::decode(bytes);
        let mut defaults = Defaults { path: path.to_owned(), lines: Lines::of(&text), ..Defaults::default() };
        let mut report = Report::default();
        for Fault { at, message, .. } in fault.map_or_else(|| defaults.read(&text), |fault| vec![fault]) {
            report.add(path.to_owned(), at.map(|at| defaults.lines.number(at)), &message, None);
        }
        let problems = report.into_problems();
        if problems.is_empty() { Ok(defaults) } else { Err(problems) }
    }

    fn read(&mut self, text: &str) -> Vec<Fault> {
        let section = Section { text, start: 0 };
        let (mut table, fault) = syntax::parse(section);
        if let Some(fault) = fault {
            return vec![fault];
        }
        let spec = &mut self.spec;
        let misplaced = OWN_KEYS.map(|name| table.remove_entry(name).map(|(key, _)| key.span().start));
        let mut faults = spec.read_keys(section, &table);
        for (name, at) in OWN_KEYS.into_iter().zip(misplaced) {
            let message = format!("{name} cannot be a default for all jobs; move it to a job file");
            faults.extend(at.or(spec.place_of(name)).map(|at| Fault::new(at, message)));
        }
        // Whether a key applies can depend on those before it in the table of keys.
        spec.assignments.sort_by_key(|assignment| KEYS.iter().position(|key| key.name == assignment.key.name));
        spec.fingerprint = fingerprint(text);
        spec.apply(&mut self.alone);

        let mut together = Settings::default();
        spec.apply(&mut together);
        for Conflict { keys, message } in together.combine_shared() {
            faults.push(Fault { at: keys.iter().find_map(|key| spec.place_of(key)), message, job: None });
        }
        faults
    }

    /// Gives a job the keys that it leaves open. `is_declared` tells those that it has from its handler.
    pub(super) fn fill(&self, settings: &mut Settings, written: &Spec, is_declared: impl Fn(&str) -> bool) {
        for assignment in &self.spec.assignments {
            let Key { name, scope, .. } = *assignment.key;
            let is_written = written.place_of(name).is_some();
            if !has_use_for(settings.kind, name) || !fits(name, settings, is_declared("schedule")) {
                continue;
            }
            let is_taken = if is_written || is_declared(name) && scope != Scope::Limit {
                self.add_entries(name, settings)
            } else if is_declared(name) && ceiling(name, settings) <= ceiling(name, &self.alone) {
                // A handler may lower a limit, but its author cannot raise the operator's.
                false
            } else {
                (assignment.set)(settings);
                true
            };
            settings.defaulted.extend(is_taken.then_some(name));
        }
        if settings.is_defaulted("secret_headers") {
            settings.secret_headers.retain(|header| settings.http.allows(&header.origin));
        }
    }

    /// Each variable and each label counts as a key of its own, but a job's empty table stays empty. Tells whether the
    /// job got any.
    fn add_entries(&self, key: &str, settings: &mut Settings) -> bool {
        let Settings { env, policy, .. } = settings;
        let before = env.len() + policy.labels.len();
        if key == "env" && !env.is_empty() {
            // The job's own come first, and the sort is stable.
            env.extend(self.alone.env.iter().cloned());
            env.sort_by(|(a, _), (b, _)| a.cmp(b));
            env.dedup_by(|(a, _), (b, _)| a == b);
        } else if key == "labels" && !policy.labels.is_empty() {
            policy.labels = self.alone.policy.labels.clone().into_iter().chain(policy.labels.clone()).collect();
        }
        env.len() + policy.labels.len() > before
    }

    /// The problem at a key's line, if it is one of these keys that conflicts with those of a job.
    pub(crate) fn blame(&self, job: &str, settings: &Settings, conflict: &Conflict) -> Option<Problem> {
        let at = self.spec.place_of(conflict.keys.first().filter(|key| settings.is_defaulted(key))?)?;
        let problem = Problem::of_job(job, &self.path, &format!("for the job {job:?}, {}", conflict.message));
        Some(Problem { line: Some(self.lines.number(at)), ..problem })
    }

    /// Whether a job's alerts go just where these defaults send them, and are signed with no other secret.
    pub(crate) fn direct(&self, Alerting { to, secret, .. }: &Alerting) -> bool {
        let own = &self.alone.policy.alert;
        *to == own.to && (secret.is_none() || *secret == own.secret)
    }
}

/// Whether a key can go with what the job has so far. `has_handlers_schedule` says who wrote its schedule.
fn fits(key: &str, settings: &Settings, has_handlers_schedule: bool) -> bool {
    let Settings { schedule, policy, dialect, .. } = settings;
    let has_one_run = policy.shards == Shards::One && !settings.broadcast;
    match key {
        "schedule" => policy.after.is_empty(),
        "dialect" => !has_handlers_schedule,
        "starts" | "ends" => schedule.is_some(),
        "offset" => {
            let options = Options { dialect: *dialect, ..Options::default() };
            let parsed = schedule.as_deref().and_then(|expression| Schedule::parse(expression, options).ok());
            parsed.is_some_and(|schedule| schedule.expression().starts_with("@every"))
        }
        "shards" | "broadcast" => has_one_run && policy.route == Route::Spread && policy.per_group.is_none(),
        "route" | "per_group" => has_one_run,
        _ => true,
    }
}

/// How much a key of [`Scope::Limit`] allows.
fn ceiling(key: &str, Settings { limits, policy, .. }: &Settings) -> i128 {
    match key {
        "timeout" => limits.timeout.unwrap_or(Duration::MAX).as_millis().cast_signed(),
        "limits.fuel" => limits.fuel.into(),
        "limits.memory" => limits.memory.into(),
        _ => policy.priority.into(),
    }
}
