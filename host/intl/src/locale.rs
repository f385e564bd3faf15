//! Language tags, and which of those that a handler asks for it gets.

use icu_calendar::week::WeekInformation;
use icu_locale::extensions::unicode::{Key, Keywords, Value};
use icu_locale::{Locale, LocaleCanonicalizer, LocaleDirectionality, LocaleExpander};
use serde_json::json;

use crate::data::{self, Facts};
use crate::options::Options;
use crate::{Error, Result};

const DEFAULT: &str = "en-US";
/// Canonical order is found by sorting, so a tag's length is bounded.
const TAG_BYTES: usize = 256;

pub fn parse(tag: &str) -> Result<Locale> {
    let locale = Locale::try_from_str(tag).ok().filter(|_| tag.len() <= TAG_BYTES);
    let mut locale = locale.ok_or_else(|| Error::Range(format!("{tag:?} is no language tag, such as \"en-US\"")))?;
    LocaleCanonicalizer::new_extended().canonicalize(&mut locale);
    Ok(locale)
}

/// The longest start of the tag that names a known locale.
fn lookup(locale: &Locale) -> Option<String> {
    let tag = locale.id.to_string();
    let mut starts = std::iter::successors(Some(tag.as_str()), |tag| Some(tag.rsplit_once('-')?.0));
    starts.find(|start| data::has_locale(start)).map(str::to_owned)
}

/// What `Intl.Locale` and `supportedLocalesOf` need to know of a tag, as JSON.
pub fn describe_locale(tag: &str) -> Result<String> {
    let locale = parse(tag)?;
    let (mut maximal, expander) = (locale.clone(), LocaleExpander::new_extended());
    expander.maximize(&mut maximal.id);
    let mut minimal = maximal.clone();
    expander.minimize(&mut minimal.id);

    let week = WeekInformation::try_new((&maximal).into())?;
    let mut weekend: Vec<u8> = week.weekend().map(|day| day as u8).collect();
    weekend.sort_unstable();
    let four_days =
        maximal.id.region.is_some_and(|region| Facts::world().text("fourDayFirstWeek").contains(region.as_str()));
    let facts = lookup(&locale).and_then(|name| Facts::of(&name));
    let description = json!({
        "tag": locale.to_string(),
        "maximal": maximal.to_string(),
        "minimal": minimal.to_string(),
        "supported": facts.is_some_and(|facts| facts.get("incomplete").is_none()),
        "firstDay": week.first_weekday as u8,
        "weekend": weekend,
        "minimalDays": if four_days { 4 } else { 1 },
        "direction": if LocaleDirectionality::new_extended().is_right_to_left(&maximal.id) { "rtl" } else { "ltr" },
    });
    Ok(description.to_string())
}

/// The first of the locales asked for that is known.
pub struct Chosen {
    /// With those of the tag's keywords that have been used.
    pub locale: Locale,
    pub facts: Facts,
    keywords: Keywords,
}

impl Chosen {
    pub fn new(options: &Options) -> Result<Chosen> {
        let asked = options.locales.iter().map(|tag| parse(tag)).collect::<Result<Vec<_>>>()?;
        let found = asked.into_iter().find_map(|locale| Some((lookup(&locale)?, locale.extensions.unicode.keywords)));
        let (name, keywords) = found.unwrap_or_else(|| (DEFAULT.to_owned(), Keywords::new()));
        let facts = Facts::of(&name).filter(|facts| facts.get("incomplete").is_none());
        let facts = facts.ok_or_else(|| Error::unsupported(format_args!("the locale {name}"), "use another"))?;
        Ok(Chosen { locale: Locale::try_from_str(&name).map_err(Error::no_data)?, facts, keywords })
    }

    /// A setting that an option gives, or else a keyword of the tag, as in `de-u-co-phonebk`.
    /// ECMA-402 passes over a value that does not exist.
    pub fn setting(&mut self, key: Key, option: Option<&str>, exists: impl Fn(&str) -> bool) -> Result<Option<String>> {
        let is_name = |name: &str| name.split('-').all(|part| (3..=8).contains(&part.len()));
        if let Some(option) = option.filter(|option| !is_name(option) || Value::try_from_str(option).is_err()) {
            return Err(Error::Range(format!("{option:?} is no valid value for the locale's setting {key}")));
        }
        let option = option.map(str::to_ascii_lowercase).filter(|option| exists(option));
        let Some(keyword) = self.keywords.get(&key) else { return Ok(option) };
        let text = if keyword.is_empty() { "true".to_owned() } else { keyword.to_string() };
        if !exists(&text) || option.as_ref().is_some_and(|option| *option != text) {
            return Ok(option);
        }
        self.locale.extensions.unicode.keywords.set(key, keyword.clone());
        Ok(Some(text))
    }
}
