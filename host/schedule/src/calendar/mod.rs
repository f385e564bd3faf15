//! The times at which a job's slots are skipped.
//!
//! A calendar is part of its job's record, so it is bounded, and stored compactly. What recurs is kept as a rule
//! and never unrolled up to some date near today, so all hosts make the same calendar of the same files.

mod defined_zone;
mod ics;
mod period;
mod rule;
mod series;
mod stored;

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Serialize};
use wasmcron_model::Time;

pub use ics::{Ics, IcsError, IcsNote};
pub(crate) use ics::{Recurrence, Stamp, known_zone};
pub use period::Period;
pub(crate) use rule::Rule;
pub(crate) use series::HORIZON;
use series::Series;

use crate::zone;

const MAX_WINDOWS: usize = 5_000;
const MAX_SERIES: usize = 200;
const MAX_SKIPS: usize = 2_000;
/// Each series stores its zone, which is long if its file defined it.
const MAX_ZONE_BYTES: usize = 64 << 10;

/// Excepted stretches of time. Cheap to clone and to compare.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "stored::Form", into = "stored::Form")]
pub struct Calendar(Arc<Contents>);

#[derive(Debug, Default, PartialEq, Eq)]
struct Contents {
    /// In order, and apart from each other.
    windows: Vec<Range<Time>>,
    series: Vec<Series>,
}

impl Default for Calendar {
    fn default() -> Calendar {
        static EMPTY: LazyLock<Calendar> = LazyLock::new(|| Calendar(Arc::default()));
        EMPTY.clone()
    }
}

impl Calendar {
    /// All of `periods`, read in the zone, and all that `others` except.
    pub fn new(timezone: &str, periods: &[Period], others: &[Calendar]) -> Result<Calendar, String> {
        let calendar = match (periods, others) {
            ([], [only]) => only.clone(),
            _ => {
                let zone = zone::find(timezone)?;
                let mut windows = periods.iter().map(|period| period.window(&zone)).collect::<Result<Vec<_>, _>>()?;
                windows.extend(others.iter().flat_map(|other| other.0.windows.iter().cloned()));
                Calendar::of(windows, others.iter().flat_map(|other| other.0.series.iter().cloned()).collect())
            }
        };
        calendar.check_size().map(|()| calendar)
    }

    fn of(mut windows: Vec<Range<Time>>, series: Vec<Series>) -> Calendar {
        windows.retain(|window| !window.is_empty());
        windows.sort_unstable_by_key(|window| window.start);
        windows.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            if touches {
                kept.end = kept.end.max(next.end);
            }
            touches
        });
        Calendar(Arc::new(Contents { windows, series }))
    }

    fn check_size(&self) -> Result<(), String> {
        let Contents { windows, series } = &*self.0;
        let sizes = [
            (windows.len(), MAX_WINDOWS, "separate stretches of time"),
            (series.len(), MAX_SERIES, "recurring events"),
            (series.iter().map(|series| series.skips.len()).sum(), MAX_SKIPS, "exceptions to recurring events"),
            (
                series.iter().map(|it| zone::name_of(&it.zone).len()).sum(),
                MAX_ZONE_BYTES,
                "bytes of recurring events' zones",
            ),
        ];
        match sizes.into_iter().find(|(size, limit, _)| size > limit) {
            Some((size, limit, what)) => Err(format!("{size} {what} are more than {limit}; remove those in the past")),
            None => Ok(()),
        }
    }

    /// The first excepted stretch that ends after `at`. It may contain `at`, and the next may touch or overlap it.
    pub fn next_window(&self, at: Time) -> Option<Range<Time>> {
        let Contents { windows, series } = &*self.0;
        let single = windows.get(windows.partition_point(|window| window.end <= at)).cloned();
        series.iter().filter_map(|series| series.next_window(at)).chain(single).min_by_key(|window| window.start)
    }

    pub fn contains(&self, at: Time) -> bool {
        self.next_window(at).is_some_and(|window| window.start <= at)
    }

    pub fn is_empty(&self) -> bool {
        self.0.windows.is_empty() && self.0.series.is_empty()
    }
}

impl FromIterator<Range<Time>> for Calendar {
    fn from_iter<I: IntoIterator<Item = Range<Time>>>(windows: I) -> Calendar {
        Calendar::of(windows.into_iter().collect(), Vec::new())
    }
}
