//! The store's floor: a real run's two writes, repeated in batches by two writers, with no scheduler and no sandbox.

use std::time::Instant;

use futures_util::future::try_join_all;
use wasmcron_model::{Change, Item, Record, RecordId, Run, Status, Time, Write};
use wasmcron_protocol::stored::Cursor;
use wasmcron_protocol::{Identity, Tokens};

use super::rate::Load;
use crate::report::Report;
use crate::site::Site;
use crate::{Args, Result, SECOND};

const JOBS_EACH: usize = 10_000;
const BATCH: usize = 500;
const SECONDS: u32 = 10;

pub fn measure(args: &Args, store: &str, report: &mut Report) -> Result<()> {
    let Load { mut site, rows, .. } = Load::run(args, store, "noop", 1, 1, 1)?;
    site.hosts.clear();
    let record = site.runtime.block_on(site.store.get(&[Cursor::id("job-0")]))?.pop().flatten();
    let (record, row) = record.zip(rows.first()).ok_or("the model job did not run")?;
    let runs = site.runtime.block_on(try_join_all((0..2).map(|writer| write(&site, writer, &record, row))))?;
    report.add("runs a second, the writes alone", store, runs.iter().sum::<usize>() / SECONDS as usize);
    Ok(())
}

async fn write(site: &Site, writer: u64, model: &Record, row: &Run) -> Result<usize> {
    let (mut tokens, mut runs, began) = (Tokens::new(writer), 0, Instant::now());
    let mut versions = vec![None; JOBS_EACH];
    while began.elapsed() < SECOND * SECONDS {
        let (first, slot): (_, Time) = (runs % JOBS_EACH, row.slot + SECOND * (runs / JOBS_EACH) as u32);
        for is_claim in [true, false] {
            let write = |job: usize| {
                let (name, version) = (format!("floor-{writer}-{job}"), tokens.version());
                let id = Identity::new(&site.namespace, &name, 0).slot_run_id(slot, 0);
                let mut row = Run { id, job: name.as_str().into(), slot, last_slot: slot, ..row.clone() };
                if is_claim {
                    (row.status, row.ended) = (Status::Running, None);
                }
                let record = Record {
                    id: RecordId::new(model.id.kind, name),
                    version,
                    due: Some(slot + SECOND),
                    holder: is_claim.then(|| format!("host-{writer}")),
                    body: model.body.clone(),
                };
                Write::new(versions[job].replace(version), Change::Put(record), vec![Item::History(row)])
            };
            let writes: Vec<Write> = (first..first + BATCH).map(write).collect();
            if site.store.commit(&writes).await?.contains(&false) {
                return Err("a write lost without a rival".into());
            }
        }
        runs += BATCH;
    }
    Ok(runs)
}
