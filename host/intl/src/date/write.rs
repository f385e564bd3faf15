//! Writes an instant by a pattern.

use icu_calendar::types::RataDie;
use icu_calendar::{Date, Gregorian};
use icu_locale::Locale;
use icu_time::zone::{UtcOffset, ZoneNameTimestamp};
use icu_time::{Time, ZonedDateTime};

use super::names::Names;
use super::pattern::{Field, Item, Unit};
use super::zone_name::ZoneName;
use crate::data::Facts;
use crate::parts::{LITERAL, Parts};
use crate::zone::Zone;
use crate::{Error, Result};

const DAY_MS: i64 = 86_400_000;
const UNIX_EPOCH: RataDie = RataDie::new(719_163);

pub struct Writer {
    pieces: Vec<Piece>,
    digits: [char; 10],
    zone: Zone,
}

enum Piece {
    Literal(String),
    Number(Field),
    Name(Unit, Names),
    Zone(ZoneName),
}

impl Writer {
    pub fn new(pattern: &[Item], locale: &Locale, facts: &Facts, digits: [char; 10], zone: Zone) -> Result<Writer> {
        let mut pieces = Vec::new();
        for item in pattern {
            match (item, pieces.last_mut()) {
                (Item::Literal(c), Some(Piece::Literal(text))) => text.push(*c),
                (Item::Literal(c), _) => pieces.push(Piece::Literal(c.to_string())),
                (Item::Field(field), _) if field.is_numeric() => pieces.push(Piece::Number(*field)),
                (Item::Field(field), _) if field.unit() == Unit::Zone => {
                    pieces.push(Piece::Zone(ZoneName::new(*field, locale, facts, &zone)?))
                }
                (Item::Field(field), _) => pieces.push(Piece::Name(field.unit(), Names::new(*field, pattern, locale)?)),
            }
        }
        Ok(Writer { pieces, digits, zone })
    }

    pub fn write(&self, unix_ms: i64) -> Result<Parts> {
        let offset = self.zone.offset_seconds(unix_ms);
        let local_ms = unix_ms + i64::from(offset) * 1000;
        let date = Date::from_rata_die(UNIX_EPOCH + local_ms.div_euclid(DAY_MS), Gregorian);
        let ms = local_ms.rem_euclid(DAY_MS) as u32;
        let (hour, minute, second) = (ms / 3_600_000, ms / 60_000 % 60, ms / 1000 % 60);
        let time = Time::try_new(hour as u8, minute as u8, second as u8, 0).map_err(Error::no_data)?;
        let zone = self.zone.id.with_offset(Some(UtcOffset::from_seconds_unchecked(offset)));
        let zone = zone.with_zone_name_timestamp(ZoneNameTimestamp::from_epoch_seconds(unix_ms / 1000));
        let moment = ZonedDateTime { date, time, zone };

        let mut parts = Parts::default();
        for piece in &self.pieces {
            match piece {
                Piece::Literal(text) => parts.push(LITERAL, text),
                Piece::Number(field) => {
                    let number = match field.letter {
                        'y' | 'Y' if field.length == 2 => date.era_year().year.unsigned_abs() % 100,
                        'y' | 'Y' => date.era_year().year.unsigned_abs(),
                        'M' | 'L' => date.month().ordinal.into(),
                        'd' => date.day_of_month().0.into(),
                        'h' => (hour + 11) % 12 + 1,
                        'k' => (hour + 23) % 24 + 1,
                        'K' => hour % 12,
                        'H' => hour,
                        'm' => minute,
                        's' => second,
                        _ => ms % 1000 / 10_u32.pow(3 - field.length.min(3) as u32),
                    };
                    parts.push(part(field.unit()), &digits(number, field.length, &self.digits));
                }
                Piece::Name(unit, names) => parts.push(part(*unit), &names.get(&moment)?),
                Piece::Zone(name) => {
                    parts.push(part(Unit::Zone), &name.write(&moment, || self.zone.is_steady(unix_ms), &self.digits)?)
                }
            }
        }
        Ok(parts)
    }
}

/// Pads a number, and writes it with the locale's digits.
pub fn digits(number: u32, length: usize, digits: &[char; 10]) -> String {
    format!("{number:0length$}").bytes().map(|digit| digits[usize::from(digit - b'0')]).collect()
}

fn part(unit: Unit) -> &'static str {
    match unit {
        Unit::Era => "era",
        Unit::Year => "year",
        Unit::Month => "month",
        Unit::Weekday => "weekday",
        Unit::Day => "day",
        Unit::DayPeriod => "dayPeriod",
        Unit::Hour => "hour",
        Unit::Minute => "minute",
        Unit::Second => "second",
        Unit::Fraction => "fractionalSecond",
        Unit::Zone => "timeZoneName",
    }
}
