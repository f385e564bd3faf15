//! The dashboard's buttons. Each leads to the page that shows what it did.

use axum::response::Redirect;
use serde::Deserialize;
use wasmcron_protocol::client::{Brake, NewRun};

use super::parts::{job_path, run_path};
use crate::web::Fault;
use crate::web::request::Call;

#[derive(Deserialize)]
struct Form {
    order: String,
    input: Option<String>,
}

pub async fn for_job(call: Call) -> Result<Redirect, Fault> {
    let (Form { order, input }, control, job) = (call.form()?, &call.control, call.subject.as_str());
    match order.as_str() {
        "trigger" => {
            // Browsers send every line end as CRLF.
            let input = input.filter(|input| !input.is_empty()).map(|input| input.replace("\r\n", "\n"));
            let triggered = control.trigger(job, NewRun { input, ..control.new_run() }).await?;
            return Ok(Redirect::to(&run_path(triggered.run.id())));
        }
        "pause" => drop(control.set_brake(job, Brake::Pause).await?),
        "hold" => drop(control.set_brake(job, Brake::Hold).await?),
        "resume" => drop(control.set_brake(job, Brake::Resume).await?),
        "rollback" => drop(control.rollback(job).await?),
        "undeploy" => return Ok(control.undeploy(job).await.map(|_| Redirect::to("/"))?),
        _ => return Err(Fault::invalid("a job takes no such command")),
    }
    Ok(Redirect::to(&job_path(job)))
}

pub async fn for_run(call: Call) -> Result<Redirect, Fault> {
    let run = match call.form::<Form>()?.order.as_str() {
        "cancel" => call.control.cancel(&call.subject).await?,
        "retry" => call.control.retry(&call.subject).await?,
        _ => return Err(Fault::invalid("a run takes no such command")),
    };
    Ok(Redirect::to(&run_path(&run.id)))
}
