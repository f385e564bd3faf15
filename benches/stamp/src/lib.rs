//! Returns the instant at which it began, in microseconds, after sleeping for as many seconds as its argument says.

use std::time::{Duration, UNIX_EPOCH};

use wasmcron_sdk::{Context, Result};

wasmcron_sdk::handler!(run);

fn run(ctx: Context) -> Result<String> {
    let began = UNIX_EPOCH.elapsed()?;
    if let Some(seconds) = ctx.args().first() {
        std::thread::sleep(Duration::from_secs(seconds.parse()?));
    }
    Ok(began.as_micros().to_string())
}
