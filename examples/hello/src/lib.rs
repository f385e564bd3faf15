//! A whole job: put `hello.wasm` in the jobs directory, and it runs every five seconds.

use wasmcron_sdk::{Context, Result, info};

wasmcron_sdk::handler!(run, schedule = "@every 5s");

fn run(ctx: Context) -> Result<String> {
    info!("hello from host {}", ctx.host());
    Ok(format!("greeted the slot {}", ctx.slot()))
}
