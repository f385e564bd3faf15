//! The routes that only read.

use schemars::JsonSchema;
use serde::Deserialize;
use wasmcron_model::Time;
use wasmcron_protocol::stored::Action;
use wasmcron_schedule::{Dialect, Options, Schedule};

use super::Nothing;
use super::table::{Answer, Reply, whole};
use crate::control::{
    Explanation, HostView, JobState, JobView, LogEvent, LogFilter, NamespaceView, RunFilter, RunView,
};
use crate::web::Fault;
use crate::web::request::{Call, parse_place};

const MAX_PAGE: usize = 1_000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WhichJobs {
    /// A part of the name, in any case.
    q: Option<String>,
    state: Option<JobState>,
    /// Whether a run has failed for good or the job has stalled, and no run has succeeded since.
    failing: Option<bool>,
    /// The last name of the page before.
    after: Option<String>,
    /// 1 to 1000, which is the default.
    limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WhichRuns {
    job: Option<String>,
    #[serde(flatten)]
    filter: RunFilter,
    /// An instant, or the cursor in a `Link` header.
    before: Option<String>,
    /// 1 to 1000. The default is 20.
    limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WhichActions {
    job: Option<String>,
    before: Option<Time>,
    /// 1 to 1000. The default is 100.
    limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WhichSlot {
    /// The default is the latest.
    slot: Option<Time>,
    /// Asks about this key's schedule, and not the job's own.
    key: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WhichSlots {
    schedule: String,
    timezone: Option<String>,
    dialect: Option<Dialect>,
    after: Option<Time>,
    /// 1 to 1000. The default is 5.
    limit: Option<usize>,
}

pub(super) fn page_size(limit: Option<usize>, default: usize) -> Result<usize, Fault> {
    let limit = Some(limit.unwrap_or(default)).filter(|limit| (1..=MAX_PAGE).contains(limit));
    limit.ok_or_else(|| Fault::invalid(format!("limit is 1 to {MAX_PAGE}; the Link header leads to the next page")))
}

/// `rows` has one more than `limit` if there is another page.
pub(super) fn page<T>(mut rows: Vec<T>, limit: usize, next: impl Fn(&T) -> String) -> Reply<Vec<T>> {
    let has_more = rows.len() > limit;
    rows.truncate(limit);
    Ok(Answer { next: rows.last().filter(|_| has_more).map(next), body: rows })
}

pub async fn jobs(call: Call, which: WhichJobs) -> Reply<Vec<JobView>> {
    let (overview, limit) = (call.site.overview().await?, page_size(which.limit, MAX_PAGE)?);
    let part = which.q.unwrap_or_default().to_lowercase();
    let fits = |job: &&JobView| {
        (which.after.is_none() || job.name > which.after)
            && which.state.is_none_or(|state| state == job.state)
            && which.failing.is_none_or(|failing| failing == job.failing)
            && job.name.as_deref().unwrap_or_default().to_lowercase().contains(&part)
    };
    let jobs = overview.jobs.iter().filter(fits).take(limit + 1).cloned().collect();
    // No name sorts before a blank.
    page(jobs, limit, |last| call.with("after", last.name.as_deref().unwrap_or(" ")))
}

pub async fn job(call: Call, _: Nothing) -> Reply<JobView> {
    whole(call.control.job_view(&call.subject).await?)
}

pub async fn runs(call: Call, which: WhichRuns) -> Reply<Vec<RunView>> {
    let job = Some(call.subject.as_str()).filter(|job| !job.is_empty()).or(which.job.as_deref());
    let from = which.before.as_deref().map(parse_place).transpose()?;
    let page = call.control.find_runs(job, &which.filter, from, page_size(which.limit, 20)?).await?;
    let next = page.next.map(|place| call.with("before", &place.to_string()));
    Ok(Answer { body: call.control.with_inputs(page.runs).await?, next })
}

pub async fn run(call: Call, _: Nothing) -> Reply<RunView> {
    whole(call.control.with_input(call.control.run(&call.subject).await?).await?)
}

pub async fn logs(call: Call, filter: LogFilter) -> Reply<Vec<LogEvent>> {
    let mut log = call.control.logs(&call.subject).await?;
    if filter.is_empty() {
        return whole(log.read().await?);
    }
    let found = log.search(&filter).await?;
    Ok(Answer { body: found.events, next: found.earlier.map(|until| call.with("until", &until.to_string())) })
}

pub async fn why(call: Call, which: WhichSlot) -> Reply<Explanation> {
    whole(call.control.why(&call.subject, which.key.as_deref(), which.slot).await?)
}

pub async fn hosts(call: Call, _: Nothing) -> Reply<Vec<HostView>> {
    whole(call.control.hosts().await?)
}

pub async fn namespace(call: Call, _: Nothing) -> Reply<NamespaceView> {
    whole(call.control.namespace_view().await?)
}

pub async fn actions(call: Call, which: WhichActions) -> Reply<Vec<Action>> {
    let limit = page_size(which.limit, 100)?;
    let actions = call.control.actions(which.job.as_deref(), which.before, limit as u32 + 1).await?;
    page(actions, limit, |last| call.with("before", &last.at.to_string()))
}

pub async fn next(_: Call, which: WhichSlots) -> Reply<Vec<Time>> {
    let options = Options {
        timezone: which.timezone.as_deref(),
        dialect: which.dialect.unwrap_or_default(),
        ..Options::default()
    };
    let schedule = Schedule::parse(&which.schedule, options).map_err(Fault::invalid)?;
    let first = schedule.next_after(which.after.unwrap_or_else(|| jiff::Timestamp::now().into()));
    whole(std::iter::successors(first, |slot| schedule.next_after(*slot)).take(page_size(which.limit, 5)?).collect())
}
