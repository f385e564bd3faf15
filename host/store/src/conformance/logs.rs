//! The bound on a job's logs.

use wasmcron_model::Status::{Failed, Running, Skipped, Succeeded, Waiting};
use wasmcron_model::{Item, LOG_DROPPED, LOG_PREFIX, Retention, Run};

use super::samples::*;
use super::{Site, Twin};

fn log(run: u64, piece: u32, bytes: usize) -> Item {
    attach(run, &format!("{LOG_PREFIX}{piece}"), vec![0xc3; bytes])
}

/// Which of these runs have an attachment whose name starts with `prefix`.
async fn having(twin: &Twin, prefix: &str, runs: impl IntoIterator<Item = u64>) -> Vec<u64> {
    let mut found = vec![];
    for run in runs {
        if !twin.attachments(&run_id(run), prefix, None).await.is_empty() {
            found.push(run);
        }
    }
    found
}

pub async fn the_oldest_logs_go_and_their_rows_stay(site: &Site) {
    let mut twin = site.twin().await;
    // By end and then by id, the order is 1, 5, 3, 2, 6, 4. Run 6 has no log, and run 4 an empty one.
    let row = |(n, ended)| Item::History(Run { ended: Some(at(ended)), ..run(n, "j", n as i64, Succeeded) });
    twin.land([(1, 50), (2, 30), (3, 30), (4, 10), (5, 40), (6, 20)].map(row)).await;
    twin.land([run(7, "j", 0, Running), run(8, "j", 0, Waiting), run(9, "other", 0, Failed)].map(Item::History)).await;
    twin.land([1, 2, 3, 5, 7, 8, 9].into_iter().flat_map(|n| [log(n, 1, 4), log(n, 2, 6)]).chain([log(4, 1, 0)])).await;
    twin.land((1..=6).flat_map(|n| ["input", "log", "log0"].map(|name| attach(n, name, [0; 100])))).await;

    for (limit, dropped) in [(u64::MAX, &[][..]), (40, &[]), (39, &[2, 4]), (30, &[2, 4]), (0, &[2, 3, 4, 5])] {
        twin.prune(&[log_limit("j", limit), log_limit("unknown", 0), retention("other", 9, 0)]).await;
        assert_eq!(having(&twin, LOG_DROPPED, 1..=9).await, dropped, "with a limit of {limit}");
        twin.audit().await;
    }
    assert_eq!(having(&twin, LOG_PREFIX, 1..=9).await, [1, 7, 8, 9]);
    assert_eq!(having(&twin, "input", 1..=6).await.len(), 6);
    assert_eq!(twin.all_runs().await.len(), 9);
}

pub async fn only_the_logs_that_are_there_now_count(site: &Site) {
    let mut twin = site.twin().await;
    let ended = |n, status| Item::History(run(n, "j", n as i64, status));
    twin.land([ended(1, Failed), ended(2, Skipped), ended(3, Skipped), ended(4, Succeeded)]).await;
    twin.land([log(1, 1, 10), log(2, 1, 500), log(3, 1, 500), log(4, 1, 500)]).await;

    // A piece is replaced, a row is forgotten, and this very call prunes another.
    twin.land([log(4, 1, 10), forget(3, "j")]).await;
    twin.prune(&[Retention { log_bytes: Some(20), ..retention("j", 1, 0) }]).await;
    assert_eq!(having(&twin, LOG_PREFIX, 1..=4).await, [1, 4]);

    // A piece can come after its run has ended, and the last failure keeps its row but not its log.
    twin.land([log(4, 2, 1)]).await;
    twin.prune(&[log_limit("j", 20)]).await;
    assert_eq!(having(&twin, LOG_PREFIX, 1..=4).await, [4]);

    // A run that is retried logs anew, and its log counts once it has ended again.
    twin.land([ended(1, Running), log(1, 2, 15)]).await;
    twin.prune(&[log_limit("j", 20)]).await;
    assert_eq!(having(&twin, LOG_PREFIX, 1..=4).await, [1, 4]);
    twin.land([Item::History(Run { ended: Some(at(9)), ..run(1, "j", 1, Failed) })]).await;
    twin.prune(&[log_limit("j", 20)]).await;
    assert_eq!(having(&twin, LOG_PREFIX, 1..=4).await, [1]);

    // The last row to end is spared even if it has no log, and the one before it is not.
    twin.land([ended(10, Skipped)]).await;
    twin.prune(&[log_limit("j", 14)]).await;
    assert_eq!(having(&twin, LOG_DROPPED, 1..=10).await, [1, 4]);
    assert_eq!(having(&twin, LOG_PREFIX, 1..=10).await.len(), 0);
    twin.audit().await;
}

pub async fn a_log_counts_from_the_end_of_its_run_whenever_it_was_written(site: &Site) {
    let mut twin = site.twin().await;
    let row = |n, status| Item::History(run(n, "j", n as i64, status));
    // Before the run had a row, while it ran, before it waited for a retry, and before it was opened again.
    twin.land([log(1, 1, 10), row(2, Running), row(3, Running), row(4, Failed), log(4, 1, 10)]).await;
    twin.land([row(1, Running), log(2, 1, 10), log(3, 1, 10), row(4, Waiting)]).await;
    twin.land([row(3, Waiting), row(4, Running)]).await;
    twin.land((1..=5).map(|n| row(n, Succeeded))).await;

    twin.prune(&[log_limit("j", 0)]).await;

    assert_eq!(having(&twin, LOG_DROPPED, 1..=5).await, [1, 2, 3, 4]);
}

pub async fn each_of_many_jobs_has_its_own_bound(site: &Site) {
    let mut twin = site.twin().await;
    let job = |n: u64| if n < 160 { format!("job {}", n % 40) } else { "job 0".to_owned() };
    twin.land((0..500).flat_map(|n| [Item::History(run(n, &job(n), n as i64, Succeeded)), log(n, 1, 10)])).await;
    twin.prune(&(0..40).map(|n| log_limit(&job(n), 20 + n % 2 * 10)).collect::<Vec<_>>()).await;
    assert_eq!(having(&twin, LOG_PREFIX, 0..500).await.len(), 100);
}
