//! `@at`: a single slot.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use wasmcron_model::Time;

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

/// When the zone's clocks first show `wall_time`, or jump over it: the rule for fixed cron times.
fn first_reaching(wall_time: DateTime, zone: &TimeZone) -> Option<Timestamp> {
    let earlier = zone.to_ambiguous_timestamp(wall_time).earlier().ok()?;
    if zone.to_datetime(earlier) == wall_time {
        Some(earlier)
    } else {
        zone.following(earlier).next().map(|gap| gap.timestamp())
    }
}
