//! The names of months, weekdays, eras, times of day and zones, from ICU4X.

use icu_calendar::Gregorian;
use icu_datetime::fieldsets::enums::CompositeFieldSet;
use icu_datetime::pattern::{DateTimePattern, FixedCalendarDateTimeNames};
use icu_locale::Locale;
use icu_time::zone::models::AtTime;
use icu_time::{TimeZoneInfo, ZonedDateTime};
use writeable::TryWriteable;

use super::pattern::{self, Field, Item};
use crate::{Error, Result};

pub type Moment = ZonedDateTime<Gregorian, TimeZoneInfo<AtTime>>;

/// Those of one field.
pub struct Names {
    pattern: DateTimePattern,
    table: Box<FixedCalendarDateTimeNames<Gregorian, CompositeFieldSet>>,
}

impl Names {
    pub fn new(field: Field, whole: &[Item], locale: &Locale) -> Result<Names> {
        let mut text = field.letter.to_string().repeat(field.length);
        // It is "noon" only while the smaller fields that are shown are zero. So ICU4X gets those too, after a bar.
        if field.letter == 'B' {
            text.push('|');
            text.extend(pattern::fields(whole).map(|field| field.letter).filter(|letter| matches!(letter, 'm' | 's')));
        }
        let pattern = DateTimePattern::try_from_pattern_str(&text).map_err(Error::no_data)?;
        let mut table = Box::new(FixedCalendarDateTimeNames::try_new(locale.into())?);
        table.include_for_pattern(&pattern).map_err(Error::no_data)?;
        Ok(Names { pattern, table })
    }

    pub fn get(&self, moment: &Moment) -> Result<String> {
        let formatted = self.table.with_pattern_unchecked(&self.pattern).format(moment);
        let text = formatted.try_write_to_string().map_err(|(error, _)| Error::no_data(error))?;
        Ok(text.split('|').next().unwrap_or_default().to_owned())
    }
}
