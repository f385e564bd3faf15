use fixed_decimal::{Decimal, Sign};

use crate::{Error, Result};

/// Far more than a float has, and few enough that no scaling overflows a `Decimal`.
const MAX_DIGITS: i16 = 10_000;

pub enum Number {
    Finite(Decimal),
    Infinite(Sign),
    NaN,
}

impl Number {
    /// Reads a number as JavaScript prints it.
    pub fn parse(text: &str) -> Result<Number> {
        match text {
            "NaN" => return Ok(Number::NaN),
            "Infinity" => return Ok(Number::Infinite(Sign::None)),
            "-Infinity" => return Ok(Number::Infinite(Sign::Negative)),
            _ => {}
        }
        let (digits, exponent) = text.split_once('e').unwrap_or((text, "0"));
        let digits = Decimal::try_from_str(digits).ok().filter(|_| digits.len() <= MAX_DIGITS as usize);
        let exponent = exponent.parse().ok().filter(|exponent| (-MAX_DIGITS..=MAX_DIGITS).contains(exponent));
        let (mut number, exponent) = digits.zip(exponent).ok_or_else(|| {
            Error::Range(format!("Intl takes a decimal number of up to {MAX_DIGITS} digits, not {text:.20}"))
        })?;
        number.multiply_pow10(exponent);
        Ok(Number::Finite(number))
    }
}
