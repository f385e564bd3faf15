//! The store on Redis or Valkey, alone or as a cluster.
//!
//! Every request is one Lua script, which makes it atomic and one round trip. `lua/keys.lua` has
//! the layout.

mod batch;
mod codec;
mod durability;
mod errors;
mod format_1;
mod link;
mod scripts;
mod sentinels;
mod target;

use std::collections::HashSet;

use async_trait::async_trait;
use wasmcron_model::{
    Attachment, HistoryQuery, Kind, Poll, Record, RecordId, Retention, Run, RunId, Scan, Snapshot, Status, Time, Write,
};

use self::codec::Records;
use self::link::Link;
use self::scripts::{ATTACHMENTS, COMMIT, COMMIT_TO_RESERVE, HISTORY, POLL, PRUNE, RECORDS, RUNS};
use crate::{Options, Result, Store, StoreError, WakeUps};

/// The server does nothing else while a script runs, so long requests go in pieces.
const ROWS_PER_QUERY: u32 = 2_000;
const JOBS_PER_PRUNE: usize = 256;

/// Sorts after all UTF-8, and after every instant.
const PAST_ALL: &[u8] = b"\xff";

/// Names, and for each what is stored under it.
type Found = (Vec<String>, Vec<Option<Vec<u8>>>);

pub struct Redis {
    link: Link,
}

pub async fn open(options: &Options) -> Result<Redis> {
    Ok(Redis { link: Link::open(options).await? })
}

#[async_trait]
impl Store for Redis {
    async fn commit(&self, writes: &[Write]) -> Result<Vec<bool>> {
        let script = if writes.iter().all(|write| write.uses_reserve) { &COMMIT_TO_RESERVE } else { &COMMIT };
        let mut call = self.link.long_call(script, writes.len() * batch::USUAL_ARGUMENTS);
        batch::encode(writes, &mut call)?;
        let verdicts: String = self.link.run(&call).await?;
        one_each(verdicts.bytes().map(|verdict| verdict == b'1').collect(), writes.len())
    }

    async fn poll(&self, poll: Poll) -> Result<Snapshot> {
        let (now, due, next_due, leases, holders): (_, _, Option<f64>, _, _) =
            self.link.run(self.link.call(&POLL).arg(poll.offset).arg(poll.limit)).await?;
        let next_due = next_due.map(|score| Time::from_micros(score as i64));
        Ok(Snapshot { now: Time::from_micros(now), due: present(due)?, next_due, leases: present(leases)?, holders })
    }

    async fn get(&self, ids: &[RecordId]) -> Result<Vec<Option<Record>>> {
        let wanted: Vec<String> = ids.iter().map(|id| codec::id(id.kind, &id.key)).collect();
        let found = self.link.run(self.link.call(&RECORDS).arg("get").arg(wanted)).await?;
        one_each(codec::records(found)?, ids.len())
    }

    async fn scan(&self, scan: &Scan) -> Result<Vec<Record>> {
        let mut call = self.link.call(&RECORDS);
        match scan {
            Scan::Prefix { kind, prefix, after, limit } => {
                call.arg("range").arg(&range(*kind, prefix, after.as_deref())).arg(limit)
            }
            Scan::Holder { holder, limit } => call.arg("held").arg(holder).arg(limit),
        };
        present(self.link.run(&call).await?)
    }

    async fn count(&self, kind: Kind, prefix: &str) -> Result<u64> {
        self.link.run(self.link.call(&RECORDS).arg("count").arg(&range(kind, prefix, None))).await
    }

    async fn runs(&self, ids: &[RunId]) -> Result<Vec<Option<Run>>> {
        let mut runs = Vec::with_capacity(ids.len());
        for ids in ids.chunks(ROWS_PER_QUERY as usize) {
            let wanted: Vec<&str> = ids.iter().map(|id| id.0.as_str()).collect();
            let rows: Vec<Option<Vec<u8>>> = self.link.run(self.link.call(&RUNS).arg(wanted)).await?;
            for (id, row) in ids.iter().zip(rows) {
                runs.push(row.map(|row| codec::run(&id.0, &row)).transpose()?);
            }
        }
        one_each(runs, ids.len())
    }

    async fn history(&self, query: &HistoryQuery) -> Result<Vec<Run>> {
        let is_wanted = |status: &Status| query.status.is_none_or(|wanted| wanted == *status);
        let statuses: Vec<u8> = Status::ALL.iter().copied().filter(is_wanted).map(codec::letter).collect();
        let place = |slot: Time, id: &RunId| [&codec::instant(slot), id.0.as_bytes()].concat();
        let mut before = query.before.as_ref().map_or(PAST_ALL.to_vec(), |(slot, id)| place(*slot, id));
        let [job, key] = [&query.job, &query.key].map(|it| it.as_ref().map_or_else(String::new, |it| format!("+{it}")));
        let mut runs = Vec::<Run>::new();
        while let left @ 1.. = query.limit - runs.len() as u32 {
            let limit = left.min(ROWS_PER_QUERY);
            let mut call = self.link.call(&HISTORY);
            call.arg(&statuses).arg(&before).arg(limit).arg(&job).arg(&key);
            let page = stored(self.link.run(&call).await?).map(|(id, row)| codec::run(&id, &row));
            let mut page: Vec<Run> = page.collect::<Result<_>>()?;
            page.retain(|run| place(run.slot, &run.id) < before && (query.key.is_none() || run.key == query.key));
            page.sort_by(|a, b| (b.slot, &b.id).cmp(&(a.slot, &a.id)));
            page.truncate(limit as usize);
            let next = page.last().filter(|_| page.len() == limit as usize).map(|last| place(last.slot, &last.id));
            runs.extend(page);
            let Some(next) = next else { break };
            before = next;
        }
        Ok(runs)
    }

    async fn attachments(&self, run: &RunId, prefix: &str, after: Option<&str>) -> Result<Vec<Attachment>> {
        let found = self.link.run(self.link.call(&ATTACHMENTS).arg(run.0.as_str()).arg(prefix).arg(after)).await?;
        let mut found: Vec<_> = stored(found).map(|(name, body)| Attachment { run: run.clone(), name, body }).collect();
        found.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(found)
    }

    async fn prune(&self, mut retentions: &[Retention]) -> Result<()> {
        let mut passed = 0;
        while !retentions.is_empty() {
            let (mut call, mut jobs) = (self.link.call(&PRUNE), HashSet::new());
            let distinct = retentions.iter().take(JOBS_PER_PRUNE).take_while(|retention| jobs.insert(&retention.job));
            for Retention { job, keep, keep_failed, before, log_bytes } in distinct {
                let log_bytes = log_bytes.map(|bytes| bytes.to_string()).unwrap_or_default();
                call.arg(job.as_str()).arg(keep).arg(keep_failed).arg(&codec::instant(*before)[..]).arg(log_bytes);
            }
            let (finished, now_passed): (usize, u64) = self.link.run(call.arg(passed)).await?;
            (retentions, passed) = (retentions.get(finished..).unwrap_or_default(), now_passed);
        }
        Ok(())
    }

    async fn format(&self) -> Result<i64> {
        format_1::format(&self.link).await
    }

    async fn leases_before_upgrade(&self) -> Result<Vec<Record>> {
        Ok(self.poll(Poll { offset: 0, limit: 0 }).await?.leases)
    }

    async fn upgrade(&self) -> Result<()> {
        format_1::upgrade(&self.link).await
    }

    async fn wake(&self, job: &str) -> Result<()> {
        self.link.inquire::<u64>(redis::cmd("PUBLISH").arg(self.link.channel()).arg(job)).await.map(drop)
    }

    async fn listen(&self) -> Result<Option<WakeUps>> {
        self.link.subscribe().await
    }

    async fn warnings(&self) -> Result<Vec<String>> {
        durability::warnings(&self.link).await
    }
}

/// The bounds of a lexical range of ids.
fn range(kind: Kind, prefix: &str, after: Option<&str>) -> [Vec<u8>; 2] {
    let bound = |edge: &[u8], key: &str, tail: &[u8]| [edge, codec::id(kind, key).as_bytes(), tail].concat();
    let from = after.filter(|after| *after >= prefix).map_or(bound(b"[", prefix, b""), |after| bound(b"(", after, b""));
    [from, bound(b"(", prefix, PAST_ALL)]
}

fn present(records: Records) -> Result<Vec<Record>> {
    Ok(codec::records(records)?.into_iter().flatten().collect())
}

fn stored((names, values): Found) -> impl Iterator<Item = (String, Vec<u8>)> {
    names.into_iter().zip(values).filter_map(|(name, value)| Some((name, value?)))
}

fn one_each<T>(answers: Vec<T>, questions: usize) -> Result<Vec<T>> {
    (answers.len() == questions).then_some(answers).ok_or_else(|| StoreError::corrupt("a reply of the wrong length"))
}
