//! Pausing and resuming. Both write a record that no run writes, and both work in a full store.

use std::time::Duration;

use wasmcron_model::{Change, Kind, Scan, Time, Write};

use super::{Client, Connection, Result, Tries, live};
use crate::stored::{
    Action, Ending, Envelope, JobRecord, LeaseRecord, LeaseState, NamespaceRecord, RunRecord, address, decode,
};
use crate::{HostId, Read};

/// How long `pause --all` waits for the hosts to confirm.
const CONFIRM_WITHIN: Duration = Duration::from_secs(5);
const RUNS_PER_PAGE: u32 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Brake {
    Resume,
    /// Slots are skipped. A job that is held stays so.
    Pause,
    /// Slots are skipped, and no run starts.
    Hold,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamespacePause {
    /// False if the namespace was that way already.
    pub changed: bool,
    /// The live hosts that have not confirmed a pause. Each holds from its next poll.
    pub unconfirmed: Vec<String>,
}

impl<C: Connection> Client<C> {
    /// Returns once the change has taken effect, and tells whether there was any.
    pub async fn set_brake(&self, name: &str, brake: Brake) -> Result<bool, C> {
        let (mut tries, mut has_written) = (Tries::new(), false);
        loop {
            let now = self.now().await?;
            let (version, before) = live(name, self.get(JobRecord::id(name)).await?)?;
            let mut job = JobRecord::clone(&before);
            if brake == Brake::Resume {
                job.pauses.resume(now)
            } else {
                job.pauses.pause(now)
            }
            job.held = brake == Brake::Hold || (brake == Brake::Pause && job.held);
            if job == *before {
                break;
            }
            let action = self.action(if brake == Brake::Resume { "resume" } else { "pause" }, name, now);
            let action = Action { detail: (brake == Brake::Hold).then(|| "held".to_owned()), ..action };
            let mut write = job.into_write(Some(version), &mut self.tokens());
            write.items.extend(action.items(self.tokens().version()));
            has_written = true;
            if self.commit(write.using_reserve()).await? {
                break;
            }
            self.try_again(&mut tries, name).await?;
        }
        self.await_adoption(name).await?;
        if has_written {
            self.outwait_copies(name).await?;
        }
        if brake == Brake::Hold {
            self.call_off_invitations(&format!("{name}/")).await?;
            self.call_off_invitations(&address(name, "")).await?;
        }
        Ok(has_written)
    }

    /// Sends back the runs that were on their way to a host, which may accept one before it has heard of the hold. A write
    /// that loses needs no second try: its run has started, or gone back already.
    pub(super) async fn call_off_invitations(&self, prefix: &str) -> Result<(), C> {
        let (now, mut after) = (self.now().await?, None);
        loop {
            let page = Scan::Prefix { kind: Kind::Run, prefix: prefix.to_owned(), after, limit: RUNS_PER_PAGE };
            let records = self.connection.read(Read::Scan(page)).await?.records;
            let writes = Vec::from_iter(records.iter().filter_map(|record| {
                let RunRecord { run, .. } = decode(record).ok().filter(|it: &RunRecord| it.invitation.is_some())?;
                let items = vec![Envelope::returned(run, Ending::UNSTARTED, now).item()];
                Some(Write::new(Some(record.version), Change::Delete(record.id.clone()), items).using_reserve())
            }));
            if !writes.is_empty() {
                self.connection.commit(writes).await?;
            }
            match records.last() {
                Some(last) if records.len() == RUNS_PER_PAGE as usize => after = Some(last.id.key.to_string()),
                _ => return Ok(()),
            }
        }
    }

    /// Returns once the cursor has adopted the job's record as it is now, or a later one. Hosts see the change with their
    /// next poll, so it does not matter that this write of the cursor may always lose.
    pub async fn await_adoption(&self, name: &str) -> Result<(), C> {
        let (mut tries, mut wanted) = (Tries::new(), None);
        loop {
            let (Some((_, stored)), Some((version, cursor))) = self.job_and_cursor(name).await? else { return Ok(()) };
            let Some(job) = stored.job() else { return Ok(()) };
            if cursor.generation.0 >= *wanted.get_or_insert(job.generation.0)
                || self.write_cursor(job, (version, &cursor), None, true).await?
            {
                return Ok(());
            }
            self.try_again(&mut tries, name).await?;
        }
    }

    pub async fn set_namespace_paused(&self, paused: bool) -> Result<NamespacePause, C> {
        let (mut tries, mut changed) = (Tries::new(), false);
        let since = loop {
            let now = self.now().await?;
            // A damaged record is replaced, since the brake must always work.
            let record = self.connection.read(Read::Get(vec![NamespaceRecord::id()])).await?.records.pop();
            let stored = record.as_ref().map(decode::<NamespaceRecord>);
            let is_damaged = matches!(stored, Some(Err(_)));
            let mut namespace = stored.and_then(|stored| stored.ok()).unwrap_or_default();
            if namespace.pauses.is_paused() == paused && !is_damaged {
                break namespace.pauses.since();
            }
            if paused {
                namespace.pauses.pause(now)
            } else {
                namespace.pauses.resume(now)
            }
            let action = self.action(if paused { "pause" } else { "resume" }, "", now);
            let (action, version) = (Action { detail: Some("all jobs".into()), ..action }, self.tokens().version());
            let change = Change::Put(namespace.record(version));
            let write = Write::new(record.map(|record| record.version), change, action.items(version).collect());
            changed = true;
            if self.commit(write.using_reserve()).await? {
                break namespace.pauses.since();
            }
            self.try_again(&mut tries, "the namespace").await?;
        };
        Ok(NamespacePause { changed, unconfirmed: if paused { self.await_hosts(since).await? } else { Vec::new() } })
    }

    /// Returns the live hosts that do not hold in time.
    async fn await_hosts(&self, since: Option<Time>) -> Result<Vec<String>, C> {
        let mut tries = Tries::new();
        loop {
            let snapshot = self.connection.snapshot().await?;
            let unconfirmed = snapshot.leases.iter().filter_map(|record| {
                let (host, lease) = (HostId::from(record.id.key.as_str()), decode::<LeaseRecord>(record).ok()?);
                let is_renewed = lease.renewed.is_none_or(|renewed| snapshot.now.since(renewed) < host.lease());
                (lease.state == LeaseState::Live && is_renewed && lease.held != since).then(|| host.name().to_owned())
            });
            let unconfirmed = Vec::from_iter(unconfirmed);
            if unconfirmed.is_empty() || tries.waited >= CONFIRM_WITHIN {
                return Ok(unconfirmed);
            }
            tries.wait(&self.connection).await;
        }
    }
}
