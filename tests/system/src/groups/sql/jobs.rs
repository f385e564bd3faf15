//! Jobs that are only SQL.

use super::Database;
use crate::harness::Fleet;
use crate::stores::sqlite::Sqlite;

super::on!([postgres, mysql, sqlite]: its_statements_commit_together_and_once);

async fn its_statements_commit_together_and_once(db: &mut Database) {
    db.ask(&format!("CREATE TABLE slots (at {})", db.pick("timestamptz", "datetime(6)", "text")));
    let mut fleet = Fleet::new::<Sqlite>();
    fleet.set_env("WASMCRON_SECRET_DB_URL", &db.url);
    let statement = "INSERT INTO slots VALUES (:slot); -- why; not\nINSERT INTO notes VALUES (1, :input);";
    fleet
        .jobs
        .put("job.toml", format!("allow.sql.main = 'db_url'\n[sql]\ndatabase = 'main'\nstatement = {statement:?}"));
    fleet.start(&["a"]);
    let run = |options: &[&str], count| {
        fleet.cli.trigger("job", options);
        fleet.cli.wait_for_ends("job", count).pop().unwrap()
    };

    let first = ["--at", "2020-01-04T09:00:00Z", "--input", "it's; :slot", "--key", "k"];
    assert_eq!(run(&first, 1).result.as_deref(), Some("2 rows"));
    assert_eq!(db.ask("SELECT note FROM notes"), "it's; :slot");
    let seconds = db.pick("extract(epoch FROM at)::bigint", "timestampdiff(second, '1970-01-01', at)", "unixepoch(at)");
    assert_eq!(db.ask(&format!("SELECT {seconds} FROM slots")), "1578128400");

    assert!(run(&[], 2).last_error().contains("statement 2"));
    assert_eq!(db.ask("SELECT count(*) FROM slots"), "1");

    // A store that has forgotten a slot gives its run the same id again.
    let yearly = "schedule = '@yearly'\nallow.sql.main = 'db_url'\n\
                  [sql]\ndatabase = 'main'\nstatement = 'INSERT INTO slots VALUES (:slot)'";
    for result in ["1 row", "an earlier attempt has committed"] {
        let mut forgetful = Fleet::new::<Sqlite>();
        forgetful.cli.namespace.clone_from(&fleet.cli.namespace);
        forgetful.set_env("WASMCRON_SECRET_DB_URL", &db.url);
        forgetful.jobs.put("yearly.toml", yearly);
        forgetful.start(&["a"]);
        forgetful.cli.wait_for_job("yearly", |_| true);
        forgetful.cli.text(&["backfill", "yearly", "--from", "2020-12-01T00:00:00Z", "--to", "2021-02-01T00:00:00Z"]);
        assert_eq!(forgetful.cli.wait_for_end("yearly").result.as_deref(), Some(result));
        assert_eq!(db.ask("SELECT count(*) FROM slots"), "2");
    }
}
