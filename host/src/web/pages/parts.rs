//! Small pieces that several pages show.

use std::fmt::Display;

use maud::{Markup, html};
use wasmcron_model::{Attempt, Run, RunId, Status, Time};
use wasmcron_protocol::stored::Action;

use super::times::instant;
use crate::control::words::{count, shard, span};
use crate::control::{JobError, JobView};
use crate::web::request::encoded;

/// The class that colours a status, an outcome, or the state of a job or a host.
pub fn tone(word: &str) -> &'static str {
    match word {
        "succeeded" | "live" | "current" => "good",
        "running" | "joining" => "busy",
        "failed" | "failing" | "broken" | "trapped" | "timeout" | "out-of-fuel" | "out-of-memory" => "bad",
        "lease-lost" | "handed-over" | "no-host" | "paused" | "held" | "stopping" | "cancelling" | "expired"
        | "revoked" => "warn",
        _ => "quiet",
    }
}

pub fn badge(word: impl Display) -> Markup {
    let word = word.to_string();
    html! { span.badge.(tone(&word)) { (word.replace('-', " ")) } }
}

pub fn job_badges(job: &JobView) -> Markup {
    html! {
        @if job.failing { (badge("failing")) " " }
        @if !job.failing || job.state.as_str() != "idle" { (badge(job.state)) }
        @if job.held { " " (badge("held")) }
    }
}

pub fn job_path(name: &str) -> String {
    format!("/jobs/{}", encoded(name))
}

pub fn job_link(name: &str) -> Markup {
    html! { a.name href=(job_path(name)) { (name) } }
}

pub fn run_path(id: &RunId) -> String {
    format!("/runs/{}", encoded(&id.0))
}

pub fn editor_path(name: &str) -> String {
    format!("/editor?job={}", encoded(name))
}

pub fn job_errors(errors: &[JobError]) -> Markup {
    html! { @for error in errors {
        p.notice { (error.message) @if !error.hosts.is_empty() { " (on " (error.hosts.join(", ")) ")" } }
    } }
}

/// How the last few runs ended, oldest first.
pub fn recent(endings: &[Status]) -> Markup {
    if endings.is_empty() {
        return dash();
    }
    let failed = endings.iter().filter(|status| **status == Status::Failed).count();
    let summary = format!("{failed} of the last {} failed", count(endings.len() as u64, "run"));
    html! { span.strip role="img" aria-label=(summary) title=(summary) { @for status in endings { i.(tone(status.as_str())) {} } } }
}

pub fn shard_grid(shards: &[Run]) -> Markup {
    html! { div.shards { @for run in shards {
        @let host = run.attempts.last().map(|attempt| format!(" on {}", attempt.host)).unwrap_or_default();
        @let label = format!("{}, {}{host}", shard(run), run.status);
        a.(tone(run.status.as_str())) href=(run_path(&run.id)) title=(label) aria-label=(label) { (run.shard) }
    } } }
}

pub fn dash() -> Markup {
    html! { span.faint { "–" } }
}

/// How long an attempt took, or has taken so far if it is still running.
pub fn took(attempt: &Attempt, now: Time) -> String {
    span(attempt.ended.unwrap_or(now).since(attempt.started))
}

/// On a phone each row becomes a card, in which the style sheet names a cell by its `data-label`.
pub fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<Markup>>, empty: &str) -> Markup {
    let mut rows = rows.into_iter().peekable();
    html! {
        @if rows.peek().is_none() { p.empty { (empty) } } @else {
            table {
                thead { tr { @for heading in headings { th scope="col" { (heading) } } } }
                tbody { @for row in rows { tr {
                    @for (cell, heading) in row.iter().zip(headings) { td data-label=(heading) { div { (cell) } } }
                } } }
            }
        }
    }
}

pub fn text(value: impl Display) -> Markup {
    html! { (value) }
}

pub fn button(target: &str, order: &str, label: &str) -> Markup {
    html! { form method="post" action=(target) { button name="order" value=(order) id=(format!("order-{order}")) { (label) } } }
}

/// The script puts the question before it sends the button's order.
pub fn asking(question: &str, button: Markup) -> Markup {
    html! { div data-question=(question) { (button) } }
}

pub fn undeploy_button(job: &str) -> Markup {
    asking("Remove this job from every host? Its history stays.", button(&job_path(job), "undeploy", "Undeploy"))
}

pub fn actions(actions: &[Action]) -> Markup {
    let row = |action: &Action| {
        let run = html! { @if let Some(run) = &action.run { a href=(run_path(run)) { code { (run) } } " " } };
        let detail = html! { (run) (action.detail.as_deref().unwrap_or_default()) };
        let job = if action.job.is_empty() { dash() } else { job_link(&action.job) };
        vec![instant(action.at), text(&action.action), job, detail, text(&action.origin)]
    };
    table(&["When", "Action", "Job", "Details", "From"], actions.iter().map(row), "No operator has acted yet.")
}
