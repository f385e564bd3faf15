//! `wasmcron jobs`: every job, and what keeps any from running.

use std::collections::BTreeSet;

use super::text::{or_dash, revision};
use super::{Failure, Globals, output, table};
use crate::control::words::labels;
use crate::control::{Control, JobState, JobView};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmcron jobs
  wasmcron jobs --json | jq -r '.[] | select(.failing) | .name'

Load errors, and hosts that stand by with another revision, are listed below the table.")]
pub struct Args {}

pub async fn run(globals: &Globals, control: Control, Args {}: Args) -> Result<(), Failure> {
    let jobs = control.jobs().await?;
    if globals.json {
        return output::json(&jobs);
    }
    if jobs.iter().any(|job| job.namespace_paused) || (jobs.is_empty() && control.is_namespace_paused().await?) {
        output::line("The whole namespace is paused, and no run starts until `wasmcron resume --all`.")?;
        output::line("")?;
    }
    if jobs.is_empty() {
        output::note("no jobs yet; put a .wasm file in a host's jobs directory");
        return Ok(());
    }
    let named = jobs.iter().filter(|job| job.name.is_some());
    table::print(["JOB", "SCHEDULE", "NEXT", "STATE", "LATEST", "REVISION", "HOSTS"], named.map(row))?;
    // Many jobs may share one error.
    let remarks: BTreeSet<String> = jobs.iter().flat_map(remarks).collect();
    if !remarks.is_empty() {
        output::line("")?;
    }
    remarks.iter().try_for_each(output::line)
}

fn row(job: &JobView) -> [String; 7] {
    let schedule = match (&job.schedule, job.timezone.as_deref()) {
        (Some(schedule), Some(zone)) if zone != "UTC" && !schedule.starts_with("@every") => {
            format!("{schedule} ({})", zone.rsplit('/').next().unwrap_or(zone))
        }
        (Some(schedule), _) => schedule.clone(),
        (None, _) if job.state == JobState::Broken => "-".to_owned(),
        (None, _) if !job.after.is_empty() => format!("after {}", job.after.join(", ")),
        (None, _) => "on trigger".to_owned(),
    };
    let failing = match (job.stalled, job.failing) {
        (true, _) => ", failing (stalled)",
        (_, true) => ", failing",
        _ => "",
    };
    let warning = if job.errors.is_empty() || job.state == JobState::Broken { "" } else { ", error" };
    let state = match job.state {
        JobState::Paused if job.held => "paused, held".to_owned(),
        JobState::Paused if !job.paused => "all paused".to_owned(),
        state => state.as_str().replace('-', " "),
    };
    let hosts = match job.hosts.join(",") {
        names if names.is_empty() => "-".to_owned(),
        names if names.len() > 16 && job.hosts.len() > 1 => format!("{} hosts", job.hosts.len()),
        names => names,
    };
    [
        or_dash(job.name.as_ref()),
        table::clip(&schedule, 32),
        or_dash(job.next),
        state + failing + warning,
        or_dash(job.latest.as_ref().map(|latest| latest.status)),
        or_dash(job.revision.as_deref().map(revision)),
        hosts,
    ]
}

fn remarks(job: &JobView) -> impl Iterator<Item = String> {
    let errors = job.errors.iter().map(|error| match error.hosts.join(", ") {
        hosts if hosts.is_empty() => format!("error: {}", error.message),
        hosts => format!("error on {hosts}: {}", error.message),
    });
    let standby = job.standby.iter().map(|standby| {
        let (name, held) = (or_dash(job.name.as_ref()), revision(&standby.revision));
        format!("standing by: host {} holds revision {held} of {name}", standby.host)
    });
    let ineligible = (job.state == JobState::NoHost && !job.labels.is_empty()).then(|| {
        format!(
            "no eligible host: {} needs one that holds its files, with --label {}",
            or_dash(job.name.as_ref()),
            labels(&job.labels)
        )
    });
    errors.chain(standby).chain(ineligible)
}
