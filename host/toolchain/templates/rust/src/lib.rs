use wasmcron_sdk::{Context, Result, info};

// Grants and other settings go in a job file, {{name}}.toml, beside Cargo.toml.
wasmcron_sdk::handler!(run, schedule = "@every 1m");

fn run(ctx: Context) -> Result<String> {
    let runs = ctx.state().parse::<u64>("runs")?.unwrap_or(0) + 1;
    ctx.state().set("runs", runs.to_string())?;
    info!("hello from {}, due at {}", ctx.job(), ctx.slot());
    Ok(format!("run number {runs}"))
}

#[cfg(test)]
mod tests {
    use wasmcron_sdk::testing::TestHost;

    #[test]
    fn it_counts_its_runs() {
        let host = TestHost::new().with_state("runs", "41");
        assert_eq!(host.run(super::run).unwrap(), "run number 42");
    }
}
