//! Serves calls over one connection, for as long as that works.

use std::sync::Arc;
use std::time::UNIX_EPOCH;

use futures_util::future::OptionFuture;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::sleep_until;
use wasmcron_model::Time;

use super::backlog::MAX_SNAPSHOT_BYTES;
use super::codec;
use super::frame::Entry;
use super::outbox::{Call, Outbox, Receipt};
use super::replica::Replica;
use super::wire::{Feed, Message, STALL, Wire, stalled, unless_stalled};
use crate::{Result, StoreError};

pub struct Session<'a> {
    wire: Box<dyn Wire>,
    feed: Feed,
    replica: &'a mut Replica,
    outbox: Outbox,
    warnings: Arc<[String]>,
    is_host: bool,
    /// The snapshot for this process's cut, while another thread encodes it.
    encoding: Option<JoinHandle<Vec<u8>>>,
}

impl Session<'_> {
    pub fn new(wire: Box<dyn Wire>, feed: Feed, replica: &mut Replica, has_clock: bool) -> Session<'_> {
        let (outbox, warnings) = (Outbox::new(wire.max_message_bytes()), wire.warnings(has_clock).into());
        Session { wire, feed, replica, outbox, warnings, is_host: false, encoding: None }
    }

    /// Ends when nobody can call any more, or with an error that all who wait are told.
    pub async fn serve(mut self, first: Call, calls: &mut UnboundedReceiver<Call>) -> Result<()> {
        self.accept(first);
        let end = self.run(calls).await;
        end.inspect_err(|error| self.outbox.fail(error))
    }

    async fn run(&mut self, calls: &mut UnboundedReceiver<Call>) -> Result<()> {
        loop {
            while let Ok(call) = calls.try_recv() {
                self.accept(call);
            }
            if self.is_host && self.encoding.is_none() && self.replica.wants_cut() && !self.outbox.holds(Entry::Cut) {
                self.outbox.push(Entry::Cut, vec![], STALL, None);
            }
            while let Some(message) = self.outbox.next_message(self.replica.epoch, self.replica.backlog.base) {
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
                    snapshot.into_iter().for_each(|snapshot| self.send_snapshot(snapshot));
                }
                Some(()) = OptionFuture::from(self.outbox.deadline().map(sleep_until)) => return Err(stalled()),
            }
        }
    }

    fn accept(&mut self, Call { entry, body, is_host, timeout, reply }: Call) {
        self.is_host |= is_host;
        if entry == Entry::Commit && !is_host && self.replica.backlog.is_full() {
            let why = "too much was written while no host ran; start one, so that it takes a snapshot";
            let _ = reply.send(Err(StoreError::Refused(why.into())));
        } else if !reply.is_closed() {
            self.outbox.push(entry, body, timeout, Some(reply));
        }
    }

    async fn receive(&mut self, message: Message) -> Result<()> {
        if message.follows_gap {
            return Err(StoreError::Unavailable("messages of its stream did not arrive; try again".into()));
        }
        let verdicts = self.replica.apply(&message)?;
        let Some(header) = message.frame.map(|frame| frame.header) else { return Ok(()) };
        self.outbox.saw(header);
        let Some(verdicts) = verdicts else { return Ok(()) };
        let replies = self.outbox.finish(header.id);
        if header.entry == Entry::Cut {
            self.outbox.start_over();
            self.encoding = replies.is_some().then(|| {
                let ops = self.replica.state.lock().ops();
                spawn_blocking(move || codec::snapshot(&ops))
            });
        }
        let Some(replies) = replies else { return Ok(()) };

        let now = message.time.unwrap_or_else(|| Time::EPOCH + UNIX_EPOCH.elapsed().unwrap_or_default());
        let receipt = Receipt { verdicts, state: self.replica.state.clone(), now, warnings: self.warnings.clone() };
        for reply in replies {
            let _ = reply.send(Ok(receipt.clone()));
        }
        // Only now, when its own entry has just come back, is a process sure that its positions are the stream's.
        let delay = self.wire.trim_delay().filter(|_| self.is_host);
        match delay.and_then(|delay| self.replica.backlog.take_trim(now, delay)) {
            Some(base) => unless_stalled(self.wire.trim(base)).await,
            None => Ok(()),
        }
    }

    fn send_snapshot(&mut self, snapshot: Vec<u8>) {
        if snapshot.len() as u64 > MAX_SNAPSHOT_BYTES {
            let (size, limit) = (snapshot.len() >> 20, MAX_SNAPSHOT_BYTES >> 20);
            tracing::warn!("the namespace holds {size} MiB, and this store is for {limit} MiB; keep less history");
        }
        self.outbox.push(Entry::Snapshot, snapshot, STALL, None);
    }
}
