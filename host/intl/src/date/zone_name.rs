//! A zone's name, or its offset, as in `GMT+2`, if the locale has no name for it.

use icu_locale::Locale;

use super::names::{Moment, Names};
use super::pattern::Field;
use super::write::digits;
use crate::Result;
use crate::data::Facts;
use crate::zone::Zone;

pub struct ZoneName {
    names: Option<Names>,
    /// Stands in for the generic name of a zone that has no summer time.
    standard: Option<Names>,
    /// What ICU4X writes where it has no name. Node writes an offset in another way.
    nameless: Names,
    is_long: bool,
    /// As in `GMT{0}`.
    template: String,
    /// As in `+HH:mm;-HH:mm`.
    clock: String,
    /// The short name of Greenwich Mean Time, which ICU4X lacks.
    at_zero: Option<String>,
}

impl ZoneName {
    pub fn new(field: Field, locale: &Locale, facts: &Facts, zone: &Zone) -> Result<ZoneName> {
        let names = |letter| Names::new(Field { letter, ..field }, &[], locale);
        let is_named = field.letter == 'z' || (field.letter == 'v' && zone.name != "UTC");
        let is_greenwich = Facts::world().text("greenwichZones").split(' ').any(|name| name == zone.name);
        let is_long = field.length == 4;
        Ok(ZoneName {
            names: is_named.then(|| names(field.letter)).transpose()?,
            standard: (is_named && field.letter == 'v').then(|| names('z')).transpose()?,
            nameless: names('O')?,
            is_long,
            template: facts.text("gmtFormat").to_owned(),
            clock: facts.text("hourFormat").to_owned(),
            at_zero: facts.get("greenwich").filter(|_| is_greenwich && is_named && !is_long).map(str::to_owned),
        })
    }

    pub fn write(&self, moment: &Moment, is_steady: impl Fn() -> bool, locale_digits: &[char; 10]) -> Result<String> {
        for names in self.standard.iter().filter(|_| is_steady()).chain(&self.names) {
            let name = names.get(moment)?;
            if name != self.nameless.get(moment)? {
                return Ok(name);
            }
        }
        Ok(self.offset(moment.zone.offset().unwrap_or_default().to_seconds(), locale_digits))
    }

    fn offset(&self, offset_seconds: i32, locale_digits: &[char; 10]) -> String {
        if let Some(name) = self.at_zero.as_ref().filter(|_| offset_seconds == 0) {
            return name.clone();
        }
        let clock = self.clock.split(';').nth(usize::from(offset_seconds < 0)).unwrap_or_default();
        let (sign, rest) = clock.split_once('H').unwrap_or_default();
        let (separator, suffix) = rest.trim_start_matches('H').split_once("mm").unwrap_or_default();

        let seconds = offset_seconds.unsigned_abs();
        let mut text = format!("{sign}{}", digits(seconds / 3600, if self.is_long { 2 } else { 1 }, locale_digits));
        if self.is_long || !seconds.is_multiple_of(3600) {
            text.extend([separator, &digits(seconds / 60 % 60, 2, locale_digits)]);
            if !seconds.is_multiple_of(60) {
                text.extend([separator, &digits(seconds % 60, 2, locale_digits)]);
            }
            text.push_str(suffix);
        }
        self.template.replace("{0}", &text)
    }
}
