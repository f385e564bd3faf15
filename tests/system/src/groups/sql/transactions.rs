//! Transactions, and what becomes of connections.

use std::time::Duration;

use tokio::time::timeout;
use wasmcron_sql::Pools;
use wasmcron_sql::Value::{Integer, Text};
use wasmcron_test_kit::limit;

use super::{Attempt, Database, assert_says};
use crate::harness::{MILLISECOND, now, wait_till};

super::on!([postgres, mysql, sqlite]:
    only_a_commit_lands,
    an_error_spoils_a_transaction_unless_a_savepoint_mends_it,
    a_dropped_attempt_stops_its_statement_and_rolls_back,
    nothing_lands_once_the_lease_is_lost,
    no_attempt_sees_what_another_left_in_its_session,
);
super::on!([postgres, mysql]: one_job_leaves_connections_for_the_others);
super::on!([postgres]: further_connections_and_the_pool_are_bounded, a_connection_is_reused_and_replaced_after_a_restart);
super::on!([mysql]: a_procedure_that_commits_is_noticed);

async fn only_a_commit_lands(db: &mut Database) {
    let mut attempt = Attempt::new(db);
    attempt.note(1).await;
    attempt.begin().await;
    attempt.note(2).await;
    assert_eq!(attempt.values("SELECT max(id) FROM notes").await, [Integer(2)]);
    assert_eq!(db.notes(), "1");
    attempt.commit().await.unwrap();

    attempt.begin().await;
    attempt.note(3).await;
    attempt.rollback().await;
    attempt.note(4).await;
    assert_eq!(db.notes(), "1 2 4");
    assert_says(&attempt.session.commit(1).await.unwrap_err().to_string(), "the transaction is over");
}

async fn an_error_spoils_a_transaction_unless_a_savepoint_mends_it(db: &mut Database) {
    let (mut attempt, twice) = (Attempt::new(db), "INSERT INTO notes (id) VALUES (1)");
    attempt.begin().await;
    attempt.note(1).await;
    assert_says(&attempt.refusal(twice).await, db.pick("SQLSTATE 23505", "error 1062", "UNIQUE"));
    assert_says(&attempt.refusal("SELECT 1").await, "can only be rolled back");
    assert_says(&attempt.commit().await.unwrap_err(), "was rolled back");
    assert_eq!(db.notes(), "");

    attempt.begin().await;
    attempt.note(1).await;
    attempt.values("SAVEPOINT before_it").await;
    attempt.refusal(twice).await;
    attempt.values("ROLLBACK TO SAVEPOINT before_it").await;
    attempt.note(2).await;
    attempt.commit().await.unwrap();
    assert_eq!(db.notes(), "1 2");
}

async fn a_dropped_attempt_stops_its_statement_and_rolls_back(db: &mut Database) {
    // No timeout of the server's comes to the rescue.
    let mut attempt = Attempt::of_run(&Pools::new(Duration::from_secs(3600)), &db.url, "run-1");
    attempt.begin().await;
    attempt.note(1).await;
    let mut call = Box::pin(attempt.run(db.endless(), &[]));
    timeout(MILLISECOND * 500, &mut call).await.unwrap_err();
    db.wait_for_endless(1);
    drop(call);
    drop(attempt);
    db.wait_for_endless(0);
    db.assert_rolled_back(1);
}

async fn nothing_lands_once_the_lease_is_lost(db: &mut Database) {
    let mut attempt = Attempt::new(db);
    attempt.begin().await;
    attempt.note(1).await;
    attempt.lose_lease();
    assert_says(&attempt.commit().await.unwrap_err(), "lost its lease");
    assert_says(&attempt.refusal("INSERT INTO notes (id) VALUES (2)").await, "lost its lease");
    db.assert_rolled_back(1);
    assert_eq!(db.notes(), "");
}

async fn no_attempt_sees_what_another_left_in_its_session(db: &mut Database) {
    let pools = Pools::default();
    let mut first = Attempt::of_run(&pools, &db.url, "run-1");
    first.begin().await;
    first.values("CREATE TEMPORARY TABLE scratch (id int)").await;
    first.commit().await.unwrap();
    assert_says(&Attempt::of_run(&pools, &db.url, "run-2").refusal("SELECT * FROM scratch").await, "scratch");
}

async fn further_connections_and_the_pool_are_bounded(db: &mut Database) {
    let (pools, mut holders) = (Pools::default(), Vec::new());
    let further = limit("further connections among those attempts");
    for _ in 0..=further {
        holders.push(Attempt::of_run(&pools, &db.url, "run-1"));
        holders.last_mut().unwrap().begin().await;
    }
    for holder in &mut holders[1..] {
        holder.session.begin(&db.url).await.unwrap();
    }
    timeout(MILLISECOND * 500, holders[0].session.begin(&db.url)).await.unwrap_err();

    for job in 2 * further + 1..limit("a host's connections to one URL") {
        holders.push(Attempt::of_job(&pools, &db.url, &format!("job-{job}"), &format!("run-{job}")));
        holders.last_mut().unwrap().begin().await;
    }
    let mut last = Attempt::of_job(&pools, &db.url, "last", "run-0");
    let mut waiting = Box::pin(last.note(1));
    timeout(MILLISECOND * 500, &mut waiting).await.unwrap_err();
    holders.pop();
    waiting.await;
}

async fn one_job_leaves_connections_for_the_others(db: &mut Database) {
    let (pools, mut holders) = (Pools::default(), Vec::new());
    for _ in 0..limit("attempts of one job that hold one") {
        holders.push(Attempt::of_run(&pools, &db.url, "run-1"));
        holders.last_mut().unwrap().begin().await;
    }
    let mut ninth = Attempt::of_run(&pools, &db.url, "run-1");
    let mut waiting = Box::pin(ninth.note(1));
    timeout(MILLISECOND * 500, &mut waiting).await.unwrap_err();

    Attempt::of_job(&pools, &db.url, "other", "run-2").note(2).await;
    // A holder's second connection does not queue behind those that wait for its first.
    holders[0].session.begin(&db.url).await.unwrap();
    assert_eq!(db.notes(), "2");
    holders.pop();
    waiting.await;
    assert_eq!(db.notes(), "1 2");
}

async fn a_connection_is_reused_and_replaced_after_a_restart(db: &mut Database) {
    let (pools, url) = (Pools::default(), db.url.clone());
    let process = async || Attempt::of_run(&pools, &url, "run-1").values("SELECT pg_backend_pid()").await;
    let before = process().await;
    assert_eq!(process().await, before);
    assert_eq!(Attempt::of_run(&pools, &url, "run-1").values("SHOW timezone").await, [Text("UTC".into())]);

    db.cluster.as_mut().unwrap().restart();
    // One that was used a moment ago is lent untried.
    wait_till(now() + MILLISECOND * 500);
    assert_ne!(process().await, before);
}

async fn a_procedure_that_commits_is_noticed(db: &mut Database) {
    db.ask("CREATE PROCEDURE hasty() COMMIT");
    let mut attempt = Attempt::new(db);
    attempt.begin().await;
    attempt.note(1).await;
    attempt.values("CALL hasty()").await;
    attempt.note(2).await;
    assert_says(&attempt.commit().await.unwrap_err(), "part of it may have committed");
    db.assert_rolled_back(2);
}
