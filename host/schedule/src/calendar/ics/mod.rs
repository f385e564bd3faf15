//! iCalendar files (RFC 5545), as calendar programs export them.
//!
//! Whatever could change when an event takes place is either understood or refused.

mod event;
mod lines;
mod occurrences;
mod values;

use std::collections::{HashMap, HashSet};

use wasmcron_model::text::clip;

use event::Event;
use lines::Property;
use occurrences::Occurrences;
use values::Stamp;

use super::Calendar;
use crate::zone;

const MAX_EVENTS: usize = 50_000;
const MAX_RULES: usize = 2_000;
const MAX_DEPTH: usize = 8;
const NOT_A_CALENDAR: &str = "expected BEGIN:VCALENDAR; export the calendar as an iCalendar (.ics) file";

/// The events of a file. Dates and floating times have no zone yet.
pub struct Ics(Vec<Event>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IcsError {
    pub line: usize,
    pub message: String,
}

impl Ics {
    pub fn parse(text: &str) -> Result<Ics, IcsError> {
        let mut reader = Reader::default();
        for (line, text) in lines::unfold(text) {
            reader.read(line, &text).map_err(|message| IcsError { line, message })?;
        }
        match reader.open.pop() {
            Some((line, name)) => {
                Err(IcsError { line, message: format!("this has no END:{name}; the file is cut short") })
            }
            None if !reader.has_calendar => Err(IcsError { line: 1, message: NOT_A_CALENDAR.to_owned() }),
            None => Ok(Ics(reader.events)),
        }
    }

    /// The time that its events take, for a job in that zone.
    pub fn calendar(&self, timezone: &str) -> Result<Calendar, IcsError> {
        let zone = zone::find(timezone).map_err(|message| IcsError { line: 1, message })?;
        let mut replaced: HashMap<&str, Vec<&Stamp>> = HashMap::new();
        let mut cancelled = HashSet::new();
        for event in &self.0 {
            match (event.uid.as_deref(), &event.replaces) {
                (Some(uid), Some(occurrence)) => replaced.entry(uid).or_default().push(occurrence),
                (Some(uid), None) if event.is_cancelled => _ = cancelled.insert(uid),
                _ => {}
            }
        }

        let mut all = Occurrences::default();
        for event in self.0.iter().filter(|event| !event.is_cancelled) {
            let replaced = match (event.uid.as_deref(), &event.replaces) {
                (Some(uid), Some(_)) if cancelled.contains(uid) => continue,
                (Some(uid), None) => replaced.get(uid).map_or(&[][..], Vec::as_slice),
                _ => &[],
            };
            all.add(event, replaced, &zone).map_err(|message| IcsError { line: event.line, message })?;
        }
        Ok(Calendar::of(all.windows, all.series))
    }
}

#[derive(Default)]
struct Reader {
    /// The components that have begun, each with its line.
    open: Vec<(usize, String)>,
    has_calendar: bool,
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
            (_, []) => self.has_calendar = true,
            ("VEVENT", [_]) if self.events.len() == MAX_EVENTS => {
                return Err(format!("a file may hold {MAX_EVENTS} events; export fewer years"));
            }
            ("VEVENT", [_]) => self.events.push(Event { line, ..Event::default() }),
            // Zones are known by their names.
            ("VTIMEZONE", [_]) => {}
            (_, [_]) => return Err(format!("{name} is not supported; keep only events in this calendar")),
            ("VEVENT" | "VCALENDAR", [.., (begun, open)]) => {
                return Err(format!("expected END:{open}, for line {begun}"));
            }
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
        let read = self.events.last_mut().map_or(Ok(()), |event| event.read(property));
        read.map_err(|message| format!("{}: {message}", property.name))
    }
}
