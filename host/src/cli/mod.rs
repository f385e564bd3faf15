//! The command line: a module per command, each of which only parses and prints.

mod actions;
mod backfill;
mod backup;
mod build;
mod cancel;
mod check;
mod defaults;
mod delete;
mod deploy;
mod hosts;
mod import;
mod jobs;
mod logs;
mod new;
mod next;
mod outbox_ddl;
mod pause;
mod rename;
mod retry;
mod run;
mod runs;
mod schedule;
mod schema;
mod trial;
mod trigger;
mod usage;
mod why;

// What the commands share.
mod access;
mod alerting;
mod cache;
mod command_line;
mod confirm;
mod failure;
mod filter;
mod order;
mod output;
mod permits;
mod serving;
mod table;
mod text;
mod values;

#[cfg(test)]
mod tests;

use std::process::ExitCode;
use std::time::Duration;

use clap::builder::FalseyValueParser;
use clap::{Parser, Subcommand};

pub use failure::Failure;

use crate::control::Control;

const STORE_TIMEOUT: Duration = Duration::from_secs(5);

/// A leaderless scheduler for WebAssembly jobs
#[derive(Parser)]
#[command(name = "wasmcron", version, max_term_width = 100)]
#[command(after_help = "\
Examples:
  wasmcron new report --lang js    start a handler
  wasmcron build report            compile it into ./jobs
  wasmcron try jobs/report.wasm    run a handler once, here
  wasmcron run jobs                be a host; start as many as you like
  wasmcron runs                    see what ran
  wasmcron why report              ask about the latest slot

Exit status: 0 done, 1 the job or the store failed, 2 bad usage or bad input.")]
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

    /// Runs a command on the store, which must exist: only a host or a restore creates one.
    fn operate<F: Future<Output = Result<(), Failure>>>(&self, command: impl FnOnce(Control) -> F) -> F::Output {
        let options = self.store_options(false)?;
        block_on(async {
            let store = wasmcron_store::open(&options).await?;
            command(Control::new(store, options.namespace).acting_for(&origin())).await
        })
    }
}

#[derive(Subcommand)]
enum Command {
    /// Be a host for the jobs in a directory
    Run(Box<run::Args>),
    /// Validate a jobs directory, with no store
    Check(check::Args),
    /// Print the JSON Schema of job files, for editors
    Schema(schema::Args),
    /// List the coming slots of a schedule
    Next(next::Args),
    /// Start a handler in a new directory
    New(new::Args),
    /// Compile a handler into a jobs directory
    Build(build::Args),
    /// Run a handler or a job file once, here, with no store
    Try(trial::Args),
    /// List the jobs, their hosts and their load errors
    Jobs(jobs::Args),
    /// List the hosts
    Hosts(hosts::Args),
    /// List runs, newest first
    Runs(runs::Args),
    /// Show what a handler logged, and how its attempts ended
    Logs(logs::Args),
    /// Explain what became of a slot
    Why(why::Args),
    /// Add one run of a job
    Trigger(trigger::Args),
    /// Keep a schedule for each of a job's keys, such as its customers
    Schedule(schedule::Args),
    /// Skip a job's slots until it is resumed, or hold every job
    Pause(pause::Pause),
    /// Let a paused job run again, from its next slot on
    Resume(pause::Resume),
    /// End a run that is waiting or running, or many
    Cancel(cancel::Args),
    /// Open a failed or cancelled run again, or many
    Retry(retry::Args),
    /// Run past slots that never ran
    Backfill(backfill::Args),
    /// Give a job another name, with its history, state and waiting runs
    Rename(rename::Args),
    /// Remove a job that no host has, with its history, state and waiting runs
    Delete(delete::Args),
    /// List what operators did, newest first
    Actions(actions::Args),
    /// Write job files from a crontab, or from Kubernetes CronJobs
    Import(import::Args),
    /// Send jobs through the store to the hosts that run with --deployed
    Deploy(deploy::Args),
    /// Return a deployed job to the release before
    Rollback(deploy::Rollback),
    /// Remove a deployed job from every host
    Undeploy(deploy::Job),
    /// Write a namespace to a file, with its history, state and waiting runs
    Export(backup::Export),
    /// Load an export into any store, and leave it paused
    Restore(backup::Restore),
    /// Print the SQL that creates an outbox in an application's database
    OutboxDdl(outbox_ddl::Args),
    /// Print the script that completes these commands in a shell
    Completions(usage::Completions),
    /// Write the man pages
    Man(usage::Man),
}

pub fn main() -> ExitCode {
    let Cli { command, globals } = Cli::parse();
    command_line::hide_secrets();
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
        Command::Run(args) => run::run(globals, *args),
        Command::Check(args) => check::run(globals, args),
        Command::Schema(args) => schema::run(args),
        Command::Next(args) => next::run(globals, args),
        Command::New(args) => new::run(globals, args),
        Command::Build(args) => build::run(globals, args),
        Command::Try(args) => trial::run(globals, args),
        Command::Jobs(args) => globals.operate(|control| jobs::run(globals, control, args)),
        Command::Hosts(args) => globals.operate(|control| hosts::run(globals, control, args)),
        Command::Runs(args) => globals.operate(|control| runs::run(globals, control, args)),
        Command::Logs(args) => globals.operate(|control| logs::run(globals, control, args)),
        Command::Why(args) => globals.operate(|control| why::run(globals, control, args)),
        Command::Trigger(args) => globals.operate(|control| trigger::run(globals, control, args)),
        Command::Schedule(args) => globals.operate(|control| schedule::run(globals, control, args)),
        Command::Pause(args) => globals.operate(|control| pause::pause(globals, control, args)),
        Command::Resume(args) => globals.operate(|control| pause::resume(globals, control, args)),
        Command::Cancel(args) => globals.operate(|control| cancel::run(globals, control, args)),
        Command::Retry(args) => globals.operate(|control| retry::run(globals, control, args)),
        Command::Backfill(args) => globals.operate(|control| backfill::run(globals, control, args)),
        Command::Rename(args) => globals.operate(|control| rename::run(globals, control, args)),
        Command::Delete(args) => globals.operate(|control| delete::run(globals, control, args)),
        Command::Actions(args) => globals.operate(|control| actions::run(globals, control, args)),
        Command::Import(args) => import::run(globals, args),
        Command::Deploy(args) => deploy::run(globals, args),
        Command::Rollback(args) => globals.operate(|control| deploy::rollback(globals, control, args)),
        Command::Undeploy(args) => globals.operate(|control| deploy::undeploy(globals, control, args)),
        Command::Export(args) => backup::export(globals, args),
        Command::Restore(args) => backup::restore(globals, args),
        Command::OutboxDdl(args) => outbox_ddl::run(args),
        Command::Completions(args) => usage::completions(args),
        Command::Man(args) => usage::man(args),
    }
}

/// Who gives the command, as the audit log names them.
fn origin() -> String {
    let user = ["SUDO_USER", "USER", "LOGNAME"].iter().find_map(|name| std::env::var(name).ok());
    let user = user.unwrap_or_else(|| format!("uid {}", rustix::process::getuid().as_raw()));
    format!("cli {user}@{}", run::machine_name())
}

fn block_on<T>(work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
    let runtime = runtime.map_err(|error| Failure::Failed(format!("cannot start a runtime: {error}")))?;
    let result = runtime.block_on(work);
    // A call that timed out may be stuck in the operating system still.
    runtime.shutdown_background();
    result
}
