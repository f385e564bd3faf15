//! One of `Intl`'s objects, made from a description and kept for the next call that has the same.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::collections::HashMap;
use std::rc::Rc;

use serde::Deserialize;

use crate::collator::Collator;
use crate::date::DateTimeFormat;
use crate::list::ListFormat;
use crate::number::NumberFormat;
use crate::options::Options;
use crate::parts::Parts;
use crate::plural::PluralRules;
use crate::relative::RelativeTimeFormat;
use crate::{Error, Result};

/// A formatter takes a few KiB.
const CACHED_EACH_THREAD: usize = 256;

thread_local! {
    /// ICU4X's formatters cannot move between threads, as attempts do.
    static CACHE: RefCell<HashMap<String, Rc<Formatter>>> = RefCell::default();
}

#[derive(Deserialize)]
struct Description {
    kind: String,
    locales: Vec<String>,
    options: serde_json::Map<String, serde_json::Value>,
}

pub struct Formatter {
    kind: Kind,
    resolved_options: String,
}

enum Kind {
    Collator(Box<Collator>),
    DateTime(Box<DateTimeFormat>),
    List(Box<ListFormat>),
    Number(Box<NumberFormat>),
    Plural(Box<PluralRules>),
    Relative(Box<RelativeTimeFormat>),
}

impl Formatter {
    /// The description is JSON, as in `{"kind": "NumberFormat", "locales": ["de"], "options": {"style": "percent"}}`.
    pub fn get(description: &str) -> Result<Rc<Formatter>> {
        CACHE.with_borrow_mut(|cache| {
            if let Some(cached) = cache.get(description) {
                return Ok(cached.clone());
            }
            let formatter = Rc::new(Formatter::new(serde_json::from_str(description)?)?);
            if cache.len() >= CACHED_EACH_THREAD {
                cache.clear();
            }
            cache.insert(description.to_owned(), formatter.clone());
            Ok(formatter)
        })
    }

    pub fn is_cached(description: &str) -> bool {
        CACHE.with_borrow(|cache| cache.contains_key(description))
    }

    fn new(Description { kind, locales, options }: Description) -> Result<Formatter> {
        let options = &mut Options::new(locales, options);
        options.choice("localeMatcher", &["lookup", "best fit"])?;
        let kind = match kind.as_str() {
            "Collator" => Kind::Collator(Box::new(Collator::new(options)?)),
            "DateTimeFormat" => Kind::DateTime(Box::new(DateTimeFormat::new(options)?)),
            "ListFormat" => Kind::List(Box::new(ListFormat::new(options)?)),
            "NumberFormat" => Kind::Number(Box::new(NumberFormat::new(options)?)),
            "PluralRules" => Kind::Plural(Box::new(PluralRules::new(options)?)),
            "RelativeTimeFormat" => Kind::Relative(Box::new(RelativeTimeFormat::new(options)?)),
            _ => return Err(Error::Type(format!("there is no Intl.{kind}"))),
        };
        Ok(Formatter { kind, resolved_options: options.resolved() })
    }

    /// A JSON array of names and values.
    pub fn resolved_options(&self) -> &str {
        &self.resolved_options
    }

    pub fn format(&self, value: &str) -> Result<String> {
        let text = self.parts(value)?.into_text();
        // V8 takes the narrow space before "PM" out of a whole date, but not out of its parts.
        Ok(if matches!(self.kind, Kind::DateTime(_)) { text.replace('\u{202f}', " ") } else { text })
    }

    /// A JSON array of objects with `type` and `value`.
    pub fn format_to_parts(&self, value: &str) -> Result<String> {
        self.parts(value)?.to_json()
    }

    pub fn compare(&self, left: &str, right: &str) -> Result<Ordering> {
        match &self.kind {
            Kind::Collator(collator) => Ok(collator.compare(left, right)),
            _ => Err(Error::Type("only a Collator compares".to_owned())),
        }
    }

    fn parts(&self, value: &str) -> Result<Parts> {
        match &self.kind {
            Kind::Collator(_) => Err(Error::Type("a Collator does not format".to_owned())),
            Kind::DateTime(format) => format.format(value),
            Kind::List(format) => format.format(value),
            Kind::Number(format) => format.format(value),
            Kind::Plural(rules) => rules.select(value),
            Kind::Relative(format) => format.format(value),
        }
    }
}
