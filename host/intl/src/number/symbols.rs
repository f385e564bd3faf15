//! A locale's digits, separators and signs.

use fixed_decimal::UnsignedDecimal;
use icu_decimal::provider::{Baked, DecimalDigitsV1, GroupingSizes};
use icu_locale::Locale;
use icu_locale::extensions::unicode::key;

use super::pattern;
use crate::data::{self, Facts};
use crate::locale::Chosen;
use crate::options::Options;
use crate::parts::Parts;
use crate::{Error, Result};

pub struct Symbols {
    /// The numbering system, such as `latn`.
    pub system: String,
    pub digits: [char; 10],
    pub decimal: String,
    pub group: String,
    pub minus: String,
    pub plus: String,
    pub grouping: GroupingSizes,
}

impl Symbols {
    pub fn new(chosen: &mut Chosen, options: &Options) -> Result<Symbols> {
        let asked = chosen.setting(key!("nu"), options.text("numberingSystem"), |_| true)?;
        let facts = &chosen.facts;
        let system = asked.unwrap_or_else(|| facts.text("numberingSystem").to_owned());
        // Arabic digits need separators of their own, where others make do with the Latin ones.
        let has_symbols = !system.starts_with("arab") || facts.get(&format!("{system}/decimal")).is_some();
        let digits = data::load::<DecimalDigitsV1>(&Baked, &Locale::UNKNOWN, &system).ok().filter(|_| has_symbols);
        let digits = digits.ok_or_else(|| {
            Error::unsupported(format_args!("the numbering system {system} in {}", chosen.locale.id), r#"use "latn""#)
        })?;
        let text = |name| fact(facts, &system, name).unwrap_or_default();
        Ok(Symbols {
            digits: *digits.payload.get(),
            decimal: text("decimal").to_owned(),
            group: text("group").to_owned(),
            minus: text("minusSign").to_owned(),
            plus: text("plusSign").to_owned(),
            grouping: pattern::grouping(text("number"), facts.text("minimumGrouping").parse().unwrap_or(1)),
            system,
        })
    }

    pub fn fact<'a>(&self, facts: &'a Facts, name: &str) -> Option<&'a str> {
        fact(facts, &self.system, name)
    }

    pub fn digits(&self, number: &UnsignedDecimal) -> Parts {
        let (last, first) = number.magnitude_range().into_inner();
        let run = |high: i16, low: i16| -> String {
            (low..=high).rev().map(|position| self.digits[usize::from(number.digit_at(position))]).collect()
        };
        let GroupingSizes { primary, secondary, min_grouping } = self.grouping;
        let (primary, secondary) = (i16::from(primary), i16::from(if secondary == 0 { primary } else { secondary }));
        let is_grouped = primary > 0 && first + 1 >= primary + i16::from(min_grouping.max(1));

        let (mut parts, mut high) = (Parts::default(), first);
        while is_grouped && high >= primary {
            let low = high - (high - primary) % secondary;
            parts.push("integer", &run(high, low));
            parts.push("group", &self.group);
            high = low - 1;
        }
        parts.push("integer", &run(high, 0));
        if last < 0 {
            parts.push("decimal", &self.decimal);
            parts.push("fraction", &run(-1, last));
        }
        parts
    }
}

/// A pattern or symbol of a numbering system, if the locale has one, or else that for Latin digits.
fn fact<'a>(facts: &'a Facts, system: &str, name: &str) -> Option<&'a str> {
    facts.get(&format!("{system}/{name}")).or_else(|| facts.get(&format!("latn/{name}")))
}
