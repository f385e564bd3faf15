//! One call to a job's URL.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::json;
use wasmcron_attempt::{
    Attempt, Context, Execution, Level, Needs, Report, Retry, Runnable, SecretError, Secrets, Stop, WorkResult,
};
use wasmcron_http::{HeaderMap, Method, Origin, Pattern, RequestSpan, SigningKeys, Timeouts, WebhookRequest};

/// However long the receiver asks for.
const LONGEST_WAIT: Duration = Duration::from_secs(86_400);

/// Text that a job file gives, or names the secret for.
#[derive(Clone, Debug, PartialEq)]
pub enum Text {
    Plain(String),
    Secret(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Webhook {
    pub url: Text,
    pub method: Method,
    pub headers: Vec<(String, Text)>,
    /// The body for runs that have no input.
    pub body: Option<String>,
    /// The name of the secret that signs the call.
    pub secret: Option<String>,
}

impl Text {
    pub fn secret(&self) -> Option<&str> {
        if let Text::Secret(name) = self { Some(name) } else { None }
    }
}

impl Webhook {
    /// The names of all that it reads.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        let texts = self.headers.iter().map(|(_, value)| value).chain([&self.url]);
        texts.filter_map(Text::secret).chain(self.secret.as_deref())
    }

    /// The error does not repeat the value, which may be a secret.
    pub fn add_header(headers: &mut HeaderMap, name: &str, value: &str) -> Result<(), String> {
        let header = wasmcron_http::header::HeaderName::try_from(name);
        let header = header.map_err(|_| format!("{name:?} cannot name a header; use letters, digits and -"))?;
        headers.insert(header, value.try_into().map_err(|_| format!("the header {name} must be one line of text"))?);
        Ok(())
    }
}

#[async_trait]
impl Runnable for Webhook {
    fn needs(&self, _: &Attempt) -> Needs<'_> {
        Needs { descriptors: 1, ..Needs::default() }
    }

    async fn run(&self, mut execution: Execution<'_>) -> Report {
        let ended = run(&mut execution, self).await;
        execution.finish(ended)
    }
}

async fn run(execution: &mut Execution<'_>, webhook: &Webhook) -> WorkResult {
    let (source, wanted) = (execution.machine.secrets.clone(), webhook.secrets().map(str::to_owned).collect());
    let read = tokio::task::spawn_blocking(move || read_secrets(&source, wanted));
    let secrets = execution.guard.watch(read).await?.map_err(Stop::failed)?.map_err(Stop::failed)?;
    execution.log.hide(secrets.iter().flat_map(|(_, value)| [value.as_str()].into_iter().chain(credentials_in(value))));
    let mut call = prepare(webhook, &execution.context, &secrets).map_err(Stop::failed)?;
    let server = || Origin::of(&call.url).ok().filter(|_| webhook.url.secret().is_none()).map(Pattern::from);
    let span = RequestSpan::start(&execution.context.span, &call.method, &mut call.headers, server);

    // The job's own timeout bounds the wait for an answer.
    let timeouts = Timeouts { first_byte: LONGEST_WAIT, ..Timeouts::default() };
    let deadlines = execution.guard.deadlines();
    let sent = execution.machine.http.call(call, timeouts, Some(Arc::new(move || deadlines.hold())));
    let answer = execution.guard.watch(sent).await?;
    span.end(answer.as_ref().map(|answer| answer.status));
    let answer = answer.map_err(|error| Stop::failed(execution.log.masked(&error.to_string())))?;

    let status = answer.status;
    execution.log.message(if status.is_success() { Level::Info } else { Level::Error }, &format!("answer: {status}"));
    execution.log.excerpt(&answer.excerpt);
    if status.is_success() {
        return Ok(Some(status.to_string()));
    }
    execution.next_action.retry = match (status.as_u16(), answer.retry_after) {
        (410, _) => Retry::Never,
        (_, Some(wait)) => Retry::After(wait.min(LONGEST_WAIT)),
        _ => Retry::ByPolicy,
    };
    let hint = if status.is_redirection() { "; redirects are not followed, so give the final URL" } else { "" };
    Err(Stop::failed(format!("the answer was {status}{hint}")))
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

fn read_secrets(source: &Secrets, names: Vec<String>) -> Result<Vec<(String, String)>, SecretError> {
    names.into_iter().map(|name| source.read(&name).map(|value| (name, value))).collect()
}

fn prepare(webhook: &Webhook, context: &Context, secrets: &[(String, String)]) -> Result<WebhookRequest, String> {
    let secret = |wanted: &str| secrets.iter().find(|(name, _)| name == wanted).map_or("", |(_, value)| value);
    let text = |text: &Text| match text {
        Text::Plain(text) => text.clone(),
        Text::Secret(name) => secret(name).to_owned(),
    };
    let Context { job, run, slot, shard, shards, parameter, key, .. } = context;
    let event = || {
        let mut data =
            json!({"job": job, "run": run, "slot": slot, "shard": shard, "shards": shards, "parameter": parameter});
        if let Some(key) = key {
            data["key"] = json!(key);
        }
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

    let url = WebhookRequest::parse_url(&text(&webhook.url)).map_err(|why| format!("webhook.url: {why}"))?;
    let keys = |name: &String| SigningKeys::parse(secret(name)).map_err(|why| format!("the secret {name}: {why}"));
    let mut call =
        WebhookRequest { method: webhook.method.clone(), url, headers, body: body.unwrap_or_default().into() };
    call.stamp(run, webhook.secret.as_ref().map(keys).transpose()?.as_ref());
    Ok(call)
}
