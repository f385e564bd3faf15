//! Server-sent events.

use std::convert::Infallible;
use std::time::Duration;

use axum::http::StatusCode;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::control::{self, Subject};
use crate::web::Fault;
use crate::web::request::Call;

const LOOK_EVERY: Duration = Duration::from_millis(250);
/// A look that takes long is followed by a pause this many times as long.
const REST: u32 = 4;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WhichRuns {
    job: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Start {
    /// How many of the log's events to leave out. For a run, `Last-Event-ID` does the same.
    skip: Option<usize>,
}

/// The events of one look, and whether it was the last.
type Look = control::Result<(Vec<Event>, bool)>;

pub async fn runs(call: Call, WhichRuns { job }: WhichRuns) -> Result<Response, Fault> {
    let feed = call.control.feed(job).await?;
    serve(&call, feed, |mut feed| async {
        let look = feed.read().await.map(|runs| (runs.iter().map(|run| data(run).event("run")).collect(), false));
        (feed, look)
    })
}

pub async fn log(call: Call, Start { skip }: Start) -> Result<Response, Fault> {
    let log = call.control.logs(&call.subject).await?;
    let skip = call.last_event.filter(|_| matches!(log.subject, Subject::Run(_))).or(skip).unwrap_or(0);
    serve(&call, (log, 0), move |(mut log, mut count)| async move {
        let look = log.read().await.map(|news| {
            let numbered = news.iter().zip(count + 1..).filter(|(_, number)| *number > skip);
            let events = numbered.map(|(event, number)| data(event).id(number.to_string()));
            count += news.len();
            let last = log.is_finished().then(|| data(&()).event("finished"));
            (events.chain(last).collect(), log.is_finished())
        });
        ((log, count), look)
    })
}

fn data(value: &impl Serialize) -> Event {
    Event::default().data(serde_json::to_string(value).unwrap_or_default())
}

/// Looks again and again, also while the store is away, until the caller hangs up.
fn serve<S, F>(call: &Call, source: S, look: impl Fn(S) -> F + Copy + Send + 'static) -> Result<Response, Fault>
where
    S: Send + 'static,
    F: Future<Output = (S, Look)> + Send,
{
    let permit = call.site.streams.clone().try_acquire_owned();
    let permit = permit
        .map_err(|_| Fault::new(StatusCode::TOO_MANY_REQUESTS, "this host has too many streams open; close one"))?;
    let looks = stream::unfold(Some((source, Duration::ZERO, permit)), move |state| async move {
        let (source, pause, permit) = state?;
        tokio::time::sleep(pause).await;
        let began = Instant::now();
        let (source, found) = look(source).await;
        let (events, is_last) = match found {
            Ok(found) => found,
            Err(error) if error.may_pass() => (Vec::new(), false),
            Err(error) => (vec![data(&Fault::from(error)).event("failed")], true),
        };
        let pause = (began.elapsed() * REST).clamp(LOOK_EVERY, Duration::from_secs(5));
        Some((stream::iter(events), (!is_last).then_some((source, pause, permit))))
    });
    let events = stream::iter([Event::default().comment("open")]).chain(looks.flatten()).map(Ok::<_, Infallible>);
    Ok(([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::default())).into_response())
}
