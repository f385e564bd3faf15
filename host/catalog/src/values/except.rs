//! The value of `except`: dates, ranges and `.ics` files.

use wasmcron_schedule::Period;

use super::Value;
use crate::settings::Except;

const MAX_ITEMS: usize = 5_000;
const MAX_FILES: usize = 16;

impl Value<'_> {
    pub fn except(self) -> Result<Except, String> {
        let mut except = Except::default();
        for item in if self.toml.get_ref().is_table() { vec![self] } else { self.list(MAX_ITEMS)? } {
            if item.toml.get_ref().is_table() || item.toml.get_ref().is_array() {
                except.periods.push(item.range()?);
                continue;
            }
            match item.text()? {
                url if url.contains("://") => return Err("a URL is not fetched; save it as an .ics file".into()),
                path if path.to_ascii_lowercase().ends_with(".ics") => except.files.push(path.to_owned()),
                text => {
                    let others = "or write a range as 2027-12-24..2027-12-26, or name an .ics file";
                    except.periods.push(text.parse().map_err(|why| format!("{why}, {others}"))?);
                }
            }
        }
        except.periods.sort_by_cached_key(Period::to_string);
        except.periods.dedup();
        except.files.sort_unstable();
        except.files.dedup();
        if except.files.len() > MAX_FILES {
            return Err(format!("{} files are too many; the limit is {MAX_FILES}", except.files.len()));
        }
        Ok(except)
    }

    fn range(self) -> Result<Period, String> {
        let table = self.toml.get_ref().as_table().filter(|table| table.len() == 2);
        let end = |name: &str| {
            let toml = table.and_then(|table| table.get(name));
            let toml = toml.ok_or("write a range as \"2027-12-24..2027-12-26\", or as { from = ..., to = ... }")?;
            Value { toml, ..self }.keyword()
        };
        Ok(Period { from: end("from")?, to: end("to")? })
    }
}
