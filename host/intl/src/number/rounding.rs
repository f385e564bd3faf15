//! How many digits a number keeps.

use std::ops::RangeInclusive;

use fixed_decimal::{Decimal, RoundingIncrement, SignedRoundingMode, UnsignedRoundingMode};

use crate::options::Options;
use crate::{Error, Result};

const MODES: [(&str, SignedRoundingMode); 9] = [
    ("halfExpand", SignedRoundingMode::Unsigned(UnsignedRoundingMode::HalfExpand)),
    ("halfTrunc", SignedRoundingMode::Unsigned(UnsignedRoundingMode::HalfTrunc)),
    ("halfEven", SignedRoundingMode::Unsigned(UnsignedRoundingMode::HalfEven)),
    ("halfCeil", SignedRoundingMode::HalfCeil),
    ("halfFloor", SignedRoundingMode::HalfFloor),
    ("expand", SignedRoundingMode::Unsigned(UnsignedRoundingMode::Expand)),
    ("trunc", SignedRoundingMode::Unsigned(UnsignedRoundingMode::Trunc)),
    ("ceil", SignedRoundingMode::Ceil),
    ("floor", SignedRoundingMode::Floor),
];
const INCREMENTS: [i16; 15] = [1, 2, 5, 10, 20, 25, 50, 100, 200, 250, 500, 1000, 2000, 2500, 5000];

type Digits = RangeInclusive<i16>;

pub struct Rounding {
    integer: i16,
    /// With both of these, `priority` chooses for each number.
    fraction: Option<Digits>,
    significant: Option<Digits>,
    priority: &'static str,
    increment: i16,
    mode: (&'static str, SignedRoundingMode),
    trailing_zeros: &'static str,
}

impl Rounding {
    pub fn new(options: &Options, mut usual_fraction: Digits, compact: bool) -> Result<Rounding> {
        let increment = options.number("roundingIncrement", 1..=5000)?.unwrap_or(1);
        if !INCREMENTS.contains(&increment) {
            return Err(Error::Range(format!("roundingIncrement must be one of {INCREMENTS:?}")));
        }
        if increment != 1 {
            usual_fraction = *usual_fraction.start()..=*usual_fraction.start();
        }
        let mut priority = options.choice_or_first("roundingPriority", &["auto", "morePrecision", "lessPrecision"])?;
        let significant = digits(options, "Significant", 1..=21, 1..=21)?;
        let given_fraction = || digits(options, "Fraction", 0..=100, usual_fraction.clone());
        let (fraction, significant) = if priority != "auto" {
            (given_fraction()?.or(Some(usual_fraction)), significant.or(Some(1..=21)))
        } else if significant.is_some() {
            (None, significant)
        } else if compact && given_fraction()?.is_none() {
            priority = "morePrecision";
            (Some(0..=0), Some(1..=2))
        } else {
            (given_fraction()?.or(Some(usual_fraction)), None)
        };
        if increment != 1 && significant.is_some() {
            return Err(Error::Type("roundingIncrement works only with fraction digits".to_owned()));
        }
        if increment != 1 && fraction.as_ref().is_some_and(|digits| digits.start() != digits.end()) {
            return Err(Error::Range("roundingIncrement needs a fixed number of fraction digits".to_owned()));
        }
        let mode = options.choice("roundingMode", &MODES.map(|(name, _)| name))?;
        Ok(Rounding {
            integer: options.number("minimumIntegerDigits", 1..=21)?.unwrap_or(1),
            fraction,
            significant,
            priority,
            increment,
            mode: MODES.into_iter().find(|(name, _)| Some(*name) == mode).unwrap_or(MODES[0]),
            trailing_zeros: options.choice_or_first("trailingZeroDisplay", &["auto", "stripIfInteger"])?,
        })
    }

    pub fn resolve_digits(&self, options: &mut Options) {
        options.resolve("minimumIntegerDigits", self.integer);
        for (kind, digits) in [("Fraction", &self.fraction), ("Significant", &self.significant)] {
            if let Some(digits) = digits {
                options.resolve(&format!("minimum{kind}Digits"), *digits.start());
                options.resolve(&format!("maximum{kind}Digits"), *digits.end());
            }
        }
    }

    pub fn resolve_mode(&self, options: &mut Options) {
        options.resolve("roundingIncrement", self.increment);
        options.resolve("roundingMode", self.mode.0);
        options.resolve("roundingPriority", self.priority);
        options.resolve("trailingZeroDisplay", self.trailing_zeros);
    }

    pub fn apply(&self, mut number: Decimal) -> Decimal {
        // A position is a power of ten: -2 is that of cents.
        let by_significance = |number: &Decimal, count: i16| number.nonzero_magnitude_start() - count + 1;
        let significant = self.significant.as_ref().filter(|significant| {
            self.fraction.as_ref().is_none_or(|fraction| {
                let rounded =
                    number.clone().rounded_with_mode(by_significance(&number, *significant.end()), self.mode.1);
                (by_significance(&rounded, *significant.end()) <= -fraction.end()) == (self.priority == "morePrecision")
            })
        });
        let last_shown = if let Some(digits) = significant {
            number.round_with_mode(by_significance(&number, *digits.end()), self.mode.1);
            by_significance(&number, *digits.start())
        } else {
            let digits = self.fraction.clone().unwrap_or(0..=0);
            let (multiple, zeros) = split(self.increment);
            number.round_with_mode_and_increment(zeros - digits.end(), self.mode.1, multiple);
            -digits.start()
        };
        number.trim_start();
        number.trim_end();
        if self.trailing_zeros == "auto" || number.nonzero_magnitude_end() < 0 {
            number.pad_end(last_shown);
        }
        number.pad_start(self.integer);
        number
    }
}

/// The options `minimum…Digits` and `maximum…Digits`, if either is given.
fn digits(options: &Options, kind: &str, allowed: Digits, usual: Digits) -> Result<Option<Digits>> {
    let (min_name, max_name) = (format!("minimum{kind}Digits"), format!("maximum{kind}Digits"));
    match (options.number(&min_name, allowed.clone())?, options.number(&max_name, allowed)?) {
        (None, None) => Ok(None),
        (Some(min), None) => Ok(Some(min..=min.max(*usual.end()))),
        (None, Some(max)) => Ok(Some(max.min(*usual.start())..=max)),
        (Some(min), Some(max)) if min <= max => Ok(Some(min..=max)),
        _ => Err(Error::Range(format!("{max_name} must not be less than {min_name}"))),
    }
}

/// An increment as its first digits, and how many zeros follow them.
fn split(increment: i16) -> (RoundingIncrement, i16) {
    match increment {
        1 => (RoundingIncrement::MultiplesOf1, 0),
        2 => (RoundingIncrement::MultiplesOf2, 0),
        5 => (RoundingIncrement::MultiplesOf5, 0),
        25 => (RoundingIncrement::MultiplesOf25, 0),
        _ => {
            let (multiple, zeros) = split(increment / 10);
            (multiple, zeros + 1)
        }
    }
}
