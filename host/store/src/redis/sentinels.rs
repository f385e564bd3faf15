//! Asks Sentinels which server is the primary, again and again.
//!
//! After a failover the old primary may take writes for many seconds more, and all of them are lost. Only the Sentinels
//! know of that, so a link cannot wait for an error.

use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Client, RedisResult};
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::errors::explain;
use super::target::SentinelTarget;
use crate::{Result, StoreError};

const ASK_EVERY: Duration = Duration::from_millis(250);
const ANSWER_WITHIN: Duration = Duration::from_secs(2);

/// What a Sentinel says. Of two views, the one with the higher epoch is the later.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct View {
    epoch: u64,
    /// As `HOST:PORT`.
    primary: String,
}

/// Each Sentinel's last view, or why it has given none. There is nothing until it has first answered or failed.
type Reports = Vec<Option<Result<View>>>;

pub struct Sentinels {
    reports: watch::Receiver<Reports>,
    /// Dropping them stops them.
    _followers: JoinSet<()>,
}

impl Sentinels {
    pub fn follow(SentinelTarget { sentinels, name }: &SentinelTarget) -> Sentinels {
        let (sender, reports) = watch::channel(vec![None; sentinels.len()]);
        let followers =
            sentinels.iter().enumerate().map(|(at, it)| follow(it.clone(), name.clone(), at, sender.clone()));
        Sentinels { reports, _followers: followers.collect() }
    }

    /// A minority may have missed a failover, so this waits for a majority, or else for each one to answer or fail.
    pub async fn primary(&self) -> Result<String> {
        let is_enough = |reports: &Reports| {
            reports.iter().flatten().flatten().count() > reports.len() / 2 || reports.iter().all(Option::is_some)
        };
        let mut receiver = self.reports.clone();
        let reports = receiver.wait_for(is_enough).await.map(|reports| Vec::clone(&reports)).unwrap_or_default();
        if let Some(latest) = reports.iter().flatten().flatten().max() {
            return Ok(latest.primary.clone());
        }
        let errors = reports.into_iter().flatten().filter_map(Result::err);
        let gravest = errors.max_by_key(|error| matches!(error, StoreError::Refused(_)));
        Err(gravest.unwrap_or_else(|| StoreError::Unavailable("no Sentinel answers".to_owned())))
    }
}

async fn follow(sentinel: Client, name: String, at: usize, reports: watch::Sender<Reports>) {
    let mut connection = None;
    loop {
        let report = ask(&sentinel, &mut connection, &name).await.map_err(|error| {
            match (error.detail().unwrap_or_default(), explain(&error)) {
                (said, _) if said.contains("No such master") => {
                    StoreError::Refused("the Sentinels know no primary of that name; correct the URL's path".to_owned())
                }
                (_, StoreError::Unavailable(why)) => StoreError::Unavailable(format!("no Sentinel answers: {why}")),
                (_, why) => StoreError::Refused(format!(
                    "cannot ask a Sentinel, whose login goes in ?sentinel_user=USER&sentinel_password=PASSWORD: {why}"
                )),
            }
        });
        // A Sentinel that is away keeps its view, or a stale one could lead back to the old primary.
        reports.send_modify(|reports| {
            if report.is_ok() || !matches!(reports[at], Some(Ok(_))) {
                reports[at] = Some(report);
            }
        });
        tokio::time::sleep(ASK_EVERY).await;
    }
}

async fn ask(sentinel: &Client, idle: &mut Option<MultiplexedConnection>, name: &str) -> RedisResult<View> {
    let mut connection = match idle.take() {
        Some(connection) => connection,
        None => {
            let within = Some(ANSWER_WITHIN);
            let config = AsyncConnectionConfig::new().set_connection_timeout(within).set_response_timeout(within);
            sentinel.get_multiplexed_async_connection_with_config(&config).await?
        }
    };
    // The first reply has the epoch, but until the failover is over only the second names the new primary.
    let [facts, address] = ["MASTER", "GET-MASTER-ADDR-BY-NAME"].map(|verb| {
        let mut command = redis::cmd("SENTINEL");
        command.arg(verb).arg(name);
        command
    });
    let facts: Vec<(String, String)> = facts.query_async(&mut connection).await?;
    let (host, port): (String, String) = address.query_async(&mut connection).await?;
    let epoch = facts.iter().find(|(fact, _)| fact == "config-epoch").and_then(|(_, epoch)| epoch.parse().ok());
    *idle = Some(connection);
    Ok(View { epoch: epoch.unwrap_or_default(), primary: format!("{host}:{port}") })
}
