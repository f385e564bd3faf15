//! Bounds, bad statements and bad URLs.

use std::os::unix::fs::PermissionsExt;

use wasmcron_sql::Pools;
use wasmcron_sql::Value::{Decimal, Integer};
use wasmcron_test_kit::limit;

use super::database::PASSWORD;
use super::{Attempt, Database, assert_says};
use crate::harness::free_port;

super::on!([postgres, mysql, sqlite]: a_result_is_bounded, a_bad_statement_changes_nothing);
super::on!([postgres, mysql]: open_transactions_are_bounded, a_failed_login_says_why_without_the_password);
super::on!([sqlite]: sqlite_keeps_to_its_file, a_new_sqlite_file_is_for_its_owner_alone);

async fn a_result_is_bounded(db: &mut Database) {
    let rows = |cell: &str, count: usize| format!("SELECT cell FROM ({}) AS numbered", db.numbered(count as u64, cell));
    let mebibyte = &db.filler(1 << 20);
    let mut attempt = Attempt::new(db);
    let (most, mebibytes) = (limit("rows in a result of `query`"), limit("a result of `query`") >> 20);
    assert_eq!(attempt.values(&rows("1", most)).await.len(), most);
    assert_says(&attempt.refusal(&rows("1", most + 1)).await, "more than 100000 rows");
    // Each value counts for a few bytes more than it has.
    assert_eq!(attempt.values(&rows(mebibyte, mebibytes - 1)).await.len(), mebibytes - 1);
    assert_says(&attempt.refusal(&rows(mebibyte, mebibytes)).await, "more than 32MiB");

    attempt.begin().await;
    attempt.note(1).await;
    assert_says(&attempt.refusal(&rows(mebibyte, 1_000_000)).await, "more than 32MiB");
    assert_says(&attempt.commit().await.unwrap_err(), "was rolled back");
    db.assert_rolled_back(1);
}

async fn a_bad_statement_changes_nothing(db: &mut Database) {
    let mut attempt = Attempt::new(db);
    let cases = [
        (
            "INSERT INTO notes (id) VALUES (1); DELETE FROM notes",
            db.pick("multiple commands", "syntax", "one statement"),
        ),
        ("INSERT INTO missing VALUES (1)", "missing"),
        ("begin", "use the SDK's transactions"),
        ("SET x = 1", "put both in a transaction"),
        ("-- nothing", "is empty"),
    ];
    for (statement, why) in cases {
        assert_says(&attempt.refusal(statement).await, why);
    }
    let insert = db.pick(
        "INSERT INTO notes (id) VALUES ($1)",
        "INSERT INTO notes (id) VALUES (?)",
        "INSERT INTO notes (id) VALUES (?)",
    );
    for parameters in [vec![], vec![Integer(1), Integer(2)], vec![Decimal("1,5".into())]] {
        assert_says(&attempt.run(insert, &parameters).await.unwrap_err(), "parameter");
    }
    attempt.begin().await;
    attempt.note(1).await;
    assert_says(&attempt.refusal("COMMIT").await, "use the SDK's transactions");
    let creation = attempt.run("CREATE TABLE more (id int)", &[]).await;
    assert_eq!(creation.is_err_and(|why| why.contains("would commit")), db.pick(false, true, false));
    attempt.rollback().await;
    assert_eq!(db.notes(), "");
}

async fn open_transactions_are_bounded(db: &mut Database) {
    let mut attempt = Attempt::new(db);
    for _ in 0..limit("an attempt's open transactions") {
        attempt.begin().await;
    }
    assert_says(&attempt.session.begin(&db.url).await.unwrap_err().to_string(), "may have 4 transactions open");
    attempt.rollback().await;
    attempt.begin().await;
}

pub async fn ask_at(url: &str, statement: &str) -> Result<Vec<wasmcron_sql::Value>, String> {
    Ok(Attempt::of_run(&Pools::default(), url, "run-1").run(statement, &[]).await?.values)
}

async fn a_failed_login_says_why_without_the_password(db: &mut Database) {
    let (login, _) = db.url.split_once('@').unwrap();
    let cases = [
        (db.url.replace(PASSWORD, "hunter3"), db.pick("password authentication failed", "Access denied", "")),
        (db.url.replace(PASSWORD, "hunter2/@"), "write / ? # @ as"),
        (format!("{login}@127.0.0.1:{}/db", free_port()), "refused"),
        (format!("{}?ssl_mode=require", db.url), "unknown option ssl_mode"),
        (db.url.clone() + db.pick("?sslmode=require", "?ssl-mode=required", ""), "TLS"),
    ];
    for (url, why) in cases {
        let refusal = ask_at(&url, "SELECT 1").await.unwrap_err();
        assert!(refusal.contains(why) && !refusal.contains("hunter"), "{url}: {refusal}");
    }
}

async fn sqlite_keeps_to_its_file(db: &mut Database) {
    let dir = tempfile::tempdir().unwrap();
    let (mut attempt, other) = (Attempt::new(db), dir.path().display());
    let statements = [
        format!("ATTACH '{other}/other.db' AS other"),
        format!("ATTACH '{other}/' || 'other.db' AS other"),
        format!("VACUUM INTO '{other}/other.db'"),
        format!("PRAGMA temp_store_directory = '{other}'"),
    ];
    for statement in statements {
        assert_says(&attempt.refusal(&statement).await, "may not reach other files");
    }
    assert_eq!(dir.path().read_dir().unwrap().count(), 0);
    attempt.values("VACUUM").await;
    attempt.values("PRAGMA journal_mode = wal").await;
}

async fn a_new_sqlite_file_is_for_its_owner_alone(db: &mut Database) {
    let url = db.url.replace("user.db", "new.db");
    ask_at(&url, "CREATE TABLE cards (number text)").await.unwrap();
    assert_eq!(std::fs::metadata(url.trim_start_matches("sqlite://")).unwrap().permissions().mode() & 0o777, 0o600);
}
