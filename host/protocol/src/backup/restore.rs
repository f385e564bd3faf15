//! Loading an export into a namespace that has no jobs.
//!
//! The first write pauses the namespace and sets its [`Setup`] record, at which starting hosts wait. Each page moves that
//! record on, so a restore that broke off goes on from there.

use std::collections::BTreeSet;

use wasmcron_model::{Change, Item, Kind, Record, Scan, Time, Version};

use super::{Entry, Result};
use crate::client::{Client, Connection};
use crate::migration::{Standing, standing};
use crate::stored::{
    Action, Cursor, Envelope, JobRecord, KeyRecord, LeaseRecord, NamespaceRecord, OpenRun, Releases, Setup, StoredJob,
    Waiting, decode, encode,
};
use crate::{HostId, Identity, Read, Tokens};

/// A page is written once it is past either of these.
const PAGE_BYTES: usize = 256 << 10;
const PAGE_ENTRIES: usize = 256;
const JOBS_IN_A_READ: u32 = 128;

/// Why a namespace takes no restore.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    #[error("the namespace has jobs, and a restore replaces nothing; use another --store or --namespace")]
    HasJobs,
    #[error("the host {0:?} is running in this namespace; stop it, and restore again")]
    LiveHost(String),
    #[error("the namespace holds part of another export; finish that restore, or use another --store or --namespace")]
    OtherExport,
    #[error("another restore is writing to this namespace; let it finish")]
    OtherRestore,
}

/// Give it every entry of the export in order, and then call [`Restore::finish`].
pub struct Restore<'a, C> {
    client: &'a Client<C>,
    export: String,
    /// Of the setup record.
    version: Option<Version>,
    /// How many entries it has been given, and how many of those are in the store.
    given: u64,
    stored: u64,
    page: Vec<Entry>,
    bytes: usize,
}

impl<'a, C: Connection<Error: From<Obstacle>>> Restore<'a, C> {
    /// `export` tells this export from any other.
    pub async fn begin(client: &'a Client<C>, export: &str) -> Result<Restore<'a, C>, C> {
        let Standing::Current(version, setup) = standing(&client.connection).await? else {
            return Err(Obstacle::HasJobs.into());
        };
        let (export, page) = (export.to_owned(), Vec::new());
        let mut restore = Restore { client, export, version, given: 0, stored: 0, page, bytes: 0 };
        match setup {
            Setup::Restoring { export, lines } if export == restore.export => restore.stored = lines,
            Setup::Restoring { .. } => return Err(Obstacle::OtherExport.into()),
            Setup::Migrating(_) => return Err(Obstacle::HasJobs.into()),
            Setup::Ready => {
                restore.refuse_jobs().await?;
                let now = restore.refuse_live_hosts().await?;
                let pause = paused(NamespaceRecord::default(), now, client.tokens().version());
                restore.write(restore.progress(), vec![pause]).await?;
            }
        }
        Ok(restore)
    }

    pub async fn push(&mut self, entry: Entry) -> Result<(), C> {
        self.given += 1;
        if self.given <= self.stored {
            return Ok(());
        }
        self.bytes += size(&entry);
        self.page.push(entry);
        if self.bytes > PAGE_BYTES || self.page.len() >= PAGE_ENTRIES { self.flush().await } else { Ok(()) }
    }

    /// Lets each cursor take in its lost attempts and its messages, and then admits hosts.
    pub async fn finish(mut self) -> Result<(), C> {
        self.flush().await?;
        let (client, mut after) = (self.client, None);
        while let jobs @ [.., last] = &self.jobs_after(after).await?[..] {
            for name in jobs.iter().filter(|record| is_job(record)).map(|record| &record.id.key) {
                client.deliver(name).await?;
                while !self.client.connection.read(Read::Scan(Envelope::first_page(name, 1))).await?.records.is_empty()
                {
                    client.deliver(name).await?;
                }
            }
            after = Some(last.id.key.to_string());
        }
        // A host may have been starting just as the restore began.
        let at = self.refuse_live_hosts().await?;
        let action = Action { detail: Some("all jobs are paused".to_owned()), ..client.action("restore", "", at) };
        self.write(Setup::Ready, action.items(self.client.tokens().version()).collect()).await
    }

    async fn jobs_after(&self, after: Option<String>) -> Result<Vec<Record>, C> {
        let scan = Scan::Prefix { kind: Kind::Job, prefix: String::new(), after, limit: JOBS_IN_A_READ };
        Ok(self.client.connection.read(Read::Scan(scan)).await?.records)
    }

    async fn refuse_jobs(&self) -> Result<(), C> {
        let is_gone = |record: &Record| matches!(decode(record), Ok(StoredJob::Tombstone(it)) if !it.clearing);
        let mut after = None;
        while let jobs @ [.., last] = &self.jobs_after(after).await?[..] {
            if !jobs.iter().all(is_gone) {
                return Err(Obstacle::HasJobs.into());
            }
            after = Some(last.id.key.to_string());
        }
        let deployed = self.client.connection.read(Read::Scan(Releases::after(None, 1))).await?.records;
        if deployed.is_empty() { Ok(()) } else { Err(Obstacle::HasJobs.into()) }
    }

    /// Returns the store's time.
    async fn refuse_live_hosts(&self) -> Result<Time, C> {
        let snapshot = self.client.connection.snapshot().await?;
        for record in &snapshot.leases {
            let (host, Ok(lease)) = (HostId::from(record.id.key.as_str()), decode::<LeaseRecord>(record)) else {
                continue;
            };
            if !lease.state.is_over() && lease.renewed.is_none_or(|renewed| snapshot.now.since(renewed) < host.lease())
            {
                return Err(Obstacle::LiveHost(host.name().to_owned()).into());
            }
        }
        Ok(snapshot.now)
    }

    async fn flush(&mut self) -> Result<(), C> {
        if self.page.is_empty() {
            return Ok(());
        }
        let (entries, mut tokens) = (std::mem::take(&mut self.page), self.client.tokens());
        let (now, version) = (self.client.connection.snapshot().await?.now, tokens.version());
        let enqueued =
            entries.iter().filter_map(|it| if let Entry::Enqueued(row, _) = it { Some(&row.id) } else { None });
        let enqueued = Vec::from_iter(enqueued.cloned());
        let rows = if enqueued.is_empty() {
            Vec::new()
        } else {
            self.client.connection.read(Read::Runs(enqueued)).await?.rows
        };
        let (mut runs, mut items) = (BTreeSet::from_iter(rows.into_iter().map(|row| row.id)), Vec::new());
        for entry in entries {
            match entry {
                Entry::Record(record) if record.id == NamespaceRecord::id() => {
                    items.push(paused(decode(&record).unwrap_or_default(), now, version));
                }
                Entry::Record(record) => {
                    // However old the export is, a join outlasts the runs upstream that are done again.
                    let due = if record.id.kind == Kind::Join {
                        record.due.max(Some(now + KeyRecord::MEMORY))
                    } else {
                        record.due
                    };
                    items.push(put(Record { version, due, holder: None, ..record }));
                }
                Entry::Row(row) => {
                    runs.insert(row.id.clone());
                    items.push(Item::History(row));
                }
                Entry::Attachment(attachment) => items.push(Item::Attach(attachment)),
                Entry::Job(job, cursor) => items.extend(self.job_items(*job, *cursor, now, &mut tokens)),
                Entry::Enqueued(row, input) if runs.insert(row.id.clone()) => {
                    items.extend(input.map(Item::Attach));
                    items.extend(Envelope::added([&row], now).map(|added| added.item()));
                    items.extend(Waiting::Pending(OpenRun { is_delayed: row.slot > now, ..OpenRun::new(row) }).items());
                }
                Entry::Enqueued(..) => {}
            }
        }
        (self.stored, self.bytes) = (self.given, 0);
        self.write(self.progress(), items).await
    }

    /// The job's record comes as a new generation, which its cursor adopts like any other.
    fn job_items(&self, mut job: JobRecord, mut cursor: Cursor, now: Time, tokens: &mut Tokens) -> Vec<Item> {
        let identity = Identity { namespace: self.client.namespace.clone(), ..job.identity.clone() };
        // A copy in another namespace gets run ids of its own, and still knows the keys that the original has used.
        job.former = job.identities().filter(|former| **former != identity).cloned().collect();
        job.identity = identity;
        job.generation.0 = job.generation.0.max(cursor.generation.0);
        cursor.serial = cursor.serial.wrapping_add(1).max(now.micros().unsigned_abs());
        let cursor = put(cursor.record(&job, tokens.version(), now));
        let write = job.into_write(None, tokens);
        write.items.into_iter().chain([Item::Record(write.change), cursor]).collect()
    }

    fn progress(&self) -> Setup {
        Setup::Restoring { export: self.export.clone(), lines: self.stored }
    }

    async fn write(&mut self, setup: Setup, items: Vec<Item>) -> Result<(), C> {
        let version = self.client.tokens().version();
        if self.client.connection.commit(vec![setup.write(self.version, version, items)]).await? != [true] {
            // A write that was sent twice reads as lost.
            let found = self.client.connection.read(Read::Get(vec![Setup::id()])).await?;
            if found.records.iter().all(|record| record.version != version) {
                return Err(Obstacle::OtherRestore.into());
            }
        }
        self.version = Some(version);
        Ok(())
    }
}

fn is_job(record: &Record) -> bool {
    matches!(decode(record), Ok(StoredJob::Job(_)))
}

fn paused(mut namespace: NamespaceRecord, now: Time, version: Version) -> Item {
    namespace.pauses.pause(now);
    put(namespace.record(version))
}

fn put(record: Record) -> Item {
    Item::Record(Change::Put(record))
}

/// Roughly what the entry weighs in a write.
fn size(entry: &Entry) -> usize {
    match entry {
        Entry::Record(record) => record.id.key.len() + record.body.len(),
        Entry::Row(row) => row.size(),
        Entry::Attachment(attachment) => attachment.body.len(),
        Entry::Job(job, cursor) => encode(&(job, cursor)).len(),
        Entry::Enqueued(row, input) => 2 * row.size() + input.as_ref().map_or(0, |input| input.body.len()),
    }
}
