//! The values of the keys that spread a job over the fleet and tie it to other jobs.

use std::collections::BTreeSet;
use std::time::Duration;

use wasmcron_model::duration;
use wasmcron_model::text::clip;
use wasmcron_protocol::{Labels, Rate, Shards};

use super::{Value, check_total, too_many};

const MAX_LABELS: usize = 64;
const MAX_LABEL_BYTES: usize = 128;
const MAX_RUNS: u32 = 1_000_000;

impl Value<'_> {
    pub fn shards(self) -> Result<Shards, String> {
        if !self.toml.get_ref().is_array() {
            let count = self.count(1, Shards::MAX).map_err(|why| format!("{why}, or a list of parameters"))?;
            return Ok(if count == 1 { Shards::One } else { Shards::Count(count) });
        }
        let parameters = self.list(Shards::MAX as usize)?.into_iter().map(|item| item.verbatim().map(str::to_owned));
        let parameters = parameters.collect::<Result<Vec<_>, _>>()?;
        if parameters.is_empty() {
            return Err("the list is empty; give it one parameter for each shard, as in [\"eu\", \"us\"]".into());
        }
        check_total(parameters.iter().map(String::len).sum()).map(|()| Shards::List(parameters))
    }

    /// A table, or a list of `K=V`.
    pub fn labels(self) -> Result<Labels, String> {
        let pairs: Vec<(&str, &str)> = match self.toml.get_ref().as_table() {
            Some(table) if table.len() > MAX_LABELS => return Err(too_many(table.len(), MAX_LABELS)),
            Some(table) => {
                let pairs = table.iter().map(|(key, toml)| Ok((&**key.get_ref(), Value { toml, ..self }.text()?)));
                pairs.collect::<Result<_, String>>()?
            }
            None => {
                self.list(MAX_LABELS)?.into_iter().map(|item| split_label(item.text()?)).collect::<Result<_, _>>()?
            }
        };
        let mut labels = Labels::new();
        for (key, value) in pairs {
            let (key, value) = (label_part(key)?, label_part(value)?);
            if labels.insert(key.to_owned(), value.to_owned()).is_some_and(|other| other != value) {
                return Err(format!("{key} has two values, and a host must match every label; keep one"));
            }
        }
        Ok(labels)
    }

    /// Names of jobs, sorted.
    pub fn names(self, limit: usize) -> Result<Vec<String>, String> {
        let names = self.list(limit)?.into_iter().map(Value::name).collect::<Result<BTreeSet<_>, _>>()?;
        Ok(names.into_iter().collect())
    }

    /// The most runs at once, or `"none"`.
    pub fn runs(self) -> Result<Option<u32>, String> {
        if self.is_none() { Ok(None) } else { self.count(1, MAX_RUNS).map(Some) }
    }

    /// `100/1m`, `5/s` or `100 per minute`, or `"none"`.
    pub fn rate(self) -> Result<Option<Rate>, String> {
        if self.is_none() {
            return Ok(None);
        }
        let text = self.text()?;
        parse_rate(text).map(Some).ok_or_else(|| {
            let text = clip(text);
            format!("{text:?} is not a rate; write 1 to {MAX_RUNS} starts and a period, as in \"100/1m\" or \"5/s\"")
        })
    }
}

fn split_label(text: &str) -> Result<(&str, &str), String> {
    text.split_once('=').ok_or_else(|| format!("{:?} is not KEY=VALUE, as in \"region=eu\"", clip(text)))
}

/// Refuses what `--label` could never give a host.
fn label_part(text: &str) -> Result<&str, String> {
    let text = text.trim();
    if text.is_empty() || text.len() > MAX_LABEL_BYTES || text.contains(|c: char| c == ',' || c.is_control()) {
        let text = clip(text);
        return Err(format!("no host can have {text:?} in a label; use 1 to {MAX_LABEL_BYTES} bytes, with no comma"));
    }
    Ok(text)
}

fn parse_rate(text: &str) -> Option<Rate> {
    // The period keeps its letter case, since an `M` may mean months.
    let at_per = || text.to_ascii_lowercase().find(" per ").map(|at| (&text[..at], &text[at + " per ".len()..]));
    let (starts, period) = text.split_once('/').or_else(at_per)?;
    let starts = starts.trim().replace('_', "").parse().ok().filter(|starts| (1..=MAX_RUNS).contains(starts))?;
    let implied = if period.trim_start().starts_with(char::is_alphabetic) { "1" } else { "" };
    let per = duration::parse(&format!("{implied}{}", period.trim())).ok().filter(|per| *per > Duration::ZERO)?;
    Some(Rate { starts, per })
}
