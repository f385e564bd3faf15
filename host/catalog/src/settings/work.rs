//! The work that the settings of a job with no handler add up to.

use std::sync::Arc;

use wasmcron_native::{Command, Statements, Webhook};
use wasmcron_protocol::ping_id;

use super::kinds::{CommandKeys, WebhookKeys};
use super::{Conflict, Settings};
use crate::paths::Root;
use crate::work::Work;

const HOME: &str = "~";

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
