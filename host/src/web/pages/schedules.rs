//! A job's keyed schedules: the list, and one of them. A key goes in the query, since a path cannot hold `..`.

use axum::response::Redirect;
use maud::{Markup, html};
use serde::Deserialize;
use sha2::{Digest, Sha256};
use wasmcron_model::Time;
use wasmcron_protocol::client::ScheduleChange;

use super::forms::line_feeds;
use super::parts::{asking, badge, button, job_link, job_path, recent, table};
use super::times::{coming, relative};
use super::{Page, history, layout};
use crate::control::{Error, ScheduleView};
use crate::web::Fault;
use crate::web::request::{Call, encoded};

const ROWS: usize = 50;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Query {
    key: String,
    prefix: String,
    after: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Form {
    order: String,
    key: Option<String>,
    schedule: String,
    timezone: String,
    input: String,
    /// The [`etag`] of the schedule that was edited, or empty for a new one.
    replaces: String,
}

pub fn list_path(job: &str) -> String {
    format!("{}/schedules", job_path(job))
}

pub fn path(job: &str, key: &str) -> String {
    format!("{}/schedule?key={}", job_path(job), encoded(key))
}

pub async fn list(call: Call) -> Page {
    let (control, job, query) = (&call.control, call.subject.as_str(), call.query::<Query>()?);
    let schedules = control.schedules(job, &query.prefix, query.after.as_deref(), ROWS + 1).await?;
    let now = control.now().await?;
    let empty = if query.prefix.is_empty() { "This job has no keyed schedules." } else { "No key starts like that." };
    let headings = ["Key", "State", "Schedule", "Next", "Recent runs", "Last success"];
    let content = html! {
        div.heading {
            h1 { (job_link(job)) span.faint { " / " } "Schedules" }
            form role="search" action=(list_path(job)) {
                input #search type="search" name="prefix" value=(query.prefix) placeholder="Keys that start with  ( / )" aria-label="Keys that start with";
            }
        }
        @if call.may_act { details.card { summary { "New schedule" } (form(&path(job, ""), None)) } }
        section #schedules .card data-live {
            (table(&headings, schedules.iter().take(ROWS).map(|schedule| row(schedule, now)), empty))
            @if schedules.len() > ROWS {
                nav.pager aria-label="Pages" { a rel="next" href=(call.with("after", &schedules[ROWS - 1].key)) { "Next →" } }
            }
        }
    };
    layout::page(&call, &format!("Schedules of {job}"), content).await
}

fn row(it: &ScheduleView, now: Time) -> Vec<Markup> {
    vec![
        html! { a.name href=(path(&it.job, &it.key)) { (it.key) } },
        state(it),
        html! { span title=(it.schedule) { (it.description) } },
        relative(it.next.filter(|_| !it.paused), now),
        recent(&it.recent),
        relative(it.last_success, now),
    ]
}

fn state(it: &ScheduleView) -> Markup {
    badge(match () {
        () if it.paused => "paused",
        () if !it.hosted => "no-host",
        () if it.failing => "failing",
        () if it.running > 0 => "running",
        () if it.waiting > 0 => "waiting",
        () => "idle",
    })
}

pub async fn page(call: Call) -> Page {
    let (control, job, key) = (&call.control, call.subject.as_str(), call.query::<Query>()?.key);
    let (it, now, path) = (control.schedule(job, &key).await?, control.now().await?, path(job, &key));
    let zone = Some(it.timezone.as_str());
    let history = history::Subject { job, key: Some(&key), zone };
    let content = html! {
        div #heading .heading data-live {
            h1 { (job_link(job)) span.faint { " / " } a href=(list_path(job)) { "Schedules" } span.faint { " / " } (key) " " (state(&it)) }
            @if call.may_act {
                @if it.paused { (button(&path, "resume", "Resume")) } @else { (button(&path, "pause", "Pause")) }
                (asking("Delete this schedule? Its past runs stay.", button(&path, "delete", "Delete")))
            }
        }
        dl #facts .card.facts data-live {
            div.wide { dt { "Schedule" } dd { (it.description) " " code.chip { (it.schedule) } } }
            div { dt { "Next" } dd { (coming(it.next.filter(|_| !it.paused), now, zone)) } }
            div { dt { "Last success" } dd { (relative(it.last_success, now)) } }
            div { dt { "Open runs" } dd { (it.running) " running, " (it.waiting) " waiting" } }
            @if let Some(input) = &it.input { div.wide { dt { "Input" } dd { pre { "\n" (input) } } } }
        }
        @if call.may_act { details.card { summary { "Edit" } (form(&path, Some(&it))) } }
        (history::section(&call, history, now).await?)
    };
    layout::page(&call, &format!("{job} for {key}"), content).await
}

fn form(target: &str, known: Option<&ScheduleView>) -> Markup {
    html! { form.fields method="post" action=(target) {
        @if let Some(known) = known {
            input type="hidden" name="replaces" value=(etag(known));
        } @else {
            label { "Key" input name="key" required maxlength="256"; }
        }
        label { "Schedule" input name="schedule" required placeholder="0 9 * * mon-fri" value=[known.map(|it| &it.schedule)]; }
        label { "Time zone" input name="timezone" placeholder="UTC" value=[known.map(|it| &it.timezone)]; }
        // A text area drops a first line end.
        label { "Input" textarea name="input" rows="3" spellcheck="false" { "\n" (known.and_then(|it| it.input.as_deref()).unwrap_or_default()) } }
        p.notice role="alert" hidden {}
        button.primary name="order" value="set" { "Save" }
    } }
}

/// Stands for all that the form can change.
fn etag(it: &ScheduleView) -> String {
    format!("{:x}", Sha256::digest(format!("{:?}", (&it.schedule, &it.timezone, &it.input))))
}

pub async fn order(call: Call) -> Result<Redirect, Fault> {
    let (form, job) = (call.form::<Form>()?, call.subject.as_str());
    let key = form.key.clone().unwrap_or(call.query::<Query>()?.key);
    let (change, next) = match form.order.as_str() {
        "set" => (edit(&call, &key, form).await?, path(job, &key)),
        "pause" => (ScheduleChange::pause(&key), path(job, &key)),
        "resume" => (ScheduleChange::resume(&key), path(job, &key)),
        "delete" => (ScheduleChange::delete(&key), list_path(job)),
        _ => return Err(Fault::invalid("a schedule takes no such command")),
    };
    call.control.change_schedule(job, change.map_err(Fault::invalid)?).await?;
    Ok(Redirect::to(&next))
}

/// Refuses a form that was filled in before the schedule became what it is now.
async fn edit(call: &Call, key: &str, form: Form) -> Result<Result<ScheduleChange, String>, Error> {
    let found = match call.control.schedule(&call.subject, key).await {
        Err(Error::NoSuchSchedule { .. }) => None,
        found => Some(found?),
    };
    if found.as_ref().map(etag).unwrap_or_default() != form.replaces {
        return Err(Error::Conflict(match form.replaces.as_str() {
            "" => format!("the key {key:?} has a schedule already; edit that, or choose another key"),
            _ => "this schedule was changed or deleted since you opened the page; reload it first".to_owned(),
        }));
    }
    // A text area cannot keep line ends apart, so an input that was not edited stays as it is.
    let typed = line_feeds(&form.input);
    let kept = found.and_then(|it| it.input).filter(|input| line_feeds(input) == typed);
    let input = kept.or(Some(typed).filter(|typed| !typed.is_empty()));
    Ok(ScheduleChange::set(key, &form.schedule, Some(form.timezone.trim()).filter(|zone| !zone.is_empty()), input))
}
