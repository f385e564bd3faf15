//! Shards, placement, flow control, dependencies, and runs that handlers ask for.

use wasmcron_model::{Kind, Outcome, Reason, Status, Version};

use super::{Bench, at, candidates, every, secs};
use crate::job::placement::share_out;
use crate::job::{Backfill, Claimant, Refusal, Transaction};
use crate::stored::{Ending, INPUT, Pauses, RunRecord};
use crate::{Overlap, Policy, Rate, Route, Shards};

fn success(result: &str) -> Ending {
    Ending { result: Some(result.to_owned()), ..Ending::new(Outcome::Succeeded, None) }
}

fn host_of(record: &RunRecord) -> String {
    record.run.holder.as_ref().or(record.invitation.as_ref().map(|invited| &invited.host)).unwrap().name().to_owned()
}

impl Bench {
    fn end_shard(&mut self, seconds: f64, shard: u32, ending: Ending) {
        let record = self.detached().into_iter().find(|record| record.run.row.shard == shard).unwrap();
        self.end_detached(seconds, record, ending);
    }

    fn withdraw(&mut self, seconds: f64, key: &str) {
        let job = self.job().1;
        self.ask(seconds, async |client| client.withdraw(&job, key, Some(key.into()), at(seconds)).await).unwrap();
    }

    fn input(&self) -> String {
        String::from_utf8(self.store.attachments(&self.rows()[0].id, INPUT, None).remove(0).body).unwrap()
    }
}

#[test]
fn shards_spread_evenly_and_few_move_when_a_host_joins() {
    for job in ["a", "report", "nightly-batch"] {
        let [ten, eleven] = [10, 11].map(|hosts| share_out(job, 1_024, &candidates(0..hosts)));
        for host in 0..10 {
            assert!((102..=103).contains(&ten.iter().filter(|owner| **owner == host).count()));
        }
        // The newcomer's own share is 93.
        let moved = ten.iter().zip(&eleven).filter(|(before, after)| before != after).count();
        assert!((93..140).contains(&moved), "{moved} shards of {job} moved");
    }
}

#[test]
fn only_the_lost_shard_resumes_and_it_keeps_its_parameter() {
    let mut bench = Bench::new(Policy { shards: Shards::List(vec!["eu".into(), "us".into()]), ..every("1m") });
    bench.fleet = candidates(["a", "b"]);
    bench.tick(60.0);
    let theirs = bench.detached().into_iter().find(|record| host_of(record) == "b").unwrap();
    bench.end_detached(70.0, theirs.clone(), Ending::new(Outcome::LeaseLost, None));

    for row in bench.rows() {
        let last = row.attempts.last().unwrap();
        assert_eq!((last.host.as_str(), last.shards), ("a", 2));
        assert_eq!(last.parameter.as_deref(), Some(["eu", "us"][row.shard as usize]));
        assert_eq!(last.number, if row.shard == theirs.run.row.shard { 2 } else { 1 });
    }
}

#[test]
fn old_and_new_shards_never_work_at_once_even_where_overlap_is_allowed() {
    let policy = |count| Policy { shards: Shards::Count(count), overlap: Overlap::Allow, ..every("1m") };
    let mut bench = Bench::new(policy(2));
    bench.tick(60.0);
    bench.revise(61.0, policy(3));
    bench.tick(120.0);
    bench.end_shard(121.0, 0, success(""));
    assert_eq!(bench.history(), "60 succeeded, 60 running, 120 waiting");
    bench.end_shard(122.0, 1, success(""));
    assert_eq!(bench.history(), "60 succeeded, 60 succeeded, 120 running, 120 running, 120 running");
}

#[test]
fn a_broadcast_fails_with_its_host_instead_of_moving() {
    let mut bench = Bench::new(Policy { shards: Shards::Broadcast, ..every("1m") });
    bench.fleet = candidates(["a", "b", "c"]);
    bench.tick(60.0);
    assert_eq!(bench.detached().iter().map(host_of).collect::<Vec<_>>(), ["a", "b", "c"]);
    bench.fleet.truncate(1);
    bench.end_shard(70.0, 1, Ending::new(Outcome::LeaseLost, None));
    bench.end_shard(70.0, 2, Ending::UNSTARTED);
    assert_eq!(bench.history(), "60 running, 60 failed, 60 failed");
    assert!(bench.rows()[2].attempts[0].error.as_ref().unwrap().contains("host c is gone"));
}

#[test]
fn each_route_picks_its_hosts() {
    let hosts = |route| {
        let mut bench = Bench::new(Policy { route, overlap: Overlap::Allow, ..every("1s") });
        bench.fleet = candidates(["a", "b", "c"]);
        (bench.fleet[0].load, bench.fleet[1].load, bench.fleet[2].load) = (5, 4, 0);
        (1..=4).for_each(|second| bench.tick(second.into()));
        let inline = bench.cursor().run.map(|run| (run.row.slot, "a".to_owned()));
        let mut runs: Vec<_> = bench.detached().iter().map(|record| (record.run.row.slot, host_of(record))).collect();
        runs.extend(inline);
        runs.sort();
        runs.into_iter().map(|(_, host)| host).collect::<String>()
    };
    assert_eq!(hosts(Route::Spread), "aaaa");
    assert_eq!(hosts(Route::RoundRobin), "abca");
    assert_eq!(hosts(Route::LeastBusy), "cccc");
    assert!(["aaaa", "bbbb", "cccc"].contains(&hosts(Route::Sticky).as_str()));
}

#[test]
fn concurrency_holds_shards_back() {
    let mut bench = Bench::new(Policy { shards: Shards::Count(3), concurrency: Some(2), ..every("1m") });
    bench.tick(60.0);
    assert_eq!((bench.detached().len(), bench.cursor().admitted.entries), (2, 1));
    bench.end_detached(61.0, bench.detached().remove(0), success(""));
    assert_eq!((bench.detached().len(), bench.cursor().admitted.entries), (2, 0));
}

#[test]
fn no_period_holds_more_starts_than_the_rate() {
    for starts in [4, 100] {
        let rate = Some(Rate { starts, per: secs(1) });
        let mut bench = Bench::new(Policy { rate, overlap: Overlap::Allow, ..Policy::default() });
        for key in 0..starts * 3 {
            bench.enqueue(0.0, &key.to_string(), 0.0).unwrap();
        }
        (0..350).for_each(|step| bench.tick(f64::from(step) / 100.0));
        let mut started: Vec<_> = bench.rows().iter().map(|row| row.attempts[0].started).collect();
        started.sort();
        assert!(started.windows(starts as usize + 1).all(|window| window[starts as usize].since(window[0]) >= secs(1)));
    }
}

#[test]
fn a_run_with_more_to_do_goes_on_at_once() {
    let mut bench = Bench::new(every("1m"));
    bench.tick(60.0);
    bench.end_with(61.0, Ending { more: true, ..success("first") });
    bench.tick(61.0);
    assert_eq!((bench.history().as_str(), bench.cursor().run.unwrap().steps), ("60 running", 1));
    bench.end_with(62.0, success("last"));
    assert_eq!((bench.history().as_str(), bench.rows()[0].result.as_deref()), ("60 succeeded", Some("last")));
}

#[test]
fn a_dependent_waits_for_every_shard_and_follows_a_retry() {
    let mut bench = Bench::new(every("1m"));
    bench.add("sharded", Policy { shards: Shards::Count(2), ..every("1m") });
    bench.add("child", Policy { after: vec!["job".into(), "sharded".into()], ..Policy::default() });
    bench.add("grandchild", Policy { after: vec!["child".into()], ..Policy::default() });
    let settle = |bench: &mut Bench, seconds| {
        ["child", "grandchild"].map(|name| {
            bench.on(name).tick(seconds);
            bench.history()
        })
    };

    bench.on("job").tick(60.0);
    bench.end_with(61.0, success("one"));
    bench.on("sharded").tick(60.0);
    bench.end_shard(61.0, 1, success("right"));
    assert_eq!(settle(&mut bench, 62.0), ["", ""]);
    bench.on("sharded").end_shard(63.0, 0, Ending::new(Outcome::Failed, None));
    assert_eq!(settle(&mut bench, 64.0), ["60 upstream", "60 upstream"]);

    let failed = bench.on("sharded").rows().remove(0);
    bench.retry(65.0, &failed).unwrap();
    bench.tick(65.0);
    bench.end_shard(66.0, 0, success("left"));
    assert_eq!(settle(&mut bench, 67.0), ["60 running", "60 upstream"]);
    assert_eq!(bench.on("child").input(), r#"{"job":"one","sharded":["left","right"]}"#);
    bench.end(68.0, Outcome::Succeeded);
    assert_eq!(settle(&mut bench, 69.0), ["60 succeeded", "60 running"]);
}

#[test]
fn slots_that_were_skipped_upstream_are_skipped_downstream() {
    let mut bench = Bench::new(every("1m"));
    bench.add("child", Policy { after: vec!["job".into()], ..Policy::default() });
    bench.on("job").tick(300.0);
    bench.on("child").tick(300.0);
    assert_eq!(bench.history(), "60-240 upstream");
}

#[test]
fn a_key_is_one_run_and_cancels_it_in_either_order() {
    let mut bench = Bench::new(Policy::default());
    let ids = [100.0, 101.0].map(|due| bench.enqueue(1.0, "twice", due).unwrap().id);
    bench.enqueue(3.0, "later", 200.0).unwrap();
    bench.tick(4.0);
    assert_eq!([bench.enqueue(4.0, "twice", 102.0).unwrap().id, ids[0].clone()], [ids[1].clone(), ids[1].clone()]);
    bench.withdraw(5.0, "later");
    bench.enqueue(6.0, "at once", 300.0).unwrap();
    bench.withdraw(7.0, "at once");
    bench.withdraw(8.0, "before");
    bench.enqueue(9.0, "before", 400.0).unwrap();
    bench.tick(500.0);
    assert_eq!(bench.history(), "100 running, 200 cancelled, 300 cancelled");
    assert_eq!((bench.input().as_str(), bench.cursor().pending.entries), ("input", 0));
}

fn after(jobs: &[&str]) -> Policy {
    Policy { after: jobs.iter().map(|job| job.to_string()).collect(), ..Policy::default() }
}

#[test]
fn no_slot_vanishes_downstream_when_the_jobs_upstream_miss_different_ones() {
    let mut bench = Bench::new(every("1m"));
    bench.add("other", every("1m"));
    bench.add("child", after(&["job", "other"]));
    bench.on("job").tick(180.0);
    bench.on("other").tick(300.0);
    bench.on("child").tick(300.0);
    assert!(bench.rows().iter().any(|row| row.last_slot == at(240.0) && row.reason == Some(Reason::Upstream)));
}

#[test]
fn a_slot_that_ran_does_not_run_again_when_the_job_comes_to_follow_another() {
    for before in [every("1m"), after(&["early"])] {
        let mut bench = Bench::new(every("1m"));
        bench.add("early", every("1m"));
        bench.add("child", before);
        bench.on("job").tick(60.0);
        for name in ["early", "child"] {
            bench.on(name).tick(60.0);
            bench.end(60.0, Outcome::Succeeded);
        }
        bench.revise(61.0, after(&["job"]));
        bench.on("job").end(62.0, Outcome::Succeeded);
        bench.tick(120.0);
        bench.end(121.0, Outcome::Succeeded);
        bench.on("child").tick(121.0);
        assert_eq!(bench.history(), "60 succeeded, 120 running");
    }
}

#[test]
fn slots_that_a_dependent_skipped_stay_skipped_when_it_gets_a_schedule_after_the_clock_stepped_back() {
    let mut bench = Bench::new(every("1m"));
    bench.add("child", after(&["job"]));
    bench.on("job").tick(300.0);
    bench.on("child").tick(300.0);

    bench.revise(230.0, every("1m"));
    bench.tick(240.0);
    bench.tick(300.0);

    assert_eq!(bench.history(), "60-240 upstream, 300 running");
}

#[test]
fn a_key_is_in_use_while_its_run_is_open_and_for_a_week_after() {
    let (mut bench, week) = (Bench::new(Policy::default()), 7.0 * 86_400.0);
    let first = bench.enqueue(1.0, "key", 1.0).unwrap().id;
    bench.tick(1.0);
    assert_eq!(bench.enqueue(2.0 * week, "key", 1.0).unwrap().id, first);
    bench.end(2.0 * week, Outcome::Succeeded);
    assert_eq!(bench.enqueue(3.0 * week - 1.0, "key", 1.0).unwrap().id, first);
    assert_ne!(bench.enqueue(3.0 * week, "key", 1.0).unwrap().id, first);
}

#[test]
fn a_shard_that_never_started_is_not_taken_for_its_whole_slot() {
    let mut bench = Bench::new(Policy { shards: Shards::Count(2), keep_for: secs(100), ..every("1h") });
    bench.tick(3_600.0);
    bench.end_shard(3_601.0, 1, success(""));
    bench.revise(3_602.0, Policy { history: 1, ..every("1h") });
    let mut unstarted = bench.detached().remove(0);
    unstarted.run.mark = Some(Outcome::Cancelled);
    bench.end_detached(3_603.0, unstarted, Ending::UNSTARTED);
    let cancelled = bench.rows().remove(0);
    assert_eq!((cancelled.status, cancelled.attempts.len()), (Status::Cancelled, 0));
    assert_eq!(bench.retry(3_604.0, &cancelled), Err(Refusal::UnstartedShard));

    let report = bench.write(3_605.0, |transaction| {
        transaction.cursor.rows.pruned = Some(at(3_604.0));
        transaction.backfill(at(3_600.0), at(3_600.0), vec![cancelled])
    });
    assert_eq!(report, Ok(Backfill { unknown: 1, ..Backfill::default() }));
}

/// The loser of a race would take the winner's record, which may invite it, for the one that it proposed.
#[test]
fn hosts_that_race_for_a_slot_propose_different_run_records() {
    let mut bench = Bench::new(Policy { shards: Shards::Count(2), ..every("1m") });
    let (job, cursor, pauses, fleet) = (bench.job().1, bench.cursor(), Pauses::default(), candidates(["a", "b"]));
    let [ours, theirs] = [0, 1].map(|host| {
        let mut transaction = Transaction::new(&job, &cursor, &pauses, at(60.0));
        transaction.account();
        transaction.claim(Claimant { host: &fleet[host].host, room: 10, fleet: &|| Some(fleet.clone()) });
        transaction.propose(Version(0), &mut bench.tokens).detached.iter().map(RunRecord::id).collect::<Vec<_>>()
    });
    assert!(ours.len() == 2 && ours.iter().all(|id| !theirs.contains(id)));
}

#[test]
fn each_trigger_for_one_instant_has_a_follower() {
    let mut bench = Bench::new(Policy::default());
    bench.add("child", after(&["job"]));
    for key in ["one", "two"] {
        bench.on("job").enqueue(6.0, key, 5.0).unwrap();
        bench.tick(6.0);
        bench.end_with(6.0, success(key));
        bench.on("child").tick(6.0);
        bench.end(6.0, Outcome::Succeeded);
    }

    assert_eq!(bench.history(), "5 succeeded, 5 succeeded");
}

#[test]
fn a_slot_waits_for_a_triggered_run_instead_of_replacing_it() {
    let mut bench = Bench::new(Policy { overlap: Overlap::Replace, ..every("10s") });
    bench.enqueue(5.0, "k", 5.0).unwrap();
    [5.0, 10.0, 20.0].into_iter().for_each(|seconds| bench.tick(seconds));
    assert_eq!(bench.cursor().run.unwrap().mark, None);

    bench.end(21.0, Outcome::Succeeded);
    bench.tick(21.0);
    assert_eq!(bench.history(), "5 succeeded, 10 overlap, 20 running");
}

#[test]
fn a_backfilled_slot_that_the_calendar_excepts_is_skipped_downstream() {
    let (period, slot) = ("2026-12-25".parse().unwrap(), "2026-12-25T09:00:00Z".parse().unwrap());
    let except = wasmcron_schedule::Calendar::new("UTC", &[period], &[]).unwrap();
    let mut bench = Bench::new(Policy { except, ..every("1m") });
    bench.add("child", after(&["job"]));

    assert_eq!(bench.on("job").write(1.0, |transaction| transaction.backfill(slot, slot, vec![])).unwrap().excepted, 1);
    bench.on("child").tick(2.0);

    let rows = bench.rows();
    assert_eq!((rows.len(), rows[0].slot, rows[0].reason), (1, slot, Some(wasmcron_model::Reason::Upstream)));
}

#[test]
fn a_large_result_reaches_many_dependents_over_several_writes() {
    let mut bench = Bench::new(every("10s"));
    let dependents: Vec<&str> = (0..40).map(|number| &*format!("child-{number}").leak()).collect();
    dependents.iter().for_each(|name| bench.add(name, Policy { after: vec!["job".into()], ..Policy::default() }));
    let told = |bench: &Bench| {
        dependents.iter().filter(|name| bench.store.count(Kind::Inbox, &format!("{name}/m/")) == 1).count()
    };
    bench.on("job").tick(10.0);

    let result = "x".repeat(64 << 10);
    bench.end_with(11.0, success(&result));

    assert_eq!(told(&bench), 16, "a write holds about 1 MiB");
    (0..2).for_each(|_| bench.tick(11.0));
    assert_eq!(told(&bench), 40);
    bench.on("child-39").tick(12.0);
    assert_eq!(bench.input(), format!(r#"{{"job":"{result}"}}"#));
}
