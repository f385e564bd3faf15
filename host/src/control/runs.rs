//! History: the runs, and the rows that stand for many slots.

use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use wasmcron_model::{HistoryQuery, Origin, Run, RunId, Status, Time};
use wasmcron_protocol::stored::{INPUT, JobRecord, address_of};

use super::{Control, Error, PAGE, Result, with_retries};

pub(super) const TICK: Duration = Duration::from_micros(1);

/// How many rows of a job's keyed schedules are passed in the search for one of its own.
const MAX_PASSED_ROWS: usize = 5_000;
/// Inputs may be large, so few are read at once.
const INPUTS_AT_ONCE: usize = 32;

/// A run as programs see it.
#[derive(Debug, serde::Serialize, schemars::JsonSchema)]
#[schemars(rename = "Run")]
pub struct RunView {
    #[serde(flatten)]
    pub run: Run,
    pub input: Option<String>,
}

/// History rows, newest first, read in pages that grow.
pub(super) struct Rows<'a> {
    control: &'a Control,
    /// `None` after the last page.
    query: Option<HistoryQuery>,
    page: std::vec::IntoIter<Run>,
}

impl Rows<'_> {
    pub fn new(control: &Control, query: HistoryQuery) -> Rows<'_> {
        Rows { control, query: Some(query), page: Vec::new().into_iter() }
    }

    pub async fn next(&mut self) -> Result<Option<Run>> {
        if self.page.len() == 0
            && let Some(query) = self.query.take()
        {
            let page = self.control.store.history(&query).await?;
            self.query = page.last().filter(|_| page.len() >= query.limit as usize).map(|last| HistoryQuery {
                before: Some((last.slot, last.id.clone())),
                limit: PAGE.min(query.limit * 4),
                ..query
            });
            self.page = page.into_iter();
        }
        Ok(self.page.next())
    }
}

impl Control {
    /// `before` is the slot and the id of the last row of the page before.
    pub(super) async fn page_of_runs(
        &self,
        job: Option<&str>,
        status: Option<Status>,
        before: Option<(Time, RunId)>,
        limit: usize,
    ) -> Result<Vec<Run>> {
        let (job, first_page) = (job.map(str::to_owned), limit.clamp(1, 128) as u32);
        let query = HistoryQuery { job, status, key: None, before, limit: first_page };
        let mut rows = Rows::new(self, query);
        let mut runs = Vec::new();
        while runs.len() < limit
            && let Some(run) = rows.next().await?
        {
            runs.push(run);
        }
        Ok(runs)
    }

    pub async fn run(&self, id: &str) -> Result<Run> {
        self.find_run(id).await?.ok_or_else(|| Error::NoSuchRun(id.to_owned()))
    }

    pub async fn with_input(&self, run: Run) -> Result<RunView> {
        Ok(RunView { input: self.input_of(&run).await?, run })
    }

    pub async fn with_inputs(&self, runs: Vec<Run>) -> Result<Vec<RunView>> {
        stream::iter(runs).map(|run| self.with_input(run)).buffered(INPUTS_AT_ONCE).try_collect().await
    }

    /// All shards share the input of the first. A slot of the job's own schedule has none.
    pub(super) async fn input_of(&self, run: &Run) -> Result<Option<String>> {
        if run.key.is_none() && !matches!(run.origin, Origin::Trigger | Origin::Upstream) {
            return Ok(None);
        }
        let found = self.store.attachments(&run.first_shard(), INPUT, None).await?;
        Ok(found.into_iter().find(|it| it.name == INPUT).map(|it| String::from_utf8_lossy(&it.body).into_owned()))
    }

    /// Returns once the run has ended.
    pub async fn wait(&self, id: &RunId) -> Result<Run> {
        let mut pause = Duration::from_millis(10);
        loop {
            let run = with_retries(|| self.run(&id.0)).await?;
            if !run.status.is_open() {
                return Ok(run);
            }
            tokio::time::sleep(pause).await;
            pause = (pause + pause / 4).min(Duration::from_millis(500));
        }
    }

    /// Returns once all shards of a trigger have ended, given the id of the first.
    pub async fn wait_for_shards(&self, first: &RunId) -> Result<Vec<Run>> {
        let first = self.wait(first).await?;
        let mut shards = with_retries(|| self.shards(&first)).await?;
        for shard in shards.iter_mut().filter(|shard| shard.status.is_open()) {
            *shard = self.wait(&shard.id).await?;
        }
        Ok(shards)
    }

    /// All shards of this run's slot or trigger that history still has, in order. They get their rows
    /// together, when the first is admitted.
    pub async fn shards(&self, run: &Run) -> Result<Vec<Run>> {
        // Their ids differ in the last three digits only, so history keeps them side by side.
        let stem = run.id.0.get(..17).unwrap_or_default();
        let before = Some((run.slot, RunId(format!("{stem}g").into())));
        let mut rows =
            Rows::new(self, HistoryQuery { job: Some(run.job.to_string()), status: None, key: None, before, limit: 8 });
        let mut shards = vec![run.clone()];
        while let Some(row) = rows.next().await?.filter(|row| row.slot == run.slot && row.id.0.starts_with(stem)) {
            shards.extend(Some(row).filter(|row| row.id != run.id));
        }
        shards.sort_by_key(|row| row.shard);
        Ok(shards)
    }

    pub(super) async fn find_run(&self, id: &str) -> Result<Option<Run>> {
        let Some(id) = parse_run_id(id) else { return Ok(None) };
        Ok(self.store.run(&id).await?)
    }

    /// The rows whose first slot is `until` or earlier.
    pub(super) fn rows(&self, job: Option<&str>, status: Option<Status>, until: Option<Time>) -> Rows<'_> {
        let before = until.map(|until| (until + TICK, RunId("".into())));
        Rows::new(self, HistoryQuery { job: job.map(str::to_owned), status, key: None, before, limit: 32 })
    }

    /// The newest of a cursor's rows that fits, among those whose first slot is `until` or earlier.
    pub(super) async fn newest_row(
        &self,
        job: &JobRecord,
        status: Option<Status>,
        until: Time,
        fits: fn(&Run) -> bool,
    ) -> Result<Option<Run>> {
        let (mut rows, mut passed) = (self.rows(Some(job.job_name()), status, Some(until)), 0);
        rows.query.iter_mut().for_each(|query| query.key = job.key());
        while let Some(row) = rows.next().await?.filter(|_| passed < MAX_PASSED_ROWS) {
            if address_of(&row) != job.name {
                passed += 1;
            } else if fits(&row) {
                return Ok(Some(row));
            }
        }
        Ok(None)
    }

    /// The row of slots that never ran, or have yet to, whose span includes `instant`.
    pub(super) async fn row_spanning(&self, job: &JobRecord, instant: Time) -> Result<Option<Run>> {
        for status in [Status::Skipped, Status::Waiting, Status::Cancelled] {
            // Spans do not overlap, so no earlier one reaches further.
            let row = self.newest_row(job, Some(status), instant, |row| row.origin != Origin::Trigger).await?;
            if let Some(row) = row.filter(|row| row.last_slot >= instant) {
                return Ok(Some(row));
            }
        }
        Ok(None)
    }
}

pub(super) fn parse_run_id(text: &str) -> Option<RunId> {
    let text = text.trim();
    (text.len() == 20 && text.bytes().all(|byte| byte.is_ascii_hexdigit()))
        .then(|| RunId(text.to_ascii_lowercase().into()))
}
