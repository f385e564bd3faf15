//! `wasmcron export` and `wasmcron restore`.

use std::path::PathBuf;

use serde::Serialize;

use super::pause::print_would_start;
use super::{Failure, Globals, block_on, origin, output};
use crate::backup::{self, Contents, Verified};
use crate::control::{self, Control, NamespaceView};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmcron export backup.jsonl
  wasmcron export backup.jsonl --force --store postgres://cron@db/cron

The hosts can go on working meanwhile. The file has the jobs' history, logs, state, keys and waiting
runs, and the deployed jobs, but not the files in a host's jobs directory. Only you can read it.")]
pub struct Export {
    /// The file to write
    file: PathBuf,

    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmcron restore backup.jsonl --store redis://cache:6379
  wasmcron restore backup.jsonl --namespace staging

It creates the store if need be, and takes only a namespace without jobs. The namespace stays paused
until `wasmcron resume --all`. If a restore breaks off, the same command goes on with it.")]
pub struct Restore {
    /// A file from `wasmcron export`
    file: PathBuf,
}

#[derive(Serialize)]
struct Restored<'a> {
    #[serde(flatten)]
    contents: &'a Contents,
    #[serde(flatten)]
    namespace: &'a NamespaceView,
}

pub fn export(globals: &Globals, args: Export) -> Result<(), Failure> {
    let options = globals.store_options(false)?;
    let contents = block_on(async {
        let store = wasmcron_store::open(&options).await?;
        Ok(backup::export(store, &options.namespace, &args.file, args.force).await?)
    })?;
    if globals.json {
        return output::json(&contents);
    }
    output::line(format_args!("exported {} to {}", in_words(&contents), args.file.display()))
}

pub fn restore(globals: &Globals, args: Restore) -> Result<(), Failure> {
    let (options, file) = (globals.store_options(true)?, Verified::open(&args.file)?);
    let namespace = block_on(async {
        let store = wasmcron_store::open(&options).await?;
        file.restore(store.clone(), &options.namespace, &origin()).await?;
        Ok(Control::new(store, options.namespace.clone()).namespace_view().await?)
    })?;
    if globals.json {
        return output::json(&Restored { contents: &file.contents, namespace: &namespace });
    }
    output::line(format_args!("restored {}, as of {}", in_words(&file.contents), file.contents.taken))?;
    output::line("the namespace is paused; what the original fleet has done since then may be done again")?;
    print_would_start(&namespace.would_start)
}

fn in_words(Contents { jobs, runs, open, .. }: &Contents) -> String {
    let plural = |count: &u64| if *count == 1 { "" } else { "s" };
    format!("{jobs} job{} with {runs} run{} ({open} open)", plural(jobs), plural(runs))
}

impl From<backup::Error> for Failure {
    fn from(error: backup::Error) -> Failure {
        match error {
            backup::Error::Control(control::Error::Unconfirmed(cause)) => {
                Failure::Failed(format!("the restore broke off, and the same command goes on with it: {cause}"))
            }
            backup::Error::Control(error) => error.into(),
            backup::Error::Write(..) => Failure::Failed(error.to_string()),
            _ => Failure::Usage(error.to_string()),
        }
    }
}
