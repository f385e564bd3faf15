//! One run: its attempts, its result and its log.

use maud::{Markup, html};
use wasmcron_model::{Attempt, Run, Status, Time};

use super::job::shard_grid;
use super::parts::{badge, button, dash, instant, job_link, relative, run_path, table, text, took};
use super::{Page, layout};
use crate::control::LogEvent;
use crate::control::words::{bytes, count, progress};
use crate::web::request::Call;

/// The last ones. A link leads to them all.
const MAX_LINES: usize = 2_000;

pub async fn page(call: Call) -> Page {
    let control = &call.control;
    let (run, now) = (control.run(&call.subject).await?, control.now().await?);
    let (shards, path) = (control.shards(&run).await?, run_path(&run.id));
    // The script follows the log by itself, so it asks for the page without it.
    let events =
        if call.uri.query() == Some("live") { Vec::new() } else { control.logs(&run.id.0).await?.read().await? };
    let hidden = events.len().saturating_sub(MAX_LINES);
    let stream = run.status.is_open().then(|| format!("/api/v1{path}/logs/stream?skip={}", events.len()));
    let content = html! {
        div #heading .heading data-live {
            h1 { (job_link(&run.job)) span.faint { " / " } code { (run.id) } " " (badge(run.status)) }
            @if call.may_act && run.status.is_open() { (button(&path, "cancel", "Cancel")) }
            @if call.may_act && matches!(run.status, Status::Failed | Status::Cancelled) { (button(&path, "retry", "Retry")) }
        }
        div #facts data-live {
            (facts(&run, now))
            @if let Some(result) = &run.result { section.card { h2 { "Result" } pre { (result) } } }
            @if shards.len() > 1 { section.card { h2 { "Shards" } (shard_grid(&shards)) } }
            section.card {
                h2 { "Attempts" }
                (table(&["#", "Outcome", "Host", "Started (UTC)", "Took", "Fuel", "Memory", "Error"], run.attempts.iter().map(|attempt| row(attempt, now)), "No attempt has started."))
            }
        }
        section.card {
            div.heading {
                h2 { "Log" }
                a href=(format!("/api/v1{path}/logs")) { @if hidden > 0 { (count(hidden as u64, "earlier line")) } @else { "JSON" } }
            }
            div #log .log role="log" tabindex="0" aria-label="Log" data-stream=[stream] { @for event in &events[hidden..] { (line(event)) } }
        }
    };
    layout::page(&call, &format!("{} {}", run.job, run.id), content).await
}

fn facts(run: &Run, now: Time) -> Markup {
    let last = run.attempts.last();
    html! { dl.card.facts {
        div { dt { "Slot (UTC)" } dd { (instant(run.slot)) } }
        @if run.count > 1 { div { dt { "Last of " (run.count) " slots" } dd { (instant(run.last_slot)) } } }
        div { dt { "Asked for by" } dd { (run.origin) } }
        @if let Some(reason) = run.reason { div { dt { "Skipped for" } dd { (reason) } } }
        @if run.due.is_some() { div { dt { "Due" } dd { (relative(run.due, now)) } } }
        @if run.ended.is_some() { div { dt { "Ended" } dd { (relative(run.ended, now)) } } }
        @if let Some(attempt) = last {
            div { dt { "Revision" } dd { code { (attempt.revision) } } }
            div { dt { "Fence" } dd { code { (attempt.fence) } } }
            @if let Some(parameter) = &attempt.parameter { div { dt { "Parameter" } dd { (parameter) } } }
            @if let Some(done) = attempt.progress { div { dt { "Progress" } dd {
                @if let Some(total) = done.total { progress max=(total) value=(done.done.saturating_add(done.failed)) {} " " }
                (progress(done))
            } } }
        }
    } }
}

fn row(attempt: &Attempt, now: Time) -> Vec<Markup> {
    let cost = |value: String| if attempt.fuel > 0 { text(value) } else { dash() };
    vec![
        text(attempt.number),
        badge(attempt.outcome),
        text(&attempt.host),
        instant(attempt.started),
        text(took(attempt, now)),
        cost(attempt.fuel.to_string()),
        cost(bytes(attempt.memory)),
        html! { span.error { (attempt.error.as_deref().unwrap_or_default()) } },
    ]
}

/// The script makes the same of the events that follow.
fn line(event: &LogEvent) -> Markup {
    let (at, level, text) = match event {
        LogEvent::Start { at, attempt, host, .. } => (at, "start", format!("attempt {attempt} on {host}")),
        LogEvent::Line { at, level, text, .. } => (at, level.as_str(), text.clone()),
        LogEvent::End(end) => {
            let error = end.details.error.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
            (&end.at, "end", format!("{}{error}", end.details.outcome))
        }
    };
    html! { p data-level=(level) { time { (jiff::Timestamp::from(*at).strftime("%H:%M:%S%.3f")) } b { (level) } span { (text) } } }
}
