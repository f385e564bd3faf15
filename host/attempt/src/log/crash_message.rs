//! A handler that crashes says why only on standard error. This picks that out, even once the log is full.

use crate::bounds::ERROR_BYTES;

#[derive(Default)]
pub struct CrashMessage {
    /// The latest panic, as Rust or Go reports it.
    panic: String,
    in_panic: bool,
    /// Where Python and JavaScript put the exception, and where most programs say why they give up.
    last_line: String,
}

impl CrashMessage {
    pub fn observe(&mut self, line: &str) {
        let line = line[..line.floor_char_boundary(ERROR_BYTES)].trim();
        let rust_panic = line.find("panicked at ").filter(|_| line.starts_with("thread "));
        let go_panic = ["panic: ", "fatal error: "].iter().any(|start| line.starts_with(start));

        if rust_panic.is_some() || (go_panic && !self.in_panic) {
            line[rust_panic.unwrap_or(0)..].clone_into(&mut self.panic);
            self.in_panic = true;
        } else if line.is_empty() || line.starts_with("note: run with") || line == "stack backtrace:" {
            self.in_panic = false;
        } else if self.in_panic && self.panic.len() < ERROR_BYTES {
            self.panic.extend([" ", line]);
        }
        if !line.is_empty() {
            line.clone_into(&mut self.last_line);
        }
    }

    pub fn panic(&self) -> Option<&str> {
        Some(self.panic.as_str()).filter(|panic| !panic.is_empty())
    }

    pub fn last_line(&self) -> Option<&str> {
        Some(self.last_line.as_str()).filter(|line| !line.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn heard(stderr: &str) -> CrashMessage {
        let mut words = CrashMessage::default();
        stderr.lines().for_each(|line| words.observe(line));
        words
    }

    #[test]
    fn a_panic_is_found_among_other_output() {
        let rust = "working\n\nthread 'main' (1) panicked at src/lib.rs:4:5:\nno rows\n  left: 0\nnote: run with `X`\n";
        assert_eq!(heard(rust).panic(), Some("panicked at src/lib.rs:4:5: no rows left: 0"));
        let go = "working\npanic: no rows\n\ngoroutine 1 [running]:\nmain.main()\n";
        assert_eq!(heard(go).panic(), Some("panic: no rows"));
    }

    #[test]
    fn other_output_ends_in_its_last_line() {
        let python = heard("Traceback (most recent call last):\n  File \"app.py\", line 4\nValueError: no rows\n\n");
        assert_eq!((python.panic(), python.last_line()), (None, Some("ValueError: no rows")));
    }
}
