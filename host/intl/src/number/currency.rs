use icu_experimental::dimension::provider::currency::extended::CurrencyExtendedDataV1;
use icu_experimental::dimension::provider::currency::fractions::CurrencyFractionsV1;
use icu_experimental::dimension::provider::currency::patterns::CurrencyPatternsDataV1;
use icu_experimental::provider::Baked;
use icu_locale::Locale;
use icu_pattern::{DoublePlaceholderKey, PatternItem};
use icu_plurals::{PluralOperands, PluralRules};
use icu_provider::DataPayload;

use crate::data::Facts;
use crate::options::Options;
use crate::parts::{LITERAL, Parts};
use crate::{Error, Result, data};

pub struct Currency {
    pub code: String,
    pub display: &'static str,
    pub sign: &'static str,
    /// Which of the locale's patterns applies.
    pub pattern: &'static str,
}

impl Currency {
    /// The options are checked also where the style does not use them.
    pub fn new(options: &Options) -> Result<Option<Currency>> {
        let display = options.choice_or_first("currencyDisplay", &["symbol", "narrowSymbol", "code", "name"])?;
        let sign = options.choice_or_first("currencySign", &["standard", "accounting"])?;
        // An accountant's brackets take the place of a sign.
        let pattern = if sign == "accounting" && options.text("signDisplay") != Some("never") {
            "accounting"
        } else {
            "currency"
        };
        let Some(code) = options.text("currency") else { return Ok(None) };
        if code.len() != 3 || !code.bytes().all(|letter| letter.is_ascii_alphabetic()) {
            return Err(Error::Range(format!("Invalid currency code : {code}")));
        }
        Ok(Some(Currency { code: code.to_ascii_uppercase(), display, sign, pattern }))
    }

    pub fn fraction_digits(&self) -> Result<i16> {
        let fractions = data::load::<CurrencyFractionsV1>(&Baked, &Locale::UNKNOWN, "")?.payload;
        Ok(fractions.get().resolve(self.code.parse().map_err(Error::no_data)?).digits.into())
    }

    pub fn symbol<'a>(&'a self, facts: &'a Facts) -> &'a str {
        let narrow = facts.get(&format!("{}/narrow", self.code)).filter(|_| self.display == "narrowSymbol");
        narrow.or(facts.get(&self.code)).filter(|_| self.display != "code").unwrap_or(&self.code)
    }

    pub fn name(&self, locale: &Locale) -> Result<CurrencyName> {
        Ok(CurrencyName {
            code: self.code.clone(),
            names: data::load(&Baked, locale, &self.code).ok().map(|found| found.payload),
            patterns: data::load(&Baked, locale, "")?.payload,
        })
    }
}

pub struct CurrencyName {
    code: String,
    names: Option<DataPayload<CurrencyExtendedDataV1>>,
    patterns: DataPayload<CurrencyPatternsDataV1>,
}

impl CurrencyName {
    pub fn apply(&self, number: &Parts, operands: PluralOperands, plurals: &PluralRules) -> Parts {
        let name = self.names.as_ref().map_or(self.code.as_str(), |names| names.get().get(operands, plurals));
        let mut parts = Parts::default();
        for item in self.patterns.get().get(operands, plurals).iter() {
            match item {
                PatternItem::Literal(text) => parts.push(LITERAL, text),
                PatternItem::Placeholder(DoublePlaceholderKey::Place0) => parts.append(number),
                PatternItem::Placeholder(_) => parts.push_symbol("currency", name),
            }
        }
        parts
    }
}
