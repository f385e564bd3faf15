//! Small pieces that several pages show.

use std::fmt::Display;

use maud::{Markup, html};
use wasmcron_model::{Attempt, RunId, Time};
use wasmcron_protocol::stored::Action;

use crate::control::JobView;
use crate::control::words::{second, span};
use crate::web::request::encoded;

/// The class that colours a status, an outcome, or the state of a job or a host.
pub fn tone(word: &str) -> &'static str {
    match word {
        "succeeded" | "live" => "good",
        "running" | "joining" => "busy",
        "failed" | "failing" | "broken" | "trapped" | "timeout" | "out-of-fuel" | "out-of-memory" => "bad",
        "lease-lost" | "handed-over" | "no-host" | "paused" | "held" | "stopping" | "expired" | "revoked" => "warn",
        _ => "quiet",
    }
}

pub fn badge(word: impl Display) -> Markup {
    let word = word.to_string();
    html! { span.badge.(tone(&word)) { (word.replace('-', " ")) } }
}

pub fn job_badges(job: &JobView) -> Markup {
    html! {
        @if job.is_failing() { (badge("failing")) " " }
        @if !job.is_failing() || job.state.as_str() != "idle" { (badge(job.state)) }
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

pub fn instant(at: Time) -> Markup {
    html! { time datetime=(at) { (jiff::Timestamp::from(at).strftime("%Y-%m-%d %H:%M:%S")) } }
}

/// `in 4m10s` or `12s ago`.
pub fn relative(at: Option<Time>, now: Time) -> Markup {
    let Some(at) = at else { return dash() };
    let away = std::time::Duration::from_secs(at.since(now).max(now.since(at)).as_secs());
    let away = if away.as_secs() < 10 { format!("{}s", away.as_secs()) } else { span(away) };
    html! { time datetime=(at) title=(second(at)) { @if at > now { "in " (away) } @else { (away) " ago" } } }
}

pub fn dash() -> Markup {
    html! { span.faint { "–" } }
}

/// So far, if it is still running.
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

pub fn actions(actions: &[Action]) -> Markup {
    let row = |action: &Action| {
        let run = html! { @if let Some(run) = &action.run { a href=(run_path(run)) { code { (run) } } " " } };
        let detail = html! { (run) (action.detail.as_deref().unwrap_or_default()) };
        let job = if action.job.is_empty() { dash() } else { job_link(&action.job) };
        vec![instant(action.at), text(&action.action), job, detail, text(&action.origin)]
    };
    table(&["When (UTC)", "Action", "Job", "Details", "From"], actions.iter().map(row), "No operator has acted yet.")
}
