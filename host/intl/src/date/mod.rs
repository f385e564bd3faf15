//! `Intl.DateTimeFormat`, in the Gregorian calendar.

mod components;
mod names;
mod pattern;
mod skeleton;
mod write;
mod zone_name;

use icu_locale::extensions::unicode::key;

use crate::data::Facts;
use crate::locale::Chosen;
use crate::number::Symbols;
use crate::options::Options;
use crate::parts::Parts;
use crate::zone::Zone;
use crate::{Error, Result};
use pattern::{Field, Item, Pattern, Unit};
use skeleton::{Matcher, Skeleton};
use write::Writer;

const STYLES: [&str; 4] = ["full", "long", "medium", "short"];
/// Each with the letter that stands for it in a pattern.
const HOUR_CYCLES: [(&str, char); 4] = [("h23", 'H'), ("h12", 'h'), ("h11", 'K'), ("h24", 'k')];
/// How far a JavaScript date can be from 1970.
const MAX_UNIX_MS: i64 = 8_640_000_000_000_000;

pub struct DateTimeFormat(Writer);

impl DateTimeFormat {
    pub fn new(options: &mut Options) -> Result<DateTimeFormat> {
        let mut chosen = Chosen::new(options)?;
        check_calendar(&mut chosen, options)?;
        let symbols = Symbols::new(&mut chosen, options)?;
        let (hour_cycle, hour) = hour_cycle(&mut chosen, options)?;
        let zone = Zone::new(options.text("timeZone").unwrap_or("UTC"))?;
        options.choice("formatMatcher", &["basic", "best fit"])?;

        let matcher = Matcher::new(&chosen.facts, &symbols.decimal);
        let fields = components::wanted(options)?;
        let styles = [options.choice("dateStyle", &STYLES)?, options.choice("timeStyle", &STYLES)?];
        let mut pattern = match styles {
            [None, None] => matcher.pattern(&skeleton(fields, hour))?,
            _ if fields.is_empty() => styled(styles, hour, &chosen.facts, &matcher)?,
            _ => return Err(Error::Type("dateStyle and timeStyle go with no option that names a field".to_owned())),
        };
        for item in &mut pattern {
            if let Item::Field(field) = item {
                *field = with_hour(*field, hour);
            }
        }

        options.resolve("locale", chosen.locale.to_string());
        options.resolve("calendar", "gregory");
        options.resolve("numberingSystem", symbols.system.as_str());
        options.resolve("timeZone", zone.name.as_str());
        if pattern::fields(&pattern).any(|field| field.unit() == Unit::Hour) {
            options.resolve("hourCycle", hour_cycle);
            options.resolve("hour12", is_of_twelve(hour));
        }
        if styles == [None, None] {
            components::resolve(&pattern, options);
        }
        for (name, style) in ["dateStyle", "timeStyle"].into_iter().zip(styles) {
            style.into_iter().for_each(|style| options.resolve(name, style));
        }
        Ok(DateTimeFormat(Writer::new(&pattern, &chosen.locale, &chosen.facts, symbols.digits, zone)?))
    }

    pub fn format(&self, unix_ms: &str) -> Result<Parts> {
        let unix_ms = unix_ms.parse().ok().filter(|unix_ms| (-MAX_UNIX_MS..=MAX_UNIX_MS).contains(unix_ms));
        self.0.write(unix_ms.ok_or_else(|| Error::Range("Invalid time value".to_owned()))?)
    }
}

fn check_calendar(chosen: &mut Chosen, options: &Options) -> Result<()> {
    let asked = chosen.setting(key!("ca"), options.text("calendar"), |_| true)?;
    match asked.as_deref().unwrap_or(chosen.facts.text("calendar")) {
        "gregory" => Ok(()),
        other => Err(Error::unsupported(format_args!("the calendar {other}"), r#"pass { calendar: "gregory" }"#)),
    }
}

fn hour_cycle(chosen: &mut Chosen, options: &Options) -> Result<(&'static str, char)> {
    let names = HOUR_CYCLES.map(|(name, _)| name);
    let option = options.choice("hourCycle", &names)?;
    let name = match options.flag("hour12") {
        Some(true) if chosen.locale.id.language.as_str() == "ja" => "h11".to_owned(),
        Some(true) => "h12".to_owned(),
        Some(false) => "h23".to_owned(),
        None => {
            let asked = chosen.setting(key!("hc"), option, |name| names.contains(&name))?;
            asked.unwrap_or_else(|| chosen.facts.text("hourCycle").to_owned())
        }
    };
    Ok(HOUR_CYCLES.into_iter().find(|(each, _)| *each == name).unwrap_or(HOUR_CYCLES[0]))
}

fn is_of_twelve(hour: char) -> bool {
    matches!(hour, 'h' | 'K')
}

fn with_hour(field: Field, letter: char) -> Field {
    if field.unit() == Unit::Hour { Field { letter, ..field } } else { field }
}

/// Locales list their patterns under `h` and `H` alone.
fn skeleton(fields: impl IntoIterator<Item = Field>, hour: char) -> Skeleton {
    Skeleton::new(fields.into_iter().map(|field| with_hour(field, if is_of_twelve(hour) { 'h' } else { 'H' })))
}

fn styled([date, time]: [Option<&str>; 2], hour: char, facts: &Facts, matcher: &Matcher) -> Result<Pattern> {
    let of = |kind: &str, style: &str| pattern::parse(facts.text(&format!("{kind}/{style}")));
    let pattern = match (date, time) {
        (Some(date), Some(time)) => {
            pattern::join(facts.text(&format!("both/{date}")), &of("time", time), &of("date", date))
        }
        (Some(date), None) => of("date", date),
        (None, time) => of("time", time.unwrap_or_default()),
    };
    if pattern::fields(&pattern).all(|field| with_hour(field, hour) == field) {
        return Ok(pattern);
    }
    matcher.pattern(&skeleton(pattern::fields(&pattern).filter(|field| field.unit() != Unit::DayPeriod), hour))
}
