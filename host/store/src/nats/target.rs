//! Which servers and stream a URL and a namespace name.

use std::time::Duration;

use async_trait::async_trait;
use wasmcron_model::duration;

use super::link::Link;
use super::login::Login;
use super::{Nats, stream};
use crate::replicated_log::address::{Address, Grammar};
use crate::replicated_log::wire::{Server, Wire};
use crate::{Result, data_loss};

const GRAMMAR: Grammar = Grammar {
    synopsis: "nats://[USER:PASSWORD@|TOKEN@]HOST[:PORT][,HOST[:PORT]]",
    tls_scheme: "nats+tls",
    port: 4222,
    tls_port: 4222,
    has_path: false,
    options: &["creds", "nkey", "replicas", "trim_after", data_loss::OPTION],
};

/// A snapshot must be on disk before what it replaces goes, and by default a server syncs every two minutes.
const TRIM_DELAY: Duration = Duration::from_secs(150);

pub struct Target {
    address: Address,
    login: Login,
    pub(super) namespace: String,
    pub(super) stream: String,
    pub(super) subject: String,
    pub(super) replicas: Option<u8>,
    trim_delay: Duration,
    /// Also set once a host has accepted the stream, so that a change to its settings stops no running host.
    pub(super) allows_data_loss: bool,
}

#[async_trait]
impl Server for Target {
    fn new(url: &str, namespace: &str) -> Result<Target> {
        let address = GRAMMAR.parse(url)?;
        let count = |text: &str| text.parse().ok().filter(|count| (1..=5).contains(count));
        let replicas = address.option("replicas", "a number from 1 to 5", count)?;
        let trim_delay = address.option("trim_after", "a duration, such as 5m", |text| duration::parse(text).ok())?;
        let allows_data_loss = data_loss::is_allowed(address.text(data_loss::OPTION))?;
        // A stream's name may hold no dot, and a namespace holds no tilde.
        let name = namespace.replace('.', "~");
        let (stream, subject) = (format!("wasmcron-{name}"), format!("wasmcron.{name}"));
        let trim_delay = trim_delay.unwrap_or(TRIM_DELAY);
        let (login, namespace) = (Login::of(&address)?, namespace.to_owned());
        Ok(Target { address, login, namespace, stream, subject, replicas, trim_delay, allows_data_loss })
    }

    async fn connect(&mut self, create: bool) -> Result<Box<dyn Wire>> {
        // A server that hangs must not be the first choice each time.
        self.address.hosts.rotate_left(1);
        let link = Link::open(&self.address, &self.login).await?;
        let warnings = stream::ensure(&link, self, create).await?;
        self.allows_data_loss |= create;
        let (stream, subject) = (self.stream.clone(), self.subject.clone());
        Ok(Box::new(Nats { link, stream, subject, trim_delay: self.trim_delay, warnings, acks: String::new() }))
    }
}
