//! The conformance suite on SQLite, and what only a shared file can get wrong.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs};

use sqlx::sqlite::{SqliteConnectOptions, SqliteConnection};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, Executor};
use tempfile::TempDir;
use wasmcron_model::{HistoryQuery, Item, Kind, Poll, Record, Status};
use wasmcron_store::conformance::Site;
use wasmcron_store::conformance::samples::*;
use wasmcron_store::{Options, StoreError, open};

wasmcron_store::conformance_suite!({
    let (path, directory) = scratch();
    (format!("sqlite://{}", path.display()), directory)
});

fn scratch() -> (PathBuf, TempDir) {
    let directory = tempfile::tempdir().unwrap();
    (directory.path().join("my jobs #1 100%.db"), directory)
}

fn options(path: impl AsRef<Path>) -> Options {
    Options { namespace: "default".to_owned(), ..Site::new(&format!("sqlite://{}", path.as_ref().display())).options }
}

/// Somebody else's tool, which keeps its connection open after the script.
async fn outsider(path: &Path, script: &str) -> SqliteConnection {
    let mut connection = SqliteConnectOptions::new().filename(path).create_if_missing(true).connect().await.unwrap();
    connection.execute(AssertSqlSafe(script)).await.unwrap();
    connection
}

/// The bytes of a store that is all in its main file.
async fn image() -> Vec<u8> {
    let (path, _directory) = scratch();
    let _store = open(&options(&path)).await.unwrap();
    outsider(&path, "PRAGMA wal_checkpoint(TRUNCATE)").await;
    fs::read(&path).unwrap()
}

async fn assert_refused(path: &Path, cause: &str) {
    let Some(StoreError::Refused(line)) = open(&options(path)).await.err() else { panic!("no refusal for: {cause}") };
    assert!(line.contains(cause) && line.contains(path.to_str().unwrap()) && !line.contains('\n'), "{line}");
}

#[tokio::test]
async fn ten_processes_start_at_once_on_a_missing_file() {
    // Each child is this same test, told its name. It starts when its input closes.
    if let Ok(name) = env::var("STORE_TEST_CHILD") {
        std::io::read_to_string(std::io::stdin()).unwrap();
        let store = open(&options("./relative path.db")).await.unwrap();
        assert_eq!(store.commit(&[put(None, record(&name, 1))]).await.unwrap(), [true]);
        return;
    }
    let directory = tempfile::tempdir().unwrap();
    let spawn = |n: u32| {
        let mut child = Command::new(env::current_exe().unwrap());
        child.args(["--exact", "ten_processes_start_at_once_on_a_missing_file"]).env("STORE_TEST_CHILD", n.to_string());
        child.current_dir(&directory).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap()
    };
    let mut children: Vec<_> = (0..10).map(spawn).collect();
    children.iter_mut().for_each(|child| child.stdin = None);
    for child in children {
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    }
    let store = open(&options(directory.path().join("relative path.db"))).await.unwrap();
    assert_eq!(store.count(Kind::Job, "").await.unwrap(), 10);
}

#[tokio::test]
async fn while_the_file_is_held_reads_answer_and_writes_time_out() {
    let (path, _directory) = scratch();
    let patient = open(&options(&path)).await.unwrap();
    let holder = outsider(&path, "BEGIN EXCLUSIVE").await;

    let reader = open(&Options { create: false, ..options(&path) }).await.unwrap();
    assert_eq!(reader.poll(Poll { offset: 0, limit: 1 }).await.unwrap().due, []);
    let hasty = Options { timeout: Duration::from_millis(100), ..options(&path) };
    let Some(StoreError::Unavailable(line)) = open(&hasty).await.err() else { panic!("no timeout") };
    assert!(line.contains("no answer within 100ms") && line.contains("holds the file"), "{line}");

    let batch = [put(None, record("a", 1))];
    for _ in 0..3 {
        assert!(tokio::time::timeout(Duration::from_millis(50), patient.commit(&batch)).await.is_err());
        assert_eq!(patient.count(Kind::Job, "").await.unwrap(), 0);
    }
    holder.close().await.unwrap();
    assert_eq!(reader.commit(&[put(None, record("b", 1))]).await.unwrap(), [true]);
    assert_eq!(patient.commit(&[put(None, record("c", 1))]).await.unwrap(), [true]);
}

#[tokio::test]
async fn looking_creates_nothing() {
    let (path, directory) = scratch();
    let look = Options { create: false, ..options(&path) };
    assert!(matches!(open(&look).await.err(), Some(StoreError::Absent(_))));
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 0);

    outsider(&path, "CREATE TABLE theirs (x)").await.close().await.unwrap();
    let before = fs::read(&path).unwrap();
    assert!(matches!(open(&look).await.err(), Some(StoreError::Absent(_))));
    assert!(fs::read(&path).unwrap() == before);
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 1);
}

#[tokio::test]
async fn a_file_that_cannot_serve_gets_one_clear_line_and_stays_as_it_was() {
    let image = image().await;
    // File modes do not stop root. A write version that SQLite does not know stops everyone.
    let mut read_only = image.clone();
    read_only[18] = 3;
    for (bytes, cause) in [
        (&b"schedule = \"@daily\"\n"[..], "not a SQLite database"),
        (&image[..5000], "damaged data"),
        (&read_only, "write access"),
    ] {
        let (path, _directory) = scratch();
        fs::write(&path, bytes).unwrap();
        assert_refused(&path, cause).await;
        assert!(fs::read(&path).unwrap() == bytes);
    }
    let (path, _directory) = scratch();
    assert_refused(&path.join("below.db"), "does not exist; create it").await;
}

#[tokio::test]
async fn a_newer_format_is_refused() {
    let (path, _directory) = scratch();
    open(&options(&path)).await.unwrap();
    outsider(&path, "UPDATE wasmcron_format SET version = 3").await;
    assert_refused(&path, "has format 3").await;
    assert!(matches!(open(&Options { create: false, ..options(&path) }).await.err(), Some(StoreError::Refused(_))));
}

#[tokio::test]
async fn a_bad_path_or_namespace_is_invalid() {
    let (path, directory) = scratch();
    let paths =
        ["", ":memory:", directory.path().to_str().unwrap(), &format!("{}?mode=rwc", path.display())].map(options);
    let names =
        ["", "a b", "{a}", "é", &"a".repeat(65)].map(|name| Options { namespace: name.into(), ..options(&path) });
    for options in paths.iter().chain(&names) {
        assert!(matches!(open(options).await.err(), Some(StoreError::Invalid(_))), "{options:?}");
    }
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 0);
}

#[tokio::test]
async fn a_deleted_file_takes_no_more_writes() {
    let (path, _directory) = scratch();
    let store = open(&options(&path)).await.unwrap();
    fs::remove_file(&path).unwrap();
    let error = store.commit(&[put(None, record("a", 1))]).await.unwrap_err();
    assert!(matches!(&error, StoreError::Refused(line) if line.contains("deleted or replaced")), "{error}");
}

#[tokio::test]
async fn a_damaged_value_is_refused() {
    let (path, _directory) = scratch();
    let store = open(&options(&path)).await.unwrap();
    let items = [set(Record { due: Some(at(1)), ..record("a", 1) }), Item::History(run(1, "j", 1, Status::Failed))];
    for (table, damage) in [
        ("records", "kind = 'other'"),
        ("records", "key = CAST(x'ff' AS TEXT)"),
        ("records", "version = 1.5"),
        ("records", "holder = x'00'"),
        ("runs", "slot = 0.5"),
        ("runs", "shard = -1"),
        ("runs", "reason = 'why'"),
        ("runs", "attempts = '[{'"),
    ] {
        store.commit(&[with(delete(None, "guard"), items.clone())]).await.unwrap();
        let mut tool = outsider(&path, &format!("UPDATE wasmcron_{table} SET {damage}")).await;
        let poll = store.poll(Poll { offset: 0, limit: 9 }).await.err();
        let error = poll.or(store.history(&HistoryQuery { limit: 9, ..Default::default() }).await.err());
        assert!(matches!(&error, Some(StoreError::Refused(line)) if line.contains("damaged")), "{damage}: {error:?}");
        tool.execute("DELETE FROM wasmcron_records; DELETE FROM wasmcron_runs").await.unwrap();
    }
}

#[tokio::test]
async fn a_commit_that_fails_halfway_leaves_nothing() {
    let (path, _directory) = scratch();
    let store = open(&options(&path)).await.unwrap();
    outsider(&path, "CREATE TRIGGER fault BEFORE INSERT ON wasmcron_attachments BEGIN SELECT RAISE(ABORT, 'x'); END")
        .await;
    let write = put(None, record("a", 1));
    assert!(store.commit(&[with(write.clone(), [attach(1, "log", "")])]).await.is_err());
    assert_eq!(store.commit(&[write]).await.unwrap(), [true]);
}

#[tokio::test]
async fn the_log_shrinks_once_a_stuck_reader_is_gone() {
    let (path, _directory) = scratch();
    let store = open(&options(&path)).await.unwrap();
    let log_size = || fs::metadata(format!("{}-wal", path.display())).unwrap().len();
    let reader = outsider(&path, "BEGIN; SELECT * FROM wasmcron_format").await;
    for n in 0..10 {
        store.commit(&[put(None, Record { body: vec![1; 4 << 20], ..record(&n.to_string(), 1) })]).await.unwrap();
    }
    assert!(log_size() > 40 << 20);
    reader.close().await.unwrap();
    for n in 0..3 {
        store.commit(&[delete(Some(1), &n.to_string())]).await.unwrap();
    }
    assert!(log_size() < 20 << 20);
}
