//! What every back end gets for free: a timeout on each call, and errors that name the store.

use async_trait::async_trait;
use wasmcron_model::{
    Attachment, HistoryQuery, Kind, Poll, Record, RecordId, Retention, Run, RunId, Scan, Snapshot, Write, duration,
};

use crate::{Options, Result, Store, StoreError};

pub struct Supervised {
    pub back_end: Box<dyn Store>,
    pub options: Options,
}

/// Drops `call` at the timeout.
pub async fn supervise<T>(options: &Options, call: impl Future<Output = Result<T>>) -> Result<T> {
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
        supervise(&self.options, self.back_end.commit(writes)).await
    }

    async fn poll(&self, poll: Poll) -> Result<Snapshot> {
        supervise(&self.options, self.back_end.poll(poll)).await
    }

    async fn get(&self, ids: &[RecordId]) -> Result<Vec<Option<Record>>> {
        if ids.is_empty() {
            return Ok(vec![]);
        }
        supervise(&self.options, self.back_end.get(ids)).await
    }

    async fn scan(&self, scan: &Scan) -> Result<Vec<Record>> {
        supervise(&self.options, self.back_end.scan(scan)).await
    }

    async fn count(&self, kind: Kind, prefix: &str) -> Result<u64> {
        supervise(&self.options, self.back_end.count(kind, prefix)).await
    }

    async fn run(&self, id: &RunId) -> Result<Option<Run>> {
        supervise(&self.options, self.back_end.run(id)).await
    }

    async fn history(&self, query: &HistoryQuery) -> Result<Vec<Run>> {
        supervise(&self.options, self.back_end.history(query)).await
    }

    async fn attachments(&self, run: &RunId, prefix: &str, after: Option<&str>) -> Result<Vec<Attachment>> {
        supervise(&self.options, self.back_end.attachments(run, prefix, after)).await
    }

    async fn prune(&self, retentions: &[Retention]) -> Result<()> {
        supervise(&self.options, self.back_end.prune(retentions)).await
    }

    async fn warnings(&self) -> Result<Vec<String>> {
        supervise(&self.options, self.back_end.warnings()).await
    }
}
