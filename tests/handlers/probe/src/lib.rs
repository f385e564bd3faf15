//! A handler that does what its arguments say, so that tests can judge a host by what its handlers really did.
//!
//! Each argument is one step, and the steps run in order: `args = ["append:start", "sleep:500", "append:end"]`.
//! Times are in milliseconds. A step that is not in this table fails the attempt.
//!
//! | step | does |
//! |---|---|
//! | `append:EVENT` | records EVENT |
//! | `sleep:MS` | sleeps |
//! | `tick:COUNTxMS` | COUNT times: records `tick` with `n` from 1, then sleeps |
//! | `resume-count:COUNTxMS` | from the checkpoint + 1 up to COUNT: saves `n` as the checkpoint, records `count`, sleeps |
//! | `state-increment` | adds 1 to the state `counter`, then records `state` with the new value as `n` |
//! | `state-get:KEY` | reads a key of the state |
//! | `checkpoint:BYTES` | saves a checkpoint of this size |
//! | `until-stopping` | waits until the host is stopping, then records `stopping` |
//! | `until-file:NAME` | waits until `/out/NAME` exists |
//! | `enqueue:JOB,input=TEXT,bytes=N,in=MS,key=KEY` | enqueues a run; all but the job is optional, and `bytes` makes an input of that size |
//! | `cancel:JOB,KEY` | cancels the run that has this key |
//! | `stream:TOTAL/BATCH` | like `resume-count`, but BATCH numbers at most; reports progress, and asks for more until TOTAL |
//! | `repeat:COUNT:STEP` | runs STEP COUNT times, with `{n}` in it from 1 |
//! | `log:TEXT` | logs TEXT |
//! | `result:TEXT` | makes TEXT the result, if the attempt succeeds |
//! | `long-result:BYTES`, `input-length` | makes a result of this size, or the input's size the result |
//! | `hold:MIB` | fills this much memory, and keeps it |
//! | `keep-open` | opens its record file, and never closes it |
//! | `fail`, `fail:TEXT` | fails |
//! | `fail-until:N` | fails in every attempt before the Nth |
//! | `fail-if-file:NAME` | fails if `/out/NAME` exists |
//! | `no-retry` | fails, and asks for no retry |
//! | `retry-after:MS` | fails, and asks for the retry to wait that long |
//! | `panic` | panics with `the probe panicked` |
//! | `spin` | computes for ever, with no host call |
//! | `spin-calls` | reads the clock for ever |
//! | `alloc` | allocates without end |
//! | `recurse` | recurses without end |
//! | `flood` | logs 4 MiB in 20,000 lines, half of them through standard output, and goes on |
//! | `hoard-files` | opens its record file again and again, and never closes it |
//!
//! `N@STEP` runs STEP in attempt N only: `1@sleep:60000` hangs until another host takes over.
//! `{input}` and `{shard}` in a step stand for the run's own.
//!
//! # Records
//!
//! A record is one line of JSON appended to `/out/<job>.jsonl`, so the job needs `dirs = ["SOMEWHERE::/out"]`.
//! A line of up to 4 KiB is one write, which never mixes with those of other attempts. Its fields are `event`, `job`,
//! `run`, `slot`, `attempt`, `fence`, `host`, `shard`, `shards`, `parameter` and `input` (or null), `n` (or 0),
//! `at_ms` (Unix time) and `tag`.
//!
//! A `count` is recorded only after its checkpoint was acknowledged. So no `n` may ever appear twice in a run,
//! though one can be missing for each attempt that was cut off.
//!
//! `tag` is `original`. The file holds the text `probe-tag:original` exactly once. Overwrite its last eight bytes
//! (pad with blanks) to get a different handler, whose records carry the new tag.

mod journal;

use std::hint::black_box;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use journal::record;
use wasmcron_sdk::{Context, Error, NewRun, Result, info};

wasmcron_sdk::handler!(run);

fn run(ctx: Context) -> Result<String> {
    let mut result = String::new();
    for step in ctx.args() {
        let step = step.replace("{shard}", &ctx.shard().to_string());
        perform(ctx, &step.replace("{input}", &ctx.input().unwrap_or_default()), &mut result)?;
    }
    Ok(result)
}

fn perform(ctx: Context, step: &str, result: &mut String) -> Result<()> {
    if let Some((attempt, step)) = step.split_once('@')
        && let Ok(attempt) = attempt.parse::<u32>()
    {
        return if attempt == ctx.attempt() { perform(ctx, step, result) } else { Ok(()) };
    }
    match step.split_once(':').unwrap_or((step, "")) {
        ("append", event) => record(ctx, event, 0)?,
        ("sleep", ms) => thread::sleep(millis(ms)?),
        ("tick", pace) => {
            let (count, pause) = count_and_pause(pace)?;
            for n in 1..=count {
                record(ctx, "tick", n)?;
                thread::sleep(pause);
            }
        }
        ("resume-count", pace) => {
            let (count, pause) = count_and_pause(pace)?;
            for n in ctx.checkpoint().parse::<u64>()?.unwrap_or(0) + 1..=count {
                ctx.checkpoint().set(n.to_string())?;
                record(ctx, "count", n)?;
                thread::sleep(pause);
            }
        }
        ("state-increment", "") => {
            let n = ctx.state().parse::<u64>("counter")?.unwrap_or(0) + 1;
            ctx.state().set("counter", n.to_string())?;
            record(ctx, "state", n)?;
        }
        ("state-get", key) => _ = ctx.state().parse::<u64>(key)?,
        ("checkpoint", bytes) => ctx.checkpoint().set("x".repeat(bytes.parse()?))?,
        ("until-stopping", "") => {
            while !ctx.stopping() {
                thread::sleep(Duration::from_millis(10));
            }
            record(ctx, "stopping", 0)?;
        }
        ("until-file", name) => {
            while !exists(name) {
                thread::sleep(Duration::from_millis(25));
            }
        }
        ("enqueue", run) => _ = ctx.runs().enqueue(new_run(run)?)?,
        ("cancel", run) => {
            let (job, key) = run.split_once(',').ok_or("write JOB,KEY")?;
            ctx.runs().cancel(job, key)?;
        }
        ("stream", sizes) => {
            let (total, batch) = sizes.split_once('/').ok_or("write TOTAL/BATCH, as in 10/3")?;
            stream(ctx, total.parse()?, batch.parse()?)?;
        }
        ("repeat", steps) => {
            let (count, step) = steps.split_once(':').ok_or("write COUNT:STEP")?;
            for n in 1..=count.parse::<u64>()? {
                perform(ctx, &step.replace("{n}", &n.to_string()), result)?;
            }
        }
        ("log", text) => info!("{text}"),
        ("result", text) => text.clone_into(result),
        ("long-result", bytes) => *result = "x".repeat(bytes.parse()?),
        ("input-length", "") => *result = ctx.input().unwrap_or_default().len().to_string(),
        ("hold", mib) => (0..mib.parse()?).for_each(|_: u32| _ = black_box(vec![1_u8; 1 << 20].leak())),
        ("keep-open", "") => std::mem::forget(journal::open(ctx)?),
        ("fail", "") => return Err(Error::new("the probe failed")),
        ("fail", text) => return Err(Error::new(text)),
        ("fail-until", attempt) => {
            if ctx.attempt() < attempt.parse()? {
                return Err(Error::new(format_args!("the probe fails until attempt {attempt}")));
            }
        }
        ("fail-if-file", name) => {
            if exists(name) {
                return Err(Error::new(format_args!("the probe found {name}")));
            }
        }
        ("no-retry", "") => return Err(Error::no_retry("the probe failed for good")),
        ("retry-after", ms) => return Err(Error::retry_after(millis(ms)?, "the probe failed for now")),
        ("panic", "") => panic!("the probe panicked"),
        ("spin", "") => loop {
            black_box(0);
        },
        ("spin-calls", "") => loop {
            black_box(Instant::now());
        },
        ("alloc", "") => loop {
            black_box(vec![1_u8; 1 << 20].leak());
        },
        ("recurse", "") => _ = recurse(0),
        ("flood", "") => {
            let filler = "x".repeat(210);
            for _ in 0..10_000 {
                info!("{filler}");
                println!("{filler}");
            }
        }
        ("hoard-files", "") => loop {
            std::mem::forget(journal::open(ctx)?);
        },
        _ => return Err(Error::no_retry(format!("the probe has no step {step:?}"))),
    }
    Ok(())
}

fn exists(name: &str) -> bool {
    Path::new("/out").join(name).exists()
}

fn new_run(text: &str) -> Result<NewRun> {
    let mut parts = text.split(',');
    let run = NewRun::of(parts.next().unwrap_or_default());
    parts.try_fold(run, |run, part| match part.split_once('=') {
        Some(("input", input)) => Ok(run.input(input)),
        Some(("bytes", bytes)) => Ok(run.input("x".repeat(bytes.parse()?))),
        Some(("in", ms)) => Ok(run.delay(millis(ms)?)),
        Some(("key", key)) => Ok(run.key(key)),
        _ => Err(Error::no_retry(format!("a run has no {part:?}"))),
    })
}

fn stream(ctx: Context, total: u64, batch: u64) -> Result<()> {
    let before = ctx.checkpoint().parse::<u64>()?.unwrap_or(0);
    for n in before + 1..=total.min(before + batch) {
        ctx.checkpoint().set(n.to_string())?;
        record(ctx, "count", n)?;
        ctx.progress().report(n, 0, Some(total));
    }
    if before + batch < total {
        ctx.progress().more();
    }
    Ok(())
}

fn millis(text: &str) -> Result<Duration> {
    Ok(Duration::from_millis(text.parse()?))
}

fn count_and_pause(text: &str) -> Result<(u64, Duration)> {
    let (count, pause) = text.split_once('x').ok_or("write COUNTxMS, as in 20x100")?;
    Ok((count.parse()?, millis(pause)?))
}

fn recurse(depth: u64) -> u64 {
    if black_box(true) { black_box(recurse(depth + 1)) } else { depth }
}
