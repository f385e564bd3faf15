//! The pages that ask before a job is renamed or deleted.

use maud::{Markup, html};

use super::parts::{job_link, job_path};
use super::{Page, layout};
use crate::control::JobView;
use crate::web::request::Call;

pub async fn rename(call: Call) -> Page {
    let (name, job, is_deployed) = read(&call).await?;
    let content = html! {
        div.heading { h1 { "Rename " (job_link(name)) } }
        form.card.fields method="post" action=(job_path(name)) {
            p { "The job keeps its history, state, schedules and waiting runs. Attempts that are at work end first." }
            @if !is_deployed && !job.hosts.is_empty() {
                p.notice.mild { "Its files on " (job.hosts.join(", ")) " will no longer run. Give them the new name too." }
            }
            (dependents(&job, "Change `after` to the new name in "))
            label { "New name" input name="to" required maxlength="128"; }
            label.choice { input type="checkbox" name="merge" value="true"; "If another job has that name, merge the two" }
            p.notice role="alert" hidden {}
            button.primary name="order" value="rename" { "Rename" }
        }
    };
    layout::page(&call, &format!("Rename {name}"), content).await
}

pub async fn delete(call: Call) -> Page {
    let (name, job, is_deployed) = read(&call).await?;
    let content = html! {
        div.heading { h1 { "Delete " (job_link(name)) } }
        form.card.fields method="post" action=(job_path(name)) {
            p { "This deletes the job with its history, logs, state, schedules and waiting runs. It cannot be undone." }
            @if !is_deployed && !job.hosts.is_empty() {
                p.notice.mild { "First remove its files from " (job.hosts.join(", ")) ", or it would be created again." }
            }
            (dependents(&job, "These jobs will wait until their `after` is changed: "))
            p.notice role="alert" hidden {}
            @if is_deployed {
                button.danger name="order" value="undeploy-and-delete" { "Undeploy and delete for good" }
            } @else {
                button.danger name="order" value="delete" { "Delete for good" }
            }
        }
    };
    layout::page(&call, &format!("Delete {name}"), content).await
}

/// The job's name, the job, and whether it is deployed.
async fn read(call: &Call) -> Result<(&str, JobView, bool), crate::web::Fault> {
    call.require_right_to_act()?;
    let (control, name) = (&call.control, call.subject.as_str());
    Ok((name, control.job_view(name).await?, control.releases(name).await?.current().is_some()))
}

fn dependents(job: &JobView, advice: &str) -> Markup {
    html! { @if !job.dependents.is_empty() {
        p.notice.mild { (advice) @for name in &job.dependents { (job_link(name)) " " } }
    } }
}
