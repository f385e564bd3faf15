//! Everything that knows format 1: how a starting host turns a namespace of that format into format 2.
//!
//! 1. The host waits until no older host is alive, and upgrades the store's layout.
//! 2. It revokes the namespace's leases, so that an older host which was only frozen finds its own gone.
//! 3. It rewrites the records in pages, each a write on condition of the [`Setup`] record.
//!
//! A shape that format 2 has changed has its old type here. The others are read with today's types, and the tests hold
//! those to bodies as format 1 wrote them.
//!
//! | module | knows |
//! |---|---|
//! | `leases` | when the older hosts are gone |
//! | `pages` | the order of the work, and its size |
//! | `jobs` | a job's record, which becomes a record, a cursor and revisions |
//! | `inbox` | waiting runs and messages |
//! | `memos` | idempotency keys and joins |
//! | `deployments` | the list of deployed jobs |

mod deployments;
mod inbox;
mod jobs;
mod leases;
mod memos;
mod pages;

use std::time::Duration;

use wasmcron_model::{Kind, Record, Scan, Version};

use leases::LeaseWatch;
pub use pages::Progress;

use crate::client::Connection;
use crate::stored::{Setup, Unreadable, decode};
use crate::{Read, Tokens, Uptime};

/// How long a host waits before it looks again at what others are doing.
const LOOK_AGAIN: Duration = Duration::from_millis(200);

type Result<T, C> = std::result::Result<T, <C as Connection>::Error>;

/// What a migration needs of a store and of its host, beyond a connection.
pub trait Upgradable: Connection {
    fn has_old_layout(&self) -> impl Future<Output = Result<bool, Self>>;
    /// The leases of all hosts that an upgrade of the layout would shut out.
    fn leases_before_upgrade(&self) -> impl Future<Output = Result<Vec<Record>, Self>>;
    fn upgrade_layout(&self) -> impl Future<Output = Result<(), Self>>;
    fn uptime(&self) -> Uptime;
    /// The same report may come many times in a row.
    fn report(&self, report: Report);
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Report {
    /// These hosts of an older release may be alive.
    WaitingFor(Vec<String>),
    WaitingForRestore,
    Migrating,
    /// The record stays as it is, and hosts report it like any other that is damaged.
    Skipped(Unreadable),
}

/// How a namespace stands: with the version of its [`Setup`] record, if it has one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Standing {
    /// Its records have format 1, and no host has begun to rewrite them.
    Outdated,
    Current(Option<Version>, Setup),
}

/// Takes one read, or two in a namespace that no host has used.
pub async fn standing<C: Connection>(connection: &C) -> Result<Standing, C> {
    let read = || connection.read(Read::Get(vec![Setup::id(), deployments::list_id()]));
    let mut found = read().await?;
    if found.records.is_empty() {
        let first_job = Scan::Prefix { kind: Kind::Job, prefix: String::new(), after: None, limit: 1 };
        match connection.read(Read::Scan(first_job)).await?.records.first() {
            Some(job) if jobs::is_old(job) => return Ok(Standing::Outdated),
            // A migration may have begun, and rewritten that job, since the first read.
            Some(_) => found = read().await?,
            None => {}
        }
    }
    Ok(match found.record(&Setup::id()) {
        Some(record) => Standing::Current(Some(record.version), decode(record)?),
        None if found.records.is_empty() => Standing::Current(None, Setup::Ready),
        None => Standing::Outdated,
    })
}

pub struct Migration<C> {
    store: C,
    namespace: String,
    leases: LeaseWatch,
    /// How many records or rows the next page reads.
    page_size: u32,
}

impl<C: Upgradable> Migration<C> {
    pub fn new(store: C, namespace: &str) -> Migration<C> {
        Migration {
            store,
            namespace: namespace.to_owned(),
            leases: LeaseWatch::default(),
            page_size: pages::FIRST_SIZE,
        }
    }

    /// Returns once a host may join the namespace. After an error it can be called again.
    pub async fn run(&mut self) -> Result<(), C> {
        while self.store.has_old_layout().await? {
            let (sent, leases) = (self.store.uptime(), self.store.leases_before_upgrade().await?);
            if self.are_all_over(&leases, sent) {
                self.store.report(Report::Migrating);
                self.store.upgrade_layout().await?;
            } else {
                self.store.sleep(LOOK_AGAIN).await;
            }
        }
        loop {
            let has_moved_on = match standing(&self.store).await? {
                Standing::Current(Some(_), Setup::Ready) => return Ok(()),
                Standing::Current(None, _) if self.create(Setup::Ready).await? => return Ok(()),
                Standing::Current(None, _) => true,
                Standing::Outdated => {
                    self.revoke_leases().await? && self.create(Setup::Migrating(Progress::default())).await?
                }
                Standing::Current(Some(version), Setup::Migrating(progress)) => {
                    self.store.report(Report::Migrating);
                    self.rewrite(version, progress).await?
                }
                Standing::Current(Some(_), Setup::Restoring { .. }) => {
                    self.store.report(Report::WaitingForRestore);
                    false
                }
            };
            if !has_moved_on {
                self.store.sleep(LOOK_AGAIN).await;
            }
        }
    }

    async fn create(&self, setup: Setup) -> Result<bool, C> {
        let write = setup.write(None, self.tokens().version(), Vec::new());
        Ok(self.store.commit(vec![write.using_reserve()]).await? == [true])
    }

    fn tokens(&self) -> Tokens {
        Tokens::new(self.store.token())
    }
}
