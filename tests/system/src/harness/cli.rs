//! The operator's commands.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::process::{Command, Output};
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use wasmcron_model::{Kind, Time};

use super::artifacts::wasmcron;
use super::{Journal, LEASE, Proxy, SECOND, now, wait_for, wait_until};

/// A row of `wasmcron runs --json`.
#[derive(Clone, Debug, Deserialize)]
pub struct Run {
    pub id: String,
    pub slot: Time,
    pub shard: u32,
    pub origin: String,
    pub status: String,
    pub reason: Option<String>,
    pub count: u32,
    pub result: Option<String>,
    pub attempts: Vec<Attempt>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Attempt {
    pub number: u32,
    pub host: String,
    pub fence: u64,
    pub ended: Option<Time>,
    pub outcome: String,
    pub error: Option<String>,
}

impl Run {
    pub fn outcomes(&self) -> Vec<&str> {
        self.attempts.iter().map(|attempt| attempt.outcome.as_str()).collect()
    }

    pub fn last_error(&self) -> &str {
        self.attempts.last().and_then(|attempt| attempt.error.as_deref()).unwrap_or_default()
    }

    pub fn is_over(&self) -> bool {
        !["waiting", "running"].contains(&self.status.as_str())
    }

    pub fn is_skipped_as(&self, reason: &str) -> bool {
        self.status == "skipped" && self.reason.as_deref() == Some(reason)
    }

    /// The slots that the row stands for, on a schedule of one second.
    pub fn slots(&self) -> impl Iterator<Item = Time> + use<> {
        let first = self.slot;
        (0..self.count).map(move |index| first + SECOND * index)
    }
}

pub struct Cli {
    pub(super) url: String,
    pub namespace: String,
}

impl Cli {
    /// An operator who is this far from a store on a loopback port, for as long as the proxy lives.
    pub fn at_a_distance(&self, round_trip: Duration) -> (Cli, Proxy) {
        let server: SocketAddr = self.url.split(['/', '@', '?']).find_map(|part| part.parse().ok()).unwrap();
        let proxy = Proxy::with_delay(server, round_trip);
        let url = self.url.replace(&server.to_string(), &proxy.address().to_string());
        (Cli { url, namespace: self.namespace.clone() }, proxy)
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = wasmcron();
        command.args(args).args(["--store", &self.url, "--namespace", &self.namespace]);
        command
    }

    pub fn output(&self, args: &[&str]) -> Output {
        self.command(args).output().unwrap()
    }

    /// The standard error of a command that must fail.
    #[track_caller]
    pub fn refusal(&self, args: &[&str]) -> String {
        let output = self.output(args);
        assert!(!output.status.success(), "wasmcron {args:?}: {output:?}");
        String::from_utf8(output.stderr).unwrap()
    }

    /// How many records of a kind the store holds under a prefix. No command shows that.
    pub fn records(&self, kind: Kind, prefix: &str) -> u64 {
        let (url, namespace) = (self.url.parse().unwrap(), self.namespace.clone());
        let options = wasmcron_store::Options { url, namespace, create: false, timeout: SECOND * 20 };
        let count = async { wasmcron_store::open(&options).await?.count(kind, prefix).await };
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(count).unwrap()
    }

    /// The standard output of a command that must succeed.
    #[track_caller]
    pub fn text(&self, args: &[&str]) -> String {
        let Output { status, stdout, stderr } = self.output(args);
        assert!(status.success(), "wasmcron {args:?}: {status}: {}", String::from_utf8_lossy(&stderr));
        String::from_utf8(stdout).unwrap()
    }

    #[track_caller]
    pub fn json<T: DeserializeOwned>(&self, args: &[&str]) -> T {
        let text = self.text(&[args, &["--json"]].concat());
        serde_json::from_str(&text).unwrap_or_else(|error| panic!("wasmcron {args:?}: {error}: {text}"))
    }

    /// The rows of `jobs` or `hosts`: none, for as long as no host has set the store up.
    pub fn list(&self, command: &str) -> Vec<Value> {
        serde_json::from_slice(&self.output(&[command, "--json"]).stdout).unwrap_or_default()
    }

    /// The job's row in `wasmcron jobs`, once there is one that fits.
    #[track_caller]
    pub fn wait_for_job(&self, job: &str, fits: impl Fn(&Value) -> bool) -> Value {
        let look = || self.list("jobs").into_iter().find(|row| row["name"] == job && fits(row));
        wait_for(&format!("the job {job} to be listed as expected"), look)
    }

    /// Waits until no live host holds any revision of the job.
    #[track_caller]
    pub fn wait_for_no_host(&self, job: &str) -> Value {
        let none = Value::Array(Vec::new());
        self.wait_for_job(job, |row| row["hosts"] == none && row["standby"] == none)
    }

    /// Waits until exactly these hosts are eligible for the job, and have had the time to learn of each other.
    #[track_caller]
    pub fn wait_for_hosts(&self, job: &str, hosts: &[&str]) {
        self.wait_for_job(job, |row| row["hosts"] == Value::from(hosts));
        // Nothing shows what a host knows. But by its next renewal but one, it has polled for a third of a lease.
        let since = now() + LEASE / 3;
        let has_renewed = |host: &Value| Time::deserialize(&host["renewed"]).is_ok_and(|renewed| renewed > since);
        wait_until("the hosts to renew their leases", || self.list("hosts").iter().all(has_renewed));
    }

    /// Returns the run's id.
    #[track_caller]
    pub fn trigger(&self, job: &str, options: &[&str]) -> String {
        self.wait_for_job(job, |_| true);
        self.json::<Run>(&[&["trigger", job], options].concat()).id
    }

    /// Oldest first.
    #[track_caller]
    pub fn runs(&self, job: &str) -> Vec<Run> {
        self.json::<Vec<Run>>(&["runs", job, "--limit", "1000"]).into_iter().rev().collect()
    }

    /// The oldest row that fits.
    #[track_caller]
    pub fn wait_for_run(&self, job: &str, fits: impl Fn(&Run) -> bool) -> Run {
        wait_for(&format!("a row in the history of {job}"), || self.runs(job).into_iter().find(&fits))
    }

    /// All rows, once there are `count` and none is open.
    #[track_caller]
    pub fn wait_for_ends(&self, job: &str, count: usize) -> Vec<Run> {
        let have_ended = |runs: &Vec<Run>| runs.len() >= count && runs.iter().all(Run::is_over);
        wait_for(&format!("{count} runs of {job} to end"), || Some(self.runs(job)).filter(have_ended))
    }

    /// The job's oldest row that is no longer open.
    #[track_caller]
    pub fn wait_for_end(&self, job: &str) -> Run {
        self.wait_for_run(job, Run::is_over)
    }

    /// P3, on a schedule of one second: each slot has one row, and the rows agree with what the handler wrote.
    #[track_caller]
    pub fn assert_accounts_for(&self, job: &str, journal: &Journal) {
        let starts = journal.events("start");
        let runs = self.runs(job);
        let slots: Vec<_> = runs.iter().flat_map(Run::slots).collect();
        assert!(slots.windows(2).all(|pair| pair[0] + SECOND == pair[1]), "a slot has no row, or two: {runs:#?}");

        for start in &starts {
            let run = runs.iter().find(|run| run.id == start.run && run.slot == start.slot);
            let mut attempts = run.into_iter().flat_map(|run| &run.attempts);
            let listed = attempts.any(|a| (a.number, a.fence, &a.host) == (start.attempt, start.fence, &start.host));
            assert!(listed, "the history lacks {start:?}: {run:#?}");
        }
        let started: BTreeSet<_> = journal.slots();
        for run in &runs {
            match run.status.as_str() {
                "succeeded" => assert!(started.contains(&run.slot), "it never ran: {run:#?}"),
                "skipped" => assert!(run.reason.is_some() && !run.slots().any(|s| started.contains(&s)), "{run:#?}"),
                _ => {}
            }
        }
    }
}
