//! The end of a log that is too long to keep whole.

use std::collections::VecDeque;

/// The latest lines that fit within two bounds, and a count of the earlier ones.
pub struct Tail<T> {
    lines: VecDeque<(T, usize)>,
    bytes: usize,
    max_lines: usize,
    max_bytes: usize,
    lines_left_out: u64,
    bytes_left_out: u64,
}

impl<T> Tail<T> {
    pub fn new(max_lines: usize, max_bytes: usize) -> Tail<T> {
        Tail { lines: VecDeque::new(), bytes: 0, max_lines, max_bytes, lines_left_out: 0, bytes_left_out: 0 }
    }

    pub fn push(&mut self, line: T, bytes: usize) {
        self.lines.push_back((line, bytes));
        self.bytes += bytes;
        while (self.lines.len() > self.max_lines || self.bytes > self.max_bytes)
            && let Some((_, bytes)) = self.lines.pop_front()
        {
            self.bytes -= bytes;
            self.leave_out(1, bytes);
        }
    }

    /// Counts text that later lines would push out anyway.
    pub fn leave_out(&mut self, lines: usize, bytes: usize) {
        self.lines_left_out += lines as u64;
        self.bytes_left_out += bytes as u64;
    }

    /// As in `12 lines (340 bytes)`, if anything was left out.
    pub fn left_out(&self) -> Option<String> {
        let Tail { lines_left_out: lines, bytes_left_out: bytes, .. } = *self;
        (lines > 0).then(|| format!("{lines} line{} ({bytes} bytes)", if lines == 1 { "" } else { "s" }))
    }

    pub fn first(&self) -> Option<&T> {
        self.lines.front().map(|(line, _)| line)
    }

    pub fn into_lines(self) -> impl Iterator<Item = T> {
        self.lines.into_iter().map(|(line, _)| line)
    }
}
