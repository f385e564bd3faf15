//! One call to a job's URL.

use std::sync::Arc;
use std::time::Duration;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::json;
use wasmcron_http::{Call, HeaderMap, Method, SigningKeys, Timeouts};

use super::failed;
use crate::run::{Ending, Scene};
use crate::{Context, Level, Retry, Secrets, Text, Webhook};

/// However long the receiver asks for.
const LONGEST_WAIT: Duration = Duration::from_secs(86_400);

pub(crate) async fn run(scene: &mut Scene<'_>, webhook: &Arc<Webhook>) -> Ending {
    let (source, wanted) = (scene.shared.secrets.clone(), webhook.clone());
    let read = tokio::task::spawn_blocking(move || read_secrets(&source, &wanted));
    let secrets = scene.guard.watch(read).await?.map_err(failed)?.map_err(failed)?;
    scene.log.hide(secrets.iter().flat_map(|(_, value)| [value.as_str()].into_iter().chain(credentials_in(value))));
    let call = prepare(webhook, &scene.context, &secrets).map_err(failed)?;

    // The job's own timeout bounds the wait for an answer.
    let timeouts = Timeouts { first_byte: LONGEST_WAIT, ..Timeouts::default() };
    let deadlines = scene.guard.deadlines();
    let sent = scene.shared.http.call(call, timeouts, Some(Arc::new(move || deadlines.hold())));
    let answer = scene.guard.watch(sent).await?.map_err(|error| failed(scene.log.masked(&error.to_string())))?;

    let status = answer.status;
    scene.log.message(if status.is_success() { Level::Info } else { Level::Error }, &format!("answer: {status}"));
    scene.log.excerpt(&answer.excerpt);
    if status.is_success() {
        return Ok(Some(status.to_string()));
    }
    scene.sequel.retry = match (status.as_u16(), answer.retry_after) {
        (410, _) => Retry::Never,
        (_, Some(wait)) => Retry::After(wait.min(LONGEST_WAIT)),
        _ => Retry::ByPolicy,
    };
    let hint = if status.is_redirection() { "; redirects are not followed, so give the final URL" } else { "" };
    Err(failed(format!("the answer was {status}{hint}")))
}

/// A receiver may echo the token of `Bearer TOKEN` by itself, or the path of a URL, or a token in its path or query.
fn credentials_in(secret: &str) -> impl Iterator<Item = &str> {
    let path = || secret.split_once("://")?.1.split_once(['/', '?']);
    let credential = path().or(secret.split_once(' ')).map_or(secret, |(_, credential)| credential);
    let tokens = credential.split(['/', '?', '&', '=', ';']).filter(|token| token.len() >= 12);
    Some(credential).filter(|credential| credential.len() >= 6).into_iter().chain(tokens)
}

/// Percent-encoded, where a header could not hold it.
fn as_ascii(text: &str) -> String {
    const ENCODED: &AsciiSet = &CONTROLS.add(b'%');
    utf8_percent_encode(text, ENCODED).to_string()
}

fn read_secrets(source: &Secrets, webhook: &Webhook) -> Result<Vec<(String, String)>, crate::SecretError> {
    webhook.secrets().map(|name| Ok((name.to_owned(), source.read(name)?))).collect()
}

fn prepare(webhook: &Webhook, context: &Context, secrets: &[(String, String)]) -> Result<Call, String> {
    let secret = |wanted: &str| secrets.iter().find(|(name, _)| name == wanted).map_or("", |(_, value)| value);
    let text = |text: &Text| match text {
        Text::Plain(text) => text.clone(),
        Text::Secret(name) => secret(name).to_owned(),
    };
    let Context { job, run, slot, shard, shards, parameter, .. } = context;
    let event = || {
        let data =
            json!({"job": job, "run": run, "slot": slot, "shard": shard, "shards": shards, "parameter": parameter});
        json!({"type": "job.due", "timestamp": slot, "data": data}).to_string()
    };
    let has_body = ![Method::GET, Method::HEAD].contains(&webhook.method);
    let body = context.input.clone().or_else(|| webhook.body.clone()).or_else(|| has_body.then(event));

    let mut headers = HeaderMap::new();
    if let Some(body) = &body {
        let is_json = serde_json::from_str::<serde::de::IgnoredAny>(body).is_ok();
        let kind = if is_json { "application/json" } else { "text/plain; charset=utf-8" };
        Webhook::add_header(&mut headers, "content-type", kind)?;
    }
    for (name, value) in &webhook.headers {
        Webhook::add_header(&mut headers, name, &text(value))?;
    }
    for (name, value) in context.variables().into_iter().filter(|(name, _)| *name != "WASMCRON_SHARD_PARAMETER") {
        Webhook::add_header(&mut headers, &name.replace('_', "-"), &as_ascii(&value))?;
    }

    let url = Call::parse_url(&text(&webhook.url)).map_err(|why| format!("webhook.url: {why}"))?;
    let keys = |name: &String| SigningKeys::parse(secret(name)).map_err(|why| format!("the secret {name}: {why}"));
    let mut call = Call { method: webhook.method.clone(), url, headers, body: body.unwrap_or_default().into() };
    call.stamp(run, webhook.secret.as_ref().map(keys).transpose()?.as_ref());
    Ok(call)
}
