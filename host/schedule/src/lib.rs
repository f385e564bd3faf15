//! Expression and zone in, slots out.
//!
//! Everything here is pure: no clock, no I/O, and zones from the database built into the binary,
//! so that all hosts agree on when a job is due. `docs/schedules.md` describes the syntax.
//!
//! This crate is internal to the `wasmcron` binary: its Rust API may change in any release.

mod at;
mod calendar;
mod cron;
mod error;
mod every;
mod foreign;
mod moment;
mod rrule;
mod schedule;
mod zone;

use serde::{Deserialize, Serialize};
use wasmcron_model::{Time, keywords};

pub use calendar::{Calendar, Ics, IcsError, IcsNote, Period};
pub use error::{ScheduleError, Setting};
pub use moment::Moment;
pub use schedule::{Options, Schedule};
pub use zone::check_timezone;

keywords! {
    /// How the fields of a cron expression are counted and its weekdays numbered.
    #[derive(Default)]
    pub enum Dialect {
        /// Five fields, or six with seconds first. Sunday is 0 or 7.
        #[default]
        Unix = "unix",
        /// Six fields, or seven with the year last. Sunday is 1.
        Quartz = "quartz",
    }
}

/// One or more consecutive slots of a schedule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slots {
    pub first: Time,
    pub last: Time,
    pub count: u64,
}

impl Slots {
    fn one(slot: Time) -> Slots {
        Slots { first: slot, last: slot, count: 1 }
    }

    pub fn followed_by(self, later: Slots) -> Slots {
        Slots { first: self.first, last: later.last, count: self.count + later.count }
    }
}
