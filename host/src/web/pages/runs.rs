//! The runs of all jobs under one filter, and the orders to retry or cancel all of a job's runs that meet it.

use std::time::Duration;

use axum::response::Redirect;
use maud::{Markup, html};
use serde::{Deserialize, Serialize};
use wasmcron_model::{Run, Status, Time, duration};
use wasmcron_protocol::stored::OrderKind;

use super::parts::{badge, dash, job_link, run_path, table, text};
use super::times::{self, instant};
use super::{Page, layout};
use crate::control::words::{count, note};
use crate::control::{Error, Moment, RunFilter, RunPage};
use crate::web::Fault;
use crate::web::request::Call;

const ROWS: usize = 50;
const HEADINGS: [&str; 6] = ["Slot", "Job", "Status", "Key", "Group", "Note"];
/// As a duration ago.
const NOW: &str = "0s";
/// Hosts finish an order that takes longer.
const WORK_FOR: Duration = Duration::from_secs(3);

/// The filter as it was typed.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Query {
    pub job: Option<String>,
    pub status: Option<Status>,
    pub key: Option<String>,
    pub group: Option<String>,
    pub error: Option<String>,
    pub since: Option<String>,
    pub until: Option<String>,
    pub zone: Option<String>,
}

#[derive(Deserialize)]
struct Confirmation {
    /// How many runs the question named.
    count: u64,
}

impl Query {
    fn filter(&self) -> Result<RunFilter, Fault> {
        let moment = |text: &String| match duration::parse(text) {
            Ok(ago) => Ok(Moment::Ago(ago)),
            Err(_) => times::parse(text.trim(), self.zone.as_deref()).map(Moment::At),
        };
        let Query { status, key, group, error, .. } = self.clone();
        let (since, until) =
            (self.since.as_ref().map(moment).transpose()?, self.until.as_ref().map(moment).transpose()?);
        Ok(RunFilter { status, key, group, error, since, until })
    }

    /// The same filter with instants for its durations, so that it means the same a while later.
    fn pinned(&self, now: Time) -> Query {
        let pin = |text: &String| duration::parse(text).map_or_else(|_| text.clone(), |ago| (now - ago).to_string());
        Query { since: self.since.as_ref().map(pin), until: self.until.as_ref().map(pin), ..self.clone() }
    }

    pub fn address(&self, path: &str) -> String {
        format!("{path}?{}", serde_urlencoded::to_string(self).unwrap_or_default())
    }

    fn required_job(&self) -> Result<&str, Fault> {
        self.job.as_deref().ok_or_else(|| Fault::invalid("an order is for the runs of one job; name it in the filter"))
    }
}

pub async fn page(call: Call) -> Page {
    let query = call.query::<Query>()?;
    // What was typed stays in the form, next to what is wrong with it.
    let found = match found(&call, &query).await {
        Err(fault) if fault.status.is_client_error() => {
            html! { p.notice role="alert" { "This filter does not work: " (fault.error) } }
        }
        found => found?,
    };
    let input = |name: &str, label: &str, value: &Option<String>, example: &str| {
        html! { label { (label) input name=(name) value=[value] placeholder=(example) id=[(name == "job").then_some("search")]; } }
    };
    let content = html! {
        div.heading { h1 { "Runs" } }
        form.card.filters.even role="search" action="/runs" {
            (input("job", "Job", &query.job, "any"))
            label { "Status" select name="status" {
                option value="" { "any" }
                @for status in Status::ALL { option selected[query.status == Some(*status)] { (status) } }
            } }
            (input("key", "Key", &query.key, ""))
            (input("group", "Group", &query.group, ""))
            (input("error", "Error contains", &query.error, ""))
            (input("since", "Since", &query.since, "12h"))
            (input("until", "Until", &query.until, "2027-03-01 09:00"))
            (times::zone_field(query.zone.as_deref(), None))
            button.primary { "Find" }
        }
        div #runs data-live { (found) }
    };
    layout::page(&call, "Runs", content).await
}

async fn found(call: &Call, query: &Query) -> Result<Markup, Fault> {
    let page = call.control.find_runs(query.job.as_deref(), &query.filter()?, call.place()?, ROWS).await?;
    let fits = |statuses: [Status; 2]| query.status.is_none_or(|status| statuses.contains(&status));
    let (may_retry, may_cancel) = (fits([Status::Failed, Status::Cancelled]), fits([Status::Waiting, Status::Running]));
    let empty = if page.next.is_some() { "No run on this page fits, but older ones may." } else { "No run fits." };
    let rows = page.runs.iter().map(|run| {
        let narrowed = Query { job: Some(run.job.to_string()), ..query.clone() }.address("/runs");
        row(
            run,
            if query.job.is_some() {
                job_link(&run.job)
            } else {
                html! { a.name href=(narrowed) { (run.job) } }
            },
        )
    });
    Ok(html! { section.card {
        @if call.may_act && (may_retry || may_cancel) && !page.runs.is_empty() { div.heading {
            @if query.job.is_none() { span.faint { "Pick a job to retry or cancel all its runs that fit." } } @else {
                span.faint { "For all runs that fit:" }
                @if may_retry { a.button href=(query.address("/orders/retry")) { "Retry…" } }
                @if may_cancel { a.button href=(query.address("/orders/cancel")) { "Cancel…" } }
            }
        } }
        (table(&HEADINGS, rows, empty))
        (pager(call, &page, query))
    } })
}

/// `query` leads to the runs in the future, if the list has put those at its end.
pub fn pager(call: &Call, page: &RunPage, query: &Query) -> Markup {
    let is_split = query.since.as_deref() != Some(NOW) && page.next.as_ref().is_some_and(|next| next.split.is_some());
    html! { nav.pager aria-label="Pages" {
        @if call.place().is_ok_and(|place| place.is_some()) { a href=(call.with("before", "")) { "← First page" } }
        @if is_split { a href=(Query { since: Some(NOW.to_owned()), ..query.clone() }.address("/runs")) { "Future runs" } }
        @if let Some(next) = &page.next { a rel="next" href=(call.with("before", &next.to_string())) { "Older →" } }
    } }
}

fn row(run: &Run, job: Markup) -> Vec<Markup> {
    let label = |label: &Option<String>| label.as_ref().map_or_else(dash, text);
    vec![
        html! { a href=(run_path(&run.id)) { (instant(run.slot)) } },
        job,
        badge(run.status),
        html! { span.note { (label(&run.key)) } },
        html! { span.note { (label(&run.group)) } },
        html! { span.note { (note(run)) } },
    ]
}

/// The order in the path, and its verb for a heading.
fn kind(call: &Call) -> Result<(OrderKind, &'static str), Fault> {
    match call.subject.as_str() {
        "retry" => Ok((OrderKind::Retry, "Retry")),
        "cancel" => Ok((OrderKind::Cancel, "Cancel")),
        _ => Err(Fault::invalid("runs take no such order")),
    }
}

pub async fn confirmation(call: Call) -> Page {
    call.require_right_to_act()?;
    let ((kind, verb), typed) = (kind(&call)?, call.query::<Query>()?);
    let (job, query) = (typed.required_job()?, typed.pinned(call.control.now().await?));
    let selection = call.control.select(kind, job, &query.filter()?).await?;
    let order = format!("{verb} {}", count(selection.count(), "run"));
    let rows = selection.sample.iter().map(|run| row(run, job_link(job)));
    let content = html! {
        div.heading { h1 { (order) " of " (job_link(job)) "?" } }
        form.card.fields method="post" action=(query.address(call.uri.path())) {
            @match kind {
                OrderKind::Retry => p { "Each run keeps its id and its input, and gets another attempt." },
                OrderKind::Cancel => p { "Runs that wait will not start, and runs that are at work are stopped." },
            }
            @if selection.left_out > 0 { p.notice.mild { "This leaves out " (count(selection.left_out, "run")) " that cannot be retried." } }
            @if selection.upcoming > 0 { p.notice.mild { "This takes in " (count(selection.upcoming, "future run")) "." } }
            input type="hidden" name="count" value=(selection.count());
            p.notice role="alert" hidden {}
            div.links { @if selection.count() > 0 { button.danger { (order) } } a.button href=(typed.address("/runs")) { "Back" } }
        }
        section.card {
            @if selection.count() > selection.sample.len() as u64 { h2 { "Some of them" } }
            (table(&HEADINGS, rows, "No run that fits can take this order."))
        }
    };
    layout::page(&call, &order, content).await
}

pub async fn order(call: Call) -> Result<Redirect, Fault> {
    let (query, Confirmation { count: confirmed }) = (call.query::<Query>()?, call.form()?);
    let selection = call.control.select(kind(&call)?.0, query.required_job()?, &query.filter()?).await?;
    if selection.count() > confirmed {
        let found = count(selection.count(), "run");
        let why = format!("the filter now finds {found}, more than you confirmed; reload this page, or set \"Until\"");
        return Err(Error::Conflict(why).into());
    }
    call.control.order(selection, WORK_FOR).await?;
    Ok(Redirect::to(&Query { status: None, ..query }.address("/runs")))
}
