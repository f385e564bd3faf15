//! The steps are in `../../README.md`.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, UNIX_EPOCH};
use std::{env, io, thread};

use wasmcron_sdk::sql::{Date, Row, Value};
use wasmcron_sdk::{Context, Error, NewRun, NewSchedule, Result, Schedule, debug, error, http, info, warn};

wasmcron_sdk::handler!(run, schedule = "0 0 1 1 *", retries = 1, limits.memory = "200MiB");

fn run(ctx: Context) -> Result<String> {
    let resumed = ctx.checkpoint().get()?.is_some();
    let mut answers = Vec::new();
    for line in ctx.input().unwrap_or_default().lines() {
        let (name, rest) = split(line.strip_prefix("fresh ").unwrap_or(line));
        answers.push(match name {
            _ if resumed && line.starts_with("fresh ") => "resumed".to_owned(),
            "fail" => return Err(Error::new(rest)),
            "no-retry" => return Err(Error::no_retry(rest)),
            "retry-after" => {
                let (wait, message) = split(rest);
                return Err(Error::retry_after(Duration::from_millis(wait.parse()?), message));
            }
            "crash" => explode(rest),
            _ => step(ctx, name, rest).unwrap_or_else(|error| format!("error: {error}")),
        });
    }
    Ok(answers.join("\n"))
}

#[inline(never)]
fn explode(message: &str) -> ! {
    panic!("{message}")
}

fn step(ctx: Context, name: &str, rest: &str) -> Result<String> {
    let (first, others) = split(rest);
    let db = ctx.database("db");
    Ok(match name {
        "context" => context(ctx)?,
        "env" => show(env::var(rest).ok()),
        "random" => RandomState::new().hash_one(0).to_string(),
        "checkpoint-get" => show(ctx.checkpoint().parse()?),
        "checkpoint-revision" => show(ctx.checkpoint().revision()?),
        "state-get" => show(ctx.state().parse(rest)?),
        "state-bytes" => {
            ctx.state().set(rest, [0x00, 0xff, 0x80])?;
            show(ctx.state().get(rest)?.as_deref().map(hex))
        }
        "secret" => ctx.secret(rest).map(|value| format!("{value} {}", String::from_iter(value.chars().rev())))?,
        "http" => {
            let (url, body) = split(others);
            let request = http::Request::new(first, url).header("x-step", "http");
            let response = if body == "-" { request } else { request.body(body) }.send()?;
            let (status, reply) = (response.status(), show(response.header("x-reply").map(str::to_owned)));
            format!("{status} {reply} {}", response.text()?)
        }
        "download" => io::copy(&mut http::get(rest).send()?, &mut io::sink())?.to_string(),
        "sql-execute" => db.execute(rest, ())?.to_string(),
        "sql-parameters" => {
            db.execute(rest, (None::<i64>, true, 9_007_199_254_740_993_i64, 1.5, "héllo", [0x00_u8, 0xff]))?.to_string()
        }
        "sql-query" | "sql-positions" => Vec::from_iter(db.query(rest, ())?.iter().map(row)).join(";"),
        "sql-sum" => {
            let add = |(count, sum), row: Result<Row>| Ok::<_, Error>((count + 1, sum + row?.at::<i64>(0)?));
            db.iterate(rest, ())?.try_fold((0, 0), add).map(|(count, sum)| format!("{count} {sum}"))?
        }
        "sql-first" => db.iterate::<Row>(rest, ())?.next().ok_or("no row")??.at::<i64>(0)?.to_string(),
        "sql-arrays" => {
            let sent = (
                vec![Some(1), None, Some(9_007_199_254_740_993_i64)],
                vec!["a\"b".to_owned(), "NULL".to_owned()],
                vec![vec![1_i32], vec![2]],
                vec![vec![0x00_u8, 0xff]],
                vec![UNIX_EPOCH + Duration::from_millis(1_799_053_200_250)],
                Date::new(2027, 1, 4)?,
            );
            let got = db.query_one(rest, sent.clone())?;
            if sent == got { "ok".to_owned() } else { format!("{got:?}") }
        }
        "sql-once" => db.once(first, |tx| tx.execute(others, ()))?.map_or("skipped", |_| "ran").to_owned(),
        "enqueue" => {
            let (key, others) = split(others);
            let (at, input) = split(others);
            let mut run = NewRun::of(first).input(input);
            run.key = given(key).map(str::to_owned);
            run.at = given(at).map(str::parse).transpose()?.map(|millis| UNIX_EPOCH + Duration::from_millis(millis));
            ctx.runs().enqueue(run)?
        }
        "replace" => {
            let (key, others) = split(others);
            let (group, input) = split(others);
            let mut run = NewRun::of(first).input(input).replace();
            [run.key, run.group] = [key, group].map(|word| given(word).map(str::to_owned));
            ctx.runs().enqueue(run)?
        }
        "key" => format!("{} {}", show(ctx.key()), show(ctx.group())),
        "schedule-get" => show(ctx.schedules(first).get(others)?.map(schedule)),
        "schedule-list" => {
            let (prefix, others) = split(others);
            let (after, limit) = split(others);
            Vec::from_iter(ctx.schedules(first).list(prefix, given(after), limit.parse()?)?.into_iter().map(schedule))
                .join(";")
        }
        "schedule-pause" => ctx.schedules(first).pause(others)?.to_string(),
        "schedule-resume" => ctx.schedules(first).resume(others)?.to_string(),
        "schedule-delete" => ctx.schedules(first).delete(others)?.to_string(),
        _ => act(ctx, name, rest).map(|()| "ok".to_owned())?,
    })
}

/// The steps that have no answer.
fn act(ctx: Context, name: &str, rest: &str) -> Result {
    let (first, others) = split(rest);
    match name {
        "log" => {
            debug!("debug {rest}");
            info!("info {rest}");
            warn!("warn {rest}");
            error!("error {rest}");
            println!("printed {rest}");
        }
        "sleep" => thread::sleep(Duration::from_millis(rest.parse()?)),
        "checkpoint-set" => ctx.checkpoint().set(rest)?,
        "state-set" => ctx.state().set(first, others)?,
        "state-delete" => ctx.state().delete(rest)?,
        "sql-commit" => _ = ctx.database("db").transaction(|tx| tx.execute(rest, ()))?,
        "sql-rollback" => {
            ctx.database("db").transaction(|tx| tx.execute(rest, ()).and(Err("changed my mind".into())))?
        }
        "cancel" => ctx.runs().cancel(first, others)?,
        "schedule-set" => {
            let [key, zone, input, expression] = Vec::from_iter(others.splitn(4, ' '))[..] else {
                return Err("four words".into());
            };
            let mut new = NewSchedule::new(key, expression);
            [new.timezone, new.input] = [zone, input].map(|word| given(word).map(str::to_owned));
            ctx.schedules(first).set(new)?;
        }
        "progress" => {
            let (failed, total) = split(others);
            ctx.progress().report(first.parse()?, failed.parse()?, given(total).map(str::parse).transpose()?);
        }
        "more" => ctx.progress().more(),
        _ => return Err(Error::new(format!("unknown step {name}"))),
    }
    Ok(())
}

fn context(ctx: Context) -> Result<String> {
    let millis = ctx.slot_time().duration_since(UNIX_EPOCH)?.as_millis();
    let numbers = format!("{millis} {} {} {} {}", ctx.attempt(), ctx.fence(), ctx.shard(), ctx.shards());
    let (parameter, stopping, args) = (show(ctx.parameter()), ctx.stopping().to_string(), ctx.args().join(","));
    Ok([ctx.job(), ctx.run(), ctx.slot(), numbers, ctx.host(), ctx.revision(), parameter, stopping, args].join(" "))
}

fn schedule(Schedule { key, schedule, timezone, input, paused, next, .. }: Schedule) -> String {
    let next = next.and_then(|slot| slot.duration_since(UNIX_EPOCH).ok()).map(|since| since.as_millis().to_string());
    format!("{key},{schedule},{timezone},{},{paused},{}", show(input), show(next))
}

fn row(row: &Row) -> String {
    let cell = |value: &Value| match value {
        Value::Null => "-".to_owned(),
        Value::Integer(number) => number.to_string(),
        Value::Real(number) => number.to_string(),
        Value::Text(text) => text.clone(),
        Value::Bytes(bytes) => hex(bytes),
        Value::Date(date) => date.to_string(),
        other => format!("{other:?}"),
    };
    let cells = row.columns().iter().zip(row.values()).map(|(column, value)| format!("{column}={}", cell(value)));
    Vec::from_iter(cells).join(",")
}

fn split(text: &str) -> (&str, &str) {
    text.split_once(' ').unwrap_or((text, ""))
}

fn given(word: &str) -> Option<&str> {
    Some(word).filter(|word| *word != "-")
}

fn show(value: Option<String>) -> String {
    value.unwrap_or_else(|| "-".to_owned())
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
