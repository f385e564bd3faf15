//! What jobs say of each other, in `after` and `allow.jobs`, and the UUIDs that they must not share.
//!
//! A mistake here stops no job from loading, since the job that it names may live on other hosts only.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use wasmcron_model::Name;
use wasmcron_schedule::Schedule;

use crate::claims::Claims;
use crate::problem::Report;
use crate::{Job, Problem};

/// Suggestions cost a pass over all names each.
const MAX_SUGGESTIONS: usize = 20;

pub(crate) fn check(claims: &Claims, jobs: &HashMap<Name, Arc<Job>>) -> Vec<Problem> {
    let mut links = Links { claims, jobs, report: Report::default(), origins: HashMap::new() };
    links.check_uuids();
    let mut linked: Vec<&Job> = jobs.values().map(Arc::as_ref).collect();
    linked.retain(|job| !after(job).is_empty() || !job.allowed_jobs.is_empty());
    linked.sort_unstable_by_key(|job| &job.name);
    links.check_names(&linked);
    linked.into_iter().filter(|job| !after(job).is_empty()).for_each(|job| links.climb(job));
    links.report.into_problems()
}

fn after(job: &Job) -> &[String] {
    &job.definition.policy.after
}

fn schedule(job: &Job) -> Option<Schedule> {
    job.definition.policy.slot_schedule()
}

struct Links<'a> {
    claims: &'a Claims<'a>,
    jobs: &'a HashMap<Name, Arc<Job>>,
    report: Report,
    /// For each job that was visited, the one at the top of its chain, if that is known.
    origins: HashMap<&'a str, Option<&'a Job>>,
}

impl<'a> Links<'a> {
    fn report(&mut self, job: &Job, key: &str, message: &str) {
        let line = self.claims.find(&job.name).and_then(|claim| claim.line(claim.spec.place_of(key)));
        self.report.add(job.file.to_path_buf(), line, &format!("{key}: {message}"), None);
    }

    fn check_uuids(&mut self) {
        let uuid = |job: &'a Arc<Job>| Some((job.definition.policy.ping_id.as_ref()?, job));
        let mut monitors: Vec<_> = self.jobs.values().filter_map(uuid).collect();
        monitors.sort_unstable_by_key(|(uuid, job)| (*uuid, &job.name));
        for pair in monitors.windows(2).filter(|pair| pair[0].0 == pair[1].0) {
            let message =
                format!("{} has it too, and only one gets the pings; make another with `uuidgen`", pair[0].1.name);
            self.report(pair[1].1, "monitor.uuid", &message);
        }
    }

    fn check_names(&mut self, linked: &[&Job]) {
        let mut unknown = 0;
        for job in linked {
            for (key, names) in [("after", after(job)), ("allow.jobs", &job.allowed_jobs)] {
                for name in names
                    .iter()
                    .filter(|name| self.claims.find(name).is_none() && !self.jobs.contains_key(name.as_str()))
                {
                    unknown += 1;
                    let fix = match (unknown <= MAX_SUGGESTIONS).then(|| self.nearest(name)).flatten() {
                        Some(known) => format!("did you mean {known:?}?"),
                        None => "add it, or correct the name".to_owned(),
                    };
                    self.report(job, key, &format!("there is no job {name:?} in this directory; {fix}"));
                }
            }
        }
    }

    fn nearest(&self, name: &str) -> Option<&'a str> {
        let (name, allowed) = (name.to_lowercase(), name.len() / 3);
        let known = self.jobs.keys().filter(|known| known.len().abs_diff(name.len()) <= allowed);
        let scored = known.map(|known| (strsim::osa_distance(&name, &known.to_lowercase()), known.as_str()));
        scored.min().filter(|(distance, _)| *distance <= allowed).map(|(_, known)| known)
    }

    /// Visits `start` and all jobs above it, parents first. A chain may be too long for recursion.
    fn climb(&mut self, start: &'a Job) {
        let (mut path, mut on_path) = (vec![(start, after(start).iter())], HashSet::from([&start.name]));
        while let Some((job, parents)) = path.last_mut() {
            let job = *job;
            let Some(name) = parents.next() else {
                self.settle(job);
                on_path.remove(&job.name);
                path.pop();
                continue;
            };
            let Some(parent) = self.jobs.get(name.as_str()).filter(|_| !self.origins.contains_key(name.as_str()))
            else {
                continue;
            };
            if on_path.insert(name) {
                path.push((parent, after(parent).iter()));
            } else {
                let cycle = path.iter().map(|(job, _)| job.name.as_str()).skip_while(|member| member != name);
                let cycle = describe_cycle(cycle.collect());
                self.report(parent, "after", &format!("{cycle} is a cycle, so none of these can run; remove one link"));
            }
        }
    }

    /// Finds the origin of a job whose parents have all been visited.
    fn settle(&mut self, job: &'a Job) {
        let mut known = after(job).iter().filter_map(|parent| Some((parent, (*self.origins.get(parent.as_str())?)?)));
        let first = known.next();
        let stranger = first.and_then(|(_, first)| known.find(|(_, other)| !have_same_slots(first, other)));
        let origin = match first.zip(stranger) {
            Some(((a, a_origin), (b, b_origin))) => {
                let (a_when, b_when) = (when(a_origin), when(b_origin));
                let message = format!("{a:?} runs {a_when} and {b:?} runs {b_when}; put them on one schedule");
                self.report(job, "after", &message);
                None
            }
            None if after(job).is_empty() => Some(job),
            None => first.map(|(_, origin)| origin),
        };
        self.origins.insert(&job.name, origin);
    }
}

fn have_same_slots(a: &Job, b: &Job) -> bool {
    match (schedule(a), schedule(b)) {
        (Some(first), Some(second)) => a.name == b.name || first.keeps_step_with(&second),
        (a, b) => a == b,
    }
}

fn when(job: &Job) -> String {
    match schedule(job) {
        Some(schedule) if schedule.fixed_delay().is_some() => "a fixed delay after its own last run".to_owned(),
        Some(schedule) if schedule.offset().is_zero() => format!("on \"{schedule}\""),
        Some(schedule) => {
            format!("on \"{schedule}\" with offset {}", wasmcron_model::duration::format(schedule.offset()))
        }
        None => "only when triggered".to_owned(),
    }
}

fn describe_cycle(mut members: Vec<&str>) -> String {
    const SHOWN: usize = 10;
    if members.len() > SHOWN {
        members.splice(SHOWN.., ["..."]);
    }
    members.extend(members.first().copied());
    members.join(" after ")
}
