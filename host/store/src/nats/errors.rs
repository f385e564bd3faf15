//! What a failure of the server or the connection means, and what to do about it.

use async_nats::{ConnectError, ConnectErrorKind, Event, RequestError, RequestErrorKind, ServerError, ServerInfo};
use serde_json::Value;

use crate::Result;
use crate::StoreError::{self, Refused, Unavailable};
use crate::replicated_log::address::explain_connection;
use crate::replicated_log::wire::{closed, stalled};

const NO_JETSTREAM: &str = "JetStream is off; start the server with --jetstream, and enable it for this account";

pub fn of_connect(error: &ConnectError) -> StoreError {
    match error.kind() {
        ConnectErrorKind::AuthorizationViolation | ConnectErrorKind::Authentication => bad_login(),
        _ => explain_connection(&error.to_string()),
    }
}

/// Whether the server has refused the question about the account, without which a host can go on.
pub fn hides_account(event: &Event) -> bool {
    matches!(event, Event::ServerError(ServerError::Other(said)) if said.contains("\"$JS.API.INFO\""))
}

/// `None` for what does no harm.
pub fn of_event(event: &Event) -> Option<StoreError> {
    match event {
        Event::ServerError(ServerError::AuthorizationViolation) => Some(bad_login()),
        Event::ServerError(ServerError::Other(said)) if said.to_lowercase().contains("permissions violation") => {
            Some(Refused(format!("a permission is missing ({said}); grant the subjects that docs/stores.md lists")))
        }
        Event::ServerError(error) => Some(Unavailable(format!("the server replied {error}; see its log"))),
        Event::Disconnected | Event::Closed | Event::SlowConsumer(_) => Some(closed()),
        _ => None,
    }
}

pub fn of_request(error: &RequestError, server: &ServerInfo) -> StoreError {
    match error.kind() {
        RequestErrorKind::NoResponders if !server.jetstream => Refused(NO_JETSTREAM.into()),
        RequestErrorKind::NoResponders => Unavailable("JetStream does not answer yet; see the server's log".into()),
        RequestErrorKind::TimedOut => stalled(),
        _ => closed(),
    }
}

pub fn parse(reply: &[u8]) -> Result<Value> {
    serde_json::from_slice(reply).map_err(|_| not_nats())
}

/// Passes a reply of JetStream that holds no error.
pub fn check(reply: Value) -> Result<Value> {
    let Some(error) = reply.get("error") else { return Ok(reply) };
    let said: String = error["description"].as_str().unwrap_or_default().chars().take(200).collect();
    let says = |words: &str| said.contains(words);
    Err(if says("not enabled") {
        Refused(NO_JETSTREAM.into())
    } else if says("stream not found") {
        no_stream()
    } else if says("replicas") {
        Refused(format!("the stream cannot have that many replicas ({said}); set ?replicas=NUMBER"))
    } else if says("subjects overlap") {
        Refused("another stream takes the subjects under wasmcron; narrow it, or use another account".into())
    } else if says("no suitable peers") {
        Unavailable(format!("too few servers can hold the stream ({said}); start them, or set ?replicas=NUMBER"))
    } else if says("insufficient") || says("exceed") || says("maximum") || says("max bytes") {
        Refused(format!("JetStream is at a limit ({said}); raise it for the stream, the account or the server"))
    } else if error["code"].as_u64() >= Some(500) {
        Unavailable(format!("JetStream cannot serve now ({said}); see the server's log"))
    } else {
        Refused(format!("JetStream replied: {said}; see the server's log"))
    })
}

pub fn no_stream() -> StoreError {
    Unavailable("its stream is gone or has no leader; check the servers".into())
}

pub fn not_nats() -> StoreError {
    Refused("a reply is not that of JetStream; check that nothing else answers on $JS.API or wasmcron subjects".into())
}

fn bad_login() -> StoreError {
    let forms = "USER:PASSWORD@HOST, TOKEN@HOST, ?creds=FILE or ?nkey=FILE";
    Refused(format!("the server refuses the login; put the right one in the URL, as {forms}"))
}
