//! Copying a namespace out of one store and into another, as a stream of [`Entry`]s.
//!
//! A fleet goes on writing during an export, and no store offers a snapshot. So the export does not copy what counts
//! or points to something else, but derives that from what it has written. A restore only has to load the result.
//!
//! | module | does |
//! |---|---|
//! | `export` | decides the order, in which causes are read before their effects |
//! | `job` | gives each row one entry or none, and the job a cursor that counts them |
//! | `open_run` | finds a run that is on the move |
//! | `restore` | writes the entries in pages, into a namespace that is paused |

mod export;
mod job;
mod open_run;
mod restore;

use wasmcron_model::{Attachment, Record, Run, RunId};

pub use export::export;
pub use restore::{Obstacle, Restore};

use crate::client::Connection;
use crate::stored::{Cursor, JobRecord};

type Result<T, C> = std::result::Result<T, <C as Connection>::Error>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry {
    /// Its version and its holder mean nothing. Of two with one id, the later counts.
    Record(Record),
    Row(Run),
    Attachment(Attachment),
    /// It follows the job's rows.
    Job(Box<JobRecord>, Box<Cursor>),
    /// A run that may have been enqueued after its job's rows were read, as it was then, with its input. It counts only
    /// if no earlier entry has its id.
    Enqueued(Run, Option<Attachment>),
}

/// What an export needs, beyond a connection.
pub trait Source: Connection {
    /// A run's attachments whose name starts with `prefix`.
    fn attachments(&self, run: &RunId, prefix: &str) -> impl Future<Output = Result<Vec<Attachment>, Self>>;
    fn emit(&self, entry: Entry) -> Result<(), Self>;
}
