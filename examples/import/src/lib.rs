//! A long import that resumes where a dead host stopped.
//!
//! It reads `/in/orders.csv` in batches. After each batch it saves its place as the run's checkpoint, and the next
//! attempt, on whichever host, starts there. A host can die between a batch and its checkpoint, so that batch may be
//! imported twice. Naming each batch after the run and its first row makes the repeat harmless.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::thread;
use std::time::Duration;

use wasmcron_sdk::{Context, Error, Result, info};

wasmcron_sdk::handler!(run);

const SOURCE: &str = "/in/orders.csv";
const BATCH_ROWS: usize = 10;
/// Spares the receiving system, and leaves you time to kill a host.
const PAUSE: Duration = Duration::from_millis(500);

fn run(ctx: Context) -> Result<String> {
    let (mut offset, mut rows) = saved_place(ctx)?;
    info!("attempt {} on host {} starts after row {rows}", ctx.attempt(), ctx.host());

    let source = File::open(SOURCE).map_err(|error| format!("cannot open {SOURCE}: {error}"))?;
    let mut source = BufReader::new(source);
    source.seek(SeekFrom::Start(offset))?;
    loop {
        let batch: Vec<String> = (&mut source).lines().take(BATCH_ROWS).collect::<Result<_, _>>()?;
        if batch.is_empty() {
            return Ok(format!("imported {rows} rows"));
        }
        if ctx.stopping() {
            // Returning `Ok` would end the run. An error hands it over to another host, at no cost in `retries`.
            return Err(Error::new(format!("the host is stopping; {rows} rows are done")));
        }
        fs::write(format!("/out/{}-{:08}.csv", ctx.run(), rows + 1), batch.join("\n") + "\n")?;

        (offset, rows) = (source.stream_position()?, rows + batch.len());
        ctx.checkpoint().set(format!("{offset} {rows}"))?;
        info!("{rows} rows are done");
        thread::sleep(PAUSE);
    }
}

/// How many bytes and rows earlier attempts got through.
fn saved_place(ctx: Context) -> Result<(u64, usize)> {
    let Some(saved) = ctx.checkpoint().parse::<String>()? else { return Ok((0, 0)) };
    let (offset, rows) =
        saved.split_once(' ').ok_or_else(|| Error::no_retry("the checkpoint is not of this import"))?;
    Ok((offset.parse()?, rows.parse()?))
}
