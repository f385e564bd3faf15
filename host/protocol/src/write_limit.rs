//! How much one write to a record may carry.
//!
//! Every store limits the size of a write, and most by a setting. So a host starts well below the usual limits, and
//! answers each rejection with a smaller write, until that carries a single thing. Then it knows what the store will
//! not take, and only that thing suffers.

use std::time::Duration;

use wasmcron_model::{Outcome, RunId, Time};

use crate::stored::{Ending, Retry};

const MAX_BYTES: usize = 1 << 20;
/// Below this, a write might as well carry one thing.
const MIN_BYTES: usize = 4 << 10;
const HOLD: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum WriteLimit {
    /// A write takes on nothing more once it is past this size. At 0 it carries one save, message, ending or claim.
    Bytes(usize),
    /// As at 0, and this run fails in place of storing its result.
    WithoutResult { run: RunId, reason: String },
    /// As at 0, and no message is delivered until then.
    WithoutMessages { until: Time },
    /// Nothing is written until then.
    Held { until: Time },
}

/// What a write carries, as far as that decides what follows its rejection.
#[derive(Default)]
pub(crate) struct Contents {
    pub bytes: usize,
    /// Whether it consumes messages.
    pub has_messages: bool,
    pub result_of: Option<RunId>,
}

impl Default for WriteLimit {
    fn default() -> WriteLimit {
        WriteLimit::Bytes(MAX_BYTES)
    }
}

impl WriteLimit {
    pub fn bytes(&self) -> usize {
        if let WriteLimit::Bytes(bytes) = self { *bytes } else { 0 }
    }

    pub fn takes_messages(&self) -> bool {
        !matches!(self, WriteLimit::WithoutMessages { .. })
    }

    /// When the store is to be asked again for what it rejected.
    pub fn retry_at(&self) -> Option<Time> {
        match self {
            WriteLimit::WithoutMessages { until } | WriteLimit::Held { until } => Some(*until),
            WriteLimit::Bytes(_) | WriteLimit::WithoutResult { .. } => None,
        }
    }

    pub fn expire(&mut self, now: Time) {
        if self.retry_at().is_some_and(|retry| retry <= now) {
            *self = WriteLimit::Bytes(0);
        }
    }

    /// After a write that won.
    pub fn grow(&mut self) {
        if self.retry_at().is_none() {
            *self = WriteLimit::Bytes((self.bytes() * 2).clamp(MIN_BYTES, MAX_BYTES));
        }
    }

    /// After a write that was rejected.
    pub fn shrink(&mut self, write: &Contents, reason: &str, now: Time) {
        *self = match (&*self, &write.result_of) {
            (WriteLimit::Bytes(limit @ 1..), _) => {
                let quarter = write.bytes.min(*limit) / 4;
                WriteLimit::Bytes(if quarter < MIN_BYTES { 0 } else { quarter })
            }
            (WriteLimit::WithoutResult { run, .. }, Some(again)) if run == again => {
                WriteLimit::Held { until: now + HOLD }
            }
            (_, Some(run)) => WriteLimit::WithoutResult { run: run.clone(), reason: reason.to_owned() },
            (_, None) if write.has_messages => WriteLimit::WithoutMessages { until: now + HOLD },
            (_, None) => WriteLimit::Held { until: now + HOLD },
        };
    }

    /// The ending as it can be stored.
    pub fn fit(&self, id: &RunId, ending: Ending) -> Ending {
        match self {
            WriteLimit::WithoutResult { run, reason } if run == id && ending.result.is_some() => Ending {
                outcome: Some(Outcome::Failed),
                result: None,
                error: Some(format!("the handler succeeded, but its result could not be stored: {reason}")),
                retry: Retry::Never,
                more: false,
                ..ending
            },
            _ => ending,
        }
    }
}
