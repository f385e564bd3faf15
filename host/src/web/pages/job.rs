//! One job: how it stands, how long it takes, and its history.

use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};
use wasmcron_model::Time;

use super::parts::{actions, badge, button, editor_path, job_badges, job_errors, job_link, job_path, undeploy_button};
use super::times::{coming, relative};
use super::{history, layout, monitor, schedules};
use crate::control::words::labels;
use crate::control::{JobState, JobView};
use crate::web::Fault;
use crate::web::request::Call;

pub async fn page(call: Call) -> Result<Response, Fault> {
    let (control, name) = (&call.control, call.subject.as_str());
    // The page of a job whose releases are damaged can still be shown.
    let is_deployed = async || control.releases(name).await.is_ok_and(|releases| releases.current().is_some());
    let job = match control.job_view(name).await {
        Err(error) if error.is_not_found() => {
            return match control.renamed_to(name).await? {
                Some(new) => Ok(Redirect::to(&job_path(&new)).into_response()),
                // Until a host takes a deployed job, the editor is its only page.
                None if call.may_act && is_deployed().await => Ok(Redirect::to(&editor_path(name)).into_response()),
                None => Err(error.into()),
            };
        }
        job => job?,
    };
    let (now, is_deployed, is_broken) = (control.now().await?, is_deployed().await, job.state == JobState::Broken);
    let (done, unknown) = (control.actions(Some(name), None, 10).await?, control.unknown_upstream(&job.after).await?);
    let history = history::Subject { job: name, key: None, zone: job.timezone.as_deref() };
    let content = html! {
        div #heading .heading data-live {
            h1 { (name) " " (job_badges(&job)) }
            @if call.may_act {
                @if is_deployed { a.button href=(editor_path(name)) { "Edit" } }
                @if is_deployed && !job.errors.is_empty() { (undeploy_button(name)) }
                @if !is_broken { (buttons(&job, name)) }
            }
        }
        div #facts data-live {
            (job_errors(&job.errors))
            @for error in unknown { p.notice { "after: " (error) } }
            @if !is_broken { (facts(&job, name, now, call.may_act)) }
            @if job.monitor { (monitor::ping_address(&call).await?) }
        }
        @if !is_broken {
            @if call.may_act && !job.monitor { (trigger_form(name)) }
            (history::section(&call, history, now).await?)
        }
        div #actions data-live { @if !done.is_empty() { section.card { h2 { "Operator actions" } (actions(&done)) } } }
    };
    Ok(layout::page(&call, name, content).await?.into_response())
}

fn buttons(job: &JobView, name: &str) -> Markup {
    let path = job_path(name);
    html! {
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
            p.notice role="alert" hidden {}
            button.primary name="order" value="trigger" { "Run" }
        }
    } }
}

fn facts(job: &JobView, name: &str, now: Time, may_act: bool) -> Markup {
    let links = |names: &[String]| html! { @for name in names { (job_link(name)) " " } };
    let next = job.next.filter(|_| job.state != JobState::Paused);
    html! { dl.card.facts {
        div.wide { dt { "Schedule" } dd { (job.description.as_deref().unwrap_or_default()) @if let Some(schedule) = &job.schedule { " " code.chip { (schedule) } } } }
        div { dt { "Next" } dd { (coming(next, now, job.timezone.as_deref())) } }
        div { dt { "Last success" } dd { (relative(job.last_success, now)) } }
        div { dt { "Open runs" } dd { (job.running) " running, " (job.waiting) " waiting" } }
        div { dt { "Hosts" } dd { @if job.hosts.is_empty() { (badge("no-host")) } @else { (job.hosts.join(", ")) } } }
        div { dt { "Revision" } dd { code { (job.revision.as_deref().unwrap_or_default()) } } }
        @if !job.labels.is_empty() { div { dt { "Needs labels" } dd { (labels(&job.labels)) } } }
        @if !job.after.is_empty() { div { dt { "Runs after" } dd { (links(&job.after)) } } }
        @if !job.dependents.is_empty() { div { dt { "Runs before" } dd { (links(&job.dependents)) } } }
        @for standby in &job.standby { div { dt { "Standing by" } dd { (standby.host) " with " code { (standby.revision) } } } }
        div.wide { dt.skip { "More" } dd.links {
            @if !job.monitor { a href=(schedules::list_path(name)) { "Keyed schedules" } }
            @if may_act { a href={ (job_path(name)) "/rename" } { "Rename…" } a href={ (job_path(name)) "/delete" } { "Delete…" } }
        } }
    } }
}
