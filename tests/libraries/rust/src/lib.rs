//! Runs the case that its input names.

mod cases;

use wasmcron_sdk::tls::Tls;
use wasmcron_sdk::{Context, Result};

wasmcron_sdk::handler!(run);

fn run(ctx: Context) -> Result<String> {
    let env = std::env::vars().collect();
    let secure = |stream, server: &str| Tls::new().secure(&stream, server).map(|_| stream);
    Ok(cases::run(&ctx.input().unwrap_or_default(), &env, secure)?)
}
