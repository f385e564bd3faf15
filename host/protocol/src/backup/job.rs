//! Exporting one job. Its history decides: each row is emitted once, an open one with exactly one record that holds its
//! run, and the cursor comes last, with counts of what was emitted.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use wasmcron_model::{HistoryQuery, Kind, LOG_PREFIX, Name, Origin, Run, RunId, Status, Version};
use wasmcron_schedule::Schedule;

use super::export::{Export, PAGE};
use super::open_run::{Place, entry_ids};
use super::{Entry, Result, Source};
use crate::job::{is_queued_slot, just_before};
use crate::stored::{
    Cursor, Envelope, Group, JobRecord, Join, JoinState, Parent, Queue, RowSummary, StoredJob, Waiting, address,
    address_of, decode, earliest, is_movable, place,
};
use crate::{Identity, Read, Refusal};

struct JobExport<'a, C> {
    export: &'a Export<'a, C>,
    job: JobRecord,
    /// The cursor as it was before the first row was read, with counts of what has been emitted since.
    cursor: Cursor,
    /// The waiting rows that stand for many slots. Such a row moves through history as its slots get rows of their own.
    ranges: Vec<(Run, Schedule)>,
    /// The first shard of the slot that was emitted last, and those of its shards that are settled. `None` is all.
    slot: Option<(RunId, Option<BTreeSet<RunId>>)>,
    /// The runs that were emitted while `replace` could still move them to a part of history that is yet to be read.
    movable: BTreeSet<RunId>,
    /// The groups of the runs that have been emitted.
    groups: BTreeMap<Name, Group>,
}

impl<C: Source> Export<'_, C> {
    pub(super) async fn job_and_cursor(&self, identity: &Identity) -> Result<(JobRecord, Option<Cursor>), C> {
        let ids = [JobRecord::id(&identity.job), Cursor::id(&identity.job)];
        let found = self.source.read(Read::Get(ids.to_vec())).await?;
        match found.record(&ids[0]).map(decode).transpose()? {
            Some(StoredJob::Job(job)) if job.is_live() && job.identity == *identity => {
                Ok((JobRecord::clone(&job), found.record(&ids[1]).map(decode).transpose()?))
            }
            _ => Err(Refusal::Busy(identity.job.to_string()).into()),
        }
    }

    pub(super) async fn job(&self, identity: &Identity) -> Result<(), C> {
        let (job, cursor) = self.job_and_cursor(identity).await?;
        let now = self.source.snapshot().await?.now;
        let cursor = cursor.unwrap_or_else(|| Cursor::new(&job, now));
        let (job, mut cursor) = self.runs(job, cursor).await?;
        self.schedules(&job).await?;
        // A backfill must know that rows are missing, also if they went during the export.
        cursor.rows.pruned = self.job_and_cursor(identity).await?.1.and_then(|later| later.rows.pruned);
        self.source.emit(Entry::Job(Box::new(job), Box::new(cursor)))
    }

    /// Emits a cursor's rows and open runs, and returns it with counts of them.
    async fn runs(&self, job: JobRecord, cursor: Cursor) -> Result<(JobRecord, Cursor), C> {
        let rows = RowSummary { surplus: cursor.rows.surplus, ..RowSummary::default() };
        let cursor = Cursor { unhosted: None, dormant: false, rows, ..cursor.without_runs() };
        let (ranges, slot, movable, groups) = Default::default();
        let mut export = JobExport { export: self, job, cursor, ranges, slot, movable, groups };
        for started in Vec::clone(&export.cursor.started) {
            export.row(&started.run.row).await?;
        }
        export.ranges().await?;
        export.history().await?;

        let JobExport { job, mut cursor, groups, .. } = export;
        // A group that is at its limit loses its turn when that comes.
        cursor.turns = groups.values().filter_map(|group| group.head).min();
        for (name, group) in groups {
            let mut items = Group { turn: group.head, ..group }.items(Group::default(), &job.name, &name);
            items.try_for_each(|item| self.item(item))?;
        }
        // The runs that are being replaced cannot be told from those that have come since.
        cursor.flow.replacing = None;
        if cursor.detached == 0 {
            cursor.cancelling.clear();
        }
        Ok((job, cursor))
    }

    /// The rows that had ended before the export began came with the job's own. So only a keyed cursor that has open
    /// runs, or has been written since, needs its history read.
    async fn schedules(&self, job: &JobRecord) -> Result<(), C> {
        let (parent, mut after) = (Parent::new(Arc::new(job.clone()), None), None);
        while let records @ [_, ..] = &self.page(Kind::Schedule, &address(&job.name, ""), &mut after).await?[..] {
            let now = self.source.snapshot().await?.now;
            for record in records {
                let cursor: Cursor = decode(record)?;
                let job = parent.job_for(&record.id.key, &cursor);
                let is_quiet = cursor.clock < self.began && !cursor.has_runs();
                let (job, cursor) =
                    if is_quiet { (job, cursor.without_runs()) } else { self.runs(job, cursor).await? };
                self.record(cursor.record(&job, record.version, now))?;
            }
        }
        Ok(())
    }
}

impl<C: Source> JobExport<'_, C> {
    async fn ranges(&mut self) -> Result<(), C> {
        let mut ranges = BTreeMap::new();
        let collect = |record| {
            if let Ok(range @ Waiting::Slots { .. }) = decode(&record) {
                ranges.entry(range.row().id.clone()).or_insert(range);
            }
            Ok(())
        };
        self.export.each(Kind::Inbox, &Queue::Pending.prefix(&self.job.name), collect).await?;
        for range in ranges.into_values() {
            if !self.is_after_cursor(range.row()) {
                self.emit(Place::Queued(range)).await?;
            }
        }
        Ok(())
    }

    async fn history(&mut self) -> Result<(), C> {
        let source = self.export.source;
        let (job, key) = (Some(self.job.job_name().to_string()), self.job.key());
        let mut query = HistoryQuery { job, key, limit: PAGE, ..HistoryQuery::default() };
        loop {
            let rows = source.read(Read::History(query.clone())).await?.rows;
            let Some(last) = rows.last() else { return Ok(()) };
            query.before = Some((last.slot, last.id.clone()));
            // Most open runs wait, and one read finds all of those.
            let ids = Vec::from_iter(rows.iter().filter(|row| row.status == Status::Waiting).flat_map(entry_ids));
            let records = if ids.is_empty() { Vec::new() } else { source.read(Read::Get(ids)).await?.records };
            let entries = records.iter().filter_map(|record| decode::<Waiting>(record).ok());
            let mut entries: BTreeMap<_, _> = entries.map(|entry| (entry.row().id.clone(), entry)).collect();
            for row in rows {
                let is_past = row.ended.is_some_and(|ended| ended < self.export.began);
                if address_of(&row) != self.job.name {
                    if is_past && self.job.parent.is_none() {
                        self.row(&row).await?;
                    }
                } else if self.is_wanted(&row) && !(is_past && self.job.parent.is_some()) {
                    let entry = entries.remove(&row.id);
                    self.slot(row, entry).await?;
                }
            }
        }
    }

    /// The slots that came due since the cursor was read are left to the restored job, like all later ones.
    fn is_after_cursor(&self, row: &Run) -> bool {
        let Cursor { position, ahead, rewound, .. } = &self.cursor;
        matches!(row.origin, Origin::Schedule | Origin::CatchUp)
            && row.slot > *position
            && rewound.is_none()
            && !ahead.iter().any(|(after, until)| *after < row.slot && row.slot <= *until)
    }

    fn is_wanted(&self, row: &Run) -> bool {
        let is_of_range = |(range, schedule): &(Run, Schedule)| {
            let is_within = row.origin == range.origin && (range.slot..=range.last_slot).contains(&row.slot);
            row.id == range.id || (is_within && schedule.next_after(just_before(row.slot)) == Some(row.slot))
        };
        let is_settled = self.movable.contains(&row.first_shard())
            || self.slot.as_ref().is_some_and(|(first, settled)| {
                *first == row.first_shard() && settled.as_ref().is_none_or(|settled| settled.contains(&row.id))
            });
        // A monitor's open runs are in its cursor, and were emitted from there.
        let is_pinged = self.cursor.started.iter().any(|started| started.run.row.id == row.id)
            || (self.job.policy().is_monitor() && row.status == Status::Running && row.slot >= self.export.began);
        !(is_settled || is_pinged || self.is_after_cursor(row) || self.ranges.iter().any(is_of_range))
    }

    /// Emits a row with all its fellow shards, which may have got their rows since the page was read.
    async fn slot(&mut self, row: Run, entry: Option<Waiting>) -> Result<(), C> {
        let first = row.first_shard();
        let mut settled = self.slot.take().filter(|(it, _)| *it == first).and_then(|(_, it)| it).unwrap_or_default();
        settled.insert(row.id.clone());
        let place = match entry {
            Some(entry) => Some(Place::Queued(entry)),
            None => self.place_of(row).await?,
        };
        let is_whole = matches!(&place, Some(Place::Queued(Waiting::Pending(run))) if run.shards == 0);
        self.movable.extend(place.as_ref().filter(|place| is_whole && is_movable(place.row())).map(|_| first.clone()));
        let fellows = (0..place.as_ref().map_or(0, Place::shards)).map(|shard| first.with_shard(shard));
        let fellows = Vec::from_iter(fellows.filter(|id| settled.insert(id.clone())));
        if let Some(place) = place {
            self.emit(place).await?;
        }
        for ids in fellows.chunks(PAGE as usize) {
            for row in self.export.source.read(Read::Runs(ids.to_vec())).await?.rows {
                if let Some(place) = self.place_of(row).await? {
                    self.emit(place).await?;
                }
            }
        }
        self.slot = Some((first, (!is_whole).then_some(settled)));
        Ok(())
    }

    async fn place_of(&self, mut row: Run) -> Result<Option<Place>, C> {
        if row.status.is_open() {
            return self.export.locate(row).await;
        }
        // The row that skipped slots join may have grown since the cursor was read.
        if let Some(skipping) = self.cursor.skipping.as_ref().filter(|skipping| skipping.id == row.id) {
            (row.last_slot, row.count) = (skipping.slots.last, skipping.slots.count);
        }
        Ok(Some(Place::Ended(row)))
    }

    async fn emit(&mut self, run: Place) -> Result<(), C> {
        self.row(run.row()).await?;
        if let Place::Queued(Waiting::Admitted(run)) | Place::Returned(run, ..) = &run {
            Group::of(&run.row).into_iter().for_each(|group| self.groups.entry(group).or_default().open += 1);
            let flow = &mut self.cursor.flow;
            flow.shards = if run.pinned.is_some() { Some(0) } else { Some(run.shards).filter(|shards| *shards != 1) };
            flow.ever_sharded |= flow.shards.is_some();
        }
        match run {
            Place::Ended(_) => Ok(()),
            Place::Returned(run, ending, at) => {
                self.cursor.detached = self.cursor.detached.saturating_add(1);
                self.export.item(Envelope::returned(run, ending, at).item())
            }
            Place::Queued(waiting) => {
                let summary = self.cursor.summary_mut(waiting.queue());
                summary.entries += 1;
                summary.slots += u64::from(is_queued_slot(&waiting));
                let head = waiting.group().map_or(&mut summary.head, |it| &mut self.groups.entry(it).or_default().head);
                *head = earliest([*head, Some(place(waiting.row()))]);
                let [_, entry] = waiting.items();
                if let Waiting::Slots { row, schedule, .. } = waiting {
                    self.ranges.push((row, schedule));
                }
                self.export.item(entry)
            }
        }
    }

    async fn row(&mut self, row: &Run) -> Result<(), C> {
        let (source, cursor) = (self.export.source, &mut self.cursor);
        source.emit(Entry::Row(row.clone()))?;
        for attachment in source.attachments(&row.id, "").await? {
            let is_counted = row.ended.is_some() && attachment.name.starts_with(LOG_PREFIX);
            cursor.rows.log_bytes += if is_counted { attachment.body.len() as u64 } else { 0 };
            source.emit(Entry::Attachment(attachment))?;
        }
        cursor.rows.count += u64::from(row.ended.is_some());
        (cursor.rows.oldest, cursor.rows.newest) =
            (earliest([cursor.rows.oldest, row.ended]), cursor.rows.newest.max(row.ended));
        cursor.fence = row.attempts.iter().map(|attempt| attempt.fence).fold(cursor.fence, u64::max);
        if row.origin == Origin::Upstream && cursor.rewound.is_none() && cursor.ahead.is_empty() {
            cursor.position = cursor.position.max(row.last_slot);
        }
        self.close_join(row).await
    }

    /// The export may hold a run upstream as open, or its message as undelivered, although this run has followed from
    /// it. A join that is done keeps it from following a second time.
    async fn close_join(&self, row: &Run) -> Result<(), C> {
        let (parents, began) = (self.job.policy().after.len(), self.export.began);
        let is_recent = row.shard == 0 && row.status != Status::Skipped && row.ended.is_none_or(|ended| ended >= began);
        match row.origin {
            _ if parents == 0 || !is_recent => Ok(()),
            Origin::Trigger if parents > 1 => {
                let joins =
                    self.export.source.read(Read::Get(self.job.join_ids(row.slot, Some(&row.id)))).await?.records;
                let mut own =
                    joins.into_iter().filter(|record| decode(record).is_ok_and(|join: Join| join.run == row.id));
                own.try_for_each(|record| self.export.record(record))
            }
            Origin::Trigger | Origin::Upstream => {
                let done = Join { run: row.id.clone(), state: JoinState::Done, tallies: Vec::new() };
                self.export.record(done.record(Join::id(&row.id), Version(0), began))
            }
            Origin::Schedule | Origin::CatchUp | Origin::Backfill => Ok(()),
        }
    }
}
