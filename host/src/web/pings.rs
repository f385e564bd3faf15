//! The ping URLs of healthchecks.io: `/ping/UUID`, `/ping/KEY/JOB` or `/ping/JOB`, and then what happened.

use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{ConnectInfo, Path, Request, State};
use axum::http::StatusCode;
use axum::response::IntoResponse;
use axum::routing::get;
use futures_util::StreamExt;
use wasmcron_model::text::printable;
use wasmcron_protocol::{Refusal, Signal, is_uuid, ping_id};

use super::access::Peer;
use super::request::wait_for_turn;
use super::{Fault, Site};
use crate::control::Error;

/// A longer body loses its middle.
const MAX_BODY_BYTES: usize = 100_000;
const MAX_LINES: usize = 1_000;
const BODY_WITHIN: Duration = Duration::from_secs(10);

pub fn routes() -> Router<Site> {
    Router::new().route("/ping/{*path}", get(answer).post(answer).put(answer))
}

async fn answer(
    State(site): State<Site>,
    ConnectInfo(peer): ConnectInfo<Peer>,
    Path(path): Path<String>,
    request: Request,
) -> impl IntoResponse {
    let (status, text) = match ping(&site, peer, &path, request).await {
        Ok(()) => (StatusCode::OK, "OK".to_owned()),
        Err(fault) => (fault.status, fault.error),
    };
    (status, [("ping-body-limit", MAX_BODY_BYTES.to_string())], text)
}

async fn ping(site: &Site, peer: Peer, path: &str, request: Request) -> Result<(), Fault> {
    let access = &site.access;
    let not_found = || Fault::new(StatusCode::NOT_FOUND, "not found");
    let mut parts: Vec<&str> = path.trim_end_matches('/').split('/').collect();
    let has_key = parts.len() > 1 && access.is_ping_key(parts[0]);
    parts.drain(..usize::from(has_key));
    let (name, suffix) = match parts[..] {
        [name] => (name, None),
        [name, suffix] => (name, Some(suffix)),
        _ => return Err(not_found()),
    };
    let uuid = Some(name.to_ascii_lowercase()).filter(|name| is_uuid(name)).map(|uuid| ping_id(&uuid));
    let by_uuid = match &uuid {
        Some(uuid) => {
            let overview = site.overview().await?;
            let named = overview.jobs.iter().find(|job| job.ping_id.as_ref().is_some_and(|(id, _)| id == uuid));
            named.and_then(|job| job.name.clone())
        }
        None => None,
    };
    let may_name = has_key || access.may_act(peer, request.headers());
    let refusal = || access.lacks_token().filter(|_| uuid.is_none()).unwrap_or_else(not_found);
    let job = by_uuid.or(may_name.then(|| name.to_owned())).ok_or_else(refusal)?;

    let signal = signal(suffix).ok_or_else(|| Fault::invalid("invalid url format"))?;
    let mut query = url::form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
    let pair = query.find(|(name, _)| name == "rid").map(|(_, rid)| rid.to_ascii_lowercase());
    if pair.as_ref().is_some_and(|rid| !is_uuid(rid)) {
        return Err(Fault::invalid("invalid uuid format"));
    }
    let log = lines(request.into_body()).await;
    let _turn = wait_for_turn(&site.turns).await?;
    match site.control.acting_for(&peer.address.ip().to_string()).ping(&job, signal, pair, log).await {
        Err(Error::NotLoaded { .. } | Error::Refused(Refusal::NoMonitor)) => Err(not_found()),
        Err(error) if error.is_not_found() => Err(not_found()),
        done => Ok(done?),
    }
}

fn signal(suffix: Option<&str>) -> Option<Signal> {
    Some(match suffix {
        None => Signal::Success,
        Some("start") => Signal::Start,
        Some("log") => Signal::Log,
        Some("fail") => Signal::Failure("it reported a failure".to_owned()),
        Some(status) => match status.parse::<u8>().ok()? {
            0 => Signal::Success,
            status => Signal::Failure(format!("it exited with status {status}")),
        },
    })
}

/// The lines of what has arrived in time: its head and its tail, if it is too long.
async fn lines(body: Body) -> Vec<String> {
    const HALF: usize = MAX_BODY_BYTES / 2;
    let (mut stream, mut bytes, mut dropped) = (body.into_data_stream(), Vec::<u8>::new(), 0);
    let read = async {
        while let Some(Ok(piece)) = stream.next().await {
            bytes.extend_from_slice(&piece);
            if let Some(excess) = bytes.len().checked_sub(MAX_BODY_BYTES) {
                dropped += bytes.drain(HALF..HALF + excess).len();
            }
        }
    };
    let _ = tokio::time::timeout(BODY_WITHIN, read).await;

    let (start, end) = if dropped > 0 { bytes.split_at(HALF) } else { (&bytes[..], &bytes[..]) };
    let head = split(start).take(MAX_LINES / 2).map(<[u8]>::len).sum::<usize>();
    let tail = split(end).rev().take(MAX_LINES / 2).map(<[u8]>::len).sum::<usize>();
    match (dropped + bytes.len()).saturating_sub(head + tail) {
        0 => shown(&bytes),
        left_out => {
            let gap = vec![format!("log truncated: {left_out} bytes left out here")];
            [shown(&bytes[..head]), gap, shown(&bytes[bytes.len() - tail..])].concat()
        }
    }
}

fn split(bytes: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    bytes.split_inclusive(|byte| *byte == b'\n')
}

fn shown(bytes: &[u8]) -> Vec<String> {
    String::from_utf8_lossy(bytes).lines().map(|line| printable(line).into_owned()).collect()
}
