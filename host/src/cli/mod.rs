//! The command line: a module per command, each of which only parses and prints.

mod failure;
mod output;
mod run;
mod text;

use std::process::ExitCode;
use std::time::Duration;

use clap::builder::FalseyValueParser;
use clap::{Parser, Subcommand};

pub use failure::Failure;
pub use text::printable;

const STORE_TIMEOUT: Duration = Duration::from_secs(5);

/// A leaderless scheduler for WebAssembly jobs
#[derive(Parser)]
#[command(name = "wasmcron", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    globals: Globals,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Globals {
    /// The store that the hosts share
    // Text, because clap would quote a URL that it refuses, password and all.
    #[arg(long, global = true, env = "WASMCRON_STORE", hide_env_values = true)]
    #[arg(value_name = "URL", default_value = "sqlite://./wasmcron.db")]
    pub store: String,
    /// Keeps deployments apart that share a store
    #[arg(long, global = true, env = "WASMCRON_NAMESPACE", value_name = "NAME", default_value = "default")]
    pub namespace: String,
    /// Print JSON, for programs
    #[arg(long, global = true, env = "WASMCRON_JSON", value_parser = FalseyValueParser::new())]
    pub json: bool,
}

impl Globals {
    pub fn store_options(&self, create: bool) -> Result<wasmcron_store::Options, Failure> {
        let (url, namespace) = (self.store.parse()?, self.namespace.clone());
        Ok(wasmcron_store::Options { url, namespace, create, timeout: STORE_TIMEOUT })
    }
}

#[derive(Subcommand)]
enum Command {
    /// Be a host for the jobs in a directory
    Run(run::Args),
}

pub fn main() -> ExitCode {
    let Cli { command, globals } = Cli::parse();
    match dispatch(&globals, command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            output::note(format_args!("error: {failure}"));
            failure.exit_code()
        }
    }
}

fn dispatch(globals: &Globals, command: Command) -> Result<(), Failure> {
    match command {
        Command::Run(args) => run::run(globals, args),
    }
}
