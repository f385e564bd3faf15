//! `1.2K` and `1.2E3`: a number divided by a power of ten, with something that says which.

use fixed_decimal::Decimal;
use icu_decimal::provider::{Baked, CompactPatterns, DecimalCompactLongV1, DecimalCompactShortV1};
use icu_pattern::SinglePlaceholder;
use icu_plurals::{PluralOperands, PluralRules};
use icu_provider::DataPayload;
use icu_provider::marker::ErasedMarker;

use super::{Symbols, around};
use crate::locale::Chosen;
use crate::parts::Parts;
use crate::{Result, data};

pub enum Notation {
    Standard,
    /// The exponent is a multiple of `step`.
    Exponential {
        step: i16,
        separator: String,
    },
    Compact(DataPayload<ErasedMarker<CompactPatterns<'static, SinglePlaceholder>>>),
}

impl Notation {
    pub fn new(name: &str, long: bool, chosen: &Chosen, symbols: &Symbols) -> Result<Notation> {
        let separator = symbols.fact(&chosen.facts, "exponential").unwrap_or_default().to_owned();
        let compact = |system: &str| match long {
            true => {
                data::load::<DecimalCompactLongV1>(&Baked, &chosen.locale, system).map(|found| found.payload.cast())
            }
            false => {
                data::load::<DecimalCompactShortV1>(&Baked, &chosen.locale, system).map(|found| found.payload.cast())
            }
        };
        Ok(match name {
            "scientific" => Notation::Exponential { step: 1, separator },
            "engineering" => Notation::Exponential { step: 3, separator },
            "compact" => Notation::Compact(compact(&symbols.system).or_else(|_| compact(""))?),
            _ => Notation::Standard,
        })
    }

    /// The power of ten to divide by, for a number whose first digit has this magnitude.
    pub fn exponent(&self, magnitude: i16) -> i16 {
        match self {
            Notation::Standard => 0,
            Notation::Exponential { step, .. } => magnitude - magnitude.rem_euclid(*step),
            Notation::Compact(patterns) => {
                let entry = patterns.get().0.iter().take_while(|entry| i16::from(entry.sized) <= magnitude).last();
                entry.map_or(0, |entry| (entry.sized - entry.variable.get_default().0.get()).into())
            }
        }
    }

    pub fn format(&self, number: &Decimal, exponent: i16, symbols: &Symbols, plurals: &PluralRules) -> Parts {
        let mut parts = symbols.digits(number);
        match self {
            Notation::Exponential { separator, .. } => {
                parts.push_symbol("exponentSeparator", separator);
                parts.push_symbol("exponentMinusSign", if exponent < 0 { &symbols.minus } else { "" });
                parts.push("exponentInteger", symbols.digits(&exponent.unsigned_abs().into()).text());
                parts
            }
            Notation::Compact(patterns) if exponent != 0 => {
                let magnitude = number.nonzero_magnitude_start() + exponent;
                let entry = patterns.get().0.iter().take_while(|entry| i16::from(entry.sized) <= magnitude).last();
                let pattern = entry.map(|entry| entry.variable.get(number.into(), plurals).1);
                pattern.map(|pattern| around(pattern, "compact", &parts)).unwrap_or(parts)
            }
            _ => parts,
        }
    }

    /// What chooses between "dollar" and "dollars".
    pub fn operands(&self, number: &Decimal, exponent: i16) -> PluralOperands {
        match self {
            Notation::Compact(_) => PluralOperands::from_significand_and_exponent(number, exponent as u8),
            _ => (&number.absolute.clone().multiplied_pow10(exponent)).into(),
        }
    }
}
