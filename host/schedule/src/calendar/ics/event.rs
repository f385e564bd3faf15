//! One `VEVENT`, as its file states it.

use wasmcron_model::text::clip;

use super::lines::{Property, unescape};
use super::values::{Stamp, parse_length};
use super::zones::Zones;
use crate::calendar::rule::Rule;
use crate::calendar::series::Length;

#[derive(Default)]
pub(super) struct Event {
    pub line: usize,
    pub uid: Option<String>,
    pub title: String,
    pub start: Option<Stamp>,
    pub end: Option<End>,
    pub recurrence: Option<Recurrence>,
    pub added: Vec<(Stamp, Option<End>)>,
    pub removed: Vec<Stamp>,
    /// The occurrence, of the event with the same `uid`, that this one stands in for.
    pub replaces: Option<Stamp>,
    pub is_cancelled: bool,
    /// Outlook may write a whole day as two midnights, and mark it so.
    pub is_marked_all_day: bool,
    /// Apple says here, in upper case, whether a day is free or worked.
    pub special_day: Option<String>,
}

pub(super) enum End {
    At(Stamp),
    After(Length),
}

pub(crate) struct Recurrence {
    pub rule: Rule,
    pub count: Option<usize>,
    pub until: Option<Stamp>,
}

impl Event {
    /// Passes over what has no bearing on when the event takes place.
    pub fn read(&mut self, property: &Property, zones: &Zones) -> Result<(), String> {
        let stamp = |text: &str| Stamp::parse(text, property, zones);
        let items = || property.value.split(',').filter(|item| !item.trim().is_empty());
        match property.name.as_str() {
            "UID" => self.uid = Some(property.value.to_owned()),
            "SUMMARY" => self.title = unescape(property.value),
            "X-APPLE-SPECIAL-DAY" => self.special_day = Some(property.value.to_ascii_uppercase()),
            "STATUS" => self.is_cancelled = property.is("CANCELLED"),
            "X-MICROSOFT-CDO-ALLDAYEVENT" => self.is_marked_all_day = property.is("TRUE"),
            "DTSTART" => set_once(&mut self.start, stamp(property.value)?, "start")?,
            "DTEND" => set_once(&mut self.end, End::At(stamp(property.value)?), "end")?,
            "DURATION" => set_once(&mut self.end, End::After(parse_length(property.value)?), "end")?,
            "RRULE" if property.value.is_empty() => {}
            "RRULE" => set_once(&mut self.recurrence, Recurrence::parse(property.value)?, "rule")?,
            "EXDATE" => self.removed.extend(items().map(stamp).collect::<Result<Vec<_>, _>>()?),
            "RDATE" => {
                for item in items() {
                    self.added.push(match item.split_once('/') {
                        None => (stamp(item)?, None),
                        Some((start, end)) if end.contains(['P', 'p']) => {
                            (stamp(start)?, Some(End::After(parse_length(end)?)))
                        }
                        Some((start, end)) => (stamp(start)?, Some(End::At(stamp(end)?))),
                    });
                }
            }
            "RECURRENCE-ID" if property.parameter("RANGE").is_some() => {
                return Err("RANGE is not supported; end the series there, and start a new one".to_owned());
            }
            "RECURRENCE-ID" => set_once(&mut self.replaces, stamp(property.value)?, "RECURRENCE-ID")?,
            "EXRULE" => return Err("this is not supported; list the dates with EXDATE".to_owned()),
            _ => {}
        }
        Ok(())
    }
}

fn set_once<T>(field: &mut Option<T>, value: T, what: &str) -> Result<(), String> {
    field.replace(value).map_or(Ok(()), |_| Err(format!("this event already has its {what}; remove one of the two")))
}

impl Recurrence {
    pub fn parse(text: &str) -> Result<Recurrence, String> {
        let text = text.to_ascii_uppercase().replace(char::is_whitespace, "");
        let (mut count, mut until, mut rest) = (None, None, Vec::new());
        for part in text.split(';').filter(|part| !part.is_empty()) {
            match part.split_once('=') {
                Some(("COUNT", number)) => {
                    let parsed = number.parse().ok().filter(|count| *count > 0);
                    let parsed = parsed.ok_or_else(|| format!("COUNT={} needs a number above 0", clip(number)))?;
                    set_once(&mut count, parsed, "COUNT")?;
                }
                Some(("UNTIL", stamp)) => set_once(&mut until, Stamp::plain(stamp)?, "UNTIL")?,
                _ => rest.push(part),
            }
        }
        Ok(Recurrence { rule: rest.join(";").parse()?, count, until })
    }
}
