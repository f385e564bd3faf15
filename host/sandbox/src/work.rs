//! What an attempt runs.

use std::path::PathBuf;
use std::sync::Arc;

use wasmcron_http::{HeaderMap, Method};

use crate::Handler;

#[derive(Clone)]
pub enum Work {
    Handler(Handler),
    Command(Arc<Command>),
    Webhook(Arc<Webhook>),
    Sql(Arc<Statements>),
    /// A monitor: something else runs it, and pings.
    Elsewhere,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Line {
    /// For the shell.
    Text(String),
    /// A program and its arguments, which no shell sees.
    Words(Vec<String>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Command {
    pub line: Line,
    /// Without it: `SHELL` in the job's environment, or `/bin/sh`.
    pub shell: Option<String>,
    /// For runs that have no input.
    pub stdin: Option<String>,
    pub user: Option<String>,
    /// `None` is the user's home.
    pub workdir: Option<PathBuf>,
}

/// Text that a job file gives, or names the secret for.
#[derive(Clone, Debug, PartialEq)]
pub enum Text {
    Plain(String),
    Secret(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Webhook {
    pub url: Text,
    pub method: Method,
    pub headers: Vec<(String, Text)>,
    /// For runs that have no input.
    pub body: Option<String>,
    /// The name of the secret that signs the call.
    pub secret: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Statements {
    /// Its name among the job's grants.
    pub database: String,
    pub statements: Vec<String>,
}

impl Work {
    /// As in a job file.
    pub fn kind(&self) -> &'static str {
        match self {
            Work::Handler(_) => "handler",
            Work::Command(_) => "command",
            Work::Webhook(_) => "webhook",
            Work::Sql(_) => "sql",
            Work::Elsewhere => "monitor",
        }
    }
}

impl Text {
    pub fn secret(&self) -> Option<&str> {
        if let Text::Secret(name) = self { Some(name) } else { None }
    }
}

impl Webhook {
    /// The names of all that it reads.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        let texts = self.headers.iter().map(|(_, value)| value).chain([&self.url]);
        texts.filter_map(Text::secret).chain(self.secret.as_deref())
    }

    /// The error does not repeat the value, which may be a secret.
    pub fn add_header(headers: &mut HeaderMap, name: &str, value: &str) -> Result<(), String> {
        let header = wasmcron_http::header::HeaderName::try_from(name);
        let header = header.map_err(|_| format!("{name:?} cannot name a header; use letters, digits and -"))?;
        headers.insert(header, value.try_into().map_err(|_| format!("the header {name} must be one line of text"))?);
        Ok(())
    }
}
