//! How a command fails, sorted by exit status.

use std::fmt;
use std::process::ExitCode;

use wasmcron_store::StoreError;

use crate::control;

#[derive(Debug)]
pub enum Failure {
    /// Bad usage or bad input.
    Usage(String),
    /// The job or the store failed.
    Failed(String),
}

impl Failure {
    pub fn exit_code(&self) -> ExitCode {
        match self {
            Failure::Usage(_) => ExitCode::from(2),
            Failure::Failed(_) => ExitCode::from(1),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Failure::Usage(message) | Failure::Failed(message)) = self;
        f.write_str(message)
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Failure {
        match error {
            StoreError::Invalid(message) => Failure::Usage(message),
            other => Failure::Failed(other.to_string()),
        }
    }
}

impl From<control::Error> for Failure {
    fn from(error: control::Error) -> Failure {
        if error.is_bad_request() { Failure::Usage(error.to_string()) } else { Failure::Failed(error.to_string()) }
    }
}
