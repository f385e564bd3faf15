//! One connection to a NATS server.

use async_nats::{Client, Event, Request, ServerAddr, Subscriber};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use serde_json::Value;
use tokio::sync::watch;

use super::errors;
use super::login::Login;
use crate::replicated_log::address::{Address, invalid};
use crate::replicated_log::wire::{RESEND_AFTER, closed};
use crate::{Result, StoreError};

/// The client drops what exceeds this. Flow control lets 32 MiB be on its way, in messages of 100 bytes or more.
const QUEUED_MESSAGES: usize = 1 << 19;

#[derive(Clone)]
pub struct Link {
    pub client: Client,
    /// The client would reconnect by itself, and tells of a missing permission only as an event.
    failure: watch::Receiver<Option<StoreError>>,
    is_account_hidden: watch::Receiver<bool>,
}

impl Link {
    pub async fn open(address: &Address, login: &Login) -> Result<Link> {
        let (report, failure) = watch::channel(None);
        let (hide_account, is_account_hidden) = watch::channel(false);
        let on_event = move |event: Event| {
            if errors::hides_account(&event) {
                hide_account.send_replace(true);
            } else if let Some(error) = errors::of_event(&event).filter(|_| report.borrow().is_none()) {
                report.send_replace(Some(error));
            }
            std::future::ready(())
        };
        let mut options = login.options()?;
        if let Some(tls) = &address.tls {
            options = options.require_tls(true);
            if let Some(ca) = &tls.ca {
                options = options.add_root_certificates(ca.path.clone());
            }
            if let Some((cert, key)) = &tls.identity {
                options = options.add_client_certificate(cert.path.clone(), key.path.clone());
            }
        }
        let options = options.name("wasmcron").event_callback(on_event).subscription_capacity(QUEUED_MESSAGES);
        // The client tries each server in the URL once.
        let options = options.retain_servers_order().ignore_discovered_servers().max_reconnects(address.hosts.len());
        let options = options.reconnect_delay_callback(|_| std::time::Duration::ZERO);
        let servers = address.hosts.iter().map(|(host, port)| format!("nats://{host}:{port}").parse::<ServerAddr>());
        let servers: Vec<_> = servers.collect::<Result<_, _>>().map_err(|_| invalid("a host's name is malformed"))?;
        let client = options.connect(servers).await.map_err(|error| errors::of_connect(&error))?;
        Ok(Link { client, failure, is_account_hidden })
    }

    /// A fresh subject, and what arrives on it.
    pub async fn inbox(&self) -> Result<(String, Subscriber)> {
        let subject = self.client.new_inbox();
        Ok((subject.clone(), self.client.subscribe(subject).await.map_err(|_| closed())?))
    }

    pub async fn publish(&self, subject: String, reply: &str, body: Vec<u8>) -> Result<()> {
        self.client.publish_with_reply(subject, reply.to_owned(), body.into()).await.map_err(|_| closed())
    }

    /// Calls the JetStream API with a request that may be repeated. The reply may hold an error.
    pub async fn ask(&self, verb: &str, request: &Value) -> Result<Value> {
        insist(|| self.ask_once(verb, request)).await
    }

    pub async fn ask_once(&self, verb: &str, request: &Value) -> Result<Value> {
        let request = Request::new().payload(request.to_string().into());
        tokio::select! {
            reply = self.client.send_request(format!("$JS.API.{verb}"), request) => {
                errors::parse(&reply.map_err(|error| errors::of_request(&error, &self.client.server_info()))?.payload)
            }
            failure = self.failure() => Err(failure),
        }
    }

    /// The account's use and limits, unless the user may not ask for them.
    pub async fn ask_account(&self) -> Result<Option<Value>> {
        let (mut is_hidden, nothing) = (self.is_account_hidden.clone(), Value::Object(Default::default()));
        tokio::select! {
            biased;
            true = async { is_hidden.wait_for(|is_hidden| *is_hidden).await.is_ok() } => Ok(None),
            reply = self.ask("INFO", &nothing) => errors::check(reply?).map(Some),
        }
    }

    pub fn is_account_hidden(&self) -> bool {
        *self.is_account_hidden.borrow()
    }

    /// Waits for what ends this connection's use.
    pub async fn failure(&self) -> StoreError {
        let mut failure = self.failure.clone();
        failure.wait_for(Option::is_some).await.ok().and_then(|error| error.clone()).unwrap_or_else(closed)
    }
}

/// Makes further tries beside those that have had no reply, and returns the first outcome.
pub async fn insist<F: Future>(mut attempt: impl FnMut() -> F) -> F::Output {
    let mut tries = FuturesUnordered::new();
    loop {
        tries.push(attempt());
        if let Ok(Some(outcome)) = tokio::time::timeout(RESEND_AFTER, tries.next()).await {
            return outcome;
        }
    }
}
