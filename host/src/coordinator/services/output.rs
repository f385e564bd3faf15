//! What an attempt says while it runs: its log and its progress. Nobody waits for either to be stored.

use std::convert::Infallible;
use std::mem;
use std::time::Duration;

use tracing::info;
use wasmcron_attempt::{Level, LogLine};
use wasmcron_model::{Item, Progress, Tail, Time};
use wasmcron_protocol::stored::LogEntry;
use wasmcron_protocol::{Event, Save};

use super::AttemptServices;
use crate::coordinator::Message;

/// Of all a run's attempts together. A streaming run may have thousands.
const RUN_LOG_BYTES: u64 = 16 << 20;
/// Past that, what is kept of the end of an attempt, so that the run's closing error is not lost.
const TAIL_BYTES: usize = 16 << 10;
/// A log is saved in pieces of about this size at most, which any store takes in one write.
const PIECE_BYTES: usize = 128 << 10;
/// What storing a line costs besides its text.
const LINE_OVERHEAD: u64 = 64;

#[derive(Default)]
pub struct Output {
    pub progress: Option<Progress>,
    pub logged: u64,
    has_new_progress: bool,
    unflushed: Vec<LogEntry>,
    flushes: u32,
    tail: Option<Box<Tail<LogEntry>>>,
}

impl AttemptServices {
    pub(super) fn add_line(&self, LogLine { level, text }: LogLine, at: Time) {
        info!(target: "handler", job = &*self.start.job, run = %self.start.run, "{level}: {text}");
        let output = &mut self.local().output;
        let is_full = |logged| self.start.logged.saturating_add(logged) > RUN_LOG_BYTES;
        let (bytes, entry) = (text.len(), self.entry(at, level, text));
        if !is_full(output.logged) {
            output.logged += bytes as u64 + LINE_OVERHEAD;
            self.has_output.notify_one();
            if !is_full(output.logged) {
                return output.unflushed.push(entry);
            }
            let text = format!(
                "log truncated: a run may log {}MiB in all; from here on it has only the last lines of each attempt \
                 that fails or ends the run",
                RUN_LOG_BYTES >> 20
            );
            output.unflushed.push(self.entry(at, Level::Warn, text));
        }
        output
            .tail
            .get_or_insert_with(|| Tail::new(TAIL_BYTES / LINE_OVERHEAD as usize, TAIL_BYTES).into())
            .push(entry, bytes);
    }

    fn entry(&self, at: Time, level: Level, text: String) -> LogEntry {
        LogEntry { at, attempt: self.start.number, level: level.to_string(), text }
    }

    /// Stores the rest of the log. A step that has more to do gets no tail, since a run may have 100,000 of them.
    pub fn close_log(&self, has_more: bool) {
        let tail = self.local().output.tail.take();
        if let Some(tail) = tail.filter(|_| !has_more) {
            let gap = tail.left_out().zip(tail.first()).map(|(amount, first)| {
                self.entry(first.at, Level::Warn, format!("log truncated: at least {amount} left out here"))
            });
            self.local().output.unflushed.extend(gap.into_iter().chain(tail.into_lines()));
        }
        self.flush_log();
    }

    pub(super) fn set_progress(&self, progress: Progress) {
        let output = &mut self.local().output;
        output.progress = Some(progress);
        if !mem::replace(&mut output.has_new_progress, true) {
            self.has_output.notify_one();
        }
    }

    /// Lets operators see output soon, yet keeps a long attempt's log in few pieces.
    pub async fn keep_publishing(&self) -> Infallible {
        loop {
            self.has_output.notified().await;
            let flushes = self.local().output.flushes;
            tokio::time::sleep(Duration::from_millis(100) + Duration::from_millis(10) * flushes.min(1_000)).await;
            self.flush_log();
            let output = &mut self.local().output;
            if let Some(progress) = output.progress.filter(|_| mem::take(&mut output.has_new_progress)) {
                self.host.to_loop.send(Message::Event(Event::Progress(self.start.attempt, progress)));
            }
        }
    }

    pub async fn tell_when_slow(&self) -> Infallible {
        if let Some(limit) = self.job.definition.policy.alert.slow {
            tokio::time::sleep(limit).await;
            self.host.to_loop.send(Message::Event(Event::Slow(self.start.attempt)));
        }
        std::future::pending().await
    }

    fn flush_log(&self) {
        let output = &mut self.local().output;
        let (lines, mut bytes) = (mem::take(&mut output.unflushed), 0);
        let ends_piece = |line: &LogEntry| {
            bytes += line.text.len() + LINE_OVERHEAD as usize;
            bytes >= PIECE_BYTES && mem::take(&mut bytes) > 0
        };
        for lines in lines.split_inclusive(ends_piece) {
            output.flushes += 1;
            let piece = LogEntry::attach(lines, &self.start.run, self.start.number, output.flushes);
            let save = Save { item: Item::Attach(piece), ticket: None };
            self.host.to_loop.send(Message::Event(Event::Save(self.start.attempt, save)));
        }
    }
}
