//! An attempt's log: whole lines, without secrets, within its bounds.

use std::mem;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use wasmcron_model::Size;

use super::last_words::LastWords;
use super::mask::{Held, Mask};
use super::text::printable;
use crate::bounds::{LINE_BYTES, LOG_BYTES, LOG_LINES};
use crate::{Level, LogLine, Services};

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
    truncated: bool,
    /// For each stream, the line that has not ended yet.
    unfinished: [Vec<u8>; 2],
    last_words: LastWords,
    mask: Mask,
    /// For each stream, what the mask has not let through yet.
    held: [Held; 2],
}

impl Log {
    pub fn new(services: Arc<dyn Services>) -> Log {
        let (bytes, lines, truncated, unfinished, last_words, mask, held) = Default::default();
        Log(Arc::new(Mutex::new(Writer { services, bytes, lines, truncated, unfinished, last_words, mask, held })))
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
        if writer.truncated {
            return;
        }
        for line in writer.mask.text(message).lines() {
            writer.line(level, line);
            if writer.truncated {
                break;
            }
        }
    }

    pub fn output(&self, stream: Stream, bytes: &[u8]) {
        self.writer().output(stream, bytes, false);
    }

    /// Logs the lines that the handler left unfinished.
    pub fn finish(&self) -> LastWords {
        let mut writer = self.writer();
        for stream in [Stream::Stdout, Stream::Stderr] {
            writer.output(stream, &[], true);
            writer.flush(stream);
        }
        mem::take(&mut writer.last_words)
    }

    fn writer(&self) -> MutexGuard<'_, Writer> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Writer {
    fn output(&mut self, stream: Stream, bytes: &[u8], is_last: bool) {
        let bytes = self.mask.stream(&mut self.held[stream as usize], bytes, is_last);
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
                self.last_words.hear(line);
                self.line(Level::Stderr, line);
            }
        }
    }

    /// A line that is too long goes on in the next.
    fn line(&mut self, level: Level, line: &str) {
        let mut text = String::new();
        for c in printable(line) {
            if self.truncated {
                return;
            }
            if text.len() + c.len_utf8() > LINE_BYTES {
                self.emit(level, mem::take(&mut text));
            }
            text.push(c);
        }
        self.emit(level, text);
    }

    fn emit(&mut self, level: Level, text: String) {
        if self.truncated {
            return;
        }
        self.bytes += text.len();
        self.lines += 1;
        self.truncated = self.bytes > LOG_BYTES || self.lines > LOG_LINES;
        self.services.log(if self.truncated {
            let text = format!("log truncated: an attempt may log {} in {LOG_LINES} lines", Size::of(LOG_BYTES));
            LogLine { level: Level::Warn, text }
        } else {
            LogLine { level, text }
        });
    }
}

/// The last character of a write may be incomplete, and must stay with the bytes that follow.
fn start_of_last_character(bytes: &[u8]) -> usize {
    let continues = |at: &usize| bytes[*at] & 0b1100_0000 == 0b1000_0000;
    (0..bytes.len()).rev().take(4).find(|at| !continues(at)).unwrap_or(bytes.len())
}
