//! The values of the keys that give a handler something: arguments, variables, secrets, origins, databases and files.

use std::collections::BTreeMap;

use wasmcron_attempt::{Database, Secrets};
use wasmcron_http::Origin;
use wasmcron_model::text::clip;
use wasmcron_net::{AllowList, Destination, Endpoint};

use super::{Value, check_total, too_many};
use crate::settings::Mount;

/// The most items in `args`, and the most in `[env]`.
const MAX_ITEMS: usize = 1_024;
const MAX_DATABASES: usize = 32;
const MAX_MOUNTS: usize = 32;
const MAX_DESTINATIONS: usize = 256;
const MAX_SECRETS: usize = 64;

impl Value<'_> {
    pub fn args(self) -> Result<Vec<String>, String> {
        if self.toml.get_ref().as_str().is_some_and(|text| text.is_empty() || text.contains(char::is_whitespace)) {
            return Err("write a list with one item for each argument, as in [\"--days\", \"7\"]".into());
        }
        let args = self.list(MAX_ITEMS)?.into_iter().map(|arg| arg.verbatim().map(str::to_owned));
        let args = args.collect::<Result<Vec<_>, _>>()?;
        check_total(args.iter().map(String::len).sum()).map(|()| args)
    }

    /// The variables, sorted by name.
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

    pub fn variable(self, name: &str) -> Result<(String, String), String> {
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

    /// The secrets' names, sorted.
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

    pub fn origins(self) -> Result<AllowList<Origin>, String> {
        self.destinations()
    }

    pub fn endpoints(self) -> Result<AllowList<Endpoint>, String> {
        self.destinations()
    }

    fn destinations<D: Destination>(self) -> Result<AllowList<D>, String> {
        // An item is not quoted: a webhook's URL is a secret, and problems reach the store.
        let entry = |(item, number): (Value, u32)| item.text()?.parse().map_err(|why| format!("item {number}: {why}"));
        self.list(MAX_DESTINATIONS)?.into_iter().zip(1..).map(entry).collect()
    }

    /// The databases, sorted by name. No message quotes a value, which may be a URL by mistake.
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
