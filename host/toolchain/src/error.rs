use std::io;
use std::path::Path;

pub type Result<T = ()> = std::result::Result<T, Error>;

/// One line that names the fix.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A bad name, a directory that holds no handler, or a toolchain that is missing.
    #[error("{0}")]
    Usage(String),
    /// The source does not compile, or a file cannot be written.
    #[error("{0}")]
    Failed(String),
}

impl Error {
    /// For `map_err`: "cannot VERB PATH: CAUSE".
    pub(crate) fn io(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Error {
        move |error| Error::Failed(format!("cannot {verb} {}: {error}", path.display()))
    }
}
