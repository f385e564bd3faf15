use std::fmt::Display;

pub type Result<T> = std::result::Result<T, Error>;

/// Reads as the JavaScript error that it stands for.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("RangeError: {0}")]
    Range(String),
    #[error("TypeError: {0}")]
    Type(String),
}

impl Error {
    /// For what Node can do and this crate cannot.
    pub(crate) fn unsupported(what: impl Display, instead: &str) -> Error {
        Error::Range(format!("wasmcron's Intl does not support {what}; {instead}"))
    }

    pub(crate) fn no_data(cause: impl Display) -> Error {
        Error::unsupported(format_args!("these options in this locale ({cause})"), "use others")
    }
}

impl From<icu_provider::DataError> for Error {
    fn from(error: icu_provider::DataError) -> Error {
        Error::no_data(error)
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Error {
        Error::Type(format!("Intl cannot read this value: {error}"))
    }
}
