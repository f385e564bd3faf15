//! The kinds of job that have no handler: their settings, and the work that those add up to.

use std::sync::Arc;
use std::time::Duration;

use wasmcron_http::Method;
use wasmcron_native::{Command, CommandLine, Statements, Text, Webhook};
use wasmcron_protocol::ping_id;

use super::{Conflict, Settings};
use crate::paths::Root;
use crate::work::Work;

/// A job has one of these keys at most.
pub(crate) const KINDS: [&str; 5] = ["handler", "command", "webhook", "sql", "monitor"];
const COMMAND_KEYS: [&str; 4] = ["shell", "stdin", "user", "workdir"];
const HOME: &str = "~";

/// The kind of job that a key is only for.
pub(crate) fn kind_of(key: &str) -> Option<&'static str> {
    let table = key.split('.').next().unwrap_or(key);
    KINDS.into_iter().find(|kind| *kind == table).or(COMMAND_KEYS.contains(&key).then_some("command"))
}

/// Whether a key means anything to a job of this kind, which is `None` for one with a handler.
pub(crate) fn has_use_for(kind: Option<&str>, key: &str) -> bool {
    let kind = kind.unwrap_or("handler");
    match key {
        _ if let Some(only) = kind_of(key) => kind == only,
        "schedule" | "timezone" | "dialect" | "starts" | "ends" | "except" | "labels" => true,
        "history" | "keep_for" | "keep_logs" | "alert.to" | "alert.secret" => true,
        "args" | "env" | "secrets" => matches!(kind, "handler" | "command"),
        "allow.sql" => matches!(kind, "handler" | "sql"),
        "secret_headers" | "alert.max_failed" | "alert.min_done" => kind == "handler",
        _ if key.starts_with("allow.") || key.starts_with("limits.") => kind == "handler",
        _ => kind != "monitor",
    }
}

#[derive(Default)]
pub(crate) struct CommandKeys {
    pub line: Option<CommandLine>,
    pub shell: Option<String>,
    pub stdin: Option<String>,
    pub user: Option<String>,
    pub workdir: Option<String>,
}

pub(crate) struct WebhookKeys {
    pub url: Option<Text>,
    pub method: Method,
    pub headers: Vec<(String, Text)>,
    pub body: Option<String>,
    pub secret: Option<String>,
}

#[derive(Default)]
pub(crate) struct SqlKeys {
    pub database: Option<String>,
    pub statements: Vec<String>,
}

pub(crate) struct MonitorKeys {
    pub grace: Duration,
    pub uuid: Option<String>,
}

impl Default for WebhookKeys {
    fn default() -> WebhookKeys {
        WebhookKeys { url: None, method: Method::POST, headers: Vec::new(), body: None, secret: None }
    }
}

impl Default for MonitorKeys {
    fn default() -> MonitorKeys {
        MonitorKeys { grace: Duration::from_secs(3_600), uuid: None }
    }
}

impl Settings {
    /// Checks that the job's kind has what it needs, and completes the policy of a monitor.
    pub(crate) fn complete_kind(&mut self) -> Result<(), Conflict> {
        let lacks = |table, what: &str| Err(Conflict::new(table, &[], what));
        match self.kind {
            Some(kind) if kind != "handler" && self.policy.alert.min_done > 0 => {
                lacks("alert.min_done", "only a handler reports how many items it has done; remove it")
            }
            Some("webhook") if self.webhook.url.is_none() => {
                lacks("webhook", "it has no url; add one, as in url = \"https://example.com/run\"")
            }
            Some("sql") if self.sql.statements.is_empty() => {
                lacks("sql", "it has no statement; add one, as in statement = \"DELETE FROM sessions\"")
            }
            Some("sql") => self.pick_database(),
            Some("monitor")
                if !self.policy.after.is_empty() || self.broadcast || self.policy.shards.count() != Some(1) =>
            {
                lacks("monitor", "it runs elsewhere, so it can have neither after, shards nor broadcast; remove that")
            }
            Some("monitor") if self.policy.schedule.as_ref().is_some_and(|it| it.fixed_delay().is_some()) => {
                lacks("monitor", "it runs elsewhere, so it cannot follow @delay; give it @every or a cron expression")
            }
            Some("monitor") => {
                (self.policy.grace, self.policy.ping_id) =
                    (Some(self.monitor.grace), self.monitor.uuid.as_deref().map(ping_id));
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn pick_database(&mut self) -> Result<(), Conflict> {
        let name = match (&self.sql.database, self.databases.as_slice()) {
            (None, [only]) => only.name.clone(),
            (None, _) => {
                return Err(Conflict::new("sql", &[], "it has no database; add one, as in database = \"main\""));
            }
            (Some(name), _) => name.clone(),
        };
        if self.databases.iter().all(|database| database.name != name) {
            let fix = format!("put its URL in a secret, and this under [allow]: sql = {{ {name} = \"{name}_url\" }}");
            return Err(Conflict::new("sql.database", &[], &format!("the database {name} is not granted; {fix}")));
        }
        self.sql.database = Some(name);
        Ok(())
    }

    /// `None` for a job with a handler. Call it after [`Settings::combine`] has found no conflict.
    pub(crate) fn work(&self, root: &Root) -> Option<Work> {
        Some(match self.kind? {
            "command" => {
                let CommandKeys { line, shell, stdin, user, workdir } = &self.command;
                let workdir = match workdir.as_deref() {
                    Some(HOME) => None,
                    None if root.is_store() => None,
                    path => Some(root.resolve(path.unwrap_or("."))),
                };
                let (line, shell, stdin, user) = (line.clone()?, shell.clone(), stdin.clone(), user.clone());
                Work::Command(Arc::new(Command { line, shell, stdin, user, workdir }))
            }
            "webhook" => {
                let WebhookKeys { url, method, headers, body, secret } = &self.webhook;
                let (url, method, headers) = (url.clone()?, method.clone(), headers.clone());
                Work::Webhook(Arc::new(Webhook { url, method, headers, body: body.clone(), secret: secret.clone() }))
            }
            "sql" => {
                let (database, statements) = (self.sql.database.clone()?, self.sql.statements.clone());
                Work::Sql(Arc::new(Statements { database, statements }))
            }
            "monitor" => Work::Elsewhere { uuid: self.monitor.uuid.as_deref().map(Arc::from) },
            _ => return None,
        })
    }
}
