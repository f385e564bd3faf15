//! The kinds of job that have no handler, and their settings.

use std::time::Duration;

use wasmcron_http::Method;
use wasmcron_native::{CommandLine, Text};

/// A job has one of these keys at most.
pub(crate) const KINDS: [&str; 5] = ["handler", "command", "webhook", "sql", "monitor"];
const COMMAND_KEYS: [&str; 4] = ["shell", "stdin", "user", "workdir"];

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
