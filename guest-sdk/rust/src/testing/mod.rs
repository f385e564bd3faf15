//! Runs a handler in an ordinary unit test, against a host in memory. Not there on `wasm32`.
//!
//! ```
//! use wasmcron_sdk::testing::{Reply, TestHost};
//! use wasmcron_sdk::{Context, Result, http};
//!
//! fn run(ctx: Context) -> Result<()> {
//!     let cursor = http::get("https://api.example.com/cursor").bearer(ctx.secret("key")?).send()?.text()?;
//!     ctx.state().set("cursor", cursor)
//! }
//!
//! let host = TestHost::new().with_secret("key", "k").with_http(|_| Ok(Reply::new(200).body("42")));
//! host.run(run).unwrap();
//! assert_eq!(host.state("cursor").unwrap(), b"42");
//! assert_eq!(host.requests()[0].header("authorization"), Some("Bearer k"));
//! ```
//!
//! It is no sandbox. Files, clocks and the environment are the test's own, and no grant is checked but `secrets` and
//! `allow.sql`.

pub(crate) mod host;
mod http;
mod instant;
mod sql;
mod world;

use std::rc::Rc;

pub(crate) use http::exchange;
pub use http::{Reply, SentRequest};
pub use sql::{Rows, SentStatement};
pub(crate) use world::{Shared, World, with};

use crate::{Context, NewRun, Result, Retry, Schedule};

/// A host for one job. Clones share everything. `with_*` sets it up, also between attempts.
#[derive(Clone, Default)]
pub struct TestHost(pub(crate) Shared);

impl TestHost {
    /// For the job `test` on the host `test`, with a run due at `2030-01-01T00:00:00Z`.
    pub fn new() -> TestHost {
        TestHost::default()
    }

    /// Makes one attempt. The SDK works on this thread until it returns.
    ///
    /// After a success or an [`Error::no_retry`](crate::Error::no_retry), the next call begins a new run. After any
    /// other failure, or after [`more`](crate::Progress::more), it is the same run's next attempt.
    pub fn run<T>(&self, handler: impl FnOnce(Context) -> Result<T>) -> Result<T> {
        self.0.borrow_mut().begin_attempt();
        let result = world::enter(&self.0, || handler(Context(())));
        let mut world = self.0.borrow_mut();
        world.is_run_open = result.as_ref().map_or_else(|error| error.retry != Retry::Never, |_| world.wants_more);
        result
    }

    pub fn with_job(self, name: &str) -> TestHost {
        self.set(|world| world.job = name.to_owned())
    }

    /// # Panics
    ///
    /// Unless it is of the form `2027-01-04T09:00:00Z`.
    #[track_caller]
    pub fn with_slot(self, instant: &str) -> TestHost {
        let unix_ms = instant::unix_ms(instant).expect("a slot is written as 2027-01-04T09:00:00Z");
        self.set(|world| world.slot = (instant.to_owned(), unix_ms))
    }

    pub fn with_input(self, input: &str) -> TestHost {
        self.set(|world| world.input = Some(input.to_owned()))
    }

    pub fn with_key(self, key: &str) -> TestHost {
        self.set(|world| world.key = Some(key.to_owned()))
    }

    pub fn with_group(self, group: &str) -> TestHost {
        self.set(|world| world.group = Some(group.to_owned()))
    }

    pub fn with_args(self, args: &[&str]) -> TestHost {
        self.set(|world| world.args = args.iter().map(|&arg| arg.to_owned()).collect())
    }

    pub fn with_shard(self, shard: u32, shards: u32) -> TestHost {
        self.set(|world| (world.shard, world.shards) = (shard, shards))
    }

    pub fn with_parameter(self, parameter: &str) -> TestHost {
        self.set(|world| world.parameter = Some(parameter.to_owned()))
    }

    pub fn with_revision(self, revision: &str) -> TestHost {
        self.set(|world| world.revision = revision.to_owned())
    }

    pub fn with_stopping(self, stopping: bool) -> TestHost {
        self.set(|world| world.stopping = stopping)
    }

    pub fn with_secret(self, name: &str, value: &str) -> TestHost {
        self.set(|world| _ = world.secrets.insert(name.to_owned(), value.to_owned()))
    }

    pub fn with_state(self, key: &str, value: impl Into<Vec<u8>>) -> TestHost {
        self.set(|world| _ = world.state.insert(key.to_owned(), value.into()))
    }

    /// As if an attempt had saved this under the present revision, and failed.
    pub fn with_checkpoint(self, value: impl Into<Vec<u8>>) -> TestHost {
        self.set(|world| {
            if !world.is_run_open {
                world.begin_attempt();
            }
            world.checkpoint = Some((value.into(), world.revision.clone()));
        })
    }

    /// Answers every request, and each hop of a redirect. An `Err` stands for a failure of the network.
    pub fn with_http(self, server: impl Fn(&SentRequest) -> Result<Reply> + 'static) -> TestHost {
        self.set(|world| world.server = Some(Rc::new(server)))
    }

    /// The latest attempt's messages, as `info: hello`.
    pub fn log(&self) -> Vec<String> {
        self.0.borrow().log.clone()
    }

    /// What the latest run saved last.
    pub fn checkpoint(&self) -> Option<Vec<u8>> {
        self.0.borrow().checkpoint.clone().map(|(value, _)| value)
    }

    pub fn state(&self, key: &str) -> Option<Vec<u8>> {
        self.0.borrow().state.get(key).cloned()
    }

    /// Those of every attempt, oldest first.
    pub fn requests(&self) -> Vec<SentRequest> {
        self.0.borrow().requests.clone()
    }

    /// The runs that were enqueued and not cancelled, oldest first.
    pub fn enqueued(&self) -> Vec<NewRun> {
        self.0.borrow().queue.iter().filter(|queued| !queued.is_cancelled).map(|queued| queued.run.clone()).collect()
    }

    /// A job's keyed schedules, in the order of their keys. No expression is parsed, so none has a next slot.
    pub fn schedules(&self, job: &str) -> Vec<Schedule> {
        self.0
            .borrow()
            .schedules
            .get(job)
            .into_iter()
            .flat_map(|all| all.values())
            .cloned()
            .map(Schedule::new)
            .collect()
    }

    /// The latest run's last report: done, failed, and the total.
    pub fn progress(&self) -> Option<(u64, u64, Option<u64>)> {
        self.0.borrow().progress
    }

    /// Whether the latest attempt called [`more`](crate::Progress::more).
    pub fn wants_more(&self) -> bool {
        self.0.borrow().wants_more
    }

    pub(crate) fn set(self, change: impl FnOnce(&mut World)) -> TestHost {
        change(&mut self.0.borrow_mut());
        self
    }
}
