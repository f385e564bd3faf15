//! Creating and editing a deployed job. The script checks the text as it is typed, and sends it to the API.

use maud::{Markup, html};
use serde::Deserialize;
use wasmcron_protocol::stored::{Release, Releases};

use super::parts::{badge, job_errors, job_link, job_path, table, undeploy_button};
use super::times::instant;
use super::{Page, layout};
use crate::control::{Error, NOT_DEPLOYED, Rollout};
use crate::web::request::Call;

const EXAMPLE: &str = "schedule = \"0 9 * * mon-fri\"\ntimezone = \"UTC\"\nretries = 3\n\n[webhook]\nurl = \"https://example.com/report\"\n";

#[derive(Deserialize)]
struct Query {
    job: Option<String>,
}

pub async fn page(call: Call) -> Page {
    call.require_full_token()?;
    let (control, job) = (&call.control, call.query::<Query>()?.job);
    let (mut known, mut verdict, mut releases) = (None, html! {}, html! {});
    if let Some(job) = &job {
        let kept = control.releases(job).await?;
        let current = kept.current().ok_or_else(|| Error::NotDeployed(job.clone()))?;
        verdict = rollout(job, current, control.rollout(job, current).await?);
        (known, releases) = (Some(control.deployment(job).await?), release_table(job, &kept));
    }
    let known = known.as_ref();
    let content = html! {
        div #heading .heading data-live {
            @if let Some(job) = &job { h1 { "Edit " (job_link(job)) } (undeploy_button(job)) } @else { h1 { "New job" } }
        }
        div.split {
            form #editor .card.fields data-replaces=(known.map_or(NOT_DEPLOYED, |known| &known.etag)) autocomplete="off" {
                label { "Name" input name="job" required maxlength="128" readonly[job.is_some()] value=[&job]; }
                // A text area drops a first line end.
                label { "Job file" textarea name="job_file" rows="12" spellcheck="false" { "\n" (known.map_or(EXAMPLE, |known| &known.job_file)) } }
                div #problem role="alert" {}
                div #rollout role="status" data-live { (verdict) }
                label {
                    @if known.is_some_and(|known| known.has_handler) { "Another handler" } @else { "Handler, unless the job file names other work" }
                    input type="file" name="handler" accept=".wasm";
                }
                div.links { button.primary { "Deploy" } button #forget-handler type="button" hidden { "Remove the chosen handler" } }
                noscript { p.notice { "The editor needs JavaScript. `wasmcron deploy` does the same." } }
            }
            section.card {
                h2 { "Next slots" }
                div #preview aria-live="polite" {}
                p.faint { "It goes to every host that runs with " code { "--deployed" } ", within that host's " code { "--allow-*" } " flags." }
            }
        }
        div #releases data-live { (releases) }
    };
    layout::page(&call, &job.as_ref().map_or("New job".to_owned(), |job| format!("Edit {job}")), content).await
}

fn rollout(job: &str, release: &Release, rollout: Rollout) -> Markup {
    html! { div data-etag=(release.etag()) { @match rollout {
        // The script follows this link once the release that it sent has been taken.
        Rollout::Taken => a #taken href=(job_path(job)) hidden {},
        Rollout::Refused(errors) => (job_errors(&errors)),
        Rollout::NoHost => p.notice.mild { "The job is deployed, but no live host runs with --deployed." },
        Rollout::Pending => p.notice.mild data-hurry { "The job is deployed. Waiting for the hosts to take it…" },
    } } }
}

fn release_table(job: &str, kept: &Releases) -> Markup {
    let current = kept.releases.len().saturating_sub(1);
    let row = |(index, Release { revision, at, .. }): (usize, &Release)| {
        let order = html! {
            @if index == current { (badge("current")) } @else {
                form method="post" action=(job_path(job)) {
                    input type="hidden" name="to" value=(revision);
                    button name="order" value="rollback" { @if index < current { "Roll back to " } @else { "Go forward to " } (revision) }
                }
            }
        };
        vec![html! { code { (revision) } }, instant(*at), order]
    };
    let rows = Vec::from_iter(kept.all().enumerate().map(row));
    html! { section.card { h2 { "Releases" } (table(&["Revision", "Deployed", "State"], rows.into_iter().rev(), "")) } }
}
