//! Does in the database `db` what its arguments say, one step each. The result has a line for each answer.
//!
//! | step | does |
//! |---|---|
//! | `execute STATEMENT` | runs it |
//! | `query STATEMENT` | answers with the values of the WIT's `query`, which the SDK does not call |
//! | `types TABLE` | inserts a value of each of the SDK's types, and checks what it reads back |
//! | `transaction`, `once NAME` | the steps up to `end` in a transaction; `once` answers `ran` or `skipped` |
//! | `use NAME` | the remaining steps in another database |
//! | `first STEP` | the step, in the first attempt only |
//! | `touch FILE`, `await FILE` | creates a file in `/out`; waits for one |
//! | `secret NAME`, `env`, `say TEXT` | answer with the secret, the names of all variables, or the text |
//! | `fail`, `panic` | end the attempt |

use std::path::Path;
use std::time::{Duration, SystemTime};
use std::{env, fs, thread};

use wasmcron_sdk::__bindings::wasmcron::handler::sql as wit;
use wasmcron_sdk::sql::{Database, Row, Statements};
use wasmcron_sdk::{Context, Error, Result};

wasmcron_sdk::handler!(run);

fn run(ctx: Context) -> Result<String> {
    let db = ctx.database("db");
    Ok(follow(ctx, &db, &db, &ctx.args())?.join("\n"))
}

fn follow(ctx: Context, db: &Database, on: &Statements, mut steps: &[String]) -> Result<Vec<String>> {
    let mut answers = Vec::new();
    while let [step, rest @ ..] = steps {
        steps = rest;
        let step = step.strip_prefix("first ").filter(|_| ctx.attempt() == 1).unwrap_or(step);
        let (verb, text) = step.split_once(' ').unwrap_or((step, ""));
        let file = Path::new("/out").join(text);
        match verb {
            "first" | "end" => {}
            "execute" => drop(on.execute(text, ())?),
            "query" => answers.extend(wit::query("db", 0, text, &[])?.1.iter().map(|value| format!("{value:?}"))),
            "types" => types(on, text)?,
            "transaction" | "once" => {
                let body;
                (body, steps) = rest.split_at(rest.iter().position(|step| step == "end").unwrap_or(rest.len()));
                let body = |tx: &Statements| follow(ctx, db, tx, body);
                match verb {
                    "once" => answers.push(db.once(text, body)?.map_or("skipped", |_| "ran").to_owned()),
                    _ => answers.extend(db.transaction(body)?),
                }
            }
            "use" => {
                let other = ctx.database(text);
                return follow(ctx, &other, &other, rest);
            }
            "touch" => fs::write(file, "")?,
            "await" => {
                while !file.exists() {
                    thread::sleep(Duration::from_millis(20));
                }
            }
            "secret" => answers.push(ctx.secret(text)?),
            "env" => answers.extend(env::vars().map(|(name, _)| name)),
            "say" => answers.push(text.to_owned()),
            "fail" => return Err(Error::new("asked to fail")),
            "panic" => panic!("asked to panic"),
            _ => return Err(Error::no_retry(format!("unknown step {step:?}"))),
        }
    }
    Ok(answers)
}

/// The table's columns are `flag`, `whole`, `fraction`, `words`, `data`, `instant` and `absent`.
fn types(on: &Statements, table: &str) -> Result {
    let instant = SystemTime::UNIX_EPOCH + Duration::from_micros(1_799_053_200_000_001);
    let sent = (true, i64::MIN, 0.1, "héllo '; --".to_owned(), vec![0, 255], instant, None::<i32>);
    let is_postgres = on.query::<Row>("SELECT 1::int", ()).is_ok();
    let places = if is_postgres { "$1, $2, $3, $4, $5, $6, $7" } else { "?, ?, ?, ?, ?, ?, ?" };
    assert_eq!(on.execute(&format!("INSERT INTO {table} VALUES ({places})"), sent.clone())?, 1);

    let all = format!("SELECT * FROM {table}");
    assert_eq!(on.query_one::<(bool, i64, f64, String, Vec<u8>, SystemTime, Option<i32>)>(&all, ())?, sent);
    assert_eq!(on.query_one::<Row>(&all, ())?.get::<String>("words")?, sent.3);
    assert_eq!(on.query::<i64>(&format!("SELECT sum(whole) FROM {table}"), ())?, [i64::MIN]);
    assert_eq!(on.query_optional::<Row>(&format!("{all} WHERE 1 = 0"), ())?, None);
    Ok(())
}
