//! The zone that a `TZID` stands for: one that is known by that name, or else the file's own `VTIMEZONE`.

use std::cell::RefCell;
use std::collections::HashMap;

use jiff::tz::TimeZone;
use wasmcron_model::text::clip;
use windows_timezones::WindowsTimezone;

use super::lines::{Property, unescape};
use super::observances;
use crate::zone;

const MAX_DEFINED: usize = 64;
/// Exports have one zone or a few, and no more than these are asked whose midnight an instant is.
const MAX_HOMES: usize = 16;

#[derive(Default)]
pub(super) struct Zones {
    /// The lines of each `VTIMEZONE`, by its name and the number of its calendar, since files may be joined.
    definitions: HashMap<(String, usize), Vec<String>>,
    defined: RefCell<HashMap<(String, usize), TimeZone>>,
    /// The zones in which the file's author may live.
    pub homes: Vec<TimeZone>,
    /// The number of the calendar that is being read, from 1.
    pub calendar: usize,
}

impl Zones {
    /// A definition may come after the events that use it, so this is a pass of its own. It refuses nothing.
    pub fn collect(lines: impl Iterator<Item = String>) -> Zones {
        let (mut zones, mut calendar, mut name, mut open) = (Zones::default(), 0, String::new(), None);
        for line in lines {
            let Some(property) = Property::parse(&line) else { continue };
            match property.name.as_str() {
                "BEGIN" if property.is("VCALENDAR") => calendar += 1,
                "BEGIN" if property.is("VTIMEZONE") => open = Some(Vec::new()),
                "END" if property.is("VTIMEZONE") => {
                    zones.definitions.extend(open.take().map(|lines| ((std::mem::take(&mut name), calendar), lines)));
                }
                "TZID" | "X-WR-TIMEZONE" => {
                    let id = plain(property.value);
                    zones.homes.extend(known_zone(&id).filter(|_| zones.homes.len() < MAX_HOMES));
                    name = id;
                }
                _ => open.iter_mut().for_each(|lines| lines.push(line.clone())),
            }
        }
        zones
    }

    pub fn find(&self, id: &str) -> Result<TimeZone, String> {
        let (key, mut defined) = ((plain(id), self.calendar), self.defined.borrow_mut());
        if let Some(zone) = known_zone(&key.0).or_else(|| defined.get(&key).cloned()) {
            return Ok(zone);
        }
        let refuse = |why: &str| format!("{why}; replace it with an IANA name, as in TZID=Europe/Athens");
        let lines = self.definitions.get(&key).ok_or_else(|| refuse(&format!("unknown time zone {:?}", clip(id))))?;
        if defined.len() == MAX_DEFINED {
            return Err(refuse(&format!("a file may use {MAX_DEFINED} zones of its own, and this is one more")));
        }
        let zone = observances::define(lines).and_then(|definition| definition.zone());
        let zone = zone.map_err(|why| refuse(&format!("the VTIMEZONE {:?} cannot be used: {why}", clip(id))))?;
        defined.insert(key, zone.clone());
        Ok(zone)
    }
}

fn plain(id: &str) -> String {
    unescape(id.trim_matches('"'))
}

/// An IANA name, also behind a vendor's prefix as in `/mozilla.org/20050126_1/Europe/Berlin`, or a Windows name.
pub(crate) fn known_zone(id: &str) -> Option<TimeZone> {
    let windows = id.parse().ok().map(WindowsTimezone::tzdb_id);
    let tails = id.match_indices('/').map(|(slash, _)| &id[slash + 1..]).take(4);
    [id].into_iter().chain(windows).chain(tails).find_map(zone::lookup)
}
