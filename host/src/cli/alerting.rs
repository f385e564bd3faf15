//! The flags of `run` that say how a host reaches people.

use std::path::Path;
use std::time::Duration;

use lettre::message::Mailbox;
use wasmcron_http::WebhookRequest;
use wasmcron_model::duration;

use super::Failure;
use crate::alerts::Mailer;
use crate::alerts::heartbeat::Heartbeat;

// The URLs are parsed apart from clap, which would print a bad one with its password.
#[derive(clap::Args)]
#[command(next_help_heading = "Alerts")]
pub struct Alerting {
    /// The mail server for alerts: smtp://USER:PASSWORD@HOST:PORT (STARTTLS), or smtps://
    #[arg(long, env = "WASMCRON_SMTP", value_name = "URL", hide_env_values = true)]
    smtp: Option<String>,

    /// The sender of alerts [default: the login, or wasmcron@ this machine]
    #[arg(long, env = "WASMCRON_MAIL_FROM", value_name = "ADDRESS")]
    mail_from: Option<Mailbox>,

    /// An outside monitor to ping while this host has the store and its lease
    #[arg(long, env = "WASMCRON_HEARTBEAT", value_name = "URL", hide_env_values = true)]
    heartbeat: Option<String>,

    /// How often to ping it [default: the lease]
    #[arg(long, env = "WASMCRON_HEARTBEAT_EVERY", value_name = "DURATION", value_parser = duration::parse)]
    heartbeat_every: Option<Duration>,
}

impl Alerting {
    pub fn mailer(&self, machine: &str, ca_file: Option<&Path>) -> Result<Option<Mailer>, Failure> {
        let mailer = |url: &String| {
            let authorities = ca_file.map(std::fs::read).transpose().map_err(|error| error.to_string())?;
            Mailer::new(url.parse()?, self.mail_from.clone(), machine, authorities.as_deref())
        };
        self.smtp.as_ref().map(mailer).transpose().map_err(|why| Failure::Usage(format!("--smtp: {why}")))
    }

    pub fn heartbeat(&self, lease: Duration) -> Result<Option<Heartbeat>, Failure> {
        let url = self.heartbeat.as_deref().map(WebhookRequest::parse_url).transpose();
        let every = self.heartbeat_every.unwrap_or(lease).max(Duration::from_secs(1));
        Ok(url.map_err(|why| Failure::Usage(format!("--heartbeat: {why}")))?.map(|url| Heartbeat { url, every }))
    }
}
