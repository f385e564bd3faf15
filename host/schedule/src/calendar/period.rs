//! A date or a range, as a job file lists them.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use jiff::tz::TimeZone;
use wasmcron_model::Time;

use crate::Moment;

/// Both ends are included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Period {
    pub from: Moment,
    pub to: Moment,
}

impl Period {
    pub(super) fn window(&self, zone: &TimeZone) -> Result<Range<Time>, String> {
        let (from, to) = (self.from.extent(zone), self.to.extent(zone));
        // A day that the zone skipped is empty, but no mistake.
        if to.end <= from.start && self.from != self.to {
            return Err(format!("{self} ends before it starts; swap its ends"));
        }
        Ok(from.start..to.end)
    }
}

impl FromStr for Period {
    type Err = String;

    fn from_str(text: &str) -> Result<Period, String> {
        let ends = ["..=", "..", " to ", " - "].into_iter().find_map(|between| text.split_once(between));
        // ISO 8601 puts a slash between the ends, but 25/12/2027 is no range.
        let ends = ends.or_else(|| text.split_once('/').filter(|(from, _)| from.contains('-')));
        let (from, to) = ends.unwrap_or((text, text));
        Ok(Period { from: from.parse()?, to: to.parse()? })
    }
}

/// The canonical spelling.
impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.from == self.to { self.from.fmt(f) } else { write!(f, "{}..{}", self.from, self.to) }
    }
}
