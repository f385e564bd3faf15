//! What an attempt needs from the rest of the host.

use async_trait::async_trait;
use wasmcron_model::keywords;

/// One attempt's way to its log, checkpoint and state. Sizes and keys have been checked before any call.
///
/// When the attempt is stopped, a call in progress is dropped.
#[async_trait]
pub trait Services: Send + Sync {
    /// Must not block.
    fn log(&self, line: LogLine);

    fn stopping(&self) -> bool;

    async fn checkpoint(&self) -> Result<Option<Checkpoint>, ServiceError>;

    async fn save_checkpoint(&self, value: Vec<u8>) -> Result<(), ServiceError>;

    async fn state(&self, key: &str) -> Result<Option<Vec<u8>>, ServiceError>;

    /// `None` deletes the key.
    async fn save_state(&self, key: &str, value: Option<Vec<u8>>) -> Result<(), ServiceError>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkpoint {
    pub value: Vec<u8>,
    /// The revision of the job that wrote it.
    pub revision: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ServiceError {
    /// Ends the attempt as lease-lost. The handler cannot catch it.
    Superseded,
    /// The handler gets the text, and goes on.
    Refused(String),
}

/// One line, with no control character but tabs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogLine {
    pub level: Level,
    pub text: String,
}

keywords! {
    pub enum Level {
        Debug = "debug",
        Info = "info",
        Warn = "warn",
        Error = "error",
        Stdout = "stdout",
        Stderr = "stderr",
    }
}
