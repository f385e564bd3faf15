//! What every back end gets for free: a timeout on each call, errors that name the store, and opening on first use.

use async_trait::async_trait;
use tokio::sync::OnceCell;
use wasmcron_model::{
    Attachment, HistoryQuery, Kind, Poll, Record, RecordId, Retention, Run, RunId, Scan, Snapshot, Write, duration,
};

use crate::{Options, Result, Store, StoreError};

pub struct Supervised {
    back_end: OnceCell<Box<dyn Store>>,
    options: Options,
}

impl Supervised {
    pub fn new(options: Options) -> Supervised {
        Supervised { back_end: OnceCell::new(), options }
    }

    pub async fn back_end(&self) -> Result<&dyn Store> {
        if let Some(back_end) = self.back_end.get() {
            return Ok(&**back_end);
        }
        let opened = self.back_end.get_or_try_init(|| crate::open::connect(&self.options));
        Ok(&**supervise(&self.options, opened).await?)
    }
}

/// Drops `call` at the timeout.
async fn supervise<T>(options: &Options, call: impl Future<Output = Result<T>>) -> Result<T> {
    let answer = tokio::time::timeout(options.timeout, call).await.unwrap_or_else(|_| {
        let timeout = duration::format(options.timeout);
        let advice = options.url.back_end().timeout_advice();
        Err(StoreError::Unavailable(format!("no answer within {timeout}; {advice}")))
    });
    answer.map_err(|error| error.at(&options.url))
}

#[async_trait]
impl Store for Supervised {
    async fn commit(&self, writes: &[Write]) -> Result<Vec<bool>> {
        if writes.is_empty() {
            return Ok(vec![]);
        }
        supervise(&self.options, self.back_end().await?.commit(writes)).await
    }

    async fn poll(&self, poll: Poll) -> Result<Snapshot> {
        supervise(&self.options, self.back_end().await?.poll(poll)).await
    }

    async fn get(&self, ids: &[RecordId]) -> Result<Vec<Option<Record>>> {
        if ids.is_empty() {
            return Ok(vec![]);
        }
        supervise(&self.options, self.back_end().await?.get(ids)).await
    }

    async fn scan(&self, scan: &Scan) -> Result<Vec<Record>> {
        supervise(&self.options, self.back_end().await?.scan(scan)).await
    }

    async fn count(&self, kind: Kind, prefix: &str) -> Result<u64> {
        supervise(&self.options, self.back_end().await?.count(kind, prefix)).await
    }

    async fn run(&self, id: &RunId) -> Result<Option<Run>> {
        supervise(&self.options, self.back_end().await?.run(id)).await
    }

    async fn history(&self, query: &HistoryQuery) -> Result<Vec<Run>> {
        supervise(&self.options, self.back_end().await?.history(query)).await
    }

    async fn attachments(&self, run: &RunId, prefix: &str, after: Option<&str>) -> Result<Vec<Attachment>> {
        supervise(&self.options, self.back_end().await?.attachments(run, prefix, after)).await
    }

    async fn prune(&self, retentions: &[Retention]) -> Result<()> {
        supervise(&self.options, self.back_end().await?.prune(retentions)).await
    }

    async fn warnings(&self) -> Result<Vec<String>> {
        supervise(&self.options, self.back_end().await?.warnings()).await
    }
}
