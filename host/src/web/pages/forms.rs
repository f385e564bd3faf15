//! The orders for a job and for a run. Each leads to the page that shows what it did.

use axum::response::Redirect;
use serde::Deserialize;
use wasmcron_protocol::client::{Brake, NewRun};

use super::parts::{job_path, run_path};
use crate::control::Error;
use crate::web::Fault;
use crate::web::request::Call;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Form {
    order: String,
    input: String,
    /// A revision to roll back to, or a new name.
    to: String,
    merge: bool,
}

/// Browsers send every line end as CRLF.
pub fn line_feeds(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

pub async fn for_job(call: Call) -> Result<Redirect, Fault> {
    let (Form { order, input, to, merge }, control, job) = (call.form()?, &call.control, call.subject.as_str());
    let (here, home) = (job_path(job), "/".to_owned());
    let next = match order.as_str() {
        "trigger" => {
            let input = Some(line_feeds(&input)).filter(|input| !input.is_empty());
            run_path(control.trigger(job, NewRun { input, ..control.new_run() }).await?.run.id())
        }
        "pause" => control.set_brake(job, Brake::Pause).await.map(|_| here)?,
        "hold" => control.set_brake(job, Brake::Hold).await.map(|_| here)?,
        "resume" => control.set_brake(job, Brake::Resume).await.map(|_| here)?,
        "rollback" => control.rollback_to(job, &to).await.map(|_| here)?,
        "undeploy" => control.undeploy(job).await.map(|_| home)?,
        "delete" => control.delete(job).await.map(|_| home)?,
        "undeploy-and-delete" => {
            // An earlier try may have come as far as undeploying.
            if control.releases(job).await?.current().is_some() {
                control.undeploy(job).await?;
            }
            control.delete(job).await.map(|_| home)?
        }
        "rename" => match control.rename(job, to.trim(), merge).await {
            Err(error @ Error::WouldMerge { .. }) => {
                Err(Error::Conflict(format!("{error}; tick the box to go ahead")))?
            }
            renamed => job_path(&renamed?.job),
        },
        _ => return Err(Fault::invalid("a job takes no such command")),
    };
    Ok(Redirect::to(&next))
}

pub async fn for_run(call: Call) -> Result<Redirect, Fault> {
    let (control, run) = (&call.control, call.control.run(&call.subject).await?.id);
    match call.form::<Form>()?.order.as_str() {
        // A run that was whole when its page was made may have become shards since.
        "cancel" => drop(control.cancel_shards(&run.0).await?),
        "cancel-shard" => drop(control.cancel(&run.0).await?),
        "retry" => drop(control.retry(&run.0).await?),
        "retry-shards" => drop(control.retry_shards(&run.0).await?),
        _ => return Err(Fault::invalid("a run takes no such command")),
    }
    Ok(Redirect::to(&run_path(&run)))
}
