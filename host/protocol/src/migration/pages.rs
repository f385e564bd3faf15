//! Rewriting a namespace a page at a time. State, alerts, actions, history, attachments and chunks stay as they are.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use wasmcron_model::{Change, HistoryQuery, Item, Kind, Record, RecordId, Run, RunId, Scan, Time, Version};

use super::inbox::{Delivery, Letter};
use super::jobs::Job;
use super::memos::{self, Memo};
use super::{Migration, Report, Result, Upgradable, deployments};
use crate::Read;
use crate::stored::{Envelope, KeyRecord, RunRecord, Setup, Unreadable, Waiting, decode};

pub(super) const FIRST_SIZE: u32 = 16;
const MAX_SIZE: u32 = 256;
/// A page takes on nothing more once it is past either of these.
const PAGE_BYTES: usize = 256 << 10;
const PAGE_ITEMS: usize = 512;

/// How far a migration has come.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    stage: Stage,
    /// The key of the last record that the stage has dealt with.
    after: Option<String>,
    /// The last row that it has dealt with.
    before: Option<(Time, RunId)>,
    /// Some job runs after several others.
    has_joins: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Stage {
    #[default]
    Jobs,
    Runs,
    Memos,
    /// This goes by the keys that had a memo, so it comes before the stage that adds the others.
    Inbox,
    LapsedKeys,
    Deployments,
}

/// One write in the making.
struct Page {
    progress: Progress,
    items: Vec<Item>,
    bytes: usize,
    /// How many records or rows it deals with. A page of none ends its stage.
    taken: u32,
    /// The versions of the setup record before and after the write.
    expect: Version,
    version: Version,
    now: Time,
}

impl Stage {
    fn next(self) -> Option<Stage> {
        use Stage::{Deployments, Inbox, Jobs, LapsedKeys, Memos, Runs};
        [Jobs, Runs, Memos, Inbox, LapsedKeys, Deployments].get(self as usize + 1).copied()
    }
}

impl Page {
    fn has_room(&self) -> bool {
        self.bytes <= PAGE_BYTES && self.items.len() <= PAGE_ITEMS
    }

    fn take(&mut self, items: impl IntoIterator<Item = Item>) {
        self.taken += 1;
        for item in items {
            self.bytes += item.size();
            self.items.push(item);
        }
    }
}

impl<C: Upgradable> Migration<C> {
    /// Writes pages until all is done, which it tells, or until another host has written one.
    pub(super) async fn rewrite(&mut self, mut expect: Version, mut progress: Progress) -> Result<bool, C> {
        loop {
            let (version, now) = (self.tokens().version(), self.store.snapshot().await?.now);
            let mut page = Page { progress, items: Vec::new(), bytes: 0, taken: 0, expect, version, now };
            match page.progress.stage {
                Stage::Jobs => self.rewrite_jobs(&mut page).await?,
                Stage::Runs => self.rewrite_runs(&mut page).await?,
                Stage::Memos => self.rewrite_memos(&mut page).await?,
                Stage::Inbox => self.rewrite_inbox(&mut page).await?,
                Stage::LapsedKeys => self.add_lapsed_keys(&mut page).await?,
                Stage::Deployments => self.rewrite_deployments().await?,
            }
            // Records may be large, so no read is for many more than the last write could take.
            self.page_size = (page.taken * 2).clamp(FIRST_SIZE, MAX_SIZE);
            let has_joins = page.progress.has_joins;
            let next_stage = |stage| Progress { stage, has_joins, ..Progress::default() };
            let next = if page.taken > 0 { Some(page.progress) } else { page.progress.stage.next().map(next_stage) };
            // A full store must be migrated too, since no host can prune it before that.
            let write = next.clone().map_or(Setup::Ready, Setup::Migrating).write(Some(expect), version, page.items);
            let has_won = self.store.commit(vec![write.using_reserve()]).await? == [true];
            let Some(next) = next.filter(|_| has_won) else { return Ok(has_won) };
            (expect, progress) = (version, next);
        }
    }

    async fn scan(&self, kind: Kind, page: &Page) -> Result<Vec<Record>, C> {
        let scan =
            Scan::Prefix { kind, prefix: String::new(), after: page.progress.after.clone(), limit: self.page_size };
        Ok(self.store.read(Read::Scan(scan)).await?.records)
    }

    async fn existing(&self, ids: impl Iterator<Item = RecordId>) -> Result<BTreeSet<RecordId>, C> {
        let ids = Vec::from_iter(BTreeSet::from_iter(ids));
        let records = if ids.is_empty() { Vec::new() } else { self.store.read(Read::Get(ids)).await?.records };
        Ok(records.into_iter().map(|record| record.id).collect())
    }

    /// Adds what each record becomes, for as long as the page has room.
    async fn fill(
        &self,
        page: &mut Page,
        records: Vec<Record>,
        mut convert: impl FnMut(&Record) -> std::result::Result<Vec<Item>, Unreadable>,
    ) -> Result<(), C> {
        let mut skipped = Vec::new();
        for record in records {
            if page.has_room() {
                page.take(convert(&record).map_err(|unreadable| skipped.push(unreadable)).unwrap_or_default());
                page.progress.after = Some(record.id.key.into());
            }
        }
        // If another host is ahead of this one, the records are not damaged but rewritten.
        if !skipped.is_empty() && self.is_still_at(page).await? {
            skipped.into_iter().for_each(|unreadable| self.store.report(Report::Skipped(unreadable)));
        }
        Ok(())
    }

    async fn is_still_at(&self, page: &Page) -> Result<bool, C> {
        let found = self.store.read(Read::Get(vec![Setup::id()])).await?;
        Ok(found.records.iter().any(|record| record.version == page.expect))
    }

    async fn rewrite_jobs(&self, page: &mut Page) -> Result<(), C> {
        let (records, version, mut has_joins) = (self.scan(Kind::Job, page).await?, page.version, false);
        let convert = |record: &Record| {
            let job = Job::read(&self.namespace, record)?;
            has_joins |= job.record.policy().after.len() > 1;
            Ok(job.items(version))
        };
        self.fill(page, records, convert).await?;
        page.progress.has_joins |= has_joins;
        Ok(())
    }

    /// A mark no longer makes the record due. The new version also keeps its old holder from writing to it.
    async fn rewrite_runs(&self, page: &mut Page) -> Result<(), C> {
        let (records, version) = (self.scan(Kind::Run, page).await?, page.version);
        self.fill(page, records, |record| Ok(vec![put(decode::<RunRecord>(record)?.record(version))])).await
    }

    async fn rewrite_memos(&self, page: &mut Page) -> Result<(), C> {
        let records = self.scan(Kind::Key, page).await?;
        let (version, now, has_joins) = (page.version, page.now, page.progress.has_joins);
        let mut followers = BTreeMap::new();
        for records in records.chunks(64).filter(|_| has_joins) {
            let runs = records.iter().map(|record| RunId(record.id.key.clone())).collect();
            let rows = self.store.read(Read::Runs(runs)).await?.rows;
            followers.extend(rows.iter().map(|row| (row.id.0.clone(), memos::is_follower(&self.namespace, row))));
        }
        let convert = |record: &Record| {
            // Without its row a memo could be either, and a join that nothing looks for only expires.
            let may_be_follower = followers.get(&record.id.key).copied().unwrap_or(has_joins);
            Ok(decode::<Memo>(record)?.items(record, may_be_follower, version, now))
        };
        self.fill(page, records, convert).await
    }

    async fn rewrite_inbox(&self, page: &mut Page) -> Result<(), C> {
        let records = self.scan(Kind::Inbox, page).await?;
        let mut letters: BTreeMap<_, _> = records.iter().map(|it| (it.id.clone(), decode::<Letter>(it))).collect();
        let used_keys = self.existing(letters.values().flatten().filter_map(Letter::key)).await?;
        let mut delivery = Delivery { namespace: &self.namespace, used_keys, now: page.now, version: page.version };
        let convert = |record: &Record| match letters.remove(&record.id) {
            Some(Ok(letter)) => Ok([Item::Record(Change::Delete(record.id.clone()))]
                .into_iter()
                .chain(delivery.items(letter))
                .collect()),
            // The scan also comes upon what earlier pages have written.
            Some(Err(unreadable)) if !Envelope::is_id(&record.id) && decode::<Waiting>(record).is_err() => {
                Err(unreadable)
            }
            _ => Ok(Vec::new()),
        };
        self.fill(page, records, convert).await
    }

    async fn add_lapsed_keys(&self, page: &mut Page) -> Result<(), C> {
        let query =
            HistoryQuery { before: page.progress.before.clone(), limit: self.page_size, ..HistoryQuery::default() };
        let rows = self.store.read(Read::History(query)).await?.rows;
        let key_of = |row: &Run| memos::may_have_lapsed_key(row).then(|| KeyRecord::id(&row.id.0));
        let keys = self.existing(rows.iter().filter_map(key_of)).await?;
        for row in &rows {
            let is_lacking = key_of(row).is_some_and(|key| !keys.contains(&key));
            page.take(is_lacking.then(|| memos::lapsed_key(row, page.version, page.now)));
            page.progress.before = Some((row.slot, row.id.clone()));
        }
        Ok(())
    }

    async fn rewrite_deployments(&self) -> Result<(), C> {
        let Some(list) = self.store.read(Read::Get(vec![deployments::list_id()])).await?.records.pop() else {
            return Ok(());
        };
        let writes = deployments::writes(&list).map_err(|unreadable| self.store.report(Report::Skipped(unreadable)));
        for write in writes.unwrap_or_default() {
            // A write loses only once the last one has landed.
            if self.store.commit(vec![write.using_reserve()]).await? != [true] {
                break;
            }
        }
        Ok(())
    }
}

fn put(record: Record) -> Item {
    Item::Record(Change::Put(record))
}
