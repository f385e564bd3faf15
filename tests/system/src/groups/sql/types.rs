//! What goes into parameters and comes out of columns.

use wasmcron_sql::Value::{self, Boolean, Bytes, Decimal, Integer, Json, Null, Real, Text, Timestamp, Uuid};

use super::{Attempt, Database};

super::on!([postgres, mysql, sqlite]: each_type_comes_back, other_types_come_as_they_are, changed_rows_are_counted);

const UUID: &str = "0f8fad5b-d9cb-469f-a165-70867728950e";
const NINE_O_CLOCK: i64 = 1_799_053_200_000_000;

fn text(text: &str) -> Value {
    Text(text.into())
}

async fn each_type_comes_back(db: &mut Database) {
    let same = |kind, value: Value| (kind, value.clone(), value);
    let (json, uuid) = (r#"{"a": [1, "é"]}"#, Uuid(UUID.into()));
    let digits = db.pick("-12345678901234567890.12", "-12345678901234567890.12", "-1234567890.12");
    let cases = [
        same("boolean", Boolean(true)),
        same("boolean", Boolean(false)),
        same("bigint", Integer(i64::MIN)),
        same("smallint", Integer(-2)),
        same("double precision", Real(0.1)),
        same("float4", Real(0.1)),
        same("text", text("'); DROP TABLE notes; -- \\ $1 ? 🕰")),
        same("text", text("")),
        same(db.pick("bytea", "blob", "blob"), Bytes((0..=255).collect())),
        same(db.pick("bytea", "blob", "blob"), Bytes(vec![])),
        same("decimal(30, 2)", Decimal(digits.into())),
        same(db.pick("timestamptz", "timestamp(6) NULL", "timestamp"), Timestamp(NINE_O_CLOCK + 1)),
        same(db.pick("timestamp", "datetime(6)", "datetime"), Timestamp(-1)),
        same("date", text("2027-01-04")),
        // MariaDB calls these two text.
        ("uuid", uuid.clone(), db.pick(uuid.clone(), text(UUID), uuid)),
        (
            db.pick("jsonb", "json", "json"),
            Json(json.into()),
            db.pick(Json(json.into()), text(json), Json(json.into())),
        ),
    ];
    let columns: Vec<_> = cases.iter().zip(1..).map(|((kind, ..), n)| format!("c{n} {kind}")).collect();
    db.ask(&format!("CREATE TABLE every (id int, {})", columns.join(", ")));

    let mut attempt = Attempt::new(db);
    let places: Vec<_> = (1..=cases.len()).map(|n| db.pick(format!("${n}"), "?".into(), format!("${n}"))).collect();
    let sent: Vec<_> = cases.iter().map(|(_, sent, _)| sent.clone()).collect();
    for (id, row) in [(1, sent), (2, vec![Null; cases.len()])] {
        attempt.run(&format!("INSERT INTO every VALUES ({id}, {})", places.join(", ")), &row).await.unwrap();
    }
    let reply = attempt.run("SELECT * FROM every ORDER BY id", &[]).await.unwrap();
    assert_eq!(reply.columns[..2], ["id", "c1"]);
    let (values, nulls) = reply.values.split_at(cases.len() + 1);
    assert_eq!(values[1..], cases.map(|(.., expected)| expected));
    assert!(nulls[1..].iter().all(|value| *value == Null));

    // The server's own time zone is not UTC.
    let seconds = db.pick("extract(epoch FROM c12)::bigint", "floor(unix_timestamp(c12))", "unixepoch(c12)");
    assert_eq!(db.ask(&format!("SELECT {seconds} FROM every WHERE id = 1")), "1799053200");
}

async fn other_types_come_as_they_are(db: &mut Database) {
    let postgres = (
        "SELECT ARRAY[1, 2], interval '1 day', 'infinity'::timestamptz, 'NaN'::numeric, '10.0.0.0/8'::cidr",
        ["{1,2}", "1 day", "infinity", "NaN", "10.0.0.0/8"].map(text).to_vec(),
    );
    let mysql = (
        "SELECT CAST('-25:00:01.5' AS TIME(1)), CAST(-1 AS UNSIGNED), CAST('0000-00-00' AS DATETIME), 1 = 1",
        vec![text("-25:00:01.5"), Decimal(u64::MAX.to_string()), Null, Integer(1)],
    );
    let sqlite = ("SELECT CAST(x'ff' AS text), 1 = 1", vec![Bytes(vec![255]), Integer(1)]);
    let (statement, expected) = db.pick(postgres, mysql, sqlite);
    assert_eq!(Attempt::new(db).values(statement).await, expected);
}

async fn changed_rows_are_counted(db: &mut Database) {
    let mut attempt = Attempt::new(db);
    let statements = [
        ("INSERT INTO notes (id) VALUES (1), (2), (3);", 3),
        ("SELECT * FROM notes", 0),
        ("\u{feff}-- as an editor saves it\r\nUPDATE notes SET note = 'a' WHERE id > 1;\r\n", 2),
        ("DELETE FROM notes WHERE id > 9", 0),
    ];
    for (statement, changed) in statements {
        assert_eq!(attempt.run(statement, &[]).await.unwrap().changed, changed, "{statement}");
    }
    let empty = attempt.run("SELECT note, id FROM notes WHERE id = 9", &[]).await.unwrap();
    assert_eq!((empty.columns, empty.values), (vec!["note".into(), "id".into()], vec![]));
}
