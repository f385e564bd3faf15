//! `wasmcron build`: compile a handler's source into a jobs directory.

use std::path::{Path, PathBuf};
use std::time::Instant;

use serde_json::json;
use wasmcron_toolchain::{Built, Error, Project, Sources};

use super::{Failure, Globals, output};
use crate::control::words::span;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmcron build report --out jobs
  wasmcron build --watch

The handler is replaced in one step, so a host can be running on the directory.
A job file NAME.toml beside the source is copied too, but never over an edit in the jobs directory.")]
pub struct Args {
    /// The handler's source directory
    #[arg(default_value = ".")]
    path: PathBuf,

    /// The jobs directory
    #[arg(long, value_name = "DIR", default_value = "./jobs")]
    out: PathBuf,

    /// The job's name [default: the source directory's]
    #[arg(long)]
    name: Option<String>,

    /// Build again whenever the source changes, until Ctrl-C
    #[arg(long)]
    watch: bool,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        match error {
            Error::Usage(message) => Failure::Usage(message),
            Error::Failed(message) => Failure::Failed(message),
        }
    }
}

pub fn run(globals: &Globals, args: Args) -> Result<(), Failure> {
    let project = Project::open(&args.path, args.name.as_deref())?;
    if args.out.is_file() {
        return Err(Failure::Usage(format!("{} is a file; --out takes the jobs directory", args.out.display())));
    }
    if !args.watch {
        return build(globals, &project, &args.out);
    }
    let mut sources = Sources::look(&project, &args.out)?;
    loop {
        if let Err(failure) = build(globals, &project, &args.out) {
            output::note(format_args!("error: {failure}"));
        }
        output::note(format_args!("watching {} for changes", args.path.display()));
        sources = sources.wait_for_change()?;
    }
}

fn build(globals: &Globals, project: &Project, out: &Path) -> Result<(), Failure> {
    let started = Instant::now();
    let Built { handler, bytes, job_file, job_file_is_edited, changed } = project.build(out)?;
    let (handler, job_file) = (handler.display().to_string(), job_file.map(|file| file.display().to_string()));
    if let Some(file) = job_file.as_ref().filter(|_| job_file_is_edited) {
        output::note(format_args!("{file} was edited in the jobs directory, and is kept"));
    }
    if globals.json {
        let (name, language) = (project.name(), project.language());
        return output::json(&json!({
            "name": name, "language": language, "handler": handler, "bytes": bytes, "job_file": job_file, "changed": changed,
        }));
    }
    let also = job_file.filter(|_| !job_file_is_edited).map(|file| format!(" and {file}")).unwrap_or_default();
    let files = format!("{handler} ({}){also}", crate::control::words::bytes(bytes));
    output::line(if changed {
        format!("built {files} in {}", span(started.elapsed()))
    } else {
        format!("up to date: {files}")
    })
}
