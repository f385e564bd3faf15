//! What Prometheus reads: counters of this host's own work, and gauges of the whole fleet.
//!
//! The label is `job_name`, because Prometheus puts its own `job` on every series.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use prometheus::core::Collector;
use prometheus::{CounterVec, GaugeVec, Histogram, HistogramOpts, HistogramVec, Opts, Registry, TextEncoder};
use wasmcron_model::{Name, Outcome, Reason};

use crate::control::{HostView, JobView};

const JOB: &str = "job_name";
const QUICK: [f64; 13] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0];
const SLOW: [f64; 11] = [0.001, 0.01, 0.1, 1.0, 5.0, 15.0, 60.0, 300.0, 900.0, 3_600.0, 14_400.0];

pub static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

pub struct Metrics {
    families: Families,
    /// Plain numbers until they are read: a series for each would cost a run more than its sandbox does.
    jobs: Mutex<HashMap<Name, Tally>>,
    takeovers: CounterVec,
    leases_lost: CounterVec,
    store_errors: CounterVec,
    store_full: GaugeVec,
    outbox_rows: CounterVec,
    outbox_up: GaugeVec,
    duration: Histogram,
    lag: Histogram,
    store: HistogramVec,
}

/// What this host has done for one job.
#[derive(Clone, Default)]
struct Tally {
    attempts: [u64; Outcome::ALL.len()],
    skipped: [u64; Reason::ALL.len()],
    took: Duration,
    fuel: f64,
}

#[derive(Default)]
struct Families(Registry);

impl Families {
    fn add<F: Collector + Clone + 'static>(&self, family: prometheus::Result<F>) -> F {
        let added = family.and_then(|family| self.0.register(Box::new(family.clone())).map(|()| family));
        added.expect("the names and buckets are constants")
    }

    fn counter(&self, name: &str, labels: &[&str], help: &str) -> CounterVec {
        self.add(CounterVec::new(Opts::new(name, help).namespace("wasmcron"), labels))
    }

    fn gauge(&self, name: &str, labels: &[&str], help: &str) -> GaugeVec {
        self.add(GaugeVec::new(Opts::new(name, help).namespace("wasmcron"), labels))
    }

    fn histogram(&self, name: &str, labels: &[&str], buckets: &[f64], help: &str) -> HistogramVec {
        self.add(HistogramVec::new(
            HistogramOpts::new(name, help).namespace("wasmcron").buckets(buckets.into()),
            labels,
        ))
    }

    fn text(&self) -> String {
        TextEncoder::new().encode_to_string(&self.0.gather()).unwrap_or_default()
    }
}

const NO_LABELS: &[&str] = &[];

impl Metrics {
    fn new() -> Metrics {
        let all = Families::default();
        let unlabelled = |name, buckets, help| all.histogram(name, &[], buckets, help).with_label_values(NO_LABELS);
        let metrics = Metrics {
            jobs: Mutex::default(),
            takeovers: all.counter("takeovers_total", &[], "Attempts of lost hosts that this host closed."),
            leases_lost: all.counter("leases_lost_total", &[], "Times that this host lost its lease."),
            store_errors: all.counter("store_errors_total", &[], "Requests to the store that failed."),
            store_full: all.gauge("store_full", &[], "Whether the store refuses this host's writes for lack of room."),
            outbox_rows: all.counter(
                "outbox_rows_total",
                &["outcome"],
                "Rows of the outbox that this host dealt with.",
            ),
            outbox_up: all.gauge("outbox_up", &[], "Whether this host can drain its outbox."),
            duration: unlabelled("attempt_duration_seconds", &SLOW, "How long attempts took."),
            lag: unlabelled("start_lag_seconds", &QUICK, "From a scheduled slot to its first attempt."),
            store: all.histogram("store_request_duration_seconds", &["request"], &QUICK, "How long the store took."),
            families: all,
        };
        // A series that starts at 1 shows no increase.
        for counter in [&metrics.takeovers, &metrics.leases_lost, &metrics.store_errors] {
            counter.with_label_values(NO_LABELS);
        }
        metrics.store_is_full(false);
        metrics
    }

    pub fn started(&self, lag: Duration) {
        self.lag.observe(lag.as_secs_f64());
    }

    pub fn ended(&self, job: &str, outcome: Outcome, took: Duration, fuel: u64) {
        self.duration.observe(took.as_secs_f64());
        self.tally(job, |tally| {
            tally.attempts[outcome as usize] += 1;
            tally.took = tally.took.saturating_add(took);
            tally.fuel += fuel as f64;
        });
    }

    pub fn skipped(&self, job: &str, reason: Reason, slots: u64) {
        self.tally(job, |tally| tally.skipped[reason as usize] = tally.skipped[reason as usize].saturating_add(slots));
    }

    fn jobs(&self) -> MutexGuard<'_, HashMap<Name, Tally>> {
        self.jobs.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn tally(&self, job: &str, count: impl FnOnce(&mut Tally)) {
        let mut jobs = self.jobs();
        match jobs.get_mut(job) {
            Some(tally) => count(tally),
            None => count(jobs.entry(job.into()).or_default()),
        }
    }

    pub fn took_over(&self) {
        self.takeovers.with_label_values(NO_LABELS).inc();
    }

    pub fn lost_lease(&self) {
        self.leases_lost.with_label_values(NO_LABELS).inc();
    }

    pub fn store_answered(&self, request: &str, took: Duration, is_ok: bool) {
        self.store.with_label_values(&[request]).observe(took.as_secs_f64());
        self.store_errors.with_label_values(NO_LABELS).inc_by((!is_ok).into());
    }

    pub fn store_is_full(&self, is_full: bool) {
        self.store_full.with_label_values(NO_LABELS).set(is_full.into());
    }

    pub fn took_from_outbox(&self, outcome: &str, rows: u64) {
        self.outbox_rows.with_label_values(&[outcome]).inc_by(rows as f64);
    }

    pub fn outbox_works(&self, works: bool) {
        self.outbox_up.with_label_values(NO_LABELS).set(works.into());
    }

    /// Drops the series of jobs that have gone, which would otherwise pile up. It looks at all of them, because an attempt that
    /// outlives its job brings the job's series back.
    pub fn keep_only(&self, is_held: impl Fn(&str) -> bool) {
        self.jobs().retain(|job, _| is_held(job));
    }

    fn add_tallies(&self, all: &Families) {
        let attempts = all.counter("attempts_total", &[JOB, "outcome"], "Attempts that ended on this host.");
        let seconds = all.counter("attempt_seconds_total", &[JOB], "Time that attempts took on this host.");
        let fuel = all.counter("fuel_total", &[JOB], "Fuel that attempts burnt on this host.");
        let skipped = all.counter("skipped_slots_total", &[JOB, "reason"], "Slots that this host recorded as skipped.");
        // A copy, so that attempts do not wait for the scrape.
        let tallies = self.jobs().clone();
        for (job, tally) in &tallies {
            for (outcome, count) in Outcome::ALL.iter().zip(tally.attempts).filter(|(_, count)| *count > 0) {
                attempts.with_label_values(&[job, outcome.as_str()]).inc_by(count as f64);
            }
            for (reason, count) in Reason::ALL.iter().zip(tally.skipped).filter(|(_, count)| *count > 0) {
                skipped.with_label_values(&[job, reason.as_str()]).inc_by(count as f64);
            }
            if tally.attempts.iter().any(|count| *count > 0) {
                seconds.with_label_values(&[job]).inc_by(tally.took.as_secs_f64());
                fuel.with_label_values(&[job]).inc_by(tally.fuel);
            }
        }
    }

    pub fn text(&self, is_ready: bool, jobs: &[JobView], hosts: &[HostView]) -> String {
        let all = Families::default();
        self.add_tallies(&all);
        let ready = all.gauge("ready", &[], "Whether this host has the store and its lease.");
        ready.with_label_values(NO_LABELS).set(is_ready.into());
        let states = all.gauge("hosts", &["state"], "Hosts in the fleet.");
        hosts.iter().for_each(|host| states.with_label_values(&[host.state.as_str()]).inc());

        let per_job = |name, help, value: fn(&JobView) -> Option<f64>| {
            let gauge = all.gauge(name, &[JOB], help);
            for (name, value) in jobs.iter().filter_map(|job| job.name.as_ref().zip(value(job))) {
                gauge.with_label_values(&[name]).set(value);
            }
        };
        per_job("job_last_success_timestamp_seconds", "When a run of the job last succeeded.", |job| {
            job.last_success.map(|at| at.micros() as f64 / 1e6)
        });
        per_job("job_failing", "Whether the job has failed or stalled, and not succeeded since.", |job| {
            Some(job.failing.into())
        });
        per_job("job_paused", "Whether the job is paused.", |job| Some(job.paused.into()));
        per_job("job_held", "Whether the job is held, by name or with the whole namespace.", |job| {
            Some((job.held || job.namespace_paused).into())
        });
        per_job("job_hosts", "Live hosts that may run the job.", |job| Some(job.hosts.len() as f64));
        per_job("job_load_errors", "Errors in the job's files.", |job| Some(job.errors.len() as f64));
        per_job("job_running_runs", "The job's runs that are at work.", |job| Some(job.running as f64));
        per_job("job_waiting_runs", "The job's runs that are in line.", |job| Some(job.waiting as f64));
        self.families.text() + &all.text()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_series_of_a_job_that_an_attempt_outlived_go_with_the_next_removal() {
        let metrics = Metrics::new();
        let end = |job| metrics.ended(job, Outcome::Succeeded, Duration::ZERO, 1);
        end("stays");
        end("second");
        metrics.keep_only(|job| job != "first");
        end("first");
        metrics.keep_only(|job| job == "stays");

        let text = metrics.text(true, &[], &[]);
        let series: Vec<_> = text.lines().filter(|line| line.starts_with("wasmcron_attempts_total")).collect();
        assert_eq!(series, [r#"wasmcron_attempts_total{job_name="stays",outcome="succeeded"} 1"#]);
    }
}
