//! The operator's commands and pages, over a long history of a thousand jobs.

use std::time::{Duration, Instant};

use wasmcron_model::{Attempt, Change, Item, Kind, RecordId, Run, Status, Write};
use wasmcron_protocol::Identity;

use crate::report::{Report, time};
use crate::site::Site;
use crate::{Args, Result, SECOND};

const JOBS: u32 = 1_000;
const LIMIT: Duration = Duration::from_millis(100);
const DAY: u32 = 86_400;

pub fn measure(args: &Args, store: &str, report: &mut Report) -> Result<()> {
    let mut site = Site::new(args, store, "noop")?;
    site.write_jobs(JOBS, "schedule = '@yearly'")?;
    site.start_hosts(1, &[])?;
    site.wait_for_jobs(JOBS)?;
    site.json(&["trigger", "job-0", "--wait"])?;
    let model = site.history(None)?.pop().ok_or("the model job did not run")?;

    for ages in [1..=100, 101..=1_000] {
        let (rows, age) = (ages.end() * JOBS, *ages.end() / 2);
        ages.into_iter().try_for_each(|age| add_rows(&site, &model, age))?;
        let Run { id, slot, .. } = aged(&site, &model, 7, age);
        let (slot, long_ago) = (slot.to_string(), (slot - SECOND * DAY).to_string());
        let key = format!("job-7-{age}");
        let commands: [&[&str]; 9] = [
            &["runs"],
            &["runs", "job-7"],
            &["runs", "--status", "failed"],
            &["runs", "--until", &slot],
            &["runs", "--key", &key],
            &["runs", "job-7", "--key", &key],
            &["why", "job-7"],
            &["why", "job-7", &slot],
            &["why", "job-7", &long_ago],
        ];
        let pages =
            ["/", "/jobs/job-7", &format!("/runs/{id}"), "/timeline", "/timeline?span=1d", "/hosts", "/activity"];
        let command = slowest(commands.map(|args| (args.join(" "), args)), |args| site.json(args).map(drop))?;
        let page = slowest(pages.map(|path| (path.to_owned(), path)), |path| site.hosts[0].get(path).map(drop))?;
        for (what, (took, name)) in [("command", command), ("page", page)] {
            let row = report.add(format!("{rows} rows: slowest {what}"), store, format!("{}, {name}", time(took)));
            row.target("100 ms", took <= LIMIT);
        }
    }
    Ok(())
}

/// Each is asked once, so that no cache has the answer.
fn slowest<T, const N: usize>(all: [(String, T); N], ask: impl Fn(T) -> Result<()>) -> Result<(Duration, String)> {
    all.into_iter().try_fold(Default::default(), |slowest: (Duration, String), (name, question)| {
        let began = Instant::now();
        ask(question).map(|()| slowest.max((began.elapsed(), name)))
    })
}

/// One for each job, as items of a write that changes nothing else.
fn add_rows(site: &Site, model: &Run, age: u32) -> Result<()> {
    let items = (0..JOBS).map(|job| Item::History(aged(site, model, job, age))).collect();
    let write = Write::new(None, Change::Delete(RecordId::new(Kind::Key, "none")), items);
    site.runtime.block_on(site.store.commit(&[write]))?;
    Ok(())
}

/// A run like the model, `age` minutes earlier. One in a hundred failed, and one in five has a key.
fn aged(site: &Site, model: &Run, job: u32, age: u32) -> Run {
    let (slot, status) = (
        model.slot - SECOND * 60 * age,
        [Status::Succeeded, Status::Failed][usize::from((job + age).is_multiple_of(100))],
    );
    let attempt = |attempt: &Attempt| Attempt { started: slot, ended: Some(slot + SECOND), ..attempt.clone() };
    let (job, attempts) = (format!("job-{job}"), model.attempts.iter().map(attempt).collect());
    let id = Identity::new(&site.namespace, &job, 0).slot_run_id(slot, 0);
    let key = age.is_multiple_of(5).then(|| format!("{job}-{age}"));
    Run {
        id,
        key,
        job: job.into(),
        slot,
        last_slot: slot,
        status,
        ended: Some(slot + SECOND),
        attempts,
        ..model.clone()
    }
}
