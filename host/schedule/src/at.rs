//! `@at`: a single slot.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use wasmcron_model::Time;

use crate::zone::first_reaching;

/// Reads an instant. One that has no offset is a wall time in `zone`.
pub fn parse_instant(text: &str, zone: &TimeZone) -> Result<Time, String> {
    // Reading a wall time would drop a zone in brackets without a word.
    let wall_time = || text.parse().ok().filter(|_| !text.contains('['));
    let instant = text.parse().ok().or_else(|| first_reaching(wall_time()?, zone));
    let in_range = |instant: &Timestamp| (Timestamp::UNIX_EPOCH..=Time::MAX.into()).contains(instant);
    instant.filter(in_range).map(Time::from).ok_or_else(|| {
        format!(
            "@at {text:?} is not an instant between the years 1970 and 9998; \
             write it as in \"@at 2027-03-01T09:00:00Z\", or without the Z for the schedule's time zone"
        )
    })
}
