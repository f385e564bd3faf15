//! The connection to the one server that holds a namespace.
//!
//! All of a namespace is in one cluster slot, so a cluster needs no routing table: the link follows
//! redirects to the slot's owner, and stays there. Unlike the crate's cluster client, it resends
//! only what the server has said that it did not run.

use std::future::ready;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use futures_util::stream::{FuturesUnordered, StreamExt};
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Client, Cmd, FromRedisValue, RedisError, RedisResult, Value};
use tokio::sync::Mutex;

use super::durability::Info;
use super::errors::explain;
use super::scripts::{Call, Keys, SETUP, Script};
use super::sentinels::Sentinels;
use super::target::{Target, redirected};
use crate::{Options, Result, StoreError, WakeUps, data_loss};

/// For redirects, and for setting up a store that is emptied again and again.
const MAX_TRIES: usize = 4;

/// A namespace's format as it is stored, if the namespace exists.
type Format = Option<Vec<u8>>;

pub struct Link {
    target: Target,
    sentinels: Option<Sentinels>,
    keys: Keys,
    options: Options,
    current: Mutex<Option<Arc<Session>>>,
}

struct Session {
    node: Client,
    /// The primary as the Sentinels named it, if there are any.
    named: Option<String>,
    connection: MultiplexedConnection,
    is_retired: AtomicBool,
}

/// Retires its session unless the call gets an answer. A call that is dropped may have hung.
struct Pending<'a>(Option<&'a Session>);

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        if let Some(session) = self.0 {
            session.is_retired.store(true, Relaxed);
        }
    }
}

impl Link {
    pub async fn open(options: &Options) -> Result<Link> {
        let (target, keys) = (Target::parse(options.url.expose())?, Keys::of(&options.namespace));
        let sentinels = target.sentinel.as_ref().map(Sentinels::follow);
        let link = Link { target, sentinels, keys, options: options.clone(), current: Mutex::new(None) };
        if options.create && !link.target.allows_data_loss {
            link.check_durability().await?;
        }
        link.session().await?;
        Ok(link)
    }

    /// Asked once, before anything is created. A replica that is away later must not stop a host that reconnects.
    async fn check_durability(&self) -> Result<()> {
        let (mut owner, _) = self.connect(None, false).await?;
        let reply = owner.connection.send_packed_command(&redis::cmd("INFO")).await.map_err(|error| explain(&error))?;
        let info = match reply.extract_error().map_err(|error| explain(&error)) {
            Ok(text) => parse(text)?,
            Err(away @ StoreError::Unavailable(_)) => return Err(away),
            Err(_) => String::new(),
        };
        data_loss::refuse(&Info(info).risks())
    }

    pub fn timeout(&self) -> Duration {
        self.options.timeout
    }

    pub fn call(&self, script: &'static Script) -> Call {
        self.long_call(script, 0)
    }

    pub fn long_call(&self, script: &'static Script, arguments: usize) -> Call {
        Call::new(script, &self.keys, arguments)
    }

    pub async fn run<T: FromRedisValue>(&self, call: &Call) -> Result<T> {
        for _ in 0..MAX_TRIES {
            let session = self.session().await?;
            let mut pending = Pending(Some(&session));
            let reply = call.send(&mut session.connection.clone()).await;
            // A server that is full or outdated is still the right one. After any other error, look for it afresh.
            if reply.as_ref().err().is_none_or(|error| matches!(error.code(), Some("OOM" | "OUTDATED"))) {
                pending.0 = None;
            }
            match reply {
                Ok(value) => return parse(value),
                Err(error) if matches!(error.code(), Some("MOVED" | "REOPEN")) => {}
                Err(error) => return Err(self.explain(&error)),
            }
        }
        Err(unsettled())
    }

    /// A plain command's reply, or `None` if the server will not tell.
    pub async fn inquire<T: FromRedisValue>(&self, command: &Cmd) -> Result<Option<T>> {
        let session = self.session().await?;
        let mut pending = Pending(Some(&session));
        let reply = session.connection.clone().send_packed_command(command).await.map_err(|error| explain(&error))?;
        pending.0 = None;
        Ok(reply.extract_error().ok().and_then(|value| parse(value).ok()))
    }

    /// The channel of wake-ups.
    pub fn channel(&self) -> String {
        format!("wasmcron:{{{}}}:wake", self.options.namespace)
    }

    /// `None` if the user may not subscribe, or may not publish, so that nothing would be heard.
    pub async fn subscribe(&self) -> Result<Option<WakeUps>> {
        if self.inquire::<u64>(redis::cmd("PUBLISH").arg(self.channel() + "-probe").arg("")).await?.is_none() {
            return Ok(None);
        }
        let mut listener = self.session().await?.node.get_async_pubsub().await.map_err(|error| explain(&error))?;
        match listener.subscribe(self.channel()).await {
            Ok(()) => Ok(Some(listener.into_on_message().filter_map(|it| ready(it.get_payload().ok())).boxed())),
            Err(error) if error.code().is_some() => Ok(None),
            Err(error) => Err(explain(&error)),
        }
    }

    async fn session(&self) -> Result<Arc<Session>> {
        let mut current = self.current.lock().await;
        let named = self.named_primary().await?;
        if let Some(session) = current.as_ref().filter(|it| !it.is_retired.load(Relaxed) && it.named == named) {
            return Ok(session.clone());
        }
        // The last owner may know the way when no node in the URL is left.
        let is_seed = |node: &Client| {
            let address = node.get_connection_info().addr();
            self.target.seeds.iter().any(|seed| seed.get_connection_info().addr() == address)
        };
        let last = current.as_ref().map(|session| session.node.clone()).filter(|node| !is_seed(node));
        let (session, format) = self.connect(last, self.options.create).await?;
        let format = format.ok_or_else(|| StoreError::absent(&self.options.namespace))?;
        let format = str::from_utf8(&format).ok().and_then(|text| text.parse().ok());
        StoreError::check_format(format.ok_or_else(|| StoreError::corrupt("a format that is no number"))?)?;
        Ok(current.insert(Arc::new(session)).clone())
    }

    async fn named_primary(&self) -> Result<Option<String>> {
        match &self.sentinels {
            Some(sentinels) => sentinels.primary().await.map(Some),
            None => Ok(None),
        }
    }

    /// A primary that has become a replica is a step in a failover, which the Sentinels will finish.
    fn explain(&self, error: &RedisError) -> StoreError {
        if self.sentinels.is_some() && error.code() == Some("READONLY") {
            return StoreError::Unavailable("the primary has become a replica; wait for the Sentinels".into());
        }
        explain(error)
    }

    /// Asks all nodes at once, so that one which hangs delays nothing.
    async fn connect(&self, last: Option<Client>, create: bool) -> Result<(Session, Format)> {
        if let Some(named) = self.named_primary().await? {
            let primary = redirected(&self.target.seeds[0], &named).ok_or_else(unsettled)?;
            let (session, format) = self.find_owner(primary, create).await?;
            return Ok((Session { named: Some(named), ..session }, format));
        }
        let mut tries = FuturesUnordered::new();
        for node in self.target.seeds.iter().cloned().chain(last) {
            tries.push(self.find_owner(node, create));
        }
        let mut failure = unsettled();
        while let Some(result) = tries.next().await {
            match result {
                Ok(found) => return Ok(found),
                Err(error) if matches!(failure, StoreError::Unavailable(_)) => failure = error,
                Err(_) => {}
            }
        }
        Err(failure)
    }

    async fn find_owner(&self, mut node: Client, create: bool) -> Result<(Session, Format)> {
        for _ in 0..MAX_TRIES {
            match self.greet(&node, create).await {
                Ok((connection, format)) => {
                    return Ok((Session { node, named: None, connection, is_retired: AtomicBool::new(false) }, format));
                }
                Err(error) if self.target.is_cluster && error.code() == Some("MOVED") => {
                    let owner = error.redirect_node().and_then(|(address, _)| redirected(&node, address));
                    node = owner.ok_or_else(unsettled)?;
                }
                Err(error) => return Err(self.explain(&error)),
            }
        }
        Err(unsettled())
    }

    /// Logs in, sets the namespace up if it may, and reads its format.
    async fn greet(&self, node: &Client, create: bool) -> RedisResult<(MultiplexedConnection, Format)> {
        // The caller's timeout is the only one.
        let config = AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        let mut connection = node.get_multiplexed_async_connection_with_config(&config).await?;
        let format = if create {
            self.call(&SETUP).send(&mut connection).await?
        } else {
            redis::cmd("GET").arg(&self.keys.format).query_async(&mut connection).await?
        };
        Ok((connection, redis::from_redis_value(format)?))
    }
}

/// The crate's message would quote the whole reply, which may be megabytes of users' data.
fn parse<T: FromRedisValue>(value: Value) -> Result<T> {
    redis::from_redis_value(value).map_err(|_| StoreError::corrupt("a reply of the wrong shape"))
}

fn unsettled() -> StoreError {
    StoreError::Unavailable("the namespace keeps moving or vanishing; wait for the server or cluster to settle".into())
}
