//! `Intl.RelativeTimeFormat`.

use fixed_decimal::Sign;
use icu_experimental::provider::Baked;
use icu_experimental::relativetime::provider::{self as tables, RelativeTimePatternData};
use icu_locale::Locale;
use icu_plurals::PluralRules;
use icu_provider::DataPayload;
use icu_provider::marker::ErasedMarker;

use crate::locale::Chosen;
use crate::number::{Number, Symbols, around};
use crate::options::Options;
use crate::parts::{LITERAL, Parts};
use crate::{Error, Result, data};

type Patterns = DataPayload<ErasedMarker<RelativeTimePatternData<'static>>>;

pub struct RelativeTimeFormat {
    units: Vec<(&'static str, Patterns)>,
    symbols: Symbols,
    plurals: PluralRules,
    /// Whether to say "yesterday".
    uses_words: bool,
}

impl RelativeTimeFormat {
    pub fn new(options: &mut Options) -> Result<RelativeTimeFormat> {
        let mut chosen = Chosen::new(options)?;
        let symbols = Symbols::new(&mut chosen, options)?;
        let style = options.choice_or_first("style", &["long", "short", "narrow"])?;
        let numeric = options.choice_or_first("numeric", &["always", "auto"])?;
        options.resolve("locale", chosen.locale.to_string());
        options.resolve("style", style);
        options.resolve("numeric", numeric);
        options.resolve("numberingSystem", symbols.system.as_str());
        let plurals = PluralRules::try_new_cardinal((&chosen.locale).into())?;
        Ok(RelativeTimeFormat { units: units(&chosen.locale, style)?, symbols, plurals, uses_words: numeric == "auto" })
    }

    /// The span is a number, a space and a unit.
    pub fn format(&self, span: &str) -> Result<Parts> {
        let (count, unit) = span.split_once(' ').unwrap_or((span, ""));
        let Number::Finite(mut number) = Number::parse(count)? else {
            return Err(Error::Range("a relative time must be a finite number".to_owned()));
        };
        let found = self.units.iter().find(|(name, _)| *name == unit.strip_suffix('s').unwrap_or(unit));
        let (unit, patterns) = found.ok_or_else(|| Error::Range(format!("{unit:?} is no unit of a relative time")))?;
        let patterns = patterns.get();

        let mut rough = number.clone().rounded(-2);
        rough.trim_end();
        let whole = rough.to_string().parse().ok();
        let word = whole.filter(|whole| self.uses_words && (-2..=2).contains(whole));
        if let Some(word) = word.and_then(|whole| patterns.get_relative(whole)) {
            return Ok(Parts::of(LITERAL, word));
        }
        let direction = if number.sign == Sign::Negative { &patterns.past } else { &patterns.future };
        number.round(-3);
        number.trim_end();
        let mut parts = around(direction.get((&number).into(), &self.plurals), LITERAL, &self.symbols.digits(&number));
        parts.unit = Some(unit);
        Ok(parts)
    }
}

fn units(locale: &Locale, style: &str) -> Result<Vec<(&'static str, Patterns)>> {
    macro_rules! units {
        ($($unit:literal: $long:ident $short:ident $narrow:ident,)*) => {
            vec![$(($unit, match style {
                "long" => data::load::<tables::$long>(&Baked, locale, "")?.payload.cast(),
                "short" => data::load::<tables::$short>(&Baked, locale, "")?.payload.cast(),
                _ => data::load::<tables::$narrow>(&Baked, locale, "")?.payload.cast(),
            })),*]
        };
    }
    Ok(units! {
        "second": DatetimeRelativeSecondLongV1 DatetimeRelativeSecondShortV1 DatetimeRelativeSecondNarrowV1,
        "minute": DatetimeRelativeMinuteLongV1 DatetimeRelativeMinuteShortV1 DatetimeRelativeMinuteNarrowV1,
        "hour": DatetimeRelativeHourLongV1 DatetimeRelativeHourShortV1 DatetimeRelativeHourNarrowV1,
        "day": DatetimeRelativeDayLongV1 DatetimeRelativeDayShortV1 DatetimeRelativeDayNarrowV1,
        "week": DatetimeRelativeWeekLongV1 DatetimeRelativeWeekShortV1 DatetimeRelativeWeekNarrowV1,
        "month": DatetimeRelativeMonthLongV1 DatetimeRelativeMonthShortV1 DatetimeRelativeMonthNarrowV1,
        "quarter": DatetimeRelativeQuarterLongV1 DatetimeRelativeQuarterShortV1 DatetimeRelativeQuarterNarrowV1,
        "year": DatetimeRelativeYearLongV1 DatetimeRelativeYearShortV1 DatetimeRelativeYearNarrowV1,
    })
}
