//! Deploys over the reference store, with a meter on it.

use std::sync::{Arc, Mutex, MutexGuard};

use async_trait::async_trait;
use wasmcron_model::{
    Attachment, HistoryQuery, Kind, Memory, Poll, Record, RecordId, Retention, Run, RunId, Scan, Snapshot, Write,
};
use wasmcron_protocol::stored::{Blob, LogPosition};
use wasmcron_store::{FORMAT, Result, Store, StoreError};

use super::{Changes, DeployRequest, NOT_DEPLOYED};
use crate::control::{Control, Error};

#[derive(Default)]
struct Metered(Mutex<State>);

#[derive(Default)]
struct State {
    memory: Memory,
    requests: usize,
    bytes: usize,
    /// The store is full while it has this many chunks.
    max_chunks: Option<u64>,
}

impl Metered {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    fn charge(&self, bytes: usize) {
        let mut state = self.state();
        (state.requests, state.bytes) = (state.requests + 1, state.bytes + bytes);
    }

    fn chunks(&self) -> u64 {
        self.state().memory.count(Kind::Chunk, "")
    }
}

#[async_trait]
impl Store for Metered {
    async fn commit(&self, writes: &[Write]) -> Result<Vec<bool>> {
        self.charge(writes.iter().map(Write::size).sum());
        let max_chunks = self.state().max_chunks;
        if max_chunks.is_some_and(|max| self.chunks() >= max) && writes.iter().any(|write| !write.uses_reserve) {
            return Err(StoreError::Full("the store is full".to_owned()));
        }
        Ok(writes.iter().map(|write| self.state().memory.commit(write)).collect())
    }

    async fn poll(&self, _: Poll) -> Result<Snapshot> {
        self.charge(0);
        Ok(Snapshot { now: jiff::Timestamp::now().into(), ..Snapshot::default() })
    }

    async fn get(&self, ids: &[RecordId]) -> Result<Vec<Option<Record>>> {
        let records: Vec<_> = ids.iter().map(|id| self.state().memory.get(id).cloned()).collect();
        self.charge(records.iter().flatten().map(|record| record.body.len()).sum());
        Ok(records)
    }

    async fn scan(&self, scan: &Scan) -> Result<Vec<Record>> {
        let records = self.state().memory.scan(scan);
        self.charge(records.iter().map(|record| record.body.len()).sum());
        Ok(records)
    }

    async fn count(&self, kind: Kind, prefix: &str) -> Result<u64> {
        Ok(self.state().memory.count(kind, prefix))
    }

    async fn run(&self, id: &RunId) -> Result<Option<Run>> {
        Ok(self.state().memory.run(id).cloned())
    }

    async fn runs(&self, ids: &[RunId]) -> Result<Vec<Option<Run>>> {
        Ok(ids.iter().map(|id| self.state().memory.run(id).cloned()).collect())
    }

    async fn format(&self) -> Result<i64> {
        self.charge(0);
        Ok(FORMAT)
    }

    async fn leases_before_upgrade(&self) -> Result<Vec<Record>> {
        Ok(Vec::new())
    }

    async fn upgrade(&self) -> Result<()> {
        Ok(())
    }

    async fn history(&self, query: &HistoryQuery) -> Result<Vec<Run>> {
        Ok(self.state().memory.history(query))
    }

    async fn attachments(&self, run: &RunId, prefix: &str, after: Option<&str>) -> Result<Vec<Attachment>> {
        Ok(self.state().memory.attachments(run, prefix, after))
    }

    async fn prune(&self, retentions: &[Retention]) -> Result<()> {
        retentions.iter().for_each(|retention| self.state().memory.prune(retention));
        Ok(())
    }
}

fn setup() -> (Control, Arc<Metered>) {
    let store = Arc::new(Metered::default());
    (Control::new(store.clone(), "default".to_owned()), store)
}

async fn deploy(control: &Control, job: &str, revision: &str) {
    let job_file = &format!("# {job} {revision}");
    control.deploy(DeployRequest { job, revision, job_file, handler: Some(b"shared"), replaces: None }).await.unwrap();
}

/// Looks as a host does, and tells each change as `JOB=REVISION`.
async fn look(control: &Control, seen: &mut LogPosition) -> (bool, Vec<String>) {
    let Changes { position, jobs, lists_all } = control.deployment_changes(*seen).await.unwrap();
    *seen = position;
    let revisions = jobs.into_iter().map(|(job, current)| (job, current.unwrap().map(|release| release.revision)));
    (lists_all, revisions.map(|(job, revision)| format!("{job}={}", revision.unwrap_or_default())).collect())
}

fn changes(lists_all: bool, jobs: &[&str]) -> (bool, Vec<String>) {
    (lists_all, jobs.iter().map(ToString::to_string).collect())
}

#[tokio::test]
async fn a_deploy_and_a_look_cost_the_same_with_10_jobs_as_with_2_500() {
    let mut costs = Vec::new();
    for jobs in [10, 2_500] {
        let ((control, store), seen) = (setup(), &mut LogPosition::default());
        for job in 0..jobs {
            deploy(&control, &format!("job-{job}"), "d-1").await;
        }
        assert_eq!(look(&control, seen).await.1.len(), jobs);

        let meter = || {
            let state = store.state();
            (state.requests, state.bytes)
        };
        let before = meter();
        deploy(&control, "job-3", "d-2").await;
        assert_eq!(look(&control, seen).await, changes(false, &["job-3=d-2"]));
        costs.push((meter().0 - before.0, meter().1 - before.1));
    }
    // The numbers in the records have more digits, and one more key is deleted.
    assert!(costs[1].0 == costs[0].0 && costs[1].1 < costs[0].1 + 100, "{costs:?}");
}

#[tokio::test]
async fn a_host_reads_all_jobs_again_after_the_store_was_rolled_back_or_emptied() {
    for deploys_since in 0..3 {
        let ((control, store), seen) = (setup(), &mut LogPosition::default());
        deploy(&control, "a", "d-1").await;
        let backup = store.state().memory.clone();
        deploy(&control, "lost", "d-1").await;
        assert_eq!(look(&control, seen).await.1, ["a=d-1", "lost=d-1"]);

        store.state().memory = backup;
        for _ in 0..deploys_since {
            deploy(&control, "a", "d-1").await;
        }
        assert_eq!(look(&control, seen).await, changes(true, &["a=d-1"]));
        assert_eq!(look(&control, seen).await, changes(false, &[]));

        store.state().memory = Memory::default();
        assert_eq!(look(&control, seen).await, changes(true, &[]));
        deploy(&control, "b", "d-1").await;
        assert_eq!(look(&control, seen).await, changes(false, &["b=d-1"]));
    }
}

#[tokio::test]
async fn a_deploy_that_fills_the_store_frees_its_chunks() {
    let (control, store) = setup();
    deploy(&control, "a", "d-1").await;
    store.state().max_chunks = Some(5);
    let handler = vec![0; 4 * Blob::CHUNK_BYTES];
    let request = DeployRequest { job: "b", revision: "d-1", job_file: "# b", handler: Some(&handler), replaces: None };
    assert!(matches!(control.deploy(request).await, Err(Error::Store(_))));
    assert_eq!(store.chunks(), 2);

    store.state().max_chunks = Some(0);
    control.undeploy("a").await.unwrap();
    assert_eq!(store.chunks(), 0);
}

#[tokio::test]
async fn a_deploy_that_names_what_it_replaces_overwrites_nothing_else() {
    let (control, store) = setup();
    let send = async |job_file, replaces: &str| {
        let replaces = Some(replaces);
        control.deploy(DeployRequest { job: "a", revision: "d-1", job_file, handler: None, replaces }).await
    };
    let first = send("# one", NOT_DEPLOYED).await.unwrap().etag;
    assert!(matches!(send("# other", NOT_DEPLOYED).await, Err(Error::Conflict(_))));
    for _ in 0..2 {
        send("# two", &first).await.unwrap();
    }
    assert!(matches!(send("# three", &first).await, Err(Error::Conflict(_))));
    assert_eq!((&*control.deployment("a").await.unwrap().job_file, store.chunks()), ("# two", 1));
}

#[tokio::test]
async fn a_rollback_by_revision_keeps_every_release() {
    let (control, store) = setup();
    let state = async || {
        let it = control.deployment("a").await.unwrap();
        format!("{} < {} < {}", it.earlier.join(" "), it.job_file, it.later.join(" "))
    };
    for revision in ["d-1", "d-2", "d-3"] {
        deploy(&control, "a", revision).await;
    }
    for _ in 0..2 {
        control.rollback_to("a", "d-1").await.unwrap();
        assert_eq!(state().await, " < # a d-1 < d-2 d-3");
    }
    assert_eq!(control.actions(Some("a"), None, 10).await.unwrap().len(), 4);
    assert!(matches!(control.rollback_to("a", "d-9").await, Err(Error::Conflict(_))));
    control.rollback_to("a", "d-2").await.unwrap();
    assert_eq!(state().await, "d-1 < # a d-2 < d-3");
    deploy(&control, "a", "d-4").await;
    assert_eq!(state().await, "d-2 d-3 d-1 < # a d-4 < ");

    control.rollback_to("a", "d-1").await.unwrap();
    control.undeploy("a").await.unwrap();
    assert_eq!(store.chunks(), 0);
}

#[tokio::test]
async fn releases_move_with_a_renamed_job() {
    let ((control, store), seen) = (setup(), &mut LogPosition::default());
    for (job, revision) in [("old", "d-1"), ("old", "d-2"), ("taken", "d-1")] {
        deploy(&control, job, revision).await;
    }
    look(&control, seen).await;
    assert!(matches!(control.move_releases("old", "taken").await, Err(Error::Conflict(_))));
    for _ in 0..2 {
        control.move_releases("old", "new").await.unwrap();
    }
    assert_eq!(look(&control, seen).await, changes(false, &["new=d-2", "old="]));
    control.rollback("new").await.unwrap();
    assert_eq!(control.deployment("new").await.unwrap().job_file, "# old d-1");
    let releases = control.releases("new").await.unwrap();
    assert_eq!(releases.current().unwrap().deployed_as.as_deref(), Some("old"));

    for job in ["new", "taken"] {
        control.undeploy(job).await.unwrap();
    }
    assert_eq!((look(&control, seen).await, store.chunks()), (changes(false, &["new=", "taken="]), 0));
}
