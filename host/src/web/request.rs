//! What routes read from a request, within bounds.

use std::collections::HashMap;
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{FromRequest, FromRequestParts, RawPathParams, Request};
use axum::http::{StatusCode, Uri};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use tokio::sync::OwnedSemaphorePermit;
use wasmcron_model::TraceParent;

use super::access::Caller;
use super::{Fault, Site};
use crate::control::{Control, MAX_INPUT_BYTES, Place};

/// Room for the largest input with every character escaped.
const MAX_BODY_BYTES: usize = 8 * MAX_INPUT_BYTES;
const BODY_WITHIN: Duration = Duration::from_secs(10);
/// For the routes that take a handler, as Base64.
const MAX_UPLOAD_BYTES: usize = wasmcron_attempt::MAX_HANDLER_BYTES as usize / 3 * 4 + MAX_BODY_BYTES;
const UPLOAD_WITHIN: Duration = Duration::from_secs(300);
const TURN_WITHIN: Duration = Duration::from_secs(10);

/// A request that has been let in and read in full, and whose turn it is.
pub struct Call {
    pub site: Site,
    /// It acts in the caller's name.
    pub control: Control,
    pub may_act: bool,
    /// The job or the run in the path.
    pub subject: String,
    /// The schedule's key in the path.
    pub key: String,
    pub uri: Uri,
    pub last_event: Option<usize>,
    /// The caller's span, if traces are on.
    pub trace: Option<TraceParent>,
    body: Bytes,
    is_command: bool,
    turn: Option<OwnedSemaphorePermit>,
}

impl FromRequest<Site> for Call {
    type Rejection = Fault;

    async fn from_request(request: Request, site: &Site) -> Result<Call, Fault> {
        let (mut head, body) = request.into_parts();
        let parameters = RawPathParams::from_request_parts(&mut head, site).await.map_err(Fault::invalid)?;
        let [subject, key] =
            [0, 1].map(|at| parameters.iter().nth(at).map(|(_, it)| it.to_owned()).unwrap_or_default());
        let caller =
            head.extensions.remove::<Caller>().ok_or(Fault::new(StatusCode::UNAUTHORIZED, "no token was checked"))?;
        let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
        let is_api = head.uri.path().starts_with("/api/") && header("sec-fetch-site") != Some("same-origin");
        let origin = format!("{} {}", if is_api { "api" } else { "dashboard" }, caller.name);

        let is_command = !head.method.is_safe();
        // Most checks carry no handler, and those need not wait for a deploy.
        let is_upload = match head.uri.path().rsplit('/').next().filter(|_| is_command && key.is_empty()) {
            Some("deploy") => true,
            Some("check") => body.size_hint().upper().is_none_or(|bytes| bytes > MAX_BODY_BYTES as u64),
            _ => false,
        };
        let (body, turn) = if is_upload {
            let turn = wait_for_turn(&site.uploading).await?;
            (read(body, MAX_UPLOAD_BYTES, UPLOAD_WITHIN).await?, turn)
        } else {
            (
                read(body, if is_command { MAX_BODY_BYTES } else { 0 }, BODY_WITHIN).await?,
                wait_for_turn(&site.turns).await?,
            )
        };
        if let Some((application, (parameter, value))) = caller.application.zip(parameters.iter().next()) {
            application.require_own(parameter, value, &site.control).await?;
        }
        Ok(Call {
            site: site.clone(),
            control: site.control.acting_for(&origin),
            may_act: caller.may_act,
            last_event: header("last-event-id").and_then(|id| id.parse().ok()),
            trace: wasmcron_trace::continued(header("traceparent")),
            uri: head.uri,
            subject,
            key,
            body,
            is_command,
            turn: Some(turn),
        })
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        if self.is_command {
            self.site.note_change();
        }
    }
}

impl Call {
    /// For a request that will share its calls to the store with others, and so need not keep those waiting.
    pub fn end_turn(&mut self) {
        self.turn = None;
    }

    /// A job file may hold a monitor's UUID, or a password in `[env]`.
    pub fn require_full_token(&self) -> Result<(), Fault> {
        self.may_act.then_some(()).ok_or_else(|| Fault::new(StatusCode::FORBIDDEN, "this token may not see job files"))
    }

    /// For a page that does nothing but ask whether to act.
    pub fn require_right_to_act(&self) -> Result<(), Fault> {
        self.may_act.then_some(()).ok_or_else(|| Fault::new(StatusCode::FORBIDDEN, "this token may only look"))
    }

    /// A parameter that is empty counts as missing, since that is how forms send it.
    pub fn query<T: DeserializeOwned>(&self) -> Result<T, Fault> {
        let given: Vec<_> = self
            .uri
            .query()
            .unwrap_or_default()
            .split('&')
            .filter(|pair| pair.split_once('=').is_some_and(|(_, value)| !value.is_empty()))
            .collect();
        serde_urlencoded::from_str(&given.join("&")).map_err(|error| Fault::invalid(format!("in the query: {error}")))
    }

    /// Where in a list of runs the query's `before` points.
    pub fn place(&self) -> Result<Option<Place>, Fault> {
        self.query::<HashMap<String, String>>()?.remove("before").as_deref().map(parse_place).transpose()
    }

    pub fn form<T: DeserializeOwned>(&self) -> Result<T, Fault> {
        serde_urlencoded::from_bytes(&self.body).map_err(|error| Fault::invalid(format!("in the form: {error}")))
    }

    /// No body is an empty object.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Fault> {
        if self.uri.query().is_some_and(|query| !query.is_empty()) {
            return Err(Fault::invalid("this route takes a JSON body, and no query"));
        }
        let (body, false) = encoding_rs::UTF_8.decode_with_bom_removal(&self.body) else {
            return Err(Fault::invalid("the JSON body is not UTF-8"));
        };
        serde_json::from_str(if body.trim_ascii().is_empty() { "{}" } else { &body })
            .map_err(|error| Fault::invalid(format!("in the JSON body: {error}")))
    }

    /// This request's own address, with another value for one parameter.
    pub fn with(&self, name: &str, value: &str) -> String {
        self.address(|other| other != name, name, value)
    }

    /// As [`Call::with`], but of the other parameters only those in `kept` stay.
    pub fn with_only(&self, kept: &[&str], name: &str, value: &str) -> String {
        self.address(|other| kept.contains(&other), name, value)
    }

    fn address(&self, stays: impl Fn(&str) -> bool, name: &str, value: &str) -> String {
        let others = self.uri.query().unwrap_or_default().split('&');
        let others = others.filter(|pair| !pair.is_empty() && pair.split('=').next().is_some_and(&stays));
        format!(
            "{}?{}{name}={}",
            self.uri.path(),
            String::from_iter(others.flat_map(|pair| [pair, "&"])),
            encoded(value)
        )
    }
}

pub async fn wait_for_turn(turns: &std::sync::Arc<tokio::sync::Semaphore>) -> Result<OwnedSemaphorePermit, Fault> {
    let turn = tokio::time::timeout(TURN_WITHIN, turns.clone().acquire_owned()).await.ok().and_then(Result::ok);
    turn.ok_or_else(|| Fault::new(StatusCode::TOO_MANY_REQUESTS, "this host is busy with other requests; try again"))
}

async fn read(body: Body, limit: usize, within: Duration) -> Result<Bytes, Fault> {
    let too_large =
        Fault::new(StatusCode::PAYLOAD_TOO_LARGE, format!("this route takes a body of at most {limit} bytes"));
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large);
    }
    let read = tokio::time::timeout(within, axum::body::to_bytes(body, limit)).await;
    read.map_err(|_| Fault::new(StatusCode::REQUEST_TIMEOUT, format!("the body did not arrive within {within:?}")))?
        .map_err(|_| too_large)
}

pub fn parse_place(before: &str) -> Result<Place, Fault> {
    before.parse().map_err(|error| Fault::invalid(format!("before: {error}")))
}

/// For a path's segment or a query's value.
pub fn encoded(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b':');
    utf8_percent_encode(text, RESERVED).to_string()
}
