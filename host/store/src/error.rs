//! How a store fails, sorted by what the caller should do about it.

use crate::{FORMAT, OLDEST_FORMAT, StoreUrl};

pub type Result<T, E = StoreError> = std::result::Result<T, E>;

/// Each message is one line that names the fix and holds no password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    /// May pass by itself, so it is worth retrying. A commit may or may not have landed.
    #[error("{0}")]
    Unavailable(String),
    /// Needs a person: a password, a permission, a newer format, a corrupt reply.
    #[error("{0}")]
    Refused(String),
    /// The store works, but will never take one of a commit's writes as it is, as when that is too large. The write
    /// has not landed. Others of the same commit may have.
    #[error("{0}")]
    Rejected(String),
    /// The store has no room, and none of the commit's writes has landed. It is still worth pruning, and sending the
    /// writes that [use its reserve](wasmcron_model::Write::uses_reserve). If those find no room either, as can happen
    /// on a SQL store's full disk, they fail with [`StoreError::Unavailable`].
    #[error("{0}")]
    Full(String),
    /// The namespace does not exist, and the caller asked not to create it.
    #[error("{0}")]
    Absent(String),
    /// A bad URL or namespace.
    #[error("{0}")]
    Invalid(String),
}

impl StoreError {
    /// For a back end that finds nothing and may not create it.
    pub fn absent(namespace: &str) -> StoreError {
        StoreError::Absent(format!(
            "no host has used the namespace {namespace:?} here; \
             check --store and --namespace, or start a host with `wasmcron run`"
        ))
    }

    /// For a stored value that no release of wasmcron writes.
    pub fn corrupt(what: impl std::fmt::Display) -> StoreError {
        StoreError::Refused(format!("it holds damaged data ({what}); repair that or restore a backup"))
    }

    /// For a write to a store that has yet to be upgraded.
    pub fn outdated() -> StoreError {
        StoreError::Refused(format!(
            "the store has the format of an older release, which this one only reads; stop the older hosts and start \
             one of this release with `wasmcron run`, which upgrades it to format {FORMAT}"
        ))
    }

    /// Refuses a store whose format this release can neither use nor upgrade.
    pub fn check_format(found: i64) -> Result<()> {
        match found {
            OLDEST_FORMAT..=FORMAT => Ok(()),
            ..OLDEST_FORMAT => Err(StoreError::corrupt(format!("there is no format {found}"))),
            _ => Err(StoreError::Refused(format!(
                "it has format {found} and this release knows only those up to {FORMAT}; upgrade wasmcron"
            ))),
        }
    }

    /// For a call whose caller can do nothing about a lack of room but try again.
    pub(crate) fn full_as_unavailable(self) -> StoreError {
        match self {
            StoreError::Full(text) => StoreError::Unavailable(text),
            other => other,
        }
    }

    /// Names the store, and keeps whatever it replied on one harmless line.
    pub(crate) fn at(mut self, url: &StoreUrl) -> StoreError {
        let (Self::Unavailable(text)
        | Self::Refused(text)
        | Self::Rejected(text)
        | Self::Full(text)
        | Self::Absent(text)
        | Self::Invalid(text)) = &mut self;
        *text = format!("store {url}: {}", text.replace(char::is_control, " "));
        self
    }
}
