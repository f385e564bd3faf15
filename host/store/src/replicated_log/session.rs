//! Serves calls over one connection, for as long as that works.

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use futures_util::future::{BoxFuture, OptionFuture};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::{Instant, sleep_until};
use wasmcron_model::Time;

use super::backlog::MAX_SNAPSHOT_BYTES;
use super::codec;
use super::frame::Entry;
use super::headroom::Headroom;
use super::pending::{Applied, PendingEntries, Request};
use super::replica::Replica;
use super::wire::{Feed, Message, STALL, Space, Wire, stalled, unless_stalled};
use crate::{FORMAT, Result, StoreError};

/// While its commits are refused, a host looks at least this often whether a trim is due.
const TRIM_CHECK_INTERVAL: Duration = Duration::from_millis(250);

pub struct Session<'a> {
    wire: Box<dyn Wire>,
    feed: Feed,
    replica: &'a mut Replica,
    pending: PendingEntries,
    headroom: Headroom,
    warnings: Arc<[String]>,
    is_host: bool,
    trim_checked: Instant,
    /// The snapshot for this process's barrier, while another thread encodes it.
    encoding: Option<JoinHandle<Result<Vec<u8>>>>,
    /// The question how full the stream is, while it is on its way.
    measuring: Option<BoxFuture<'static, Result<Option<Space>>>>,
}

impl Session<'_> {
    /// `space` is the wire's measure of the stream.
    pub fn new(
        wire: Box<dyn Wire>,
        feed: Feed,
        replica: &mut Replica,
        has_clock: bool,
        space: Option<Space>,
    ) -> Session<'_> {
        let (pending, warnings) = (PendingEntries::new(wire.max_message_bytes()), wire.warnings(has_clock).into());
        let headroom = Headroom::new(space);
        let (is_host, trim_checked) = (false, Instant::now());
        Session {
            wire,
            feed,
            replica,
            pending,
            headroom,
            warnings,
            is_host,
            trim_checked,
            encoding: None,
            measuring: None,
        }
    }

    /// Ends when nobody can call any more, or with an error that all who wait are told.
    pub async fn serve(mut self, first: Request, calls: &mut UnboundedReceiver<Request>) -> Result<()> {
        self.accept(first);
        let end = self.run(calls).await;
        end.inspect_err(|error| self.pending.fail(error))
    }

    async fn run(&mut self, calls: &mut UnboundedReceiver<Request>) -> Result<()> {
        loop {
            while let Ok(call) = calls.try_recv() {
                self.accept(call);
            }
            self.keep_room();
            // Commits that use the reserve must not take the last room while a snapshot is on its way to free some.
            let awaits_snapshot = self.encoding.is_some() && self.headroom.is_nearly_gone();
            while !awaits_snapshot && let Some(message) = self.pending.next_message(self.replica) {
                unless_stalled(self.wire.append(message)).await?;
            }
            tokio::select! {
                call = calls.recv() => match call {
                    Some(call) => self.accept(call),
                    None => return Ok(()),
                },
                message = self.feed.next() => self.receive(message?).await?,
                Some(snapshot) = OptionFuture::from(self.encoding.as_mut()) => {
                    self.encoding = None;
                    if let Ok(snapshot) = snapshot {
                        self.send_snapshot(snapshot?);
                    }
                }
                Some(space) = OptionFuture::from(self.measuring.as_mut()) => {
                    self.measuring = None;
                    // A failure that matters also ends the feed. Until then, the last answer stands.
                    space.into_iter().for_each(|space| self.headroom.measured(space));
                }
                Some(()) = OptionFuture::from(self.pending.probe_at().map(sleep_until)) => self.pending.probe(),
                Some(()) = OptionFuture::from(self.pending.deadline().map(sleep_until)) => return Err(stalled()),
            }
        }
    }

    fn accept(&mut self, Request { entry, body, uses_reserve, is_host, timeout, reply }: Request) {
        self.is_host |= is_host;
        if matches!(entry, Entry::Commit | Entry::Prune) && self.replica.format() < FORMAT {
            let _ = reply.send(Err(StoreError::outdated()));
        } else if entry == Entry::Commit && !is_host && self.replica.backlog.is_too_long() {
            let why = "too much was written while no host ran; start one, so that it takes a snapshot";
            let _ = reply.send(Err(StoreError::Refused(why.into())));
        } else if !reply.is_closed() {
            self.pending.push(entry, body, uses_reserve, timeout, Some(reply));
        }
    }

    /// Refuses the commits that do not fit, and starts a snapshot if one is due.
    fn keep_room(&mut self) {
        let (state, backlog) = (self.replica.state.lock().snapshot_bytes(), &self.replica.backlog);
        if self.pending.limit(self.headroom.room(state), || self.headroom.full(state)) {
            self.headroom.doubt();
            // A trim follows an entry of this process, and a commit that is refused appends none.
            if self.is_host && backlog.is_trim_pending() && self.trim_checked.elapsed() > TRIM_CHECK_INTERVAL {
                self.trim_checked = Instant::now();
                self.pending.push(Entry::ReadBarrier, vec![], true, STALL, None);
            }
        }
        if self.measuring.is_none() && self.headroom.wants_measuring() {
            self.headroom.start_measuring();
            self.measuring = Some(self.wire.measure());
        }
        // A snapshot barrier would upgrade a stream of an older format, which only a call may do.
        let may_start = self.is_host && self.replica.format() == FORMAT && self.encoding.is_none();
        let is_urgent = self.headroom.needs_snapshot(backlog.stored_bytes.saturating_sub(state));
        if may_start
            && self.replica.wants_snapshot(is_urgent)
            && self.headroom.fits_snapshot(state, backlog.is_trim_pending())
            && !self.pending.holds(Entry::SnapshotBarrier)
        {
            self.pending.push(Entry::SnapshotBarrier, vec![], true, STALL, None);
        }
    }

    async fn receive(&mut self, message: Message) -> Result<()> {
        if message.follows_gap {
            return Err(StoreError::Unavailable("messages of its stream did not arrive; try again".into()));
        }
        self.headroom.count(message.stored_bytes());
        let verdicts = self.replica.apply(&message)?;
        let Some(header) = message.frame.map(|frame| frame.header) else { return Ok(()) };
        self.pending.saw(header);
        let Some(verdicts) = verdicts else { return Ok(()) };
        let replies = self.pending.finish(header.id);
        if header.entry == Entry::SnapshotBarrier {
            self.pending.start_over();
            let state = self.replica.state.lock();
            let is_due = replies.is_some() && self.headroom.fits_snapshot(state.snapshot_bytes(), false);
            self.encoding = is_due.then(|| state.ops()).map(|ops| spawn_blocking(move || codec::encode_snapshot(&ops)));
        }
        let Some(replies) = replies else { return Ok(()) };

        let now = message.time.unwrap_or_else(|| Time::EPOCH + UNIX_EPOCH.elapsed().unwrap_or_default());
        let (state, format) = (self.replica.state.clone(), self.replica.format());
        let applied = Applied { verdicts, state, format, now, warnings: self.warnings.clone() };
        for reply in replies {
            let _ = reply.send(Ok(applied.clone()));
        }
        // Only now, when its own entry has just come back, is a process sure that its positions are the stream's.
        self.trim(now).await
    }

    async fn trim(&mut self, now: Time) -> Result<()> {
        let Some(delay) = self.wire.trim_delay().filter(|_| self.is_host) else { return Ok(()) };
        self.trim_checked = Instant::now();
        // The delay guards against a power failure, but a stream that reaches its limit is sure to stop.
        let is_urgent = self.headroom.is_nearly_gone();
        let delay = if is_urgent { Duration::ZERO } else { delay };
        let Some(base) = self.replica.backlog.take_trim(now, delay) else { return Ok(()) };
        self.headroom.doubt();
        unless_stalled(self.wire.trim(base, is_urgent)).await?;
        if is_urgent {
            // The next snapshot starts only once it is known to fit.
            self.measuring = None;
            self.headroom.start_measuring();
            self.headroom.measured(unless_stalled(self.wire.measure()).await?);
        }
        Ok(())
    }

    fn send_snapshot(&mut self, snapshot: Vec<u8>) {
        if snapshot.len() as u64 > MAX_SNAPSHOT_BYTES {
            let (size, limit) = (snapshot.len() >> 20, MAX_SNAPSHOT_BYTES >> 20);
            tracing::warn!("the namespace holds {size} MiB, and this store is for {limit} MiB; keep less history");
        }
        self.pending.push(Entry::Snapshot, snapshot, true, STALL, None);
    }
}
