//! How a check fails.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    P1,
    P2,
    P3,
    P4,
    P5,
    P7,
    Retries,
    Revisions,
    Concurrency,
    Shards,
    Placement,
    Dependencies,
    Enqueued,
    Commands,
    Removals,
    Records,
    Settling,
    BusyLoop,
    Panic,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    pub check: Check,
    pub what: String,
}

pub type Checked<T = ()> = Result<T, Violation>;

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.check, self.what)
    }
}

macro_rules! fail {
    ($check:ident, $($what:tt)+) => {
        return Err($crate::Violation { check: $crate::Check::$check, what: format!($($what)+) })
    };
}

macro_rules! ensure {
    ($check:ident, $holds:expr, $($what:tt)+) => {
        if !$holds {
            $crate::violation::fail!($check, $($what)+);
        }
    };
}

pub(crate) use {ensure, fail};
