//! iCalendar files (RFC 5545), as calendar programs export them.
//!
//! Whatever could change when an event takes place is either understood or refused.

mod event;
mod lines;
mod observances;
mod occurrences;
mod values;
mod workdays;
mod zones;

use std::collections::{BTreeMap, HashMap, HashSet};

use jiff::tz::TimeZone;
use wasmcron_model::text::clip;

use event::Event;
pub(crate) use event::Recurrence;
use lines::Property;
use occurrences::Occurrences;
pub(crate) use values::Stamp;
use workdays::Day;
use zones::Zones;
pub(crate) use zones::known_zone;

use super::Calendar;
use crate::zone;

const MAX_EVENTS: usize = 50_000;
const MAX_RULES: usize = 2_000;
const MAX_DEPTH: usize = 8;
const NOT_A_CALENDAR: &str = "expected BEGIN:VCALENDAR; export the calendar as an iCalendar (.ics) file";

/// The events of a file. Dates and floating times have no zone yet.
pub struct Ics {
    events: Vec<Event>,
    homes: Vec<TimeZone>,
    /// The tasks and whatever else is no event, by their names: the line of the first, and their number.
    others: BTreeMap<String, (usize, usize)>,
}

/// Something that the file's user may not expect, and that keeps no job from loading.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IcsNote {
    pub line: usize,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IcsError {
    pub line: usize,
    pub message: String,
}

impl Ics {
    pub fn parse(text: &str) -> Result<Ics, IcsError> {
        let mut reader =
            Reader { zones: Zones::collect(lines::unfold(text).map(|(_, line)| line)), ..Reader::default() };
        for (line, text) in lines::unfold(text) {
            reader.read(line, &text).map_err(|message| IcsError { line, message })?;
        }
        match reader.open.pop() {
            Some((line, name)) => {
                Err(IcsError { line, message: format!("this has no END:{name}; the file is cut short") })
            }
            None if reader.zones.calendar == 0 => Err(IcsError { line: 1, message: NOT_A_CALENDAR.to_owned() }),
            None => Ok(Ics { events: reader.events, homes: reader.zones.homes, others: reader.others }),
        }
    }

    /// The time that its events take, for a job in that zone.
    pub fn calendar(&self, timezone: &str) -> Result<Calendar, IcsError> {
        let zone = zone::find(timezone).map_err(|message| IcsError { line: 1, message })?;
        let mut replaced: HashMap<&str, Vec<&Stamp>> = HashMap::new();
        let mut cancelled = HashSet::new();
        for event in &self.events {
            match (event.uid.as_deref(), &event.replaces) {
                (Some(uid), Some(occurrence)) => replaced.entry(uid).or_default().push(occurrence),
                (Some(uid), None) if event.is_cancelled => _ = cancelled.insert(uid),
                _ => {}
            }
        }

        let mut all = Occurrences::new(&zone, &self.homes);
        for event in self.events.iter().filter(|event| !event.is_cancelled) {
            let replaced = match (event.uid.as_deref(), &event.replaces) {
                (Some(uid), Some(_)) if cancelled.contains(uid) => continue,
                (Some(uid), None) => replaced.get(uid).map_or(&[][..], Vec::as_slice),
                _ => &[],
            };
            all.add(event, replaced).map_err(|message| IcsError { line: event.line, message })?;
        }
        Ok(all.into_calendar())
    }

    /// What is in the file but not excepted, and what is excepted but perhaps should not be.
    pub fn notes(&self) -> Vec<IcsNote> {
        let note = |line, message| IcsNote { line, message };
        let others = self.others.iter().map(|(name, &(line, count))| {
            note(line, format!("{name} is no event, so it excepts nothing{}", and_more(count)))
        });
        let of = |day| self.events.iter().filter(move |event| !event.is_cancelled && event.day() == day);
        let worked = of(Day::Worked).next().map(|first| {
            let (title, more) = (clip(&first.title), and_more(of(Day::Worked).count()));
            note(first.line, format!("{title:?} is a make-up working day, so it is not excepted{more}"))
        });
        let doubtful = of(Day::Doubtful).map(|event| {
            let fix = "if it is one, remove the event, and if not, give it X-APPLE-SPECIAL-DAY:WORK-HOLIDAY";
            note(event.line, format!("{:?} is excepted, but may be a working day; {fix}", clip(&event.title)))
        });
        others.chain(worked).chain(doubtful).collect()
    }
}

fn and_more(count: usize) -> String {
    if count > 1 { format!("; the file has {count} of them") } else { String::new() }
}

#[derive(Default)]
struct Reader {
    /// The components that have begun, each with its line.
    open: Vec<(usize, String)>,
    zones: Zones,
    others: BTreeMap<String, (usize, usize)>,
    events: Vec<Event>,
    rules: usize,
}

impl Reader {
    fn read(&mut self, line: usize, text: &str) -> Result<(), String> {
        let property = Property::parse(text);
        if self.open.is_empty()
            && !property.as_ref().is_some_and(|first| first.name == "BEGIN" && first.is("VCALENDAR"))
        {
            return Err(NOT_A_CALENDAR.to_owned());
        }
        let property = property.ok_or("expected NAME:VALUE; a line that continues the last must start with a blank")?;
        let (name, value) = (property.name.as_str(), clip(property.value));
        match (name, &self.open[..]) {
            ("BEGIN", _) => self.begin(line, value.to_ascii_uppercase()),
            ("END", _) => match self.open.pop() {
                Some((begun, open)) if !property.is(&open) => Err(format!("expected END:{open}, for line {begun}")),
                _ => Ok(()),
            },
            ("VERSION", [_]) if !property.is("2.0") => {
                Err(format!("VERSION:{value} is not supported; export as iCalendar 2.0"))
            }
            ("CALSCALE", [_]) if !property.is("GREGORIAN") => Err("only CALSCALE:GREGORIAN is supported".to_owned()),
            ("METHOD", [_]) if property.is("CANCEL") => {
                Err("this is a cancellation; export the calendar itself".to_owned())
            }
            ("DTSTART", [_]) => Err("DTSTART belongs between BEGIN:VEVENT and END:VEVENT".to_owned()),
            (_, [_, (_, component)]) if component == "VEVENT" => self.read_in_event(&property),
            _ => Ok(()),
        }
    }

    fn begin(&mut self, line: usize, name: String) -> Result<(), String> {
        match (name.as_str(), &self.open[..]) {
            (_, []) => self.zones.calendar += 1,
            ("VEVENT", [_]) if self.events.len() == MAX_EVENTS => {
                return Err(format!("a file may hold {MAX_EVENTS} events; export fewer years"));
            }
            ("VEVENT", [_]) => self.events.push(Event { line, ..Event::default() }),
            ("VTIMEZONE", [_]) => {}
            ("VEVENT" | "VCALENDAR", [.., (begun, open)]) => {
                return Err(format!("expected END:{open}, for line {begun}"));
            }
            (_, [_]) => self.others.entry(name.clone()).or_insert((line, 0)).1 += 1,
            (_, open) if open.len() == MAX_DEPTH => return Err(format!("components may nest {MAX_DEPTH} deep")),
            _ => {}
        }
        self.open.push((line, name));
        Ok(())
    }

    fn read_in_event(&mut self, property: &Property) -> Result<(), String> {
        self.rules += usize::from(property.name == "RRULE");
        if self.rules > MAX_RULES {
            return Err(format!("a file may hold {MAX_RULES} recurring events; export fewer years"));
        }
        let read = self.events.last_mut().map_or(Ok(()), |event| event.read(property, &self.zones));
        read.map_err(|message| format!("{}: {message}", property.name))
    }
}
