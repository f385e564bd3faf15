//! What goes into parameters and comes out of columns.

use wasmcron_sql::Array;
use wasmcron_sql::Value::{self, Boolean, Bytes, Date, Decimal, Integer, Json, Null, Real, Text, Timestamp, Uuid};

use super::{Attempt, Database};

super::on!([postgres, mysql, sqlite]: each_type_comes_back, other_types_come_as_they_are, changed_rows_are_counted, a_list_is_json_where_no_array_is_expected);
super::on!([postgres]: arrays_of_each_type_go_both_ways);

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
        same("date", Date("2027-01-04".into())),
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

async fn arrays_of_each_type_go_both_ways(db: &mut Database) {
    db.ask("CREATE TYPE mood AS ENUM ('ok', 'so so'); CREATE DOMAIN cents AS int; CREATE DOMAIN list AS int[]");
    let array = |elements: &[Value]| Value::Array(Box::new(Array { elements: elements.to_vec(), text: String::new() }));
    let cases = [
        ("int[]", "[]", vec![]),
        ("int8[]", "[9007199254740993, null, \"-1\"]", vec![Integer(9_007_199_254_740_993), Null, Integer(-1)]),
        ("int2[]", "[[1, 2], [3, 4]]", vec![array(&[Integer(1), Integer(2)]), array(&[Integer(3), Integer(4)])]),
        ("bool[]", "[true, false]", vec![Boolean(true), Boolean(false)]),
        ("float8[]", "[0.1, 1e300]", vec![Real(0.1), Real(1e300)]),
        ("numeric[]", "[12345678901234567890.10]", vec![Decimal("12345678901234567890.10".into())]),
        ("text[]", r#"["", "NULL", "a\",\\{é} "]"#, ["", "NULL", "a\",\\{é} "].map(text).to_vec()),
        ("bytea[]", r#"["\\x00ff"]"#, vec![Bytes(vec![0, 255])]),
        ("date[]", r#"["2027-01-04", "infinity"]"#, vec![Date("2027-01-04".into()), text("infinity")]),
        ("timestamptz[]", r#"["2027-01-04T09:00:00Z"]"#, vec![Timestamp(NINE_O_CLOCK)]),
        ("uuid[]", &format!("[{UUID:?}]"), vec![Uuid(UUID.into())]),
        ("jsonb[]", r#"[{"a": 1}, [1], "b"]"#, [r#"{"a": 1}"#, "[1]", r#""b""#].map(|json| Json(json.into())).to_vec()),
        // The host has to look these up.
        ("mood[]", r#"["so so", "ok"]"#, vec![text("so so"), text("ok")]),
        ("cents[]", "[5]", vec![Integer(5)]),
        ("list", "[5]", vec![Integer(5)]),
        ("box[]", r#"["(1,1),(0,0)", "(2,2),(0,0)"]"#, vec![text("(1,1),(0,0)"), text("(2,2),(0,0)")]),
    ];
    let mut attempt = Attempt::new(db);
    for (kind, json, expected) in cases {
        let (values, _) = attempt.open(&format!("SELECT $1::{kind}"), &[Json(json.into())]).await.unwrap();
        let [Value::Array(got)] = &values[..] else { panic!("{kind}: {values:?}") };
        assert_eq!(got.elements, expected, "{kind}");
    }

    let (values, _) = attempt.open("SELECT '{1}'::text, '{1}'::name, '[0:0]={7}'::int[]", &[]).await.unwrap();
    let shifted = Value::Array(Box::new(Array { elements: vec![Integer(7)], text: "[0:0]={7}".into() }));
    assert_eq!(values, [text("{1}"), text("{1}"), shifted]);
    let (values, _) = attempt.open("SELECT 2 = ANY($1)", &[Json("[1, 2]".into())]).await.unwrap();
    assert_eq!(values, [Boolean(true)]);
}

async fn a_list_is_json_where_no_array_is_expected(db: &mut Database) {
    let (mut attempt, list) = (Attempt::new(db), [Json("[1, 2]".into())]);
    let place = db.pick("$1", "?", "?");
    attempt.run(&format!("INSERT INTO notes VALUES (1, {place})"), &list).await.unwrap();
    assert_eq!(db.ask("SELECT note FROM notes"), "[1, 2]");
    let length = db.pick("jsonb_array_length", "json_length", "json_array_length");
    assert_eq!(attempt.open(&format!("SELECT {length}({place})"), &list).await.unwrap().0, [Integer(2)]);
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
