//! `wasmcron import`: job files from a crontab, or from Kubernetes CronJobs.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde_json::json;
use wasmcron_import::crontab::{Dialect, Users};
use wasmcron_import::{Import, MAX_INPUT_BYTES, Names, Remark, crontab, k8s};
use wasmcron_schedule::check_timezone;

use super::{Failure, Globals, output, values};
use crate::control::words::count;

const MAX_LISTED_ERRORS: usize = 50;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  crontab -l | wasmcron import crontab - --out jobs
  wasmcron import crontab /etc/cron.d/backup --out jobs
  wasmcron import crontab docker/crontab --dialect supercronic --out jobs
  kubectl get cronjobs -o yaml | wasmcron import k8s - --out jobs

What cannot be carried over is listed, here and in the job file. No file is overwritten.")]
pub struct Args {
    #[command(subcommand)]
    format: Format,

    /// The jobs directory
    #[arg(long, global = true, value_name = "DIR", default_value = "./jobs")]
    out: PathBuf,
}

#[derive(clap::Subcommand)]
enum Format {
    /// Read a crontab or an anacrontab
    Crontab {
        /// The crontab, or - for standard input
        file: PathBuf,
        /// Each line names a user, which /etc/crontab and the files of a cron.d do without this flag
        #[arg(long)]
        system: bool,
        /// Whose crontab it is, and whom its commands run as [default: the host's user]
        #[arg(long, value_name = "NAME", conflicts_with = "system")]
        user: Option<String>,
        /// The program that read it [default: vixie, unless the lines give another away]
        #[arg(long, value_name = "vixie|busybox|supercronic|anacron")]
        dialect: Option<Dialect>,
        /// The zone that cron ran in [default: this machine's]
        #[arg(long, value_name = "ZONE", value_parser = check_timezone)]
        tz: Option<String>,
    },
    /// Read CronJob manifests or OpenShift templates, as YAML or JSON
    K8s {
        /// The manifests, or - for standard input
        file: PathBuf,
    },
}

pub fn run(globals: &Globals, Args { format, out }: Args) -> Result<(), Failure> {
    let (Format::Crontab { file, .. } | Format::K8s { file }) = &format;
    let (text, taken) = (read(file)?, wasmcron_catalog::job_names(&out));
    let shown = if file == Path::new("-") { "standard input".to_owned() } else { file.display().to_string() };
    let at = |Remark { place, message }: &Remark| match place.parse::<usize>() {
        Ok(line) => format!("{shown}:{line}: {message}"),
        Err(_) if place.is_empty() => format!("{shown}: {message}"),
        Err(_) => format!("{shown}: {place}: {message}"),
    };
    let imported = match &format {
        Format::Crontab { system, user, dialect, tz, .. } => {
            let timezone = tz.clone().map_or_else(machine_zone, Ok)?;
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            let users = match user {
                Some(owner) => Users::Owner(owner),
                None if *system => Users::InLines,
                None if is_among_system_crontabs(file) => Users::LikelyInLines,
                None => Users::Unknown,
            };
            let source = crontab::Source { name: &name, text: &text, dialect: *dialect, users, timezone: &timezone };
            crontab::import(&source, &mut Names::besides(taken.iter().cloned()))
        }
        Format::K8s { .. } => k8s::import(&text),
    };
    let Import { files, jobs, notes } = imported.map_err(|errors| {
        errors.iter().take(MAX_LISTED_ERRORS).for_each(|error| output::note(format_args!("error: {}", at(error))));
        Failure::Usage(format!("{shown} has {}, so nothing was written", count(errors.len() as u64, "problem")))
    })?;

    let paths: Vec<PathBuf> = files.iter().map(|file| out.join(&file.name)).collect();
    let existing = paths.iter().find(|path| path.symlink_metadata().is_ok()).map(|path| path.display().to_string());
    if let Some(what) = existing.or(jobs.iter().find(|job| taken.contains(*job)).map(|job| format!("the job {job}"))) {
        return Err(Failure::Usage(format!(
            "{what} exists already, so nothing was written; move it, or pick another --out"
        )));
    }
    // Crontabs hold passwords, so what was not for all to read stays so.
    let is_public = fs::metadata(file).is_ok_and(|source| source.mode() & 0o004 != 0);
    for (path, file) in paths.iter().zip(&files) {
        create(&out, path, &file.text, if is_public { 0o666 } else { 0o600 })
            .map_err(|error| Failure::Failed(format!("cannot write {}: {error}", path.display())))?;
    }
    let notes: Vec<String> = notes.iter().map(at).collect();
    notes.iter().for_each(|note| output::note(format_args!("note: {note}")));
    if globals.json {
        return output::json(&json!({"files": paths, "jobs": jobs, "notes": notes}));
    }
    paths.iter().try_for_each(|path| output::line(format_args!("wrote {}", path.display())))?;
    match jobs.len() as u64 {
        0 => output::line(format_args!("{shown} holds no jobs")),
        total => output::line(format_args!(
            "imported {}; start each host with: wasmcron run {} --allow-exec",
            count(total, "job"),
            out.display()
        )),
    }
}

fn is_among_system_crontabs(file: &Path) -> bool {
    let is_there =
        |path: PathBuf| path.ends_with("etc/crontab") || path.parent().is_some_and(|dir| dir.ends_with("cron.d"));
    file != Path::new("-") && std::path::absolute(file).is_ok_and(is_there)
}

fn read(file: &Path) -> Result<String, Failure> {
    let refuse = |why: String| Failure::Usage(format!("{}: {why}", file.display()));
    let bytes = values::read_bounded(file, MAX_INPUT_BYTES)
        .map_err(|error| refuse(format!("cannot read this file: {error}")))?;
    if bytes.len() > MAX_INPUT_BYTES {
        return Err(refuse(format!("it has over {} MiB; split it", MAX_INPUT_BYTES >> 20)));
    }
    wasmcron_catalog::decode_text(bytes).map_err(refuse)
}

fn create(dir: &Path, path: &Path, text: &str, mode: u32) -> io::Result<()> {
    fs::create_dir_all(dir)?;
    File::options().write(true).create_new(true).mode(mode).open(path)?.write_all(text.as_bytes())
}

/// Where the C library and Debian's cron look. A machine with none of these is on UTC.
fn machine_zone() -> Result<String, Failure> {
    let link = || Some(fs::read_link("/etc/localtime").ok()?.display().to_string());
    let variable = std::env::var("TZ").ok().filter(|zone| !zone.is_empty());
    let zone = match variable.or_else(link).or_else(|| fs::read_to_string("/etc/timezone").ok()) {
        Some(zone) => zone,
        None if Path::new("/etc/localtime").exists() => String::new(),
        None => "UTC".to_owned(),
    };
    let name = zone.rsplit("zoneinfo/").next().unwrap_or_default().trim().trim_start_matches(':');
    check_timezone(name).map_err(|_| Failure::Usage("cannot tell this machine's zone; name it with --tz".to_owned()))
}
