//! An attempt's log: whole lines, without secrets, within its bounds. Its head is passed on as it comes. Of a log that
//! is longer, the tail is passed on when the attempt ends.

mod crash_message;
mod mask;

use std::mem;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use wasmcron_model::{Size, Tail};

pub use crash_message::CrashMessage;
use mask::{Held, Mask};

use crate::bounds::{LINE_BYTES, LOG_BYTES, LOG_LINES, TAIL_BYTES, TAIL_LINES};
use crate::text::printable;
use crate::{Level, LogLine, Services, uptime};

/// Clones write to the same log.
#[derive(Clone)]
pub struct Log(Arc<Mutex<Writer>>);

#[derive(Clone, Copy)]
pub enum Stream {
    Stdout,
    Stderr,
}

struct Writer {
    services: Arc<dyn Services>,
    bytes: usize,
    lines: usize,
    /// Set once the head is full. Each line has the time when it was written.
    tail: Option<Tail<(LogLine, Duration)>>,
    /// For each stream, the line that has not ended yet.
    unfinished: [Vec<u8>; 2],
    crash_message: CrashMessage,
    mask: Mask,
    /// For each stream, what the mask has not let through yet.
    held: [Held; 2],
}

impl Log {
    pub fn new(services: Arc<dyn Services>) -> Log {
        let (bytes, lines, tail, unfinished, crash_message, mask, held) = Default::default();
        Log(Arc::new(Mutex::new(Writer { services, bytes, lines, tail, unfinished, crash_message, mask, held })))
    }

    /// Masks these values in the rest of the log, and in the attempt's error and result.
    pub fn hide<'a>(&self, values: impl IntoIterator<Item = &'a str>) {
        self.writer().mask.add(values);
    }

    pub fn masked(&self, text: &str) -> String {
        self.writer().mask.text(text).into_owned()
    }

    pub fn message(&self, level: Level, message: &str) {
        let mut writer = self.writer();
        let masked = writer.mask.text(message);
        let mut rest = &*masked;
        while !rest.is_empty() {
            // A flood of lines in one call must not cost more than a tail's worth of work.
            if let Some(tail) = writer.tail.as_mut().filter(|_| rest.len() > 4 * TAIL_BYTES) {
                let (skipped, kept) = rest.split_at(rest.floor_char_boundary(rest.len() - 2 * TAIL_BYTES));
                let lines = skipped.bytes().filter(|byte| *byte == b'\n').count();
                tail.leave_out(lines, skipped.len() - lines);
                rest = kept;
            }
            let (line, after) = rest.split_once('\n').unwrap_or((rest, ""));
            writer.line(level, line.strip_suffix('\r').unwrap_or(line));
            rest = after;
        }
    }

    /// Logs the start of a longer text as output. A secret is masked even if the cut goes through it.
    pub fn excerpt(&self, bytes: &[u8]) {
        let shown = self.writer().mask.cut_off(&mut Held::default(), bytes);
        self.writer().split(Stream::Stdout, &shown);
    }

    pub fn output(&self, stream: Stream, bytes: &[u8]) {
        let writer = &mut *self.writer();
        let shown = writer.mask.stream(&mut writer.held[stream as usize], bytes, false);
        writer.split(stream, &shown);
    }

    /// Logs the lines that the handler left unfinished. It may have been stopped half-way through a secret.
    pub fn finish(&self) -> CrashMessage {
        let writer = &mut *self.writer();
        for stream in [Stream::Stdout, Stream::Stderr] {
            let shown = writer.mask.cut_off(&mut writer.held[stream as usize], &[]);
            writer.split(stream, &shown);
            writer.flush(stream);
        }
        mem::take(&mut writer.crash_message)
    }

    /// Passes the tail on. Call it last.
    pub fn close(&self) {
        let mut writer = self.writer();
        let Some(tail) = writer.tail.take() else { return };
        if let Some((amount, (_, written))) = tail.left_out().zip(tail.first()) {
            let text = format!("log truncated: {amount} left out here");
            writer.services.log_late(LogLine { level: Level::Warn, text }, *written);
        }
        tail.into_lines().for_each(|(line, written)| writer.services.log_late(line, written));
    }

    fn writer(&self) -> MutexGuard<'_, Writer> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Writer {
    /// Makes lines of output that has been masked.
    fn split(&mut self, stream: Stream, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let unfinished = &mut self.unfinished[stream as usize];
            unfinished.extend_from_slice(piece);
            if piece.ends_with(b"\n") {
                self.flush(stream);
            } else if unfinished.len() > 2 * LINE_BYTES {
                let rest = unfinished.split_off(start_of_last_character(unfinished));
                self.flush(stream);
                self.unfinished[stream as usize] = rest;
            }
        }
    }

    fn flush(&mut self, stream: Stream) {
        let bytes = mem::take(&mut self.unfinished[stream as usize]);
        let text = String::from_utf8_lossy(&bytes);
        let Some(line) = text.lines().next() else { return };
        match stream {
            Stream::Stdout => self.line(Level::Stdout, line),
            Stream::Stderr => {
                self.crash_message.observe(line);
                self.line(Level::Stderr, line);
            }
        }
    }

    /// A line that is too long goes on in the next.
    fn line(&mut self, level: Level, line: &str) {
        if line.len() <= LINE_BYTES && !line.contains(char::is_control) {
            return self.emit(level, line.to_owned());
        }
        let mut text = String::new();
        for c in printable(line) {
            if text.len() + c.len_utf8() > LINE_BYTES {
                self.emit(level, mem::take(&mut text));
            }
            text.push(c);
        }
        self.emit(level, text);
    }

    fn emit(&mut self, level: Level, text: String) {
        let (bytes, line) = (text.len(), LogLine { level, text });
        if self.tail.is_none() {
            self.bytes += bytes;
            self.lines += 1;
            if self.bytes <= LOG_BYTES && self.lines <= LOG_LINES {
                return self.services.log(line);
            }
            let limit = Size::of(LOG_BYTES);
            let text = format!(
                "the log has reached {limit} or {LOG_LINES} lines; its last lines follow when the attempt ends"
            );
            self.services.log(LogLine { level: Level::Warn, text });
        }
        self.tail.get_or_insert_with(|| Tail::new(TAIL_LINES, TAIL_BYTES)).push((line, uptime()), bytes);
    }
}

/// The last character of a write may be incomplete, and must stay with the bytes that follow.
fn start_of_last_character(bytes: &[u8]) -> usize {
    let continues = |at: &usize| bytes[*at] & 0b1100_0000 == 0b1000_0000;
    (0..bytes.len()).rev().take(4).find(|at| !continues(at)).unwrap_or(bytes.len())
}
