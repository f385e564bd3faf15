//! What stands before and after a number: its sign, and a currency's symbol or the percent sign.

use fixed_decimal::Sign;
use icu_decimal::provider::GroupingSizes;

use super::Symbols;
use crate::parts::{LITERAL, Parts};

const DIGITS: [char; 4] = ['#', '0', ',', '.'];

/// A CLDR number pattern, such as `¤#,##0.00;(¤#,##0.00)`, with its symbols put in.
pub struct Pattern {
    unsigned: Affixes,
    negative: Affixes,
    positive: Affixes,
}

/// The symbol that `¤` or `%` stands for.
pub struct Symbol<'a> {
    pub text: &'a str,
    /// Whether its first and its last character is a letter, or the like, which must not touch a digit.
    pub needs_space: (bool, bool),
}

struct Affixes {
    prefix: Parts,
    suffix: Parts,
    needs_space: (bool, bool),
}

impl Pattern {
    pub fn new(pattern: &str, symbols: &Symbols, symbol: &Symbol) -> Pattern {
        let (unsigned, negative) = pattern.split_once(';').unwrap_or((pattern, ""));
        let signed = if negative.contains('-') { negative.to_owned() } else { format!("-{unsigned}") };
        let negative = if negative.is_empty() { &signed } else { negative };
        Pattern {
            unsigned: Affixes::new(unsigned, ("minusSign", ""), symbol),
            negative: Affixes::new(negative, ("minusSign", &symbols.minus), symbol),
            positive: Affixes::new(&signed, ("plusSign", &symbols.plus), symbol),
        }
    }

    pub fn apply(&self, sign: Sign, number: &Parts) -> Parts {
        let Affixes { prefix, suffix, needs_space } = match sign {
            Sign::None => &self.unsigned,
            Sign::Negative => &self.negative,
            Sign::Positive => &self.positive,
        };
        let space = |needed: bool| if needed { "\u{a0}" } else { "" };
        let mut parts = prefix.clone();
        parts.push(LITERAL, space(needs_space.0 && number.text().starts_with(char::is_numeric)));
        parts.append(number);
        parts.push(LITERAL, space(needs_space.1 && number.text().ends_with(char::is_numeric)));
        parts.append(suffix);
        parts
    }
}

impl Affixes {
    fn new(pattern: &str, (sign_kind, sign): (&'static str, &str), symbol: &Symbol) -> Affixes {
        let prefix = pattern.split(DIGITS).next().unwrap_or_default();
        let suffix = pattern.rsplit(DIGITS).next().unwrap_or_default();
        let parts = |affix: &str| {
            let mut parts = Parts::default();
            for c in affix.chars() {
                match c {
                    '-' => parts.push_symbol(sign_kind, sign),
                    '%' => parts.push_symbol("percentSign", symbol.text),
                    '¤' => parts.push_symbol("currency", symbol.text),
                    _ => parts.push(LITERAL, c.encode_utf8(&mut [0; 4])),
                }
            }
            parts
        };
        let needs_space =
            (prefix.ends_with('¤') && symbol.needs_space.1, suffix.starts_with('¤') && symbol.needs_space.0);
        Affixes { prefix: parts(prefix), suffix: parts(suffix), needs_space }
    }
}

/// The sizes of the groups in a pattern such as `#,##,##0.00`.
pub fn grouping(pattern: &str, min_grouping: u8) -> GroupingSizes {
    let integer = pattern.split(['.', ';']).next().unwrap_or_default();
    let mut sizes = integer.split(',').skip(1).map(|group| group.matches(['#', '0']).count() as u8);
    let (first, second) = (sizes.next().unwrap_or(0), sizes.next());
    GroupingSizes { primary: second.unwrap_or(first), secondary: first, min_grouping }
}
