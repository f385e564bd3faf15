use std::fmt;
use std::time::Duration;

pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// Why an attempt failed, and whether to retry it.
///
/// `?` makes one from any standard error, and from a string.
#[derive(Debug)]
pub struct Error {
    pub(crate) message: String,
    pub(crate) retry: Retry,
}

/// What an error asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Retry {
    /// The job's `retries` and `backoff` decide.
    ByPolicy,
    Never,
    After(Duration),
}

impl Error {
    /// A failure that the job's `retries` and `backoff` deal with.
    pub fn new(message: impl fmt::Display) -> Error {
        Error { message: message.to_string(), retry: Retry::ByPolicy }
    }

    /// A failure that no retry can mend.
    pub fn no_retry(cause: impl Into<Error>) -> Error {
        Error { retry: Retry::Never, ..cause.into() }
    }

    /// A failure whose retry should wait for `delay` instead of the job's `backoff`.
    pub fn retry_after(delay: Duration, cause: impl Into<Error>) -> Error {
        Error { retry: Retry::After(delay), ..cause.into() }
    }

    pub fn retry(&self) -> Retry {
        self.retry
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

// `Error` cannot be a standard error itself: this conversion would then overlap with `From<T> for T`.
impl<E: Into<Box<dyn std::error::Error>>> From<E> for Error {
    fn from(error: E) -> Error {
        let error = error.into();
        let chain = std::iter::successors(Some(&*error), |error| error.source());
        Error::new(chain.map(ToString::to_string).collect::<Vec<_>>().join(": "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug)]
    struct BadRow(std::num::ParseIntError);

    impl fmt::Display for BadRow {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("bad row")
        }
    }

    impl std::error::Error for BadRow {
        fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
            Some(&self.0)
        }
    }

    #[test]
    fn the_message_holds_every_cause() {
        let error = Error::no_retry(BadRow("x".parse::<u8>().unwrap_err()));
        assert_eq!(error.to_string(), "bad row: invalid digit found in string");
        assert_eq!(error.retry, Retry::Never);
    }

    #[test]
    fn the_outermost_advice_counts() {
        let error = Error::retry_after(Duration::from_secs(5), Error::no_retry("busy"));
        assert_eq!((error.message.as_str(), error.retry), ("busy", Retry::After(Duration::from_secs(5))));
    }
}
