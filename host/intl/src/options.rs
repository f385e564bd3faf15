//! What a constructor was given, and what it made of that.

use std::ops::RangeInclusive;

use serde_json::{Map, Value};

use crate::{Error, Result};

pub struct Options {
    pub locales: Vec<String>,
    given: Map<String, Value>,
    /// In the order in which `resolvedOptions` lists them.
    resolved: Vec<Value>,
}

impl Options {
    pub fn new(locales: Vec<String>, given: Map<String, Value>) -> Options {
        Options { locales, given, resolved: Vec::new() }
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.given.get(name)?.as_str()
    }

    pub fn flag(&self, name: &str) -> Option<bool> {
        self.given.get(name)?.as_bool()
    }

    pub fn choice(&self, name: &str, choices: &[&'static str]) -> Result<Option<&'static str>> {
        let Some(given) = self.given.get(name) else { return Ok(None) };
        let found = choices.iter().find(|choice| given == *choice).copied();
        found
            .map(Some)
            .ok_or_else(|| Error::Range(format!("{name} must be one of {}, not {given}", choices.join(", "))))
    }

    /// The first choice is the default.
    pub fn choice_or_first(&self, name: &str, choices: &[&'static str]) -> Result<&'static str> {
        Ok(self.choice(name, choices)?.unwrap_or(choices[0]))
    }

    pub fn number(&self, name: &str, range: RangeInclusive<i16>) -> Result<Option<i16>> {
        let Some(given) = self.given.get(name) else { return Ok(None) };
        let (min, max) = range.into_inner();
        match given.as_f64() {
            Some(number) if (min.into()..=max.into()).contains(&number) => Ok(Some(number as i16)),
            _ => Err(Error::Range(format!("{name} must be a number from {min} to {max}"))),
        }
    }

    pub fn resolve(&mut self, name: &str, value: impl Into<Value>) {
        self.resolved.push(Value::Array(vec![name.into(), value.into()]));
    }

    pub fn resolved(&self) -> String {
        Value::from(self.resolved.as_slice()).to_string()
    }
}
