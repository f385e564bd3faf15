//! The order of an export.
//!
//! Whatever the export shows as done must have its effects in the export too. So a job comes before those that run
//! after it, a message before the join or the run that it becomes, and the keys, which name all that handlers have
//! enqueued, come last. The reverse does no harm: work that is done again finds its keys and its joins used.

use std::collections::{BTreeMap, BTreeSet};

use wasmcron_model::{Change, Item, Kind, Name, Record, Run, RunId, Scan, Status, Time, Version};

use super::{Entry, Result, Source};
use crate::stored::{
    Blob, Command, Envelope, FileRecord, INPUT, Join, JoinState, KeyRecord, Life, Message, NamespaceRecord, Releases,
    StoredJob, Tombstone, decode, encode, owner,
};
use crate::{CLOCK_TOLERANCE, Identity, Read, Refusal};

/// Records and rows may be large, so few are read at once.
pub(super) const PAGE: u32 = 128;

pub(super) struct Export<'a, C> {
    pub source: &'a C,
    /// Whatever happens during the export has a later time than this.
    pub began: Time,
}

/// What the export holds in memory of each job.
struct Listed {
    identity: Identity,
    after: Vec<String>,
}

/// Emits the whole namespace. It is refused if a job is renamed or deleted meanwhile.
pub async fn export<C: Source>(source: &C) -> Result<(), C> {
    let export = Export { source, began: source.snapshot().await?.now - CLOCK_TOLERANCE };
    export.copy(Kind::Namespace, "", |record| record.id == NamespaceRecord::id()).await?;
    let (jobs, renamed) = export.list_jobs().await?;
    for (depth, level) in levels(&jobs).into_iter().enumerate() {
        for name in &level {
            export.messages(name).await?;
        }
        // A join that is done later has its run among the rows, or does not count.
        let counts = |record: &Record| depth == 0 || decode(record).is_ok_and(|it: Join| it.state != JoinState::Done);
        export.copy(Kind::Join, "", counts).await?;
        for name in &level {
            export.job(&jobs[name].identity).await?;
            // The job may have left itself a message for its dependents.
            export.copy_messages(name, |message| matches!(message, Message::Relay { .. })).await?;
        }
    }
    let has_job = |record: &Record| jobs.contains_key(&owner(&record.id).key);
    export.copy(Kind::State, "", has_job).await?;
    export.copy(Kind::Revision, "", |record| has_job(record) || renamed.contains(&owner(&record.id).key)).await?;
    export.keys(&jobs).await?;
    export.copy(Kind::Alert, "", |_| true).await?;
    export.copy(Kind::Action, "", |_| true).await?;
    export.deployments().await?;
    // A rename or a deletion moves state and rows from under the export.
    for job in jobs.values() {
        export.job_and_cursor(&job.identity).await?;
    }
    Ok(())
}

/// The jobs in groups, each of which runs only after jobs of earlier groups. Jobs in a cycle come last.
fn levels(jobs: &BTreeMap<Name, Listed>) -> Vec<Vec<Name>> {
    let (mut left, mut levels) = (BTreeSet::from_iter(jobs.keys().cloned()), Vec::new());
    while !left.is_empty() {
        let is_free = |name: &&Name| jobs[*name].after.iter().all(|upstream| !left.contains(upstream.as_str()));
        let free = Vec::from_iter(left.iter().filter(is_free).cloned());
        let level = if free.is_empty() { Vec::from_iter(left.iter().cloned()) } else { free };
        left.retain(|name| level.binary_search(name).is_err());
        levels.push(level);
    }
    levels
}

impl<C: Source> Export<'_, C> {
    /// The page of records that follows the key `after`, which it moves on. An empty page is the last.
    pub(super) async fn page(&self, kind: Kind, prefix: &str, after: &mut Option<String>) -> Result<Vec<Record>, C> {
        let scan = Scan::Prefix { kind, prefix: prefix.to_owned(), after: after.take(), limit: PAGE };
        let records = self.source.read(Read::Scan(scan)).await?.records;
        *after = records.last().map(|record| record.id.key.to_string());
        Ok(records)
    }

    pub(super) async fn each(
        &self,
        kind: Kind,
        prefix: &str,
        mut visit: impl FnMut(Record) -> Result<(), C>,
    ) -> Result<(), C> {
        let mut after = None;
        loop {
            let records = self.page(kind, prefix, &mut after).await?;
            let is_last = records.len() < PAGE as usize;
            records.into_iter().try_for_each(&mut visit)?;
            if is_last {
                return Ok(());
            }
        }
    }

    async fn copy(&self, kind: Kind, prefix: &str, wanted: impl Fn(&Record) -> bool) -> Result<(), C> {
        self.each(kind, prefix, |record| if wanted(&record) { self.record(record) } else { Ok(()) }).await
    }

    pub(super) fn record(&self, record: Record) -> Result<(), C> {
        self.source.emit(Entry::Record(record))
    }

    pub(super) fn item(&self, item: Item) -> Result<(), C> {
        if let Item::Record(Change::Put(record)) = item { self.record(record) } else { Ok(()) }
    }

    /// Emits the tombstones, and returns the jobs and the names of those that were renamed.
    async fn list_jobs(&self) -> Result<(BTreeMap<Name, Listed>, BTreeSet<Name>), C> {
        let (mut jobs, mut renamed) = (BTreeMap::new(), BTreeSet::new());
        let list = |record: Record| {
            let name = record.id.key.clone();
            let tombstone = match decode(&record)? {
                StoredJob::Job(job) if job.is_live() => {
                    jobs.insert(name, Listed { identity: job.identity.clone(), after: job.policy().after.clone() });
                    return Ok(());
                }
                // What is left of a deleted job stays behind, so that its deletion is complete.
                StoredJob::Job(job) if matches!(job.life, Life::Deleting { .. }) => {
                    let incarnation = job.identity.incarnation.wrapping_add(1);
                    Tombstone { incarnation, generation: job.generation.0, ..Tombstone::default() }
                }
                StoredJob::Tombstone(it) if !it.clearing || it.renamed_to.is_none() => {
                    Tombstone { clearing: false, ..*it }
                }
                _ => return Err(Refusal::Busy(name.into()).into()),
            };
            renamed.extend(tombstone.renamed_to.is_some().then(|| name.clone()));
            self.record(StoredJob::Tombstone(tombstone.into()).record(&name, record.version))
        };
        self.each(Kind::Job, "", list).await?;
        Ok((jobs, renamed))
    }

    /// A run that is on its way back comes with its row, the cursor gets counts of its own, and no operator waits for
    /// an answer from the restored store.
    async fn messages(&self, job: &str) -> Result<(), C> {
        let is_left_out = |message: &Message| {
            matches!(
                message,
                Message::Returned { .. }
                    | Message::Added { .. }
                    | Message::Left(_)
                    | Message::Command { sender: Some(_), .. }
            )
        };
        self.copy_messages(job, |message| !is_left_out(message)).await
    }

    async fn copy_messages(&self, job: &str, wanted: impl Fn(&Message) -> bool) -> Result<(), C> {
        let wanted = |record: &Record| decode(record).is_ok_and(|envelope: Envelope| wanted(&envelope.message));
        self.copy(Kind::Inbox, &Envelope::prefix(job), wanted).await
    }

    /// Emits the keys, and what handlers have done under them since their jobs' rows were read.
    async fn keys(&self, jobs: &BTreeMap<Name, Listed>) -> Result<(), C> {
        let mut after = None;
        loop {
            let records = self.page(Kind::Key, "", &mut after).await?;
            if records.is_empty() {
                return Ok(());
            }
            let run_of = |record: &Record| {
                let key = decode::<KeyRecord>(record).ok()?;
                (key.until >= self.began + KeyRecord::MEMORY).then_some(key.run)
            };
            let runs: Vec<RunId> = records.iter().filter_map(run_of).collect();
            let rows = if runs.is_empty() { Vec::new() } else { self.source.read(Read::Runs(runs)).await?.rows };
            for record in records {
                match run_of(&record).and_then(|run| rows.iter().find(|row| row.id == run)) {
                    // The job is newer than the export, so its run is not in it, and the key must be free.
                    Some(row) if !jobs.contains_key(&row.job) => continue,
                    Some(row) => self.enqueued(row).await?,
                    None => {}
                }
                self.record(record)?;
            }
        }
    }

    async fn enqueued(&self, row: &Run) -> Result<(), C> {
        if row.status == Status::Cancelled {
            let is_news = row.ended >= Some(self.began) && row.attempts.is_empty();
            let withdrawal = Envelope::command(&row.job, Command::Withdraw(row.id.clone()), 0);
            return if is_news { self.item(withdrawal.item()) } else { Ok(()) };
        }
        let input = self.source.attachments(&row.id, INPUT).await?.pop();
        let (status, due, attempts) = (Status::Waiting, Some(row.slot), Vec::new());
        self.source
            .emit(Entry::Enqueued(Run { status, due, attempts, ended: None, result: None, ..row.clone() }, input))
    }

    /// Emits each job's releases with their files, and counts the references to those anew.
    async fn deployments(&self) -> Result<(), C> {
        let (mut references, mut last) = (BTreeMap::<Blob, u64>::new(), None::<String>);
        loop {
            let records = self.source.read(Read::Scan(Releases::after(last.as_deref(), PAGE))).await?.records;
            let Some(record) = records.last() else { break };
            last = Some(Releases::job_of(&record.id).to_owned());
            for record in records {
                for file in decode::<Releases>(&record)?.files() {
                    if *references.entry(file.clone()).and_modify(|count| *count += 1).or_insert(1) == 1 {
                        self.file(file, Releases::job_of(&record.id)).await?;
                    }
                }
                self.record(record)?;
            }
        }
        references.into_iter().try_for_each(|(file, references)| {
            self.record(Record::plain(FileRecord::id(&file), Version(0), encode(&FileRecord { references })))
        })
    }

    async fn file(&self, file: &Blob, job: &str) -> Result<(), C> {
        for id in file.chunks() {
            let chunk = self.source.read(Read::Get(vec![id])).await?.records.pop();
            self.record(chunk.ok_or_else(|| Refusal::Contended(format!("the deployed files of {job:?}")))?)?;
        }
        Ok(())
    }
}
