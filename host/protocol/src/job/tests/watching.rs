//! Alerts and monitors.

use wasmcron_model::{Kind, Outcome, Progress, RunId, Scan, Status};
use wasmcron_schedule::{Options, Schedule};

use super::{Bench, at, every, secs};
use crate::client::Brake;
use crate::job::{Hosting, Ping, Refusal, Signal};
use crate::stored::{Alert, Ending, Health, Incident, decode};
use crate::{Alerting, Overlap, Policy, Shards};

fn alerting(policy: Policy) -> Bench {
    Bench::new(Policy { alert: Alerting { to: vec!["mailto:ops@example.com".into()], ..policy.alert }, ..policy })
}

impl Bench {
    fn alerts(&self) -> Vec<Alert> {
        let all = Scan::Prefix { kind: Kind::Alert, prefix: String::new(), after: None, limit: u32::MAX };
        self.store.scan(&all).iter().map(|record| decode(record).unwrap()).collect()
    }

    fn incidents(&self) -> String {
        let kind = |alert: &Alert| serde_json::json!(alert.incident)["kind"].as_str().unwrap().to_owned();
        self.alerts().iter().map(kind).collect::<Vec<_>>().join(", ")
    }

    fn is_failing(&self) -> bool {
        self.cursor().health.is_failing()
    }

    fn run_slot(&mut self, slot: f64, outcome: Outcome) {
        self.tick(slot);
        self.end(slot + 0.5, outcome);
    }

    fn ping(&mut self, seconds: f64, signal: Signal, pair: Option<&str>) {
        let spare_id = RunId(format!("{:020}", (seconds * 10.0) as u64).into());
        let ping = Ping { signal, pair: pair.map(str::to_owned), from: "far".into(), log: Vec::new() };
        self.write(seconds, |transaction| transaction.ping(ping, spare_id)).unwrap();
    }
}

#[test]
fn a_job_alerts_when_it_starts_failing_and_when_it_recovers() {
    let mut bench = alerting(every("10s"));
    let outcomes = [Outcome::Succeeded, Outcome::Trapped, Outcome::Failed, Outcome::Succeeded, Outcome::Succeeded];
    (1..).zip(outcomes).for_each(|(slot, outcome)| bench.run_slot(f64::from(slot) * 10.0, outcome));
    assert_eq!((bench.incidents(), bench.cursor().health), ("failing, recovered".into(), Health::default().into()));
    let Incident::Failing(run) = bench.alerts().remove(0).incident else { unreachable!() };
    assert_eq!((run.slot, run.attempt.unwrap().outcome), (at(20.0), Outcome::Trapped));
}

#[test]
fn a_failure_that_is_retried_with_success_is_no_alert() {
    let mut bench = alerting(Policy { retries: 1, backoff: secs(1), ..every("1m") });
    bench.run_slot(60.0, Outcome::Failed);
    bench.run_slot(65.0, Outcome::Succeeded);
    assert_eq!((bench.history(), bench.incidents()), ("60 succeeded".into(), String::new()));
}

#[test]
fn one_failing_shard_keeps_the_job_failing() {
    let mut bench = alerting(Policy { shards: Shards::Count(3), ..every("10s") });
    for (slot, failing) in [(10.0, 1), (20.0, 1), (30.0, 9)] {
        bench.tick(slot);
        for record in bench.detached() {
            let outcome = if record.run.row.shard == failing { Outcome::Failed } else { Outcome::Succeeded };
            bench.end_detached(slot + 1.0, record, Ending::new(outcome, None));
        }
        assert_eq!(bench.incidents(), if slot < 30.0 { "failing" } else { "failing, recovered" });
    }
}

#[test]
fn a_job_whose_slots_wait_behind_one_run_is_failing_until_a_run_succeeds() {
    for overlap in [Overlap::Skip, Overlap::Queue] {
        let mut bench = alerting(Policy { overlap, ..every("10s") });
        [10.0, 20.0, 30.0].into_iter().for_each(|slot| bench.tick(slot));
        assert!(!bench.is_failing());
        [40.0, 50.0].into_iter().for_each(|slot| bench.tick(slot));
        let (stuck, [alert]) = (bench.rows().remove(0), &bench.alerts()[..]) else { panic!("one alert is due") };
        let Incident::Stalled { slots, open, .. } = &alert.incident else { panic!("{alert:?}") };
        assert_eq!((slots.first, slots.count, open.as_ref()), (at(20.0), 3, Some(&stuck.id)));

        bench.cancel(51.0, &stuck);
        bench.end(52.0, Outcome::Cancelled);
        assert!(bench.is_failing());
        bench.run_slot(60.0, Outcome::Succeeded);
        assert_eq!((bench.incidents(), bench.is_failing()), ("stalled, recovered".into(), false));
    }
}

#[test]
fn a_job_whose_every_run_is_replaced_is_failing() {
    let mut bench = alerting(Policy { overlap: Overlap::Replace, ..every("10s") });
    bench.tick(10.0);
    for slot in [20.0, 30.0, 40.0, 50.0] {
        bench.run_slot(slot, Outcome::Replaced);
        bench.tick(slot + 1.0);
    }
    assert_eq!(bench.incidents(), "stalled");
    bench.end(55.0, Outcome::Succeeded);
    assert_eq!(bench.incidents(), "stalled, recovered");
}

#[test]
fn shards_that_succeed_do_not_hide_one_that_is_always_replaced() {
    let mut bench = alerting(Policy { overlap: Overlap::Replace, shards: Shards::Count(2), ..every("10s") });
    for slot in [10.0, 20.0, 30.0, 40.0] {
        bench.tick(slot);
        for late in bench.detached().into_iter().filter(|record| record.run.row.slot < at(slot)) {
            bench.end_detached(slot + 1.0, late, Ending::new(Outcome::Replaced, None));
        }
        bench.tick(slot + 1.5);
        bench.end_detached(slot + 2.0, bench.detached().remove(0), Ending::new(Outcome::Succeeded, None));
    }
    assert_eq!((bench.incidents(), bench.is_failing()), ("stalled".into(), true));
}

#[test]
fn a_job_that_always_overruns_its_slots_is_failing_only_when_it_takes_twice_as_long() {
    let told = |slow, lengths: &[u32]| {
        let (mut bench, mut now) =
            (alerting(Policy { alert: Alerting { slow, ..Alerting::default() }, ..every("10s") }), 10);
        for length in lengths {
            (now..now + length).step_by(10).for_each(|slot| bench.tick(slot.into()));
            now += length;
            bench.end(f64::from(now - 1), Outcome::Succeeded);
        }
        bench.incidents()
    };
    assert_eq!(told(None, &[30, 50, 60, 50]), "");
    assert_eq!(told(None, &[30, 50, 150]), "stalled, recovered");
    assert_eq!(told(Some(secs(200)), &[10, 150]), "");
}

#[test]
fn only_the_latest_failure_can_be_retried_to_recover_and_no_address_is_needed_to_be_failing() {
    let mut bench = Bench::new(every("1m"));
    [60.0, 120.0].into_iter().for_each(|slot| bench.run_slot(slot, Outcome::Failed));
    for (row, seconds, is_failing) in [(0, 130.0, true), (1, 140.0, false)] {
        bench.retry(seconds, &bench.rows()[row]).unwrap();
        bench.run_slot(seconds + 1.0, Outcome::Succeeded);
        assert_eq!((bench.rows()[row].status, bench.is_failing()), (Status::Succeeded, is_failing));
    }
}

#[test]
fn counts_beyond_the_limits_are_told_once_an_hour() {
    for (max_failed, min_done, reported, told) in [
        (0, 0, None, ""),
        (0, 0, Some((9, 1)), "counts"),
        (1, 9, Some((9, 1)), ""),
        (1, 10, Some((9, 1)), "counts"),
        (0, 1, None, "counts"),
    ] {
        let mut bench =
            alerting(Policy { alert: Alerting { max_failed, min_done, ..Alerting::default() }, ..every("1m") });
        let progress = reported.map(|(done, failed)| Progress { done, failed, total: None });
        for slot in [60.0, 120.0] {
            bench.tick(slot);
            bench.end_with(slot + 1.0, Ending { progress, ..Ending::new(Outcome::Succeeded, None) });
        }
        assert_eq!((bench.incidents(), bench.is_failing()), (told.into(), false), "{max_failed} {min_done}");
    }
}

#[test]
fn a_flapping_job_is_slowed_down_and_its_last_word_is_the_truth() {
    let mut bench = alerting(every("1s"));
    (1..=100)
        .for_each(|slot| bench.run_slot(f64::from(slot), [Outcome::Succeeded, Outcome::Failed][slot as usize % 2]));
    assert_eq!(bench.alerts().len(), 31);
    (101..=200).for_each(|slot| bench.run_slot(f64::from(slot), Outcome::Succeeded));
    assert!(bench.incidents().ends_with("failing, recovered"));
}

#[test]
fn missed_slots_are_told_once_an_hour() {
    let mut bench = alerting(every("1m"));
    for late in [330.0, 630.0, 4_230.0] {
        bench.run_slot(late, Outcome::Succeeded);
    }
    let told = |alert: Alert| match alert.incident {
        Incident::Missed { slots, made_up } => (slots.count, made_up),
        other => panic!("{other:?}"),
    };
    assert_eq!(bench.alerts().into_iter().map(told).collect::<Vec<_>>(), [(5, 1), (60, 1)]);
}

#[test]
fn a_job_alerts_after_a_minute_without_a_host() {
    let mut bench = alerting(Policy::default());
    for (seconds, hosting, told) in [
        (1.0, Hosting::Nothing, ""),
        (30.0, Hosting::Current, ""),
        (40.0, Hosting::Nothing, ""),
        (100.0, Hosting::Nothing, "no-host"),
        (200.0, Hosting::OtherRevision, "no-host"),
        (300.0, Hosting::Current, "no-host, host-back"),
    ] {
        bench.write(seconds, |transaction| transaction.note_hosting(hosting));
        assert_eq!(bench.incidents(), told, "at {seconds}");
    }
}

#[test]
fn an_alert_backs_off_and_is_given_up_after_three_days() {
    let mut bench = alerting(every("10s"));
    bench.run_slot(10.0, Outcome::Failed);
    let (mut alert, mut waits) = (bench.alerts().remove(0), Vec::new());
    while let Some(next) = alert.claimed(alert.due).postponed(alert.due, secs(0)) {
        waits.push(next.due.since(alert.due).as_secs());
        alert = next;
    }
    assert_eq!((&waits[..4], waits.last()), (&[1, 2, 4, 8][..], Some(&3_600)));
    assert_eq!(alert.due.since(alert.at).as_secs() / 3_600, 72);
}

fn each_minute(grace: u64) -> Policy {
    let schedule = Schedule::parse("* * * * *", Options::default()).ok();
    Policy { schedule, grace: Some(secs(grace)), ..Policy::default() }
}

fn monitor() -> Bench {
    alerting(each_minute(20))
}

#[test]
fn a_monitor_fails_once_the_grace_is_over_and_recovers_with_a_late_ping() {
    let mut bench = monitor();
    bench.ping(70.0, Signal::Success, None);
    bench.tick(139.0);
    assert_eq!(bench.history(), "60 succeeded");
    bench.tick(140.0);
    bench.ping(150.0, Signal::Success, None);
    bench.ping(178.0, Signal::Failure("exit status 3".into()), None);
    bench.tick(201.0);
    assert_eq!(bench.history(), "60 succeeded, 120 failed, 150 succeeded, 180 failed");
    assert_eq!(bench.incidents(), "failing, recovered, failing");
    assert!(bench.cursor().run.is_none() && bench.cursor().pending.entries == 0);
}

#[test]
fn a_start_must_be_followed_by_its_end_within_the_grace() {
    let mut bench = monitor();
    bench.ping(60.0, Signal::Start, Some("a"));
    bench.ping(65.0, Signal::Start, Some("b"));
    bench.ping(70.0, Signal::Success, Some("a"));
    assert_eq!(
        (bench.history(), bench.cursor().wake(&bench.job().1)),
        ("60 succeeded, 65 running".into(), Some(at(85.0)))
    );
    bench.tick(85.0);
    let rows = bench.rows();
    assert_eq!(rows[0].attempts[0].ended, Some(at(70.0)));
    assert_eq!((rows[1].status, rows[1].attempts[0].outcome), (Status::Failed, Outcome::Timeout));
}

#[test]
fn a_monitor_that_nobody_watched_fails_its_latest_slot_and_runs_nothing() {
    let mut bench = monitor();
    bench.tick(595.0);
    assert_eq!((bench.history(), bench.incidents()), ("60-480 no-ping, 540 failed".into(), "failing".into()));
    assert!(bench.rows()[1].attempts[0].error.as_ref().unwrap().contains("no host was there at the deadline"));
    assert_eq!(bench.enqueue(596.0, "key", 596.0), Err(Refusal::Monitor));
}

#[test]
fn a_monitor_that_only_ever_starts_fails_after_its_grace() {
    let mut bench = Bench::new(Policy { grace: Some(secs(25)), ..every("10s") });
    for seconds in [10.0, 20.0, 30.0] {
        bench.ping(seconds, Signal::Start, None);
    }
    bench.tick(35.0);

    assert_eq!(bench.history(), "10 cancelled, 20 cancelled, 30 failed");
}

#[test]
fn every_counts_from_the_last_ping() {
    let mut bench = alerting(Policy { grace: Some(secs(20)), ..every("20s") });
    for second in 1..=479 {
        if second % 22 == 0 && second <= 440 {
            bench.ping(second.into(), Signal::Success, None);
        }
        bench.tick(second.into());
    }
    assert!(bench.rows().iter().all(|row| row.status == Status::Succeeded) && bench.alerts().is_empty());
    [480.0, 500.0].into_iter().for_each(|seconds| bench.tick(seconds));
    bench.ping(505.0, Signal::Success, None);
    assert!(bench.history().ends_with("440 succeeded, 460 failed, 480 failed, 505 succeeded"), "{}", bench.history());
    assert_eq!(bench.incidents(), "failing, recovered");
}

#[test]
fn slots_between_two_pings_within_the_grace_are_not_blamed_on_hosts() {
    let mut bench = alerting(each_minute(3_600));
    [61.0, 301.0].into_iter().for_each(|seconds| bench.ping(seconds, Signal::Success, None));
    assert_eq!(bench.history(), "60 succeeded, 120-240 no-ping, 300 succeeded");
    assert_eq!(bench.incidents(), "");
}

#[test]
fn a_paused_monitor_is_silent() {
    let mut bench = monitor();
    bench.ping(60.0, Signal::Start, None);
    bench.brake(65.0, Brake::Pause);
    [80.0, 140.0].into_iter().for_each(|seconds| bench.tick(seconds));
    bench.ping(150.0, Signal::Failure("exit status 3".into()), None);
    bench.brake(170.0, Brake::Resume);
    assert_eq!(bench.incidents(), "");
    bench.tick(200.0);
    assert_eq!(bench.incidents(), "failing");
}

#[test]
fn a_monitor_that_becomes_an_ordinary_job_does_not_run_for_each_ping_that_it_awaited() {
    let mut bench = Bench::new(Policy { grace: Some(secs(3_600)), ..every("1m") });
    bench.revise(330.0, every("1m"));
    bench.tick(360.0);
    assert_eq!(bench.history(), "60-300 missed, 360 running");
}
