//! `wasmcron schema`: the JSON Schema of job files.

use super::{Failure, output};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmcron schema > jobs/job.schema.json

Then start each job file with this line, and a TOML editor completes and checks its keys:
  #:schema ./job.schema.json")]
pub struct Args {}

pub fn run(_: Args) -> Result<(), Failure> {
    output::lines(&format!("{:#}", wasmcron_catalog::schema()))
}
