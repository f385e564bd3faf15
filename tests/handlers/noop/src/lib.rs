//! Does nothing, so that all that is measured is the sandbox.

use wasmcron_sdk::{Context, Result};

wasmcron_sdk::handler!(run);

fn run(_: Context) -> Result<()> {
    Ok(())
}
