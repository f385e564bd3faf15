//! One job: how it stands, how long it takes, and its history.

use maud::{Markup, html};
use serde::Deserialize;
use wasmcron_model::{Run, Status, Time};

use super::parts::{
    actions, badge, button, dash, instant, job_badges, job_link, job_path, relative, run_path, table, text, tone, took,
};
use super::{Page, layout, plot};
use crate::control::words::{labels, note, shard};
use crate::control::{JobState, JobView};
use crate::web::Fault;
use crate::web::request::{Call, cursor, encoded, parse_cursor};

const ROWS: usize = 25;
const PLOTTED: usize = 60;

#[derive(Deserialize)]
struct Query {
    status: Option<Status>,
    before: Option<String>,
}

pub async fn page(call: Call) -> Page {
    let (control, name) = (&call.control, call.subject.as_str());
    let (job, now) = (control.job_view(name).await?, control.now().await?);
    let content = html! {
        div #heading .heading data-live {
            h1 { (name) " " (job_badges(&job)) }
            @if call.may_act && job.state != JobState::Broken { (buttons(&job, name)) }
        }
        div #facts data-live {
            @for error in &job.errors { p.notice { (error.message) @if !error.hosts.is_empty() { " (on " (error.hosts.join(", ")) ")" } } }
            @if job.state != JobState::Broken { (facts(&job, name, now)) }
        }
        @if job.state != JobState::Broken {
            @if call.may_act && !job.monitor { (trigger_form(name)) }
            div #history data-live { (history(&call, now).await?) }
        }
    };
    layout::page(&call, name, content).await
}

fn buttons(job: &JobView, name: &str) -> Markup {
    let path = job_path(name);
    html! {
        @if job.deployed { a.button href=(format!("/editor?job={}", encoded(name))) { "Edit" } }
        @if job.paused { (button(&path, "resume", "Resume")) } @else { (button(&path, "pause", "Pause")) }
        @if !job.held && !job.monitor { (button(&path, "hold", "Hold")) }
        @if !job.monitor { (button(&path, "trigger", "Run now")) }
    }
}

fn trigger_form(name: &str) -> Markup {
    html! { details.card {
        summary { "Run with an input" }
        form.fields method="post" action=(job_path(name)) {
            label { "Input" textarea name="input" rows="3" spellcheck="false" {} }
            button.primary name="order" value="trigger" { "Run" }
        }
    } }
}

fn facts(job: &JobView, name: &str, now: Time) -> Markup {
    let links = |names: &[String]| html! { @for name in names { (job_link(name)) " " } };
    html! { dl.card.facts {
        div.wide { dt { "Schedule" } dd { (job.description.as_deref().unwrap_or_default()) @if let Some(schedule) = &job.schedule { " " code.chip { (schedule) } } } }
        div { dt { "Next" } dd { (relative(job.next.filter(|_| job.state != JobState::Paused), now)) } }
        div { dt { "Last success" } dd { (relative(job.last_success, now)) } }
        div { dt { "Open runs" } dd { (job.running) " running, " (job.waiting) " waiting" } }
        div { dt { "Hosts" } dd { @if job.hosts.is_empty() { (badge("no-host")) } @else { (job.hosts.join(", ")) } } }
        div { dt { "Revision" } dd { code { (job.revision.as_deref().unwrap_or_default()) } } }
        @if !job.labels.is_empty() { div { dt { "Needs labels" } dd { (labels(&job.labels)) } } }
        @if !job.after.is_empty() { div { dt { "Runs after" } dd { (links(&job.after)) } } }
        @if !job.dependents.is_empty() { div { dt { "Runs before" } dd { (links(&job.dependents)) } } }
        @if job.monitor { div { dt { "Ping at" } dd { code { "/ping/" (encoded(name)) } } } }
        @for standby in &job.standby { div { dt { "Standing by" } dd { (standby.host) " with " code { (standby.revision) } } } }
    } }
}

async fn history(call: &Call, now: Time) -> Result<Markup, Fault> {
    let (control, name, query) = (&call.control, call.subject.as_str(), call.query::<Query>()?);
    let before = parse_cursor(query.before.as_deref())?;
    let runs = control.runs_before(Some(name), query.status, before, PLOTTED).await?;
    let sharded = runs
        .iter()
        .find(|run| !run.attempts.is_empty())
        .filter(|run| run.attempts.iter().any(|attempt| attempt.shards > 1));
    let shards = match sharded {
        Some(run) => control.shards(run).await?,
        None => Vec::new(),
    };
    let (why, done) = (control.why(name, None, None).await.ok(), control.actions(Some(name), None, 10).await?);
    let filters = [None, Some(Status::Failed), Some(Status::Running), Some(Status::Waiting), Some(Status::Skipped)];
    Ok(html! {
        @if let Some(why) = why { section.card { h2 { "Latest slot" } p { (why.explanation) } } }
        (plot::durations(&runs, now))
        @if let Some(first) = shards.first() { section.card { h2 { "Shards of " (instant(first.slot)) } (shard_grid(&shards)) } }
        section.card {
            div.heading {
                h2 { "History" }
                nav.segments aria-label="Status" { @for status in filters {
                    @let word = status.map_or("", Status::as_str);
                    a href=(format!("{}?status={word}", job_path(name))) aria-current=[(status == query.status).then_some("true")] { (status.map_or("all", Status::as_str)) }
                } }
            }
            (table(&["Slot (UTC)", "Status", "Host", "Took", "Note"], runs.iter().take(ROWS).map(|run| row(run, now)), "No runs."))
            @if runs.len() > ROWS { nav.pager aria-label="Pages" { a rel="next" href=(call.with("before", &cursor(&runs[ROWS - 1]))) { "Older →" } } }
        }
        @if !done.is_empty() { section.card { h2 { "Operator actions" } (actions(&done)) } }
    })
}

fn row(run: &Run, now: Time) -> Vec<Markup> {
    let last = run.attempts.last();
    vec![
        html! { a href=(run_path(&run.id)) { (instant(run.slot)) } },
        badge(run.status),
        last.map_or_else(dash, |attempt| text(&attempt.host)),
        last.map_or_else(dash, |attempt| text(took(attempt, now))),
        html! { span.note { (note(run)) } },
    ]
}

pub fn shard_grid(shards: &[Run]) -> Markup {
    html! { div.shards { @for run in shards {
        @let host = run.attempts.last().map(|attempt| format!(" on {}", attempt.host)).unwrap_or_default();
        @let label = format!("{}, {}{host}", shard(run), run.status);
        a.(tone(run.status.as_str())) href=(run_path(&run.id)) title=(label) aria-label=(label) { (run.shard) }
    } } }
}
