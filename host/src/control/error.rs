//! Why a question has no answer, or an order was not carried out.

use wasmcron_model::{RunId, Status};
use wasmcron_protocol::Refusal;
use wasmcron_protocol::stored::Unreadable;
use wasmcron_store::StoreError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no job {name:?}; {}", hint(.nearest))]
    NoSuchJob { name: String, nearest: Option<String> },
    #[error("there is no job {name:?} yet, because its file does not load: {cause}")]
    NotLoaded { name: String, cause: String },
    #[error("there is no run {0:?}, or it has been pruned; `wasmcron runs` lists the ids")]
    NoSuchRun(String),
    #[error("job {job:?} has no run with the key {key:?}, or it has been pruned")]
    NoSuchKey { job: String, key: String },
    #[error("no job {0:?} is deployed; a job in a host's directory is changed there")]
    NotDeployed(String),
    #[error("a deployed file does not match its hash in the store; deploy it again")]
    Damaged,
    #[error("run {run} has ended already, as {status}")]
    Ended { run: RunId, status: Status },
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("the hosts kept changing job {0:?}, so nothing was done; try again, and split a large backfill")]
    Contended(String),
    #[error("the order was sent, and may or may not have been carried out: {0}")]
    Unconfirmed(StoreError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Unreadable(#[from] Unreadable),
}

impl Error {
    /// Whether the request was wrong, rather than the store or the fleet.
    pub fn is_bad_request(&self) -> bool {
        match self {
            Error::Contended(_) | Error::Unconfirmed(_) | Error::Store(_) | Error::Unreadable(_) | Error::Damaged => {
                false
            }
            Error::Refused(refusal) => *refusal != Refusal::QueueFull,
            _ => true,
        }
    }

    pub fn may_pass(&self) -> bool {
        matches!(self, Error::Store(StoreError::Unavailable(_)))
    }
}

fn hint(nearest: &Option<String>) -> String {
    nearest.as_ref().map_or_else(|| "`wasmcron jobs` lists them".to_owned(), |name| format!("did you mean {name:?}?"))
}
