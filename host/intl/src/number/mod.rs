//! `Intl.NumberFormat`.

mod currency;
mod notation;
mod pattern;
mod rounding;
mod symbols;
mod unit;
mod value;

use fixed_decimal::{Decimal, Sign, SignDisplay};
use icu_pattern::{PatternItem, SinglePlaceholderPattern};
use icu_plurals::{PluralOperands, PluralRules};
use icu_properties::CodePointMapData;
use icu_properties::props::{GeneralCategory, GeneralCategoryGroup};

pub use rounding::Rounding;
pub use symbols::Symbols;
pub use value::Number;

use crate::locale::Chosen;
use crate::options::Options;
use crate::parts::Parts;
use crate::{Error, Result};
use currency::{Currency, CurrencyName};
use notation::Notation;
use pattern::{Pattern, Symbol};
use unit::UnitNames;

const SIGN_DISPLAYS: [(&str, SignDisplay); 5] = [
    ("auto", SignDisplay::Auto),
    ("never", SignDisplay::Never),
    ("always", SignDisplay::Always),
    ("exceptZero", SignDisplay::ExceptZero),
    ("negative", SignDisplay::Negative),
];

/// A number is built from the inside out: its digits, the notation, the pattern, and last a name.
pub struct NumberFormat {
    is_percent: bool,
    rounding: Rounding,
    symbols: Symbols,
    notation: Notation,
    sign_display: SignDisplay,
    pattern: Pattern,
    name: Option<Name>,
    plurals: PluralRules,
    nan: Parts,
    infinity: Parts,
}

enum Name {
    Currency(CurrencyName),
    Unit(UnitNames),
}

impl NumberFormat {
    pub fn new(options: &mut Options) -> Result<NumberFormat> {
        let mut chosen = Chosen::new(options)?;
        let mut symbols = Symbols::new(&mut chosen, options)?;
        let style = options.choice_or_first("style", &["decimal", "percent", "currency", "unit"])?;
        options.resolve("locale", chosen.locale.to_string());
        options.resolve("numberingSystem", symbols.system.as_str());
        options.resolve("style", style);

        let currency = Currency::new(options)?.filter(|_| style == "currency");
        let name = name(style, currency.as_ref(), &chosen, options)?;
        let pattern = pattern(style, currency.as_ref(), &chosen, &mut symbols);

        let notation = options.choice_or_first("notation", &["standard", "scientific", "engineering", "compact"])?;
        let compact_display = options.choice_or_first("compactDisplay", &["short", "long"])?;
        let is_compact = notation == "compact";
        if is_compact && (style == "percent" || currency.as_ref().is_some_and(|it| it.sign == "accounting")) {
            return Err(Error::unsupported("percent or accounting in compact notation", "leave out the notation"));
        }
        let usual_fraction = match currency.as_ref().map(Currency::fraction_digits).transpose()? {
            Some(digits) => digits..=digits,
            None => 0..=if style == "percent" { 0 } else { 3 },
        };
        let rounding = Rounding::new(options, usual_fraction, is_compact)?;
        rounding.resolve_digits(options);
        use_grouping(options, is_compact, &mut symbols)?;
        options.resolve("notation", notation);
        if is_compact {
            options.resolve("compactDisplay", compact_display);
        }
        let sign_display = options.choice("signDisplay", &SIGN_DISPLAYS.map(|(name, _)| name))?;
        let sign_display =
            SIGN_DISPLAYS.into_iter().find(|(name, _)| Some(*name) == sign_display).unwrap_or(SIGN_DISPLAYS[0]);
        options.resolve("signDisplay", sign_display.0);
        rounding.resolve_mode(options);

        let word = |name| Parts::of(name, symbols.fact(&chosen.facts, name).unwrap_or_default());
        // Beside a currency's symbol there are only short forms.
        let is_long = compact_display == "long" && (currency.is_none() || name.is_some());
        Ok(NumberFormat {
            is_percent: style == "percent",
            rounding,
            notation: Notation::new(notation, is_long, &chosen, &symbols)?,
            sign_display: sign_display.1,
            pattern,
            name,
            plurals: PluralRules::try_new_cardinal((&chosen.locale).into())?,
            nan: word("nan"),
            infinity: word("infinity"),
            symbols,
        })
    }

    pub fn format(&self, number: &str) -> Result<Parts> {
        // Infinity and NaN take the sign and the plural of an ordinary number.
        let many = || PluralOperands::from(&Decimal::from(1001).absolute.multiplied_pow10(-1));
        let (signed, digits, operands) = match Number::parse(number)? {
            Number::NaN => (Decimal::from(0), self.nan.clone(), many()),
            Number::Infinite(sign) => (Decimal::from(1).with_sign(sign), self.infinity.clone(), many()),
            Number::Finite(number) => {
                let (number, exponent) = self.scale(number);
                let digits = self.notation.format(&number, exponent, &self.symbols, &self.plurals);
                let operands = if self.name.is_some() { self.notation.operands(&number, exponent) } else { many() };
                (number, digits, operands)
            }
        };
        let sign: Sign = signed.with_sign_display(self.sign_display).sign;
        let parts = self.pattern.apply(sign, &digits);
        Ok(match &self.name {
            None => parts,
            Some(Name::Currency(name)) => name.apply(&parts, operands, &self.plurals),
            Some(Name::Unit(names)) => around(names.get().get(operands, &self.plurals), "unit", &parts),
        })
    }

    /// The number to show, and the power of ten that it was divided by.
    fn scale(&self, mut number: Decimal) -> (Decimal, i16) {
        number.multiply_pow10(if self.is_percent { 2 } else { 0 });
        let scaled = |exponent: i16| {
            let divided = Decimal::new(number.sign, number.absolute.clone().multiplied_pow10(-exponent));
            (self.rounding.apply(divided), exponent)
        };
        let magnitude = number.nonzero_magnitude_start();
        let (rounded, exponent) = scaled(self.notation.exponent(magnitude));
        // 999,999 is not 1000K but 1M.
        let has_grown = !rounded.is_zero() && rounded.nonzero_magnitude_start() + exponent > magnitude;
        if has_grown { scaled(self.notation.exponent(magnitude + 1)) } else { (rounded, exponent) }
    }
}

fn name(style: &str, currency: Option<&Currency>, chosen: &Chosen, options: &mut Options) -> Result<Option<Name>> {
    let width = options.choice_or_first("unitDisplay", &["short", "narrow", "long"])?;
    let missing = || Error::Type(format!("the style {style} needs the option {style}"));
    match style {
        "currency" => {
            let currency = currency.ok_or_else(missing)?;
            options.resolve("currency", currency.code.as_str());
            options.resolve("currencyDisplay", currency.display);
            options.resolve("currencySign", currency.sign);
            (currency.display == "name").then(|| currency.name(&chosen.locale).map(Name::Currency)).transpose()
        }
        "unit" => {
            let unit = options.text("unit").ok_or_else(missing)?.to_owned();
            let names = unit::names(&unit, width, &chosen.locale)?;
            options.resolve("unit", unit);
            options.resolve("unitDisplay", width);
            Ok(Some(Name::Unit(names)))
        }
        _ => Ok(None),
    }
}

/// Also sets the separators and groups that go with the pattern.
fn pattern(style: &str, currency: Option<&Currency>, chosen: &Chosen, symbols: &mut Symbols) -> Pattern {
    let facts = &chosen.facts;
    let of_currency = |name: &str| facts.get(&format!("{}/{name}", currency?.code));
    if currency.is_some() {
        let separator = |own, general| of_currency(own).or_else(|| symbols.fact(facts, general)).map(str::to_owned);
        let (decimal, group) = (separator("decimal", "currencyDecimal"), separator("group", "currencyGroup"));
        symbols.decimal = decimal.unwrap_or_else(|| symbols.decimal.clone());
        symbols.group = group.unwrap_or_else(|| symbols.group.clone());
    }
    let fact = |name| symbols.fact(facts, name).unwrap_or_default();
    let (pattern, text) = match currency.filter(|currency| currency.display != "name") {
        Some(currency) => (of_currency("pattern").unwrap_or(fact(currency.pattern)), currency.symbol(facts)),
        None => (fact(if style == "percent" { "percent" } else { "number" }), fact("percentSign")),
    };
    symbols.grouping = pattern::grouping(pattern, symbols.grouping.min_grouping);
    let needs_space = |c: char| {
        let apart = GeneralCategoryGroup::Symbol.union(GeneralCategoryGroup::Separator);
        !apart.contains(CodePointMapData::<GeneralCategory>::new().get(c))
    };
    let symbol = Symbol { text, needs_space: (text.starts_with(needs_space), text.ends_with(needs_space)) };
    Pattern::new(pattern, symbols, &symbol)
}

fn use_grouping(options: &mut Options, is_compact: bool, symbols: &mut Symbols) -> Result<()> {
    let strategy = match options.flag("useGrouping") {
        Some(false) => {
            symbols.grouping.primary = 0;
            options.resolve("useGrouping", false);
            return Ok(());
        }
        Some(true) => "always",
        None => match options.choice("useGrouping", &["auto", "always", "min2", "true", "false"])? {
            None | Some("true" | "false") if is_compact => "min2",
            None | Some("true" | "false") => "auto",
            Some(strategy) => strategy,
        },
    };
    match strategy {
        "always" => symbols.grouping.min_grouping = 1,
        "min2" => symbols.grouping.min_grouping = 2,
        _ => {}
    }
    options.resolve("useGrouping", strategy);
    Ok(())
}

/// Puts a number into a pattern such as `{0} km`, whose words are parts of the given type.
pub fn around(pattern: &SinglePlaceholderPattern, kind: &'static str, number: &Parts) -> Parts {
    let mut parts = Parts::default();
    for item in pattern.iter() {
        match item {
            PatternItem::Literal(text) => parts.push_symbol(kind, text),
            PatternItem::Placeholder(_) => parts.append(number),
        }
    }
    parts
}
