//! The kinds of value that keys take. Each reader accepts any spelling that can mean only one thing, and its
//! error is a sentence that names the fix.

mod except;
mod fleet;
mod grants;
mod outside;
mod secret_headers;

use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use toml::Spanned;
use toml::de::DeValue;
use wasmcron_model::text::clip;
use wasmcron_model::{Size, duration};
use wasmcron_schedule::Moment;

pub(crate) use outside::{MAX_COUNT, METHODS, SECRET};

const MAX_NAME_BYTES: usize = 128;
const MAX_TEXT_BYTES: usize = 4_096;
/// The limit for a long text, and for all the items of a list together.
const MAX_TOTAL_BYTES: usize = 256 << 10;

#[derive(Clone, Copy)]
pub(crate) struct Value<'a> {
    /// The text from which the spans in `toml` count.
    pub document: &'a str,
    pub toml: &'a Spanned<DeValue<'a>>,
}

impl<'a> Value<'a> {
    pub fn source(self) -> &'a str {
        self.document.get(self.toml.span()).unwrap_or_default()
    }

    /// A string, or a number, date or boolean exactly as it was typed: `1.10` stays `1.10`.
    fn verbatim(self) -> Result<&'a str, String> {
        match self.toml.get_ref() {
            DeValue::String(text) if text.contains('\0') => Err("text must not contain a NUL character".into()),
            DeValue::String(text) => Ok(text),
            DeValue::Array(_) => Err("expected one value, not a list".into()),
            DeValue::Table(_) => Err("expected one value, not a table".into()),
            _ => Ok(self.source()),
        }
    }

    fn text(self) -> Result<&'a str, String> {
        match self.verbatim()?.trim() {
            text if text.len() > MAX_TEXT_BYTES => Err(format!("this is longer than {MAX_TEXT_BYTES} bytes")),
            text => Ok(text),
        }
    }

    /// A single value stands for a list of one.
    fn list(self, limit: usize) -> Result<Vec<Value<'a>>, String> {
        match self.toml.get_ref() {
            DeValue::Array(items) if items.len() > limit => Err(too_many(items.len(), limit)),
            DeValue::Array(items) => Ok(items.iter().map(|toml| Value { toml, ..self }).collect()),
            DeValue::Table(_) => Err("expected a list, as in [\"a\", \"b\"], not a table".into()),
            _ => Ok(vec![self]),
        }
    }

    fn is_none(self) -> bool {
        self.text().is_ok_and(|text| text.eq_ignore_ascii_case("none"))
    }

    pub fn flag(self) -> Result<bool, String> {
        let text = self.text()?;
        text.to_ascii_lowercase().parse().map_err(|_| format!("{:?} is neither true nor false", clip(text)))
    }

    pub fn name(self) -> Result<String, String> {
        let name = self.verbatim()?.trim();
        check_name(name).map(|()| name.to_owned())
    }

    pub fn path(self) -> Result<Option<String>, String> {
        match self.text()? {
            "" => Err("the path is empty; name a file, as in \"report.wasm\"".into()),
            path => Ok(Some(path.to_owned())),
        }
    }

    pub fn keyword<T: FromStr<Err: Display>>(self) -> Result<T, String> {
        self.text()?.parse().map_err(|error: T::Err| error.to_string())
    }

    /// The schedule stays text here, since what it means depends on other keys.
    pub fn schedule(self) -> Result<Option<String>, String> {
        Ok(match self.text()? {
            instant if self.toml.get_ref().is_datetime() => Some(format!("@at {instant}")),
            text if text.eq_ignore_ascii_case("none") => None,
            text => Some(text.to_owned()),
        })
    }

    pub fn bound(self) -> Result<Option<Moment>, String> {
        if self.is_none() { Ok(None) } else { self.keyword().map(Some) }
    }

    pub fn timezone(self) -> Result<Option<String>, String> {
        wasmcron_schedule::check_timezone(self.text()?).map(Some).map_err(|error| error.to_string())
    }

    pub fn duration(self) -> Result<Duration, String> {
        duration::parse(self.text()?)
    }

    pub fn timeout(self) -> Result<Option<Duration>, String> {
        if self.is_none() {
            return Ok(None);
        }
        match self.duration()? {
            Duration::ZERO => Err("zero would end every attempt at once; write \"none\" for no limit".into()),
            timeout => Ok(Some(timeout)),
        }
    }

    /// A whole number, also as `"3"` or `5e9`.
    pub fn count<T: TryFrom<i64> + PartialOrd + Display>(self, min: T, max: T) -> Result<T, String> {
        let text = self.text()?;
        let number = match self.toml.get_ref() {
            DeValue::Integer(integer) => i64::from_str_radix(integer.as_str(), integer.radix()).ok(),
            _ => {
                let digits = text.replace('_', "");
                // A float holds 15 digits for sure, so with more it may be another number than was written.
                let mantissa = digits.split(['e', 'E']).next().unwrap_or_default().replace(['.', '-', '+'], "");
                let whole = |float: &f64| float.fract() == 0.0 && mantissa.trim_matches('0').len() <= 15;
                digits.parse().ok().or_else(|| digits.parse().ok().filter(whole).map(|float| float as i64))
            }
        };
        let number = number.and_then(|number| T::try_from(number).ok()).filter(|n| min <= *n && *n <= max);
        number.ok_or_else(|| format!("{:?} is not a whole number from {min} to {max}", clip(text)))
    }

    pub fn size(self, min: u64, max: u64) -> Result<u64, String> {
        let text = self.text()?;
        Size::parse(text).map(|size| size.0).filter(|bytes| (min..=max).contains(bytes)).ok_or_else(|| {
            let (text, min, max) = (clip(text), Size(min), Size(max));
            format!("{text:?} is not a size from {min} to {max}; write a number and a unit, as in \"256MiB\"")
        })
    }
}

fn too_many(count: usize, limit: usize) -> String {
    format!("{count} items are too many; the limit is {limit}")
}

fn check_total(bytes: usize) -> Result<(), String> {
    if bytes > MAX_TOTAL_BYTES {
        let limit = Size::of(MAX_TOTAL_BYTES);
        return Err(format!("{bytes} bytes are more than the limit of {limit}; put large data in a granted directory"));
    }
    Ok(())
}

pub fn check_name(name: &str) -> Result<(), String> {
    if name.is_empty() || name.len() > MAX_NAME_BYTES {
        Err(format!("a job's name must have 1 to {MAX_NAME_BYTES} bytes, and this has {}", name.len()))
    } else if let Some(c) = name.chars().find(|&c| c == '/' || c.is_control()) {
        Err(format!("a job's name must not contain {c:?}"))
    } else if name.contains(char::REPLACEMENT_CHARACTER) {
        Err("a job's name must be valid UTF-8".to_owned())
    } else {
        Ok(())
    }
}
