//! Creating and editing a deployed job. The script checks the text as it is typed, and sends it to the API.

use maud::html;
use serde::Deserialize;

use super::parts::{button, job_path};
use super::{Page, layout};
use crate::web::request::Call;

const EXAMPLE: &str = "schedule = \"0 9 * * mon-fri\"\ntimezone = \"UTC\"\nretries = 3\n\n[webhook]\nurl = \"https://example.com/report\"\n";

#[derive(Deserialize)]
struct Query {
    job: Option<String>,
}

pub async fn page(call: Call) -> Page {
    call.require_full_token()?;
    let known = match call.query::<Query>()?.job {
        Some(job) => Some(call.control.deployment(&job).await?),
        None => None,
    };
    let title = known.as_ref().map_or("New job".to_owned(), |known| format!("Edit {}", known.job));
    let content = html! {
        div.heading {
            h1 { (title) }
            @if let Some(known) = &known {
                @if let Some(earlier) = known.earlier.first() { (button(&job_path(&known.job), "rollback", &format!("Roll back to {earlier}"))) }
                (button(&job_path(&known.job), "undeploy", "Undeploy"))
            }
        }
        div.split {
            form #editor .card.fields {
                label { "Name" input name="job" required maxlength="128" readonly[known.is_some()] value=[known.as_ref().map(|known| &known.job)]; }
                // A text area drops a first line end.
                label { "Job file" textarea name="job_file" rows="16" spellcheck="false" { "\n" (known.as_ref().map_or(EXAMPLE, |known| &known.job_file)) } }
                label {
                    @if known.as_ref().is_some_and(|known| known.has_handler) { "Another handler" } @else { "Handler, unless the job file names other work" }
                    input type="file" name="handler" accept=".wasm";
                }
                button.primary { "Deploy" }
                noscript { p.notice { "The editor needs JavaScript. `wasmcron deploy` does the same." } }
            }
            section.card {
                h2 { "Next slots" }
                div #preview aria-live="polite" {}
                p.faint { "It goes to every host that runs with " code { "--deployed" } ", within that host's " code { "--allow-*" } " flags." }
            }
        }
    };
    layout::page(&call, &title, content).await
}
