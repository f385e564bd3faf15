//! Results of any length, read in pieces.

use std::time::Duration;

use tokio::time::{sleep, timeout};
use wasmcron_sql::Pools;
use wasmcron_sql::Value::{self, Integer};
use wasmcron_test_kit::limit;

use super::{Attempt, Database, assert_says};

super::on!([postgres, mysql, sqlite]:
    a_long_result_comes_whole_and_in_order,
    an_endless_result_is_read_until_it_is_closed,
    other_statements_run_beside_a_cursor,
    a_table_is_altered_while_it_is_read,
    a_statement_that_is_dropped_takes_its_transaction_along,
);
super::on!([postgres, sqlite]: a_write_lands_though_its_rows_are_not_read, a_row_is_bounded);
super::on!([postgres, mysql]: a_slow_reader_keeps_its_result);
super::on!([sqlite]: open_cursors_are_bounded);

/// Rows of 10 kB: three times what is read ahead.
fn long(db: &Database) -> (String, i64) {
    let count = 3 * limit("rows that an attempt's cursors read ahead") / 10_000;
    (db.numbered(count as u64, &db.filler(10_000)), count as i64)
}

/// Reads to the end. Returns how many rows there were, having checked their numbers.
async fn finish(attempt: &mut Attempt, (mut values, cursor): (Vec<Value>, Option<u32>)) -> i64 {
    let mut count = 0;
    while !values.is_empty() {
        assert!(values.len() <= 20_000, "a piece of {} values", values.len());
        for row in values.chunks(2) {
            count += 1;
            assert_eq!(row[0], Integer(count));
        }
        values = attempt.session.fetch(cursor.unwrap()).await.unwrap();
    }
    count
}

async fn a_long_result_comes_whole_and_in_order(db: &mut Database) {
    let mut attempt = Attempt::new(db);
    let count = limit("rows in a result of `query`") as u64 + 1;
    let opened = attempt.open(&db.numbered(count, &db.filler(400)), &[]).await.unwrap();
    let cursor = opened.1.unwrap();
    assert_eq!(finish(&mut attempt, opened).await, count as i64);
    assert_says(&attempt.session.fetch(cursor).await.unwrap_err().to_string(), "closed");

    assert_eq!(attempt.open("SELECT 7", &[]).await.unwrap(), (vec![Integer(7)], None));
    assert_eq!(attempt.open("SELECT * FROM notes", &[]).await.unwrap(), (vec![], None));
}

async fn an_endless_result_is_read_until_it_is_closed(db: &mut Database) {
    let mut attempt = Attempt::new(db);
    let (_, cursor) = attempt.open(&db.numbered(1 << 50, &db.filler(10_000)), &[]).await.unwrap();
    for _ in 0..100 {
        assert!(!attempt.session.fetch(cursor.unwrap()).await.unwrap().is_empty());
    }

    attempt.session.close_cursor(cursor.unwrap());

    attempt.note(1).await;
    let postgres = "SELECT count(*) FROM pg_stat_activity WHERE query LIKE '%generate' || '_series%'";
    let mysql = "SELECT count(*) FROM information_schema.processlist WHERE db = database() AND info LIKE '%seq' '_1%'";
    if let Some(running) = db.pick(Some(postgres), Some(mysql), None) {
        crate::harness::wait_until("the statement to stop", || db.ask(running) == "0");
    }
}

async fn other_statements_run_beside_a_cursor(db: &mut Database) {
    let mut attempt = Attempt::new(db);
    attempt.note(0).await;
    let (long, count) = long(db);
    // It reads the table that is written meanwhile.
    let long = format!("SELECT i, cell FROM notes CROSS JOIN ({long}) AS numbered WHERE id = 0");

    let outer = attempt.open(&long, &[]).await.unwrap();
    attempt.note(1).await;
    let inner = attempt.open(&long, &[]).await.unwrap();
    attempt.begin().await;
    let within = attempt.open(&long, &[]).await.unwrap();
    attempt.note(2).await;
    attempt.commit().await.unwrap();

    assert_eq!(db.notes(), "0 1 2");
    for opened in [inner, within, outer] {
        assert_eq!(finish(&mut attempt, opened).await, count);
    }
}

async fn a_table_is_altered_while_it_is_read(db: &mut Database) {
    let mut attempt = Attempt::new(db);
    attempt.note(0).await;
    let (long, count) = long(db);
    let long = format!("SELECT i, cell FROM notes CROSS JOIN ({long}) AS numbered WHERE id = 0");
    let opened = attempt.open(&long, &[]).await.unwrap();

    let altered = timeout(Duration::from_secs(60), attempt.run("ALTER TABLE notes ADD extra integer", &[])).await;

    altered.expect("ALTER does not wait for the cursor").unwrap();
    assert_eq!(db.ask("SELECT count(extra) FROM notes"), "0");
    assert_eq!(finish(&mut attempt, opened).await, count);
}

async fn a_statement_that_is_dropped_takes_its_transaction_along(db: &mut Database) {
    let mut attempt = Attempt::new(db);
    attempt.begin().await;
    attempt.note(1).await;

    assert!(timeout(Duration::from_millis(300), attempt.open(db.endless(), &[])).await.is_err());

    db.assert_rolled_back(1);
    db.wait_for_endless(0);
    assert_says(&attempt.refusal("SELECT 1").await, "was rolled back");
    assert_says(&attempt.commit().await.unwrap_err(), "was rolled back");
}

async fn a_write_lands_though_its_rows_are_not_read(db: &mut Database) {
    let mut attempt = Attempt::new(db);
    let (long, count) = long(db);

    let (_, cursor) = attempt.open(&format!("INSERT INTO notes {long} RETURNING *"), &[]).await.unwrap();
    attempt.session.close_cursor(cursor.unwrap());

    assert_eq!(db.ask("SELECT count(*) FROM notes"), count.to_string());
}

async fn a_row_is_bounded(db: &mut Database) {
    let mut attempt = Attempt::new(db);
    let row = |bytes| format!("SELECT {}", db.filler(bytes));
    assert_eq!(attempt.open(&row(limit("a row") - 100), &[]).await.unwrap().0.len(), 1);
    assert_says(&attempt.open(&row(limit("a row")), &[]).await.map(drop).unwrap_err(), "a row has more than 32MiB");
}

async fn a_slow_reader_keeps_its_result(db: &mut Database) {
    let lease = Duration::from_secs(1);
    let mut attempt = Attempt::of_run(&Pools::new(lease), &db.url, "run-1");
    let (long, count) = long(db);
    let opened = attempt.open(&long, &[]).await.unwrap();

    sleep(lease * 4).await;

    assert_eq!(finish(&mut attempt, opened).await, count);
}

async fn open_cursors_are_bounded(db: &mut Database) {
    let mut attempt = Attempt::new(db);
    let two_pieces = db.numbered(2, &db.filler(300_000));
    let mut last = None;
    for _ in 0..limit("an attempt's open cursors") {
        last = attempt.open(&two_pieces, &[]).await.unwrap().1;
    }
    assert_says(&attempt.open(&two_pieces, &[]).await.map(drop).unwrap_err(), "close one first");
    attempt.session.close_cursor(last.unwrap());
    let opened = attempt.open(&two_pieces, &[]).await.unwrap();
    assert_eq!(finish(&mut attempt, opened).await, 2);
}
