//! Overlap, missed slots, retries and commands.

use wasmcron_model::{Attachment, Change, Item, LOG_DROPPED, Outcome, Status, Version, Write};

use super::{Bench, at, definition, every, secs};
use crate::client::{Brake, ScheduleChange};
use crate::job::{Backfill, Refusal};
use crate::revisions::Cause;
use crate::stored::{AT_ONCE, Cursor, Ending, JobRecord, Life, Queue, Retry, address};
use crate::{Missed, Overlap, Policy};

const YEAR: f64 = 365.0 * 86_400.0;

#[test]
fn a_slot_never_starts_early() {
    let mut bench = Bench::new(every("10s"));
    bench.tick(9.999_999);
    assert_eq!(bench.history(), "");
    bench.tick(10.0);
    assert_eq!(bench.history(), "10 running");
}

#[test]
fn each_overlap_policy_treats_two_slots_during_a_run_its_own_way() {
    for (overlap, during, after) in [
        (Overlap::Skip, "1 running, 2-3 overlap", "1 succeeded, 2-3 overlap"),
        (Overlap::Queue, "1 running, 2 waiting, 3 waiting", "1 succeeded, 2 running, 3 waiting"),
        (Overlap::Allow, "1 running, 2 running, 3 running", "1 succeeded, 2 running, 3 running"),
        (Overlap::Replace, "1 running, 2 waiting, 3 waiting", "1 cancelled, 2 overlap, 3 running"),
    ] {
        let mut bench = Bench::new(Policy { overlap, ..every("1s") });
        [1.0, 2.0, 3.0].into_iter().for_each(|second| bench.tick(second));
        assert_eq!(bench.history(), during, "{overlap}");
        let mark = bench.cursor().run.unwrap().mark;
        bench.end(3.5, mark.unwrap_or(Outcome::Succeeded));
        bench.tick(3.5);
        assert_eq!(bench.history(), after, "{overlap}");
    }
}

#[test]
fn each_missed_policy_makes_up_its_own_share() {
    for (missed, catch_up, now, expected) in [
        (Missed::Skip, 3_600, 195.0, "60-180 missed"),
        (Missed::Skip, 3_600, 189.9, "60-120 missed, 180 running"),
        (Missed::Latest, 3_600, 195.0, "60-120 missed, 180 running"),
        (Missed::Latest, 3_600, 181.0, "60-120 missed, 180 running"),
        (Missed::Latest, 14, 195.0, "60-180 missed"),
        (Missed::All, 3_600, 195.0, "60 running, 120-180 waiting"),
        (Missed::All, 75, 195.0, "60 missed, 120 running, 180 waiting"),
        (Missed::All, 0, 181.0, "60-120 missed, 180 running"),
    ] {
        let mut bench = Bench::new(Policy { missed, catch_up: secs(catch_up), ..every("1m") });
        bench.tick(now);
        assert_eq!(bench.history(), expected, "{missed}, catch_up {catch_up}, at {now}");
    }
}

#[test]
fn a_year_of_downtime_is_a_few_rows() {
    let mut bench = Bench::new(Policy { missed: Missed::All, ..every("1s") });
    bench.tick(YEAR);
    let counts: Vec<u64> = bench.rows().iter().map(|row| row.count).collect();
    assert_eq!(counts, [364 * 86_400 - 1, 1, 86_399, 1]);
}

#[test]
fn a_backlog_neither_skips_nor_starves_fresh_slots() {
    let mut bench = Bench::new(Policy { missed: Missed::All, ..every("1m") });
    let mut started = Vec::new();
    for step in 0..4 {
        let now = 6_000.0 + 6.0 * f64::from(step);
        bench.tick(now);
        started.push(bench.cursor().run.unwrap().row.slot);
        bench.end(now + 6.0, Outcome::Succeeded);
    }
    assert_eq!(started, [60.0, 120.0, 180.0, 6_000.0].map(at));
    bench.tick(6_059.0);
    bench.tick(6_060.0);
    assert!(bench.history().ends_with("6000 succeeded, 6060 waiting"), "{}", bench.history());
}

#[test]
fn jitter_delays_every_slot_alike_and_does_not_make_it_missed() {
    let mut bench = Bench::new(Policy { jitter: secs(50), missed: Missed::Skip, ..every("1m") });
    let delay = bench.cursor().follows.delay.as_secs_f64();
    assert!((0.001..50.0).contains(&delay));
    bench.tick(60.0 + delay - 0.001);
    assert_eq!(bench.history(), "");
    bench.tick(60.0 + delay + 9.9);
    assert_eq!(bench.history(), "60 running");
}

#[test]
fn the_backoff_doubles_up_to_its_cap_and_retries_run_out() {
    let mut bench = Bench::new(Policy { retries: 3, max_backoff: secs(30), ..every("1h") });
    for (attempt, wait) in [(0.0, 10..12), (1.0, 20..24), (2.0, 30..31)] {
        let now = 3_600.0 + 100.0 * attempt;
        bench.tick(now);
        bench.end(now, Outcome::Trapped);
        assert!(wait.contains(&bench.wait_after(now).as_secs()), "{:?}", bench.wait_after(now));
        bench.tick(now + 9.0);
        assert_eq!(bench.history(), "3600 waiting");
    }
    bench.tick(4_000.0);
    bench.end(4_000.0, Outcome::Timeout);
    assert_eq!(bench.history(), "3600 failed");
    assert!(bench.rows()[0].attempts.windows(2).all(|pair| pair[0].fence < pair[1].fence));
}

#[test]
fn a_handler_can_set_the_wait_or_forbid_the_retry() {
    let mut bench = Bench::new(Policy { retries: 5, ..every("1h") });
    bench.tick(3_600.0);
    bench.end_with(3_600.0, Ending { retry: Retry::After(secs(123)), ..Ending::new(Outcome::Failed, None) });
    assert_eq!(bench.wait_after(3_600.0), secs(123));
    bench.tick(3_723.0);
    bench.end_with(3_723.0, Ending { retry: Retry::Never, ..Ending::new(Outcome::Failed, None) });
    assert_eq!(bench.history(), "3600 failed");
}

#[test]
fn only_lost_hosts_count_against_takeovers() {
    let mut bench = Bench::new(Policy { takeovers: 1, ..every("1h") });
    for outcome in [Outcome::HandedOver, Outcome::LeaseLost, Outcome::HandedOver] {
        bench.tick(3_600.0);
        bench.end(3_600.0, outcome);
        assert_eq!(bench.history(), "3600 waiting");
    }
    bench.tick(3_600.0);
    bench.end(3_600.0, Outcome::LeaseLost);
    assert_eq!(bench.history(), "3600 failed");
}

#[test]
fn at_most_once_restarts_only_what_never_started() {
    let mut bench = Bench::new(Policy { takeovers: 0, retries: 3, ..every("1h") });
    bench.tick(3_600.0);
    bench.end_with(3_600.0, Ending::UNSTARTED);
    bench.tick(3_600.0);
    bench.end(3_601.0, Outcome::HandedOver);
    assert_eq!(bench.history(), "3600 failed");
    let [attempt] = &bench.rows()[0].attempts[..] else { panic!("one attempt") };
    assert_eq!(attempt.number, 1);
    assert!(attempt.error.as_ref().unwrap().contains("may have acted"));
}

#[test]
fn paused_slots_are_skipped_and_not_made_up() {
    let mut bench = Bench::new(Policy { missed: Missed::All, ..every("1s") });
    bench.brake(0.5, Brake::Pause);
    bench.tick(2.0);
    bench.brake(30.5, Brake::Resume);
    bench.tick(31.0);
    assert_eq!(bench.history(), "1-30 paused, 31 running");
}

#[test]
fn slots_that_were_missed_before_a_pause_follow_the_policy() {
    for (missed, expected) in [
        (Missed::All, "1 running, 2-20 waiting, 21-30 paused"),
        (Missed::Latest, "1-19 missed, 20 running, 21-30 paused"),
        (Missed::Skip, "1-20 missed, 21-30 paused"),
    ] {
        for is_resumed_first in [false, true] {
            let mut bench = Bench::new(Policy { missed, ..every("1s") });
            bench.brake(20.5, Brake::Pause);
            if is_resumed_first {
                bench.brake(30.2, Brake::Resume);
            }
            bench.tick(30.5);
            assert_eq!(bench.history(), expected);
        }
    }
}

#[test]
fn a_triggered_run_waits_for_its_time_and_its_turn() {
    let mut bench = Bench::new(every("1m"));
    bench.enqueue(1.0, "k", 61.0).unwrap();
    bench.tick(60.0);
    bench.tick(62.0);
    assert_eq!(bench.history(), "60 running, 61 waiting");
    bench.end(63.0, Outcome::Succeeded);
    bench.tick(63.0);
    assert_eq!(bench.history(), "60 succeeded, 61 running");
}

#[test]
fn a_cancelled_run_stays_open_until_its_attempt_is_over_and_can_be_retried() {
    let mut bench = Bench::new(Policy { retries: 3, ..every("1h") });
    bench.tick(3_600.0);
    let id = bench.rows()[0].id.clone();
    bench.cancel(3_601.0, &bench.rows().remove(0));
    assert_eq!(bench.history(), "3600 running");
    bench.end(3_602.0, Outcome::LeaseLost);
    assert_eq!(bench.history(), "3600 cancelled");

    let row = bench.rows().remove(0);
    bench.retry(3_603.0, &row).unwrap();
    bench.tick(3_603.0);
    let row = bench.rows().remove(0);
    assert_eq!((&row.id, row.attempts.last().unwrap().number), (&id, 2));
    assert!(matches!(bench.retry(3_604.0, &row), Err(Refusal::StillOpen(_))));
}

#[test]
fn a_backfill_splits_skipped_rows_and_leaves_out_what_ran() {
    let mut bench = Bench::new(Policy { missed: Missed::Skip, ..every("1m") });
    bench.tick(300.0);
    bench.end(301.0, Outcome::Failed);
    bench.tick(500.0);
    assert_eq!(bench.history(), "60-240 missed, 300 failed, 360-480 missed");

    let report = bench.backfill(501.0, 180.0, 360.0);
    assert_eq!(report, Ok(Backfill { queued: 3, already_ran: 1, ..Backfill::default() }));
    assert_eq!(bench.history(), "60-120 missed, 180-240 waiting, 300 failed, 360 waiting, 420-480 missed");
    let again = bench.backfill(502.0, 180.0, 600.0);
    assert_eq!(again, Ok(Backfill { queued: 2, already_ran: 4, not_due: 2, ..Backfill::default() }));
    assert!(matches!(bench.backfill(503.0, 0.0, YEAR), Err(Refusal::TooManySlots { .. })));
}

#[test]
fn the_last_slot_of_a_cancelled_range_is_not_retried_under_the_id_of_the_range() {
    let mut bench = Bench::new(Policy { missed: Missed::All, ..every("1m") });
    bench.tick(140.0);
    let rest = bench.rows().remove(1);
    bench.cancel(141.0, &rest);
    assert_eq!(bench.history(), "60 running, 120 cancelled");
    let rest = bench.rows().remove(1);
    assert_eq!(bench.retry(142.0, &rest), Err(Refusal::NeverRan));
    assert_eq!(bench.backfill(143.0, 120.0, 120.0), Ok(Backfill { queued: 1, ..Backfill::default() }));
}

#[test]
fn a_job_takes_no_backfill_until_the_history_of_its_old_name_has_arrived() {
    let mut bench = Bench::new(every("1m"));
    let (version, job) = bench.job();
    let receiver = JobRecord { life: Life::Receiving { from: "old".into(), created: None }, ..JobRecord::clone(&job) };
    assert!(bench.store.commit(&receiver.into_write(Some(version), &mut bench.tokens)));

    let answer = bench.write(1.0, |transaction| transaction.backfill(at(0.0), at(0.0), vec![]));

    assert_eq!((answer, bench.rows()), (Err(Refusal::Busy("job".into())), vec![]));
}

#[test]
fn slots_that_two_merged_jobs_have_both_backfilled_keep_a_run_for_each() {
    let mut bench = Bench::new(every("1m"));
    bench.add("new", every("1m"));
    let (from, to) = (at(0.0) - secs(120), at(0.0) - secs(60));
    for job in ["job", "new"] {
        assert_eq!(bench.on(job).ask(1.0, async |client| client.backfill(job, from, to).await).unwrap().queued, 2);
    }
    assert_eq!(bench.ask(2.0, async |client| client.rename("job", "new").await), Ok(true));

    for second in 3..7 {
        bench.tick(second.into());
        bench.end(second.into(), Outcome::Succeeded);
    }

    let ran = bench.rows().into_iter().filter(|row| row.status == Status::Succeeded);
    assert_eq!(Vec::from_iter(ran.map(|row| row.slot)), [from, from, to, to]);
}

#[test]
fn a_backfill_sees_a_waiting_range_behind_a_shorter_one_of_a_merged_job() {
    let mut bench = Bench::new(every("1m"));
    bench.add("new", every("1m"));
    let backfill = |bench: &mut Bench, job: &'static str, first: u64, last: u64| {
        let (from, to) = (at(0.0) - secs(60 * first), at(0.0) - secs(60 * last));
        bench.on(job).ask(1.0, async |client| client.backfill(job, from, to).await).unwrap()
    };
    assert_eq!([backfill(&mut bench, "job", 4, 3).queued, backfill(&mut bench, "new", 5, 1).queued], [2, 5]);
    assert_eq!(bench.ask(1.0, async |client| client.rename("job", "new").await), Ok(true));

    assert_eq!(backfill(&mut bench, "new", 2, 1), Backfill { already_ran: 2, ..Backfill::default() });
}

#[test]
fn a_keyed_schedule_from_a_clock_that_was_ahead_is_due_at_once_after_a_rename() {
    let mut bench = Bench::new(every("1m"));
    let set = [ScheduleChange::set("acme", "@hourly", None, None).unwrap()];
    bench.ask(YEAR, async |client| client.change_schedules("job", &set).await).unwrap();

    assert_eq!(bench.ask(1.0, async |client| client.rename("job", "new").await), Ok(true));

    assert_eq!(bench.store.get(&Cursor::id(&address("new", "acme"))).unwrap().due, Some(AT_ONCE));
}

#[test]
fn pruned_slots_are_never_backfilled() {
    let mut bench = Bench::new(Policy { history: 2, ..every("1m") });
    for minute in 1..=6 {
        bench.tick(60.0 * f64::from(minute));
        bench.end(60.0 * f64::from(minute), Outcome::Succeeded);
    }
    bench.tick(365.0);
    assert_eq!(bench.history(), "300 succeeded, 360 succeeded");
    assert_eq!(
        bench.backfill(366.0, 0.0, 360.0),
        Ok(Backfill { queued: 1, already_ran: 2, unknown: 4, ..Backfill::default() })
    );
}

#[test]
fn an_old_ending_that_is_written_down_late_is_pruned_too() {
    let mut bench = Bench::new(Policy { keep_for: secs(100), ..every("1m") });
    bench.tick(60.0);
    bench.tick(1_000.0);
    bench.write(1_001.0, |transaction| transaction.end_inline(Ending::new(Outcome::Cancelled, None), at(61.0)));
    assert_eq!(bench.history(), "60 cancelled, 120-900 missed, 960 waiting");

    bench.tick(1_003.0);

    assert_eq!(bench.history(), "120-900 missed, 960 running");
}

#[test]
fn a_job_goes_on_after_a_waiting_run_was_deleted_by_hand() {
    let mut bench = Bench::new(every("1m"));
    bench.write(60.0, |transaction| transaction.account());
    let entry = bench.store.scan(&Queue::Pending.first_page("job", Queue::PAGE)).pop().unwrap();
    let deletion = Write::new(Some(entry.version), Change::Delete(entry.id), Vec::new());
    assert!(bench.store.commit(&deletion));

    bench.tick(61.0);
    bench.tick(120.0);

    assert_eq!(bench.history(), "60 waiting, 120 running");
}

#[test]
fn a_schedule_change_accounts_for_the_old_slots_and_starts_the_new_ones_afresh() {
    let mut bench = Bench::new(Policy { missed: Missed::Skip, ..every("1m") });
    bench.revise(150.5, every("1s"));
    bench.tick(151.0);
    assert_eq!(bench.history(), "60-120 missed, 151 running");
}

#[test]
fn only_missed_all_makes_up_the_slots_of_a_schedule_that_the_job_no_longer_has() {
    for (missed, expected) in [(Missed::Latest, "60-120 missed"), (Missed::All, "60 running, 120 waiting")] {
        let mut bench = Bench::new(Policy { missed, ..every("1m") });
        bench.revise(150.0, Policy { missed, ..every("1h") });
        bench.tick(151.0);
        assert_eq!(bench.history(), expected);
    }
}

#[test]
fn the_oldest_logs_go_before_any_row() {
    let mut bench = Bench::new(Policy { keep_logs: 2_500, ..every("1m") });
    for minute in [60.0, 120.0, 180.0, 240.0] {
        bench.tick(minute);
        let log = Attachment { run: bench.cursor().run.unwrap().row.id, name: "log/1".into(), body: vec![0; 1_000] };
        bench.write(minute, |transaction| transaction.items.push(Item::Attach(log)));
        bench.end_with(minute, Ending { logged: 1_000, ..Ending::new(Outcome::Succeeded, None) });
    }
    bench.tick(245.0);

    let kept = Vec::from_iter(bench.rows().iter().map(|row| bench.store.attachments(&row.id, "", None).remove(0).name));
    assert_eq!(kept, [LOG_DROPPED, LOG_DROPPED, "log/1", "log/1"]);
}

#[test]
fn a_retry_of_a_slot_that_never_started_neither_replaces_nor_is_replaced() {
    let mut bench = Bench::new(Policy { overlap: Overlap::Replace, ..every("10s") });
    bench.write(10.0, |transaction| transaction.account());
    let row = bench.rows().remove(0);
    bench.cancel(11.0, &row);
    let row = bench.rows().remove(0);
    bench.retry(12.0, &row).unwrap();

    bench.tick(20.0);

    assert_eq!(bench.history(), "10 running, 20 waiting");
}

#[test]
fn a_backfill_does_not_share_a_write_with_a_change_of_schedule() {
    let mut bench = Bench::new(Policy { missed: Missed::All, ..every("1m") });
    let (version, job) = bench.job();
    let next = definition("v2", Policy { missed: Missed::All, ..every("30s") });
    assert!(bench.store.commit(&job.revise(version, next, ("a", Cause::New), at(80.0), &mut bench.tokens)));

    let report = bench.backfill(80.0, 60.0, 60.0);

    assert_eq!(
        (report, bench.history()),
        (Ok(Backfill { already_ran: 1, ..Backfill::default() }), "60 waiting".into())
    );
}

#[test]
fn a_second_rewind_leaves_rows_only_the_slots_that_the_cursor_has_passed() {
    let mut bench = Bench::new(every("1s"));
    bench.tick(3_600.0);
    bench.write(10.9, |transaction| transaction.rewind());
    bench.write(11.1, |transaction| transaction.rewind());
    let Cursor { position, rewound, .. } = bench.cursor();
    assert!(position == at(10.9) && Some(position) < rewound && rewound < Some(at(11.0)), "{rewound:?}");
}

#[test]
fn a_replacement_concerns_every_host_only_while_a_detached_run_works() {
    let bench = Bench::new(every("1s"));
    let (job, mut cursor) = (bench.job().1, bench.cursor());
    (cursor.flow.replacing, cursor.dormant) = (Some(1), true);
    assert_eq!(cursor.record(&job, Version(1), at(0.0)).due, None);
    cursor.detached = 1;
    assert_eq!(cursor.record(&job, Version(1), at(0.0)).due, Some(AT_ONCE));
}
