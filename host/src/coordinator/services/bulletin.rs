//! What an attempt says while it runs: its log and its progress. Nobody waits for either to be stored.

use std::convert::Infallible;
use std::mem;
use std::time::Duration;

use tracing::info;
use wasmcron_model::{Item, Progress};
use wasmcron_protocol::stored::LogEntry;
use wasmcron_protocol::{Event, Save};
use wasmcron_sandbox::{Level, LogLine};

use super::AttemptServices;
use crate::coordinator::Message;

/// Of all a run's attempts together. A streaming run may have thousands.
const RUN_LOG_BYTES: u64 = 16 << 20;
/// What storing a line costs besides its text.
const LINE_OVERHEAD: u64 = 64;

#[derive(Default)]
pub struct Bulletin {
    pub progress: Option<Progress>,
    pub logged: u64,
    has_new_progress: bool,
    unflushed: Vec<LogEntry>,
    flushes: u32,
}

impl AttemptServices {
    pub(super) fn add_line(&self, LogLine { mut level, mut text }: LogLine) {
        info!(target: "handler", job = &*self.start.job, run = %self.start.run, "{level}: {text}");
        let bulletin = &mut self.memo().bulletin;
        let is_full = |logged| self.start.logged.saturating_add(logged) > RUN_LOG_BYTES;
        if is_full(bulletin.logged) {
            return;
        }
        bulletin.logged += text.len() as u64 + LINE_OVERHEAD;
        if is_full(bulletin.logged) {
            (level, text) = (Level::Warn, format!("log truncated: a run may log {}MiB in all", RUN_LOG_BYTES >> 20));
        }
        bulletin.unflushed.push(LogEntry {
            at: self.now(),
            attempt: self.start.number,
            level: level.to_string(),
            text,
        });
        self.has_news.notify_one();
    }

    pub(super) fn set_progress(&self, progress: Progress) {
        let bulletin = &mut self.memo().bulletin;
        bulletin.progress = Some(progress);
        if !mem::replace(&mut bulletin.has_new_progress, true) {
            self.has_news.notify_one();
        }
    }

    /// Lets operators see news soon, yet keeps a long attempt's log in few pieces.
    pub async fn keep_publishing(&self) -> Infallible {
        loop {
            self.has_news.notified().await;
            let flushes = self.memo().bulletin.flushes;
            tokio::time::sleep(Duration::from_millis(100) + Duration::from_millis(10) * flushes.min(1_000)).await;
            self.flush_log();
            let bulletin = &mut self.memo().bulletin;
            if let Some(progress) = bulletin.progress.filter(|_| mem::take(&mut bulletin.has_new_progress)) {
                self.host.mailbox.send(Message::Event(Event::Progress(self.start.attempt, progress)));
            }
        }
    }

    pub async fn tell_when_slow(&self) -> Infallible {
        if let Some(limit) = self.job.definition.policy.alert.slow {
            tokio::time::sleep(limit).await;
            self.host.mailbox.send(Message::Event(Event::Slow(self.start.attempt)));
        }
        std::future::pending().await
    }

    pub fn flush_log(&self) {
        let bulletin = &mut self.memo().bulletin;
        bulletin.flushes += 1;
        let lines = mem::take(&mut bulletin.unflushed);
        if !lines.is_empty() {
            let piece = LogEntry::attach(&lines, &self.start.run, self.start.number, bulletin.flushes);
            let save = Save { item: Item::Attach(piece), ticket: None };
            self.host.mailbox.send(Message::Event(Event::Save(self.start.attempt, save)));
        }
    }
}
