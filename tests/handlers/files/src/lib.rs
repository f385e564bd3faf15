//! A handler that uses `std::fs` as its input says. `steps.rs` lists the steps.

mod steps;

use wasmcron_sdk::{Context, Result};

wasmcron_sdk::handler!(run);

fn run(ctx: Context) -> Result<String> {
    Ok(steps::take_all(&ctx.input().unwrap_or_default()))
}
