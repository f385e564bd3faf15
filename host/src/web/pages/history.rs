//! The runs of a job or of one of its keyed schedules, from now or from a chosen time backwards.

use std::time::Duration;

use maud::{Markup, html};
use serde::Deserialize;
use wasmcron_model::{Run, Status, Time};

use super::parts::{badge, dash, run_path, shard_grid, table, text, took};
use super::times::{self, explanation, in_zone, instant};
use super::{plot, runs};
use crate::control::words::note;
use crate::control::{Moment, RunFilter};
use crate::web::Fault;
use crate::web::request::Call;

const ROWS: usize = 25;
const PLOTTED: usize = 60;
const FILTERS: [Option<Status>; 5] =
    [None, Some(Status::Failed), Some(Status::Running), Some(Status::Waiting), Some(Status::Skipped)];

/// Whose history it is.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub job: &'a str,
    pub key: Option<&'a str>,
    pub zone: Option<&'a str>,
}

#[derive(Deserialize)]
struct Query {
    status: Option<Status>,
    /// The time to go to, in `zone`.
    at: Option<String>,
    zone: Option<String>,
}

pub async fn section(call: &Call, Subject { job, key, zone }: Subject<'_>, now: Time) -> Result<Markup, Fault> {
    let (control, query) = (&call.control, call.query::<Query>()?);
    let at = query.at.as_deref().map(|at| times::parse(at, query.zone.as_deref())).transpose()?;
    let until = at.map(|at| Moment::At(at + Duration::from_millis(999)));
    let filter = RunFilter { status: query.status, key: key.map(str::to_owned), until, ..RunFilter::default() };
    let page = control.find_runs(Some(job), &filter, call.place()?, ROWS).await?;
    let runs = control.find_runs(Some(job), &filter, call.place()?, PLOTTED).await?.runs;
    let same = runs::Query { job: Some(job.to_owned()), status: filter.status, key: filter.key, ..Default::default() };
    let sharded = runs.iter().find(|run| !run.attempts.is_empty());
    let shards = match sharded.filter(|run| run.attempts.iter().any(|attempt| attempt.shards > 1)) {
        Some(run) => control.shards(run).await?,
        None => Vec::new(),
    };
    let why = control.why(job, key, at).await.ok();
    let rows = page.runs.iter().map(|run| row(run, zone, now));
    Ok(html! {
        section.card {
            div.heading {
                h2 { @if let Some(at) = at { "At " (instant(at)) (in_zone(at, zone)) } @else { "Latest slot" } }
                form.filters action=(call.uri.path()) {
                    @if let Some(key) = key { input type="hidden" name="key" value=(key); }
                    (times::field("at", "Go to a time", query.at.as_deref()))
                    (times::zone_field(query.zone.as_deref(), zone))
                    button { "Go" }
                    @if at.is_some() { a.button href=(call.with_only(&["key"], "at", "")) { "Now" } }
                }
            }
            p #why data-live { @if let Some(why) = why {
                (explanation(&why.explanation))
                @if let Some(view) = why.run { " " a href=(run_path(&view.run.id)) { "Open the run" } }
            } }
        }
        div #history data-live {
            (plot::durations(&runs, now))
            @if let Some(first) = shards.first() { section.card { h2 { "Shards of " (instant(first.slot)) } (shard_grid(&shards)) } }
            section.card {
                div.heading {
                    h2 { "History" }
                    a href=(same.address("/runs")) { "Search, retry or cancel" }
                    nav.segments aria-label="Status" { @for status in FILTERS {
                        @let target = call.with_only(&["key", "at", "zone"], "status", status.map_or("", Status::as_str));
                        a href=(target) aria-current=[(status == query.status).then_some("true")] { (status.map_or("all", Status::as_str)) }
                    } }
                }
                (table(&["Slot", "Status", "Host", "Took", "Note"], rows, "No runs."))
                (runs::pager(call, &page, &same))
            }
        }
    })
}

fn row(run: &Run, zone: Option<&str>, now: Time) -> Vec<Markup> {
    let last = run.attempts.last();
    vec![
        html! { a href=(run_path(&run.id)) { (instant(run.slot)) } (in_zone(run.slot, zone)) },
        badge(run.status),
        last.map_or_else(dash, |attempt| text(&attempt.host)),
        last.map_or_else(dash, |attempt| text(took(attempt, now))),
        html! { span.note { (note(run)) } },
    ]
}
