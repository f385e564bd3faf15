use std::{fmt, io};

/// A message for the handler. It holds no password.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub(crate) message: String,
    pub(crate) aftermath: Aftermath,
}

/// The state in which an error leaves its connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Aftermath {
    Usable,
    /// The statement may still be running.
    Busy,
    Lost,
}

impl Error {
    pub(crate) fn refused(message: impl fmt::Display) -> Error {
        Error { message: message.to_string(), aftermath: Aftermath::Usable }
    }

    pub(crate) fn abandoned(message: impl fmt::Display) -> Error {
        Error { aftermath: Aftermath::Busy, ..Error::refused(message) }
    }

    pub(crate) fn lost(cause: impl fmt::Display) -> Error {
        Error { message: format!("the connection failed: {cause}"), aftermath: Aftermath::Lost }
    }

    pub(crate) fn parameter_count(expected: usize, given: usize) -> Error {
        Error::refused(format_args!("the statement takes {expected} parameters, and was given {given}"))
    }

    /// A word for it that quotes nothing.
    pub(crate) fn kind(&self) -> &'static str {
        match self.aftermath {
            Aftermath::Usable => "refused",
            Aftermath::Busy => "abandoned",
            Aftermath::Lost => "connection",
        }
    }

    pub fn after(self, context: impl fmt::Display) -> Error {
        Error { message: format!("{context}: {}", self.message), ..self }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Error {
        Error::lost(error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
