//! The file in which the probe records what it did.

use std::fs::File;
use std::hint::black_box;
use std::io::Write;
use std::time::UNIX_EPOCH;

use wasmcron_sdk::{Context, Error, Result};

static TAG: [u8; 18] = *b"probe-tag:original";

pub fn open(ctx: Context) -> Result<File> {
    let path = format!("/out/{}.jsonl", ctx.job());
    let file = File::options().create(true).append(true).open(&path);
    file.map_err(|error| Error::new(format_args!("cannot open {path}: {error}")))
}

pub fn record(ctx: Context, event: &str, n: u64) -> Result<()> {
    // Read from memory, so that the compiler cannot fold in the text that a test overwrites.
    let tag = str::from_utf8(&black_box(&TAG)[10..])?.trim_end();
    let line = serde_json::json!({
        "event": event,
        "job": ctx.job(),
        "run": ctx.run(),
        "slot": ctx.slot(),
        "attempt": ctx.attempt(),
        "fence": ctx.fence(),
        "host": ctx.host(),
        "shard": ctx.shard(),
        "shards": ctx.shards(),
        "parameter": ctx.parameter(),
        "input": ctx.input(),
        "n": n,
        "at_ms": u64::try_from(UNIX_EPOCH.elapsed()?.as_millis())?,
        "tag": tag,
    });
    Ok(open(ctx)?.write_all(format!("{line}\n").as_bytes())?)
}
