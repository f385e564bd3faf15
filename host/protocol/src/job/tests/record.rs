//! What the job's record keeps, and how much of it a run rewrites.

use wasmcron_model::{Outcome, Status};

use super::{Bench, NAMESPACE, at, candidates, every};
use crate::Draft;
use crate::job::Claimant;
use crate::stored::JobRecord;

#[test]
fn an_ordinary_run_rewrites_only_a_short_first_line() {
    let mut bench = Bench::new(every("1s"));
    let lines = |bench: &Bench| {
        let (first, second) = bench.store.get(&JobRecord::id("job")).unwrap().lines();
        (first.len(), second.to_vec())
    };
    let (_, settings) = lines(&bench);
    for second in [1.0, 2.0, 3.0] {
        bench.tick(second);
        let running = lines(&bench);
        bench.end(second + 0.01, Outcome::Succeeded);
        for (length, rest) in [running, lines(&bench)] {
            assert!(length < 128, "{length} bytes");
            assert_eq!(rest, settings);
        }
    }
}

#[test]
fn a_write_says_whether_the_second_line_changed() {
    let mut bench = Bench::new(every("1s"));
    let (job, version) = (bench.job(), bench.store.get(&JobRecord::id("job")).unwrap().version);
    let mut first_line_only = |change: fn(&mut Draft)| {
        let mut draft = Draft::new(NAMESPACE, &job, at(1.0));
        change(&mut draft);
        draft.propose(Some(version), &mut bench.tokens).write.first_line_only
    };
    assert!(first_line_only(|draft| {
        let fleet = candidates(["a"]);
        draft.account();
        draft.claim(Claimant { host: &fleet[0].host, room: 1, fleet: &|| Some(fleet.clone()) });
    }));
    assert!(!first_line_only(|draft| draft.pause()));
}

#[test]
fn the_last_sixteen_endings_are_kept_oldest_first() {
    let mut job = Bench::new(every("1s")).job();
    assert_eq!(job.recent().count(), 0);
    let endings: Vec<_> = [Status::Succeeded, Status::Failed, Status::Cancelled].into_iter().cycle().take(20).collect();
    for (count, status) in (1_usize..).zip(&endings) {
        job.note_end(*status, at(1.0));
        assert_eq!(job.recent().collect::<Vec<_>>(), endings[count.saturating_sub(16)..count]);
    }
}
