//! What is kept beside a run's history row: its input, its checkpoint and its log.

use serde::{Deserialize, Serialize};
use wasmcron_model::{Attachment, LOG_PREFIX, RunId, Time};

use super::encode;

/// The attachment that holds a triggered run's input.
pub const INPUT: &str = "input";
/// Stands in for the input of a run that cannot have its true one, and says why. A query for [`INPUT`] finds it too.
pub const INPUT_ERROR: &str = "input-error";
pub const CHECKPOINT: &str = "checkpoint";

/// Stored as the revision, a line feed and the value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkpoint {
    /// The revision that wrote it.
    pub revision: String,
    pub value: Vec<u8>,
}

impl Checkpoint {
    pub fn attach(&self, run: &RunId) -> Attachment {
        let body = [self.revision.as_bytes(), b"\n", &self.value].concat();
        Attachment { run: run.clone(), name: CHECKPOINT.to_owned(), body }
    }

    pub fn decode(attachment: &Attachment) -> Option<Checkpoint> {
        let mut parts = attachment.body.splitn(2, |byte| *byte == b'\n');
        let revision = String::from_utf8(parts.next()?.to_vec()).ok()?;
        Some(Checkpoint { revision, value: parts.next()?.to_vec() })
    }
}

/// One line of an attempt's log. A piece of log is a JSON array of them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogEntry {
    pub at: Time,
    pub attempt: u32,
    pub level: String,
    pub text: String,
}

impl LogEntry {
    pub fn attach(entries: &[LogEntry], run: &RunId, attempt: u32, piece: u32) -> Attachment {
        Attachment { run: run.clone(), name: format!("{LOG_PREFIX}{attempt:010}/{piece:06}"), body: encode(&entries) }
    }

    /// A damaged piece gives one line that says so, and leaves the rest of the log readable.
    pub fn decode(attachment: &Attachment) -> Vec<LogEntry> {
        serde_json::from_slice(&attachment.body).unwrap_or_else(|cause| {
            let text = format!("the piece {} of this log is unreadable: {cause}", attachment.name);
            vec![LogEntry { at: Time::EPOCH, attempt: 0, level: "error".to_owned(), text }]
        })
    }
}
