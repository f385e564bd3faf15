//! Time zones by name, from the bundled database and never from the system's.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::{TimeZone, TimeZoneDatabase};

use crate::{ScheduleError, Setting};

pub const UTC: &str = "UTC";

/// Twice the longest name in the database.
const MAX_NAME: usize = 64;

/// The zone's name as the IANA database spells it, given the name in any letter case.
pub fn check_timezone(name: &str) -> Result<String, ScheduleError> {
    let zone = find(name).map_err(|message| Setting::Timezone.error(message))?;
    Ok(name_of(&zone).to_owned())
}

pub fn find(name: &str) -> Result<TimeZone, String> {
    const EXAMPLE: &str = "write an IANA name, as in Europe/Athens, America/New_York or UTC";
    let name = name.trim();
    if name.len() > MAX_NAME {
        return Err(format!("the time zone is longer than {MAX_NAME} bytes; {EXAMPLE}"));
    }
    lookup(name).ok_or_else(|| match nearest(name) {
        Some(known) => format!("unknown time zone {name:?}; did you mean {known:?}?"),
        None => format!("unknown time zone {name:?}; {EXAMPLE}"),
    })
}

pub fn lookup(name: &str) -> Option<TimeZone> {
    TimeZoneDatabase::bundled().get(name).ok().filter(|zone| !zone.is_unknown())
}

pub fn name_of(zone: &TimeZone) -> &str {
    zone.iana_name().unwrap_or(UTC)
}

/// When the zone's clocks first show `wall_time`, or jump over it: the rule for fixed cron times.
pub fn first_reaching(wall_time: DateTime, zone: &TimeZone) -> Option<Timestamp> {
    let earlier = zone.to_ambiguous_timestamp(wall_time).earlier().ok()?;
    if zone.to_datetime(earlier) == wall_time {
        Some(earlier)
    } else {
        zone.following(earlier).next().map(|gap| gap.timestamp())
    }
}

/// The zone whose name or city is a slip of the finger away from `name`.
fn nearest(name: &str) -> Option<String> {
    // The neighbour of an offset is wrong in a way that looks right: Etc/GMT+2 is two hours behind UTC.
    if name.contains(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let wanted = name.to_ascii_lowercase().replace(' ', "_");
    let database = TimeZoneDatabase::bundled();
    let ranked = database.available().filter_map(|known| {
        let lower = known.as_str().to_ascii_lowercase();
        let in_full = strsim::osa_distance(&wanted, &lower);
        let in_city = strsim::osa_distance(city(&wanted), city(&lower));
        // Abbreviations get no slack: PST is one letter from EST.
        (in_city <= city(&wanted).len() / 5).then(|| (in_city, in_full, known.as_str().to_owned()))
    });
    ranked.min().map(|(_, _, known)| known)
}

fn city(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name)
}
