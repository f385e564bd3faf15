//! One run: its attempts, its result and its log.

use maud::{Markup, html};
use wasmcron_model::{Attempt, Run, Status, Time};
use wasmcron_protocol::stored::schedule_key;

use super::parts::{badge, button, dash, job_link, run_path, shard_grid, table, text, took};
use super::times::{Format, explanation, in_zone, instant, relative};
use super::{Page, layout, schedules};
use crate::control::words::{bytes, progress, shard};
use crate::control::{LogEvent, RunContext, RunView};
use crate::web::request::Call;

/// The last ones. A link leads to them all.
const MAX_LINES: usize = 2_000;

/// The query is a bookmark in the log, with which the script asks for the lines that it lacks.
pub async fn page(call: Call) -> Page {
    let control = &call.control;
    let RunView { run, input } = control.with_input(control.run(&call.subject).await?).await?;
    let (shards, now) = (control.shards(&run).await?, control.now().await?);
    let context = control.run_context(&run, shards.len()).await?;
    let (events, bookmark) = control.log_since(&run, call.query()?).await?;
    let hidden = events.len().saturating_sub(MAX_LINES);
    let content = html! {
        div #heading .heading data-live data-hurry[run.status == Status::Running || run.due.is_some_and(|due| due <= now)] {
            h1 {
                (job_link(&run.job)) span.faint { " / " } code { (run.id) } " "
                @if shards.len() > 1 { span.chip { (shard(&run)) } " " }
                @if context.is_cancelling { (badge("cancelling")) } @else { (badge(run.status)) }
            }
            @if call.may_act { (buttons(&run, &shards, &context)) }
        }
        div #facts data-live {
            @if let Some(text) = &context.explanation { p #why .card {
                (explanation(text))
                @if context.is_cancelling { " It is cancelled as soon as its host has stopped it, or has been given up for dead." }
            } }
            (facts(&run, &context, now))
            @if let Some(result) = &run.result { section.card { h2 { "Result" } pre { "\n" (result) } } }
            @if shards.len() > 1 { section.card { div.heading { h2 { "Shards" } (tally(&shards)) } (shard_grid(&shards)) } }
            section.card {
                h2 { "Attempts" }
                (table(&["#", "Outcome", "Host", "Started", "Took", "Fuel", "Memory", "Error"], run.attempts.iter().map(|attempt| row(attempt, now)), "No attempt has started."))
            }
        }
        div #input data-live { @if let Some(input) = input { section.card { h2 { "Input" } pre.log tabindex="0" { "\n" (input) } } } }
        section.card {
            div.heading {
                h2 { "Log" }
                span #log-is-cut .faint hidden[hidden == 0] { "Only the last " (MAX_LINES) " lines are shown." }
                a href={ "/api/v1" (run_path(&run.id)) "/logs" } { "All as JSON" }
            }
            div #log .log role="log" tabindex="0" aria-label="Log" data-max-lines=(MAX_LINES) data-bookmark=[serde_urlencoded::to_string(&bookmark).ok()] {
                @for event in &events[hidden..] { (line(event)) }
            }
        }
    };
    layout::page(&call, &format!("{} {}", run.job, run.id), content).await
}

fn buttons(run: &Run, shards: &[Run], context: &RunContext) -> Markup {
    let path = run_path(&run.id);
    let may_cancel = run.status.is_open() && !context.is_cancelling;
    let may_retry = |run: &Run| matches!(run.status, Status::Failed | Status::Cancelled);
    let others = || shards.iter().filter(|other| other.id != run.id);
    html! { @if shards.len() > 1 {
        @if may_cancel { (button(&path, "cancel-shard", &format!("Cancel shard {}", run.shard))) }
        @if others().any(|other| other.status.is_open()) { (button(&path, "cancel", "Cancel all shards")) }
        @if may_retry(run) { (button(&path, "retry", &format!("Retry shard {}", run.shard))) }
        @if others().any(may_retry) { (button(&path, "retry-shards", "Retry failed and cancelled shards")) }
    } @else {
        @if may_cancel { (button(&path, "cancel", "Cancel")) }
        @if may_retry(run) { (button(&path, "retry", "Retry")) }
    } }
}

/// `2 running, 1 cancelled`.
fn tally(shards: &[Run]) -> Markup {
    let counts = Status::ALL.iter().map(|status| (shards.iter().filter(|run| run.status == *status).count(), status));
    let counts = counts.filter(|(count, _)| *count > 0).map(|(count, status)| format!("{count} {status}"));
    html! { span.faint { (Vec::from_iter(counts).join(", ")) } }
}

fn facts(run: &Run, context: &RunContext, now: Time) -> Markup {
    let last = run.attempts.last();
    html! { dl.card.facts {
        div { dt { "Slot" } dd { (instant(run.slot)) (in_zone(run.slot, context.timezone.as_deref())) } }
        @if run.count > 1 { div { dt { "Last of " (run.count) " slots" } dd { (instant(run.last_slot)) } } }
        div { dt { "Asked for by" } dd { (run.origin) } }
        @if let Some(key) = &run.key { div { dt { "Key" } dd {
            @if schedule_key(run).is_some() { a href=(schedules::path(&run.job, key)) { (key) } } @else { (key) }
        } } }
        @if let Some(group) = &run.group { div { dt { "Group" } dd { (group) } } }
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

fn line(event: &LogEvent) -> Markup {
    let (at, level, text) = match event {
        LogEvent::Start { at, attempt, host, .. } => (at, "start", format!("attempt {attempt} on {host}")),
        LogEvent::Line { at, level, text, .. } => (at, level.as_str(), text.clone()),
        LogEvent::End(end) => {
            let error = end.details.error.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
            (&end.at, "end", format!("{}{error}", end.details.outcome))
        }
    };
    html! { p data-level=(level) { (Format::Milliseconds.show(*at)) b { (level) } span { (text) } } }
}
