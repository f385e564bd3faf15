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
//! | `until-stopping` | waits until the host is stopping, then records `stopping` |
//! | `log:TEXT` | logs TEXT |
//! | `result:TEXT` | makes TEXT the result, if the attempt succeeds |
//! | `fail`, `fail:TEXT` | fails |
//! | `fail-until:N` | fails in every attempt before the Nth |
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
//!
//! # Records
//!
//! A record is one line of JSON appended to `/out/<job>.jsonl`, so the job needs `dirs = ["SOMEWHERE::/out"]`.
//! A line of up to 4 KiB is one write, which never mixes with those of other attempts. Its fields are `event`, `job`,
//! `run`, `slot`, `attempt`, `fence`, `host`, `shard`, `input` (or null), `n` (or 0), `at_ms` (Unix time) and `tag`.
//!
//! A `count` is recorded only after its checkpoint was acknowledged. So no `n` may ever appear twice in a run,
//! though one can be missing for each attempt that was cut off.
//!
//! `tag` is `original`. The file holds the text `probe-tag:original` exactly once. Overwrite its last eight bytes
//! (pad with blanks) to get a different handler, whose records carry the new tag.

mod journal;

use std::hint::black_box;
use std::thread;
use std::time::{Duration, Instant};

use journal::record;
use wasmcron_sdk::{Context, Error, Result, info};

wasmcron_sdk::handler!(run);

fn run(ctx: Context) -> Result<String> {
    let mut result = String::new();
    for step in ctx.args() {
        perform(ctx, &step, &mut result)?;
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
        ("until-stopping", "") => {
            while !ctx.stopping() {
                thread::sleep(Duration::from_millis(10));
            }
            record(ctx, "stopping", 0)?;
        }
        ("log", text) => info!("{text}"),
        ("result", text) => text.clone_into(result),
        ("fail", "") => return Err(Error::new("the probe failed")),
        ("fail", text) => return Err(Error::new(text)),
        ("fail-until", attempt) => {
            if ctx.attempt() < attempt.parse()? {
                return Err(Error::new(format_args!("the probe fails until attempt {attempt}")));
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
