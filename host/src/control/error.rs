//! Why a question has no answer, or a command was not carried out.

use wasmcron_protocol::Refusal;
use wasmcron_protocol::stored::Unreadable;
use wasmcron_store::StoreError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no job {name:?}; {}", hint(.nearest))]
    NoSuchJob { name: String, nearest: Option<String> },
    #[error("there is no job {name:?} yet, because its file does not load: {cause}")]
    NotLoaded { name: String, cause: String },
    #[error(
        "job {0:?} is deployed, but no host has loaded it yet; one that runs with --deployed does so within seconds"
    )]
    NotRolledOut(String),
    #[error("there is no run {0:?}, or it has been pruned; `wasmcron runs` lists the ids")]
    NoSuchRun(String),
    #[error("job {job:?} has no run with the key {key:?}, or it has been pruned")]
    NoSuchKey { job: String, key: String },
    #[error("job {job:?} has no schedule with the key {key:?}; `wasmcron schedule list` lists them")]
    NoSuchSchedule { job: String, key: String },
    #[error("no job {0:?} is deployed; a job in a host's directory is changed there")]
    NotDeployed(String),
    #[error("a deployed file does not match its hash in the store; deploy it again")]
    Damaged,
    #[error("the upload of job {0:?} took over an hour, or the store lost it; deploy it again")]
    UploadExpired(String),
    #[error("{0}")]
    Invalid(String),
    /// The command does not apply as things stand.
    #[error("{0}")]
    Conflict(String),
    #[error(
        "{new} is a job with settings, runs or state of its own, so this merges {old} into it, and where both have a state \
         key, the value of {old} wins"
    )]
    WouldMerge { old: String, new: String },
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("others kept changing job {0:?}, so nothing was done; try again")]
    Contended(String),
    #[error("the command was sent, and may or may not have been carried out: {0}")]
    Unconfirmed(StoreError),
    #[error("this command cannot use the store yet: {0}")]
    Outdated(StoreError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Unreadable(#[from] Unreadable),
}

impl Error {
    /// For bad input in an item of a batch, which is counted from 0.
    pub fn in_batch(index: usize, why: impl std::fmt::Display) -> Error {
        Error::Invalid(format!("in item {index}, counted from 0: {why}; no item was stored"))
    }

    /// Whether the request was wrong, rather than the store or the fleet.
    pub fn is_bad_request(&self) -> bool {
        match self {
            Error::Contended(_) | Error::Unconfirmed(_) | Error::Store(_) | Error::Unreadable(_) | Error::Damaged => {
                false
            }
            Error::Outdated(_) | Error::UploadExpired(_) => false,
            Error::Refused(refusal) => !matches!(
                refusal,
                Refusal::QueueFull
                    | Refusal::Busy(_)
                    | Refusal::Repairing
                    | Refusal::Unanswered
                    | Refusal::Contended(_)
            ),
            _ => true,
        }
    }

    /// Whether the request names something that is not there.
    pub fn is_not_found(&self) -> bool {
        match self {
            Error::NoSuchJob { .. } | Error::NoSuchRun(_) | Error::NoSuchKey { .. } | Error::NotDeployed(_) => true,
            Error::NoSuchSchedule { .. } | Error::NotRolledOut(_) => true,
            Error::Refused(refusal) => {
                matches!(refusal, Refusal::NoSuchJob(_) | Refusal::NoSuchRun(_) | Refusal::Renamed { .. })
            }
            _ => false,
        }
    }

    pub fn may_pass(&self) -> bool {
        matches!(self, Error::Store(StoreError::Unavailable(_)))
    }
}

fn hint(nearest: &Option<String>) -> String {
    nearest.as_ref().map_or_else(|| "`wasmcron jobs` lists them".to_owned(), |name| format!("did you mean {name:?}?"))
}
