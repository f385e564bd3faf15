//! Brings a replica up to the end of the stream, on a new connection.

use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::frame::{Entry, Header};
use super::loader::Loader;
use super::replica::Replica;
use super::wire::{Feed, Message, RESEND_AFTER, Wire, unless_stalled};
use crate::{Result, StoreError};

/// A replica that has missed more messages is quicker to load anew.
const MAX_CATCH_UP: u64 = 100_000;
/// How long a newcomer that has requested a snapshot waits for its barrier, and then for each piece.
const SNAPSHOT_WAIT: Duration = Duration::from_secs(4);

/// Keeps the replica only if the stream still holds its last message. Returns the feed that continues it, and
/// whether the server has a clock.
pub async fn join(wire: &mut dyn Wire, replica: &mut Option<Replica>) -> Result<(Feed, bool)> {
    let Message { position: end, time, .. } = find_end(wire).await?;
    let mut feed = match resume(wire, replica.as_ref(), end).await? {
        Some(feed) => feed,
        None => {
            *replica = None;
            let base = find_base(wire, end).await?;
            unless_stalled(wire.follow(Some(base))).await?
        }
    };
    let mut loader = Loader::default();
    loop {
        let message = unless_stalled(feed.next()).await?;
        let is_at_end = message.position >= end;
        replay(message, replica, &mut loader)?;
        if is_at_end {
            break;
        }
    }
    if replica.is_none() {
        request_snapshot(wire, &mut feed, replica, loader).await?;
    }
    Ok((feed, time.is_some()))
}

async fn find_end(wire: &mut dyn Wire) -> Result<Message> {
    let (mut feed, barrier) = (unless_stalled(wire.follow(None)).await?, Header::of_newcomer(Entry::ReadBarrier));
    unless_stalled(async {
        loop {
            wire.append(barrier.encode(&[])).await?;
            let resend_at = Instant::now() + RESEND_AFTER;
            while let Ok(message) = timeout_at(resend_at, feed.next()).await {
                let message = message?;
                if header(&message) == Some(barrier) {
                    return Ok(message);
                }
            }
        }
    })
    .await
}

async fn resume(wire: &mut dyn Wire, replica: Option<&Replica>, end: u64) -> Result<Option<Feed>> {
    let is_near = |(position, _): &(u64, Header)| (end.saturating_sub(MAX_CATCH_UP)..end).contains(position);
    let Some((position, last)) = replica.and_then(|replica| replica.last).filter(is_near) else { return Ok(None) };
    let mut feed = unless_stalled(wire.follow(Some(position))).await?;
    let found = unless_stalled(feed.next()).await?;
    Ok((found.position == position && header(&found) == Some(last)).then_some(feed))
}

/// Looks ever further back for a message that names a base. One that is out of date only makes the replay longer.
async fn find_base(wire: &mut dyn Wire, end: u64) -> Result<u64> {
    let (mut reach, mut searched) = (16u64, end);
    while let from @ 1.. = end.saturating_sub(reach) {
        let mut feed = unless_stalled(wire.follow(Some(from))).await?;
        let mut base = None;
        loop {
            let message = unless_stalled(feed.next()).await?;
            base = base.max(header(&message).and_then(|header| header.base).filter(|base| *base < end));
            if message.position >= searched {
                break;
            }
        }
        if let Some(base) = base {
            return Ok(base);
        }
        (reach, searched) = (reach.saturating_mul(16), from);
    }
    Ok(0)
}

/// Someone has purged the stream, or its retention was too short. A host that is still connected can mend that.
async fn request_snapshot(
    wire: &mut dyn Wire,
    feed: &mut Feed,
    replica: &mut Option<Replica>,
    mut loader: Loader,
) -> Result<()> {
    unless_stalled(wire.append(Header::of_newcomer(Entry::SnapshotRequest).encode(&[]))).await?;
    let mut deadline = Instant::now() + SNAPSHOT_WAIT;
    while replica.is_none() {
        let message = timeout_at(deadline, feed.next()).await.map_err(|_| no_snapshot())??;
        if header(&message).is_some_and(|header| matches!(header.entry, Entry::SnapshotBarrier | Entry::Snapshot)) {
            deadline = Instant::now() + SNAPSHOT_WAIT;
        }
        replay(message, replica, &mut loader)?;
    }
    Ok(())
}

fn replay(message: Message, replica: &mut Option<Replica>, loader: &mut Loader) -> Result<()> {
    if message.follows_gap {
        (*replica, *loader) = (None, Loader::default());
    } else if message.position == 0 {
        *replica = Some(Replica::default());
    }
    match replica {
        Some(replica) => drop(replica.apply(&message)?),
        None => *replica = loader.take(message)?,
    }
    Ok(())
}

fn header(message: &Message) -> Option<Header> {
    message.frame.as_ref().map(|frame| frame.header)
}

fn no_snapshot() -> StoreError {
    StoreError::Refused(
        "its stream has lost messages that no snapshot covers, and no running host has supplied one; \
         restore a backup, or delete the stream to start empty"
            .into(),
    )
}
