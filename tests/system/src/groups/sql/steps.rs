//! Exactly-once steps and their markers.

use tokio::time::timeout;
use wasmcron_sql::Pools;
use wasmcron_test_kit::limit;

use super::{Attempt, Database, assert_says};
use crate::harness::MILLISECOND;

super::on!([postgres, mysql, sqlite]:
    a_step_commits_once_in_a_run,
    a_rival_waits_to_see_whether_the_step_commits,
    only_expired_markers_of_other_runs_are_pruned,
);
super::on!([postgres]: a_user_that_may_not_create_the_table_is_told_what_to_run);

async fn a_step_commits_once_in_a_run(db: &mut Database) {
    let mut first = Attempt::new(db);
    assert!(first.once("charge").await);
    assert_says(&first.session.once(&db.url, "charge").await.unwrap_err().to_string(), "is open already");
    first.rollback().await;
    // A collation would take these for one name.
    for (step, id) in ["charge", "Charge", "charge ", "chargé"].into_iter().zip(1..) {
        assert!(first.once(step).await, "{step:?}");
        first.note(id).await;
        first.commit().await.unwrap();
    }
    assert!(!first.once("charge").await);
    assert!(!Attempt::new(db).once("chargé").await);
    assert!(Attempt::of_run(&Pools::default(), &db.url, "run-2").once("charge").await);
    assert_eq!(db.notes(), "1 2 3 4");
    for name in ["", "a\nb", &"x".repeat(limit("a step's name") + 1)] {
        assert_says(&first.session.once(&db.url, name).await.unwrap_err().to_string(), "1 to 256 bytes");
    }
}

async fn a_rival_waits_to_see_whether_the_step_commits(db: &mut Database) {
    for (step, commits) in [("kept", true), ("undone", false)] {
        let (mut first, mut rival) = (Attempt::new(db), Attempt::new(db));
        assert!(first.once(step).await);
        let mut asking = Box::pin(rival.once(step));
        timeout(MILLISECOND * 500, &mut asking).await.unwrap_err();
        if commits {
            first.commit().await.unwrap()
        } else {
            drop(first)
        }
        assert_eq!(asking.await, !commits);
    }
}

async fn only_expired_markers_of_other_runs_are_pruned(db: &mut Database) {
    let mut first = Attempt::new(db);
    assert!(first.once("recent").await);
    first.commit().await.unwrap();
    let soon = db.pick("now() + interval '89 days'", "now() + INTERVAL 89 DAY", "datetime('now', '89 days')");
    assert_eq!(db.ask(&format!("SELECT step FROM wasmcron_steps WHERE keep_until > {soon}")), "recent");

    let marker = |run: &str, step: u32| format!("('{run}', '{step}', 'job', '2001-01-01 00:00:00')");
    let expired: Vec<_> = (0..250).map(|step| marker("old", step)).chain([marker("run-2", 0)]).collect();
    db.ask(&format!("INSERT INTO wasmcron_steps (run, step, job, keep_until) VALUES {}", expired.join(", ")));
    for left in ["old|50\nrun-1|1\nrun-2|1", "run-1|1\nrun-2|1"] {
        assert!(!Attempt::of_run(&Pools::default(), &db.url, "run-2").once("0").await);
        assert_eq!(db.ask("SELECT run, count(*) FROM wasmcron_steps GROUP BY run ORDER BY run"), left);
    }
}

async fn a_user_that_may_not_create_the_table_is_told_what_to_run(db: &mut Database) {
    let cluster = db.cluster.as_ref().unwrap();
    cluster.ask("CREATE USER clerk");
    let mut attempt =
        Attempt::of_run(&Pools::default(), &format!("postgres://clerk@{}/postgres", cluster.address()), "run-1");
    let refusal = attempt.session.once(&attempt.url, "charge").await.unwrap_err().to_string();
    assert_says(&refusal, "permission denied");

    let create = &refusal[refusal.find("CREATE TABLE").unwrap()..];
    cluster
        .ask(&format!("SET search_path = public; {create}; GRANT SELECT, INSERT, DELETE ON wasmcron_steps TO clerk"));
    assert!(attempt.once("charge").await);
    attempt.commit().await.unwrap();
}
