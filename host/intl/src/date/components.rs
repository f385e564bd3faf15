//! The options that name a field, such as `month: "long"`, as fields of a pattern and back.

use super::pattern::{self, Field, Item, Unit};
use crate::options::Options;
use crate::{Error, Result};

/// An option's values, each with its letter and length.
type Values = &'static [(&'static str, char, usize)];

const COMPONENTS: [(&str, Values); 9] = [
    ("weekday", &[("short", 'E', 3), ("long", 'E', 4), ("narrow", 'E', 5)]),
    ("era", &[("short", 'G', 3), ("long", 'G', 4), ("narrow", 'G', 5)]),
    ("year", &[("numeric", 'y', 1), ("2-digit", 'y', 2)]),
    ("month", &[("numeric", 'M', 1), ("2-digit", 'M', 2), ("short", 'M', 3), ("long", 'M', 4), ("narrow", 'M', 5)]),
    ("day", &[("numeric", 'd', 1), ("2-digit", 'd', 2)]),
    ("hour", &[("numeric", 'H', 1), ("2-digit", 'H', 2)]),
    ("minute", &[("numeric", 'm', 1), ("2-digit", 'm', 2)]),
    ("second", &[("numeric", 's', 1), ("2-digit", 's', 2)]),
    (
        "timeZoneName",
        &[
            ("short", 'z', 1),
            ("long", 'z', 4),
            ("shortOffset", 'O', 1),
            ("longOffset", 'O', 4),
            ("shortGeneric", 'v', 1),
            ("longGeneric", 'v', 4),
        ],
    ),
];

pub fn wanted(options: &Options) -> Result<Vec<Field>> {
    // ICU4X has names such as "in the morning" only for the few locales whose clocks always use them.
    if options.text("dayPeriod").is_some() {
        return Err(Error::unsupported("the option dayPeriod", "use hour12 for AM and PM"));
    }
    let mut fields = Vec::new();
    for (name, values) in COMPONENTS {
        let given = options.choice(name, &values.iter().map(|(value, ..)| *value).collect::<Vec<_>>())?;
        let found = values.iter().find(|(value, ..)| Some(*value) == given);
        fields.extend(found.map(|&(_, letter, length)| Field { letter, length }));
    }
    let fraction = options.number("fractionalSecondDigits", 1..=3)?;
    fields.extend(fraction.map(|digits| Field { letter: 'S', length: digits as usize }));
    Ok(fields)
}

pub fn resolve(pattern: &[Item], options: &mut Options) {
    let shown = |unit| pattern::fields(pattern).find(|field| field.unit() == unit);
    for (name, values) in COMPONENTS {
        let unit = Field { letter: values[0].1, length: 1 }.unit();
        if let Some(fraction) = shown(Unit::Fraction).filter(|_| unit == Unit::Zone) {
            options.resolve("fractionalSecondDigits", fraction.length);
        }
        let Some(field) = shown(unit) else { continue };
        let has_letter = |letter| letter == field.letter || unit != Unit::Zone;
        let nearest = values.iter().filter(|(_, letter, _)| has_letter(*letter)).min_by_key(|(.., length)| {
            if field.is_numeric() {
                length.abs_diff(field.length)
            } else {
                (*length).max(3).abs_diff(field.length.max(3))
            }
        });
        let nearest = values.iter().find(|(.., length)| unit == Unit::Month && *length == field.length).or(nearest);
        if let Some((value, ..)) = nearest {
            options.resolve(name, *value);
        }
    }
}
