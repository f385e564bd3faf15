//! The routes that ship jobs through the store.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wasmcron_catalog::{Compiled, Job, needs_handler, unpack};
use wasmcron_model::Time;

use super::Nothing;
use super::table::{Reply, whole};
use crate::control::{DeployRequest, Deployed, Deployment, MAX_JOB_FILE_BYTES, description};
use crate::web::Fault;
use crate::web::request::Call;

const PREVIEWED_SLOTS: usize = 5;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Files {
    /// TOML, as in a jobs directory.
    #[serde(default)]
    job_file: String,
    /// The `.wasm`, as Base64. Without it the job keeps the one that it has.
    handler: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct JobFile {
    job_file: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Preview {
    /// When it runs, in words, as far as the job file says.
    description: String,
    next: Vec<Time>,
}

fn refusal(problems: Vec<wasmcron_catalog::Problem>) -> Fault {
    Fault::invalid(problems.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))
}

pub async fn check(call: Call, JobFile { job_file }: JobFile) -> Reply<Preview> {
    let policy = wasmcron_catalog::preview(&call.subject, &job_file).map_err(refusal)?;
    let next = |after: &Time| policy.next_to_run(*after);
    let next = std::iter::successors(next(&jiff::Timestamp::now().into()), next).take(PREVIEWED_SLOTS).collect();
    whole(Preview { description: description(&policy), next })
}

pub async fn deploy(call: Call, Files { job_file, handler }: Files) -> Reply<Deployed> {
    if job_file.len() > MAX_JOB_FILE_BYTES {
        return Err(Fault::invalid(format!("job_file may have {MAX_JOB_FILE_BYTES} bytes")));
    }
    let (control, job) = (&call.control, call.subject.as_str());
    let handler = match handler {
        _ if !needs_handler(job, &job_file) => None,
        Some(text) => Some(
            BASE64_STANDARD
                .decode(text.replace(['\r', '\n'], ""))
                .map_err(|error| Fault::invalid(format!("handler is not Base64: {error}")))?,
        ),
        None => match control.releases(job).await?.current().and_then(|release| release.handler.clone()) {
            Some(file) => Some(control.download(&file).await?),
            None => None,
        },
    };
    let (handler, validated) = validate(&call, &job_file, handler).await?;
    let revision = &validated.definition.revision;
    whole(control.deploy(DeployRequest { job, revision, job_file: &job_file, handler: handler.as_deref() }).await?)
}

async fn validate(call: &Call, job_file: &str, handler: Option<Vec<u8>>) -> Result<(Option<Vec<u8>>, Job), Fault> {
    let (handlers, name, text) = (call.site.handlers.clone(), call.subject.clone(), job_file.to_owned());
    let validated = tokio::task::spawn_blocking(move || {
        let compile = |bytes: &Vec<u8>| handlers.compile(format!("{name}.wasm").as_ref(), bytes);
        let compiled: Option<Arc<Compiled>> =
            handler.as_ref().map(compile).transpose().map_err(|why| Fault::invalid(format!("handler: {why}")))?;
        Ok((handler, unpack(&name, &text, compiled.as_ref()).map_err(refusal)?))
    });
    validated.await.map_err(|_| Fault::invalid("handler: the compiler crashed on this file"))?
}

pub async fn deployment(call: Call, _: Nothing) -> Reply<Deployment> {
    call.require_full_token()?;
    whole(call.control.deployment(&call.subject).await?)
}

pub async fn rollback(call: Call, _: Nothing) -> Reply<Deployed> {
    whole(call.control.rollback(&call.subject).await?)
}

pub async fn undeploy(call: Call, _: Nothing) -> Reply<Deployed> {
    whole(call.control.undeploy(&call.subject).await?)
}
