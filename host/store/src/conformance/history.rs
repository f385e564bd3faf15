//! History rows, their attachments, and pruning.

use wasmcron_model::Status::{Cancelled, Failed, Running, Skipped, Succeeded, Waiting};
use wasmcron_model::{Attempt, HistoryQuery, Item, Origin, Outcome, Reason, Retention, Run, Status, Time};

use super::Site;
use super::samples::*;

fn query(job: Option<&str>, status: Option<Status>, limit: u32) -> HistoryQuery {
    HistoryQuery { job: job.map(str::to_owned), status, key: None, before: None, limit }
}

pub async fn a_row_keeps_every_field(site: &Site) {
    let mut twin = site.twin().await;
    for (n, text) in AWKWARD.iter().enumerate() {
        let attempt = Attempt {
            number: u32::MAX,
            host: (*text).into(),
            revision: (*text).into(),
            fence: u64::MAX,
            started: at(1_799_053_200_000_123),
            ended: (n % 2 == 0).then_some(Time::MAX),
            outcome: Outcome::ALL[n % Outcome::ALL.len()],
            error: Some(text.to_string()),
            fuel: u64::MAX - 1,
            memory: (1 << 53) + 1,
            shards: 1 + n as u32 % 2,
            parameter: (n % 2 == 1).then(|| text.to_string()),
            progress: (n % 4 == 1).then_some(wasmcron_model::Progress { done: u64::MAX, failed: 1, total: None }),
            step: n as u32 % 3,
        };
        let row = Run {
            last_slot: Time::MAX,
            count: u64::MAX - n as u64,
            shard: u32::MAX,
            origin: Origin::ALL[n % Origin::ALL.len()],
            reason: Reason::ALL.get(n % (Reason::ALL.len() + 1)).copied(),
            due: Some(at(1_799_053_200_000_001)),
            result: Some(text.to_string()),
            attempts: vec![attempt; n % 3],
            key: Some(text.to_string()),
            group: (n % 3 != 0).then(|| format!("{text}{text}")),
            ..run(n as u64, text, Time::MAX.micros() - 1, Status::ALL[n % Status::ALL.len()])
        };
        twin.land([Item::History(row.clone())]).await;
        assert_eq!(twin.run(&row.id).await.as_ref(), Some(&row));
        assert_eq!(twin.history(&query(Some(text), None, 9)).await, std::slice::from_ref(&row));
        assert_eq!(twin.history(&HistoryQuery { key: row.key.clone(), ..query(Some(text), None, 9) }).await, [row]);
    }
    twin.land([Item::History(run(1, AWKWARD[1], 0, Waiting))]).await;
    assert_eq!(twin.run(&run_id(1)).await, Some(run(1, AWKWARD[1], 0, Waiting)));
    assert_eq!(twin.run(&run_id(999)).await, None);
    twin.audit().await;
}

pub async fn runs_answers_in_the_order_asked(site: &Site) {
    let mut twin = site.twin().await;
    let (running, failed) = (run(1, "a", 1, Running), run(2, "b", 2, Failed));
    twin.land([running.clone(), failed.clone()].map(Item::History)).await;
    let found = twin.runs(&[2, 9, 1, 2].map(run_id)).await;
    assert_eq!(found, [Some(failed.clone()), None, Some(running), Some(failed)]);
    assert_eq!(twin.runs(&[]).await, []);
}

pub async fn rows_are_found_by_their_key(site: &Site) {
    let mut twin = site.twin().await;
    let by = |job, key: &str| HistoryQuery { key: Some(key.to_owned()), ..query(job, None, 99) };
    let keyed = |key: &str, run| Item::History(Run { key: Some(key.to_owned()), group: Some(key.to_owned()), ..run });
    let longest = "é".repeat(128);
    let all = [AWKWARD, &[&longest]].concat();
    twin.land((100..).zip(&all).map(|(n, key)| keyed(key, run(n, "awkward", 1, Failed)))).await;
    twin.land([Item::History(run(99, "awkward", 1, Failed))]).await;
    for (n, key) in (100..).zip(&all) {
        assert_eq!(numbers(&twin.history(&by(Some("awkward"), key)).await), [n], "{key:?}");
    }

    twin.land((0..12).map(|n| keyed("k", run(n, "j", n as i64 / 2, Status::ALL[n as usize % 6])))).await;
    twin.land([keyed("k", run(12, "other", 0, Failed)), keyed("k2", run(13, "j", 0, Failed))]).await;
    assert_eq!(twin.history(&by(None, "k")).await.len(), 13);
    assert_eq!(numbers(&twin.history(&HistoryQuery { status: Some(Running), ..by(Some("j"), "k") }).await), [7, 1]);
    let page = HistoryQuery { before: Some((at(4), run_id(9))), limit: 3, ..by(Some("j"), "k") };
    assert_eq!(numbers(&twin.history(&page).await), [8, 7, 6]);

    // A row leaves its key when it gets another or none, and when it is forgotten or pruned.
    twin.land([keyed("k2", run(0, "j", 0, Waiting)), Item::History(run(1, "j", 0, Running)), forget(6, "j")]).await;
    twin.prune(&[retention("j", 0, 0)]).await;
    assert_eq!(numbers(&twin.history(&by(Some("j"), "k")).await), [9, 8, 7]);
    assert_eq!(numbers(&twin.history(&by(Some("j"), "k2")).await), [0]);
}

pub async fn a_row_moves_to_another_job_with_its_attachments(site: &Site) {
    let mut twin = site.twin().await;
    let row = |n, job, status| Item::History(Run { key: Some("k".to_owned()), ..run(n, job, n as i64, status) });
    let rows = |job| [row(1, job, Skipped), row(2, job, Skipped), row(3, job, Running), row(4, job, Waiting)];
    twin.land(rows("old").into_iter().chain((1..=4).map(|n| attach(n, "log/1", "x")))).await;
    twin.land(rows("new")).await;
    twin.prune(&[log_limit("old", 0), retention("old", 0, 99)]).await;
    for key in [None, Some("k".to_owned())] {
        assert_eq!(twin.history(&HistoryQuery { key: key.clone(), ..query(Some("old"), None, 9) }).await, []);
        assert_eq!(numbers(&twin.history(&HistoryQuery { key, ..query(Some("new"), None, 9) }).await), [4, 3, 2, 1]);
    }
    twin.audit().await;

    twin.prune(&[log_limit("new", 1)]).await;
    assert_eq!(twin.attachments(&run_id(1), "log/", None).await, []);
    twin.prune(&[retention("new", 0, 0)]).await;
    assert_eq!(numbers(&twin.all_runs().await), [4, 3]);
    twin.audit().await;
}

pub async fn queries_filter_and_page(site: &Site) {
    let mut twin = site.twin().await;
    let slots = [0, 9, 10, Time::MAX.micros() - 1, Time::MAX.micros()];
    let row = |n: usize| run(n as u64 * 37 % 61, ["a", "a/b"][n / 30], slots[n % 5], Status::ALL[n % 6]);
    twin.land((0..60).map(row).map(Item::History)).await;

    for (job, rows) in [(None, 60), (Some("a"), 30), (Some("b"), 0)] {
        for (status, rows) in [(None, rows), (Some(Failed), rows / 6), (Some(Waiting), rows / 6)] {
            let (mut query, mut paged) = (query(job, status, 4), vec![]);
            while let page @ [.., last] = &twin.history(&query).await[..] {
                query.before = Some((last.slot, last.id.clone()));
                paged.extend(page.iter().map(|run| (run.slot, run.id.clone())));
            }
            assert_eq!(paged.len(), rows);
            assert!(paged.is_sorted_by(|a, b| a > b));
        }
    }
    let before_no_row = HistoryQuery { before: Some((at(5), run_id(999))), ..query(None, None, 99) };
    assert_eq!(twin.history(&before_no_row).await.len(), 12);
    assert_eq!(twin.history(&query(None, None, 0)).await, []);
}

pub async fn a_replaced_row_is_found_only_where_it_now_belongs(site: &Site) {
    let mut twin = site.twin().await;
    twin.land([run(1, "j", 1, Waiting), run(2, "j", 2, Failed), run(3, "j", 3, Cancelled)].map(Item::History)).await;
    twin.land([run(1, "j", 4, Failed), run(3, "j", 3, Running)].map(Item::History)).await;
    for job in [None, Some("j")] {
        assert_eq!(numbers(&twin.history(&query(job, None, 9)).await), [1, 3, 2]);
        assert_eq!(numbers(&twin.history(&query(job, Some(Failed), 9)).await), [1, 2]);
        assert_eq!(twin.history(&query(job, Some(Waiting), 9)).await, []);
    }
    twin.prune(&[retention("j", 0, 0)]).await;
    assert_eq!(numbers(&twin.all_runs().await), [1, 3], "a row that opened again stays");
}

pub async fn attachments_are_listed_by_name(site: &Site) {
    let mut twin = site.twin().await;
    twin.land([run(1, "j", 1, Running), run(2, "j", 2, Running)].map(Item::History)).await;
    twin.land(["log/2", "log0", "input", "log/10", "Log/1", "log/1"].map(|name| attach(1, name, name))).await;
    twin.land([attach(1, "input", "replaced"), Item::History(run(1, "j", 1, Succeeded))]).await;
    for (prefix, after, names) in [
        ("", None, &["Log/1", "input", "log/1", "log/10", "log/2", "log0"][..]),
        ("log/", None, &["log/1", "log/10", "log/2"]),
        ("log/", Some("log/1"), &["log/10", "log/2"]),
        ("log/", Some("a"), &["log/1", "log/10", "log/2"]),
        ("log/", Some("log/2"), &[]),
        ("input", None, &["input"]),
    ] {
        let found = twin.attachments(&run_id(1), prefix, after).await;
        assert_eq!(found.iter().map(|attachment| &attachment.name).collect::<Vec<_>>(), names);
    }

    let names = || AWKWARD.iter().filter(|name| name.is_ascii());
    twin.land(names().map(|name| attach(2, name, *name))).await;
    for name in names() {
        assert_eq!(twin.attachments(&run_id(2), name, None).await[0].name, *name);
        twin.attachments(&run_id(2), "", Some(name)).await;
    }
    assert_eq!(twin.attachments(&run_id(3), "", None).await, []);
}

pub async fn forgetting_takes_the_attachments_too(site: &Site) {
    let mut twin = site.twin().await;
    twin.land([1, 2].into_iter().flat_map(|n| [Item::History(run(n, "j", 1, Failed)), attach(n, "log", "x")])).await;
    twin.land([forget(1, "j"), forget(9, "j")]).await;
    assert_eq!(numbers(&twin.history(&query(Some("j"), Some(Failed), 9)).await), [2]);
    assert_eq!(twin.attachments(&run_id(1), "", None).await, []);
    twin.audit().await;
}

pub async fn prune_keeps_the_rows_that_ended_last(site: &Site) {
    let mut twin = site.twin().await;
    let row = |(n, ended)| Run { ended: Some(at(ended)), ..run(n, "j", n as i64, Skipped) };
    twin.land([(1, 50), (2, 30), (3, 30), (4, 10), (5, 40)].map(row).map(Item::History)).await;
    twin.land([Item::History(run(6, "other", 6, Skipped))]).await;
    twin.land((1..=6).map(|n| attach(n, "log", "x"))).await;
    twin.prune(&[]).await;
    for (keep, left) in [(u32::MAX, &[6, 5, 4, 3, 2, 1][..]), (3, &[6, 5, 3, 1]), (1, &[6, 1]), (0, &[6])] {
        twin.prune(&[retention("j", keep, 0), retention("unknown", 0, 99)]).await;
        assert_eq!(numbers(&twin.all_runs().await), left);
        twin.audit().await;
    }
}

pub async fn prune_by_age_spares_open_rows_and_the_last_success_and_failure(site: &Site) {
    let mut twin = site.twin().await;
    let statuses = [Waiting, Running, Succeeded, Failed, Succeeded, Failed, Cancelled, Skipped, Cancelled];
    twin.land((1..).zip(statuses).map(|(n, status)| Item::History(run(n, "j", n as i64, status)))).await;
    twin.prune(&[retention("j", 99, 8)]).await;
    assert_eq!(numbers(&twin.all_runs().await), [9, 8, 6, 5, 2, 1]);
    twin.prune(&[retention("j", 0, Time::MAX.micros())]).await;
    assert_eq!(numbers(&twin.all_runs().await), [6, 5, 2, 1]);

    // A spared row still counts as one of those to keep.
    twin.land([run(10, "j", 10, Skipped), run(11, "j", 11, Succeeded)].map(Item::History)).await;
    twin.prune(&[retention("j", 1, 0)]).await;
    assert_eq!(numbers(&twin.all_runs().await), [11, 6, 2, 1]);
}

pub async fn prune_gives_failures_an_allowance_of_their_own(site: &Site) {
    let mut twin = site.twin().await;
    // More failures stay than a back end deletes in one piece, and successes lie before, between and behind them.
    let status = |n: u64| if n < 1_400 && !n.is_multiple_of(8) { Failed } else { Succeeded };
    twin.land((0..1_500).map(|n| Item::History(run(n, "j", n as i64, status(n))))).await;
    twin.land([1, 1_399].map(|n| attach(n, "input", "x"))).await;
    let rule = |keep_failed, before| Retention { keep_failed, ..retention("j", 2, before) };

    twin.prune(&[retention("unknown", 0, 0), rule(1_200, 0)]).await;
    assert_eq!(twin.all_runs().await.len(), 1_202);
    assert_eq!(twin.attachments(&run_id(1), "", None).await, []);
    assert_eq!(twin.attachments(&run_id(1_399), "", None).await.len(), 1);

    twin.prune(&[rule(1_200, 1_396)]).await;
    assert_eq!(numbers(&twin.all_runs().await), [1_499, 1_498, 1_399, 1_398, 1_397, 1_396]);
    twin.prune(&[rule(2, 0)]).await;
    assert_eq!(numbers(&twin.all_runs().await), [1_499, 1_498, 1_399, 1_398]);
}

pub async fn prune_takes_many_jobs_and_rows(site: &Site) {
    let mut twin = site.twin().await;
    let job = |n: u64| if n < 300 { format!("job {}", n % 100) } else { "job 0".to_owned() };
    twin.land((0..2000).map(|n| Item::History(run(n, &job(n), n as i64, Succeeded)))).await;
    twin.prune(&(0..100).map(|n| retention(&job(n), 1 + n as u32 % 2, 0)).collect::<Vec<_>>()).await;
    assert_eq!(twin.all_runs().await.len(), 150);
}
