//! The kinds of value that keys take. Each reader accepts any spelling that can mean only one thing, and its
//! error is a sentence that names the fix.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use toml::Spanned;
use toml::de::DeValue;
use wasmcron_http::AllowList;
use wasmcron_model::duration;
use wasmcron_sandbox::{Database, Secrets};
use wasmcron_schedule::Moment;

use super::sections::Section;
use super::text::clip;
use super::{check_name, size};
use crate::settings::Mount;

const MAX_TEXT_BYTES: usize = 4_096;
/// For `args` and for `[env]`, each.
const MAX_ITEMS: usize = 1_024;
const MAX_TOTAL_BYTES: usize = 256 << 10;
const MAX_DATABASES: usize = 32;
const MAX_MOUNTS: usize = 32;
const MAX_ORIGINS: usize = 256;
const MAX_SECRETS: usize = 64;

#[derive(Clone, Copy)]
pub(crate) struct Value<'a> {
    pub section: Section<'a>,
    pub toml: &'a Spanned<DeValue<'a>>,
}

impl<'a> Value<'a> {
    pub(super) fn source(self) -> &'a str {
        self.section.text.get(self.toml.span()).unwrap_or_default()
    }

    /// A string, or a number, date or boolean exactly as it was typed: `1.10` stays `1.10`.
    pub(super) fn verbatim(self) -> Result<&'a str, String> {
        match self.toml.get_ref() {
            DeValue::String(text) if text.contains('\0') => Err("text must not contain a NUL character".into()),
            DeValue::String(text) => Ok(text),
            DeValue::Array(_) => Err("expected one value, not a list".into()),
            DeValue::Table(_) => Err("expected one value, not a table".into()),
            _ => Ok(self.source()),
        }
    }

    pub(super) fn text(self) -> Result<&'a str, String> {
        match self.verbatim()?.trim() {
            text if text.len() > MAX_TEXT_BYTES => Err(format!("this is longer than {MAX_TEXT_BYTES} bytes")),
            text => Ok(text),
        }
    }

    /// A single value stands for a list of one.
    pub(super) fn list(self, limit: usize) -> Result<Vec<Value<'a>>, String> {
        match self.toml.get_ref() {
            DeValue::Array(items) if items.len() > limit => Err(too_many(items.len(), limit)),
            DeValue::Array(items) => Ok(items.iter().map(|toml| Value { toml, ..self }).collect()),
            DeValue::Table(_) => Err("expected a list, as in [\"a\", \"b\"], not a table".into()),
            _ => Ok(vec![self]),
        }
    }

    pub(super) fn is_none(self) -> bool {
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

    pub fn path(self) -> Result<String, String> {
        match self.text()? {
            "" => Err("the path is empty; name a file, as in \"report.wasm\"".into()),
            path => Ok(path.to_owned()),
        }
    }

    pub fn keyword<T: FromStr<Err: Display>>(self) -> Result<T, String> {
        self.text()?.parse().map_err(|error: T::Err| error.to_string())
    }

    /// Only the text: what it means depends on other keys.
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

    pub fn timezone(self) -> Result<String, String> {
        wasmcron_schedule::check_timezone(self.text()?).map_err(|error| error.to_string())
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
                let whole = |float: &f64| float.fract() == 0.0;
                digits.parse().ok().or_else(|| digits.parse().ok().filter(whole).map(|float| float as i64))
            }
        };
        let number = number.and_then(|number| T::try_from(number).ok()).filter(|n| min <= *n && *n <= max);
        number.ok_or_else(|| format!("{:?} is not a whole number from {min} to {max}", clip(text)))
    }

    pub fn size(self, min: u64, max: u64) -> Result<u64, String> {
        let text = self.text()?;
        size::parse(text).filter(|bytes| (min..=max).contains(bytes)).ok_or_else(|| {
            let (text, min, max) = (clip(text), size::format(min), size::format(max));
            format!("{text:?} is not a size from {min} to {max}; write a number and a unit, as in \"256MiB\"")
        })
    }

    pub fn args(self) -> Result<Vec<String>, String> {
        if self.toml.get_ref().as_str().is_some_and(|text| text.is_empty() || text.contains(char::is_whitespace)) {
            return Err("write a list with one item for each argument, as in [\"--days\", \"7\"]".into());
        }
        let args = self.list(MAX_ITEMS)?.into_iter().map(|arg| arg.verbatim().map(str::to_owned));
        let args = args.collect::<Result<Vec<_>, _>>()?;
        check_total(args.iter().map(String::len).sum()).map(|()| args)
    }

    /// Sorted by name.
    pub fn env(self) -> Result<Vec<(String, String)>, String> {
        let table = self.toml.get_ref().as_table().ok_or("expected a table, as in env = { MODE = \"full\" }")?;
        if table.len() > MAX_ITEMS {
            return Err(too_many(table.len(), MAX_ITEMS));
        }
        let variables = table.iter().map(|(name, toml)| Value { toml, ..self }.variable(name.get_ref()));
        let mut variables = variables.collect::<Result<Vec<_>, _>>()?;
        variables.sort_unstable();
        check_total(variables.iter().map(|(name, value)| name.len() + value.len()).sum()).map(|()| variables)
    }

    pub(super) fn variable(self, name: &str) -> Result<(String, String), String> {
        let shown = clip(name);
        if name.is_empty() || name.contains(['=', '\0']) {
            Err(format!("{shown:?} cannot name a variable; use letters, digits and _"))
        } else if name.starts_with("WASMCRON_") {
            Err(format!("{shown} starts with WASMCRON_, which is kept for the host's own variables; rename it"))
        } else {
            let value = self.verbatim().map_err(|message| format!("{shown}: {message}"))?;
            Ok((name.to_owned(), value.to_owned()))
        }
    }

    /// Their names, sorted.
    pub fn secrets(self) -> Result<Vec<String>, String> {
        let mut by_variable = BTreeMap::new();
        for item in self.list(MAX_SECRETS)? {
            let name = item.text()?;
            Secrets::check_name(name)?;
            let variable = Secrets::variable(name);
            if variable.starts_with("WASMCRON_") {
                return Err(format!(
                    "{name} would be {variable}, which is kept for the host's own variables; rename it"
                ));
            }
            if let Some(other) = by_variable.insert(variable.clone(), name).filter(|other| *other != name) {
                return Err(format!("{other} and {name} would both be the variable {variable}; rename one"));
            }
        }
        Ok(by_variable.into_values().map(str::to_owned).collect())
    }

    pub fn origins(self) -> Result<AllowList, String> {
        // An item is not quoted: a webhook's URL is a secret, and problems reach the store.
        let origin = |(item, number): (Value, u32)| item.text()?.parse().map_err(|why| format!("item {number}: {why}"));
        self.list(MAX_ORIGINS)?.into_iter().zip(1..).map(origin).collect()
    }

    /// Sorted by name. No message quotes a value, which may be a URL by mistake.
    pub fn databases(self) -> Result<Vec<Database>, String> {
        let table = self.toml.get_ref().as_table().ok_or(
            "expected a table of names, each with the secret that holds its URL, as in { billing = \"billing_url\" }",
        )?;
        if table.len() > MAX_DATABASES {
            return Err(too_many(table.len(), MAX_DATABASES));
        }
        let mut databases = Vec::new();
        for (name, toml) in table {
            let name: &str = name.get_ref();
            Database::check_name(name)?;
            let secret = Value { toml, ..self }.text().and_then(|secret| Secrets::check_name(secret).map(|()| secret));
            let secret = secret.map_err(|why| format!("{name} must name the secret that holds its URL: {why}"))?;
            databases.push(Database { name: name.to_owned(), secret: secret.to_owned() });
        }
        databases.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(databases)
    }

    pub fn mounts(self) -> Result<Vec<Mount>, String> {
        let mount = |item: Value| {
            let text = item.text()?;
            let (host, guest) = text.split_once("::").unwrap_or((text, text));
            match (host.trim(), guest.trim()) {
                ("", _) | (_, "") => Err(format!("{:?} is not HOST::GUEST, as in \"./out::/out\"", clip(text))),
                (host, _) if host.contains(":/") => {
                    Err(format!("{:?} has one colon; write two, as in \"./out::/out\"", clip(text)))
                }
                (host, _) if host == "~" || host.starts_with("~/") => {
                    Err("~ is not expanded; write the whole path".to_owned())
                }
                (host, guest) => Ok(Mount { host: host.to_owned(), guest: guest.to_owned() }),
            }
        };
        self.list(MAX_MOUNTS)?.into_iter().map(mount).collect()
    }
}

pub(super) fn too_many(count: usize, limit: usize) -> String {
    format!("{count} items are too many; the limit is {limit}")
}

pub(super) fn check_total(bytes: usize) -> Result<(), String> {
    if bytes > MAX_TOTAL_BYTES {
        let limit = size::format(MAX_TOTAL_BYTES as u64);
        return Err(format!("{bytes} bytes are more than the limit of {limit}; put large data in a granted directory"));
    }
    Ok(())
}
