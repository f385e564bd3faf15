//! `Intl.PluralRules`.

use icu_plurals::PluralCategory;

use crate::locale::Chosen;
use crate::number::{Number, Rounding};
use crate::options::Options;
use crate::parts::{LITERAL, Parts};
use crate::{Error, Result};

pub struct PluralRules {
    rules: icu_plurals::PluralRules,
    rounding: Rounding,
}

impl PluralRules {
    pub fn new(options: &mut Options) -> Result<PluralRules> {
        let Chosen { mut locale, .. } = Chosen::new(options)?;
        let kind = options.choice_or_first("type", &["cardinal", "ordinal"])?;
        if options.text("notation").is_some_and(|notation| notation != "standard") {
            return Err(Error::unsupported("notation in PluralRules", "leave it out"));
        }
        let rules = match kind {
            "cardinal" => icu_plurals::PluralRules::try_new_cardinal((&locale).into())?,
            _ => icu_plurals::PluralRules::try_new_ordinal((&locale).into())?,
        };
        let rounding = Rounding::new(options, 0..=3, false)?;

        // Rules belong to a language. Only Portugal has its own.
        if locale.id.to_string() != "pt-PT" {
            locale = locale.id.language.into();
        }
        options.resolve("locale", locale.to_string());
        options.resolve("type", kind);
        rounding.resolve_digits(options);
        options.resolve("pluralCategories", rules.categories().map(name).collect::<Vec<_>>());
        rounding.resolve_mode(options);
        Ok(PluralRules { rules, rounding })
    }

    pub fn select(&self, number: &str) -> Result<Parts> {
        let category = match Number::parse(number)? {
            Number::Finite(number) => self.rules.category_for(&self.rounding.apply(number)),
            _ => PluralCategory::Other,
        };
        Ok(Parts::of(LITERAL, name(category)))
    }
}

fn name(category: PluralCategory) -> &'static str {
    match category {
        PluralCategory::Zero => "zero",
        PluralCategory::One => "one",
        PluralCategory::Two => "two",
        PluralCategory::Few => "few",
        PluralCategory::Many => "many",
        PluralCategory::Other => "other",
    }
}
