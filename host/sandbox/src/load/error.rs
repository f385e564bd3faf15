use std::fmt;

use wasmcron_attempt::error_line;
use wasmparser::BinaryReaderError;

/// Why a file is no handler: one line that names the fix, but not the file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct LoadError(String);

impl LoadError {
    /// Messages quote names from the file, and other crates' errors of several lines.
    pub fn new(message: impl fmt::Display) -> LoadError {
        LoadError(error_line(&message.to_string()))
    }
}

pub fn malformed(error: BinaryReaderError) -> LoadError {
    let offset = error.offset();
    if error.message().contains("unexpected end") {
        LoadError::new(format_args!("the file is truncated after byte {offset}; copy it again"))
    } else {
        let cause = error.message();
        LoadError::new(format_args!("the file is damaged at byte {offset} ({cause}); copy it again, or rebuild it"))
    }
}
