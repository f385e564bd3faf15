//! The routes that ship jobs through the store.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wasmcron_catalog::{Compiled, needs_handler, preview, unpack};
use wasmcron_model::Time;
use wasmcron_protocol::stored::Blob;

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
    /// The `etag` that the job must still have, or `none` if it must not be deployed yet.
    replaces: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Draft {
    job_file: String,
    /// The `.wasm`, as Base64. Without it the job's deployed handler counts, if it has one.
    handler: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Target {
    /// The revision of a release that is kept. With it, no release is dropped.
    to: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Preview {
    /// When it runs, in words.
    description: String,
    timezone: Option<String>,
    next: Vec<Time>,
    /// What would keep the job from running, although it can be deployed.
    warnings: Vec<String>,
}

fn refusal(problems: Vec<wasmcron_catalog::Problem>) -> Fault {
    Fault::invalid(problems.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))
}

pub async fn check(call: Call, Draft { job_file, handler }: Draft) -> Reply<Preview> {
    let (control, job) = (&call.control, call.subject.as_str());
    let compiled = match choose_handler(&call, &job_file, handler).await? {
        Some(Handler::Deployed(file)) => match call.site.handlers.get(file.digest()) {
            Some(compiled) => Some(compiled),
            None => Some(compile(&call, control.download(&file).await?).await?.1),
        },
        Some(Handler::Sent(bytes)) => Some(compile(&call, bytes).await?.1),
        None => None,
    };
    let policy = preview(job, &job_file, &call.site.defaults.current(), compiled.as_ref()).map_err(refusal)?;
    let next = |after: &Time| policy.next_to_run(*after);
    let next = std::iter::successors(next(&jiff::Timestamp::now().into()), next).take(PREVIEWED_SLOTS).collect();
    let unknown = control.unknown_upstream(&policy.after).await?;
    whole(Preview {
        description: description(&policy),
        timezone: policy.schedule.as_ref().map(|schedule| schedule.timezone().to_owned()),
        next,
        warnings: unknown.iter().map(|error| format!("{job}.toml: after: {error}")).collect(),
    })
}

pub async fn deploy(call: Call, Files { job_file, handler, replaces }: Files) -> Reply<Deployed> {
    let (control, job) = (&call.control, call.subject.as_str());
    let (handler, compiled) = match choose_handler(&call, &job_file, handler).await? {
        Some(Handler::Deployed(file)) => Some(compile(&call, control.download(&file).await?).await?),
        Some(Handler::Sent(bytes)) => Some(compile(&call, bytes).await?),
        None => None,
    }
    .unzip();
    let defaults = call.site.defaults.current();
    let revision = &unpack(job, &job_file, &defaults, compiled.as_ref()).map_err(refusal)?.definition.revision;
    let (handler, replaces) = (handler.as_deref(), replaces.as_deref());
    whole(control.deploy(DeployRequest { job, revision, job_file: &job_file, handler, replaces }).await?)
}

enum Handler {
    Sent(Vec<u8>),
    Deployed(Blob),
}

/// The handler that goes with this job file, if it runs one.
async fn choose_handler(call: &Call, job_file: &str, sent: Option<String>) -> Result<Option<Handler>, Fault> {
    if job_file.len() > MAX_JOB_FILE_BYTES {
        return Err(Fault::invalid(format!("job_file may have {MAX_JOB_FILE_BYTES} bytes")));
    }
    let job = call.subject.as_str();
    match (needs_handler(job, job_file), sent) {
        (false, None) => Ok(None),
        (false, Some(_)) => {
            preview(job, job_file, &call.site.defaults.current(), None).map_err(refusal)?;
            Err(Fault::invalid(
                "handler: it would never run, since the job file has a command, [webhook], [sql] or [monitor]; \
                 remove that, or send no handler",
            ))
        }
        (true, Some(text)) => match BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")) {
            Ok(bytes) if bytes.is_empty() => Err(Fault::invalid("handler: the file is empty; build it again")),
            Ok(bytes) => Ok(Some(Handler::Sent(bytes))),
            Err(error) => Err(Fault::invalid(format!("handler is not Base64: {error}"))),
        },
        (true, None) => {
            Ok(call.control.releases(job).await?.current().and_then(|it| it.handler.clone()).map(Handler::Deployed))
        }
    }
}

/// Gives the bytes back.
async fn compile(call: &Call, bytes: Vec<u8>) -> Result<(Vec<u8>, Arc<Compiled>), Fault> {
    let (handlers, file) = (call.site.handlers.clone(), format!("{}.wasm", call.subject));
    let compiled = tokio::task::spawn_blocking(move || handlers.compile(file.as_ref(), &bytes).map(|it| (bytes, it)));
    let compiled = compiled.await.unwrap_or_else(|_| Err("the compiler crashed on this file".to_owned()));
    compiled.map_err(|why| Fault::invalid(format!("handler: {why}")))
}

pub async fn deployment(call: Call, _: Nothing) -> Reply<Deployment> {
    call.require_full_token()?;
    whole(call.control.deployment(&call.subject).await?)
}

pub async fn rollback(call: Call, Target { to }: Target) -> Reply<Deployed> {
    whole(match to {
        Some(revision) => call.control.rollback_to(&call.subject, &revision).await?,
        None => call.control.rollback(&call.subject).await?,
    })
}

pub async fn undeploy(call: Call, _: Nothing) -> Reply<Deployed> {
    whole(call.control.undeploy(&call.subject).await?)
}
