//! `wasmcron hosts`: who is alive.

use wasmcron_model::duration;

use super::text::or_dash;
use super::{Failure, Globals, output, table};
use crate::control::words::{count, second};
use crate::control::{Control, HostState, HostView};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmcron hosts
  wasmcron hosts --all --json")]
pub struct Args {
    /// Also list the hosts that stopped or fell silent lately
    #[arg(long)]
    all: bool,
}

pub async fn run(globals: &Globals, control: Control, args: Args) -> Result<(), Failure> {
    let (hosts, hidden): (Vec<_>, Vec<_>) =
        control.hosts().await?.into_iter().partition(|host| args.all || host.state.is_alive());
    if globals.json {
        return output::json(&hosts);
    }
    if hosts.is_empty() {
        output::note("no host is alive; start one with `wasmcron run`");
    } else {
        let header = ["HOST", "STATE", "RUNNING", "JOBS", "ERRORS", "JOINED", "LEASE", "RELEASE", "LABELS"];
        table::print(header, hosts.iter().map(row))?;
    }
    let silent = hidden.iter().filter(|host| host.state != HostState::Released).count() as u64;
    if silent > 0 {
        output::note(format_args!("{} fell silent; see `wasmcron hosts --all`", count(silent, "host")));
    }
    Ok(())
}

fn row(host: &HostView) -> [String; 9] {
    let labels: Vec<String> = host.labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
    [
        host.name.clone(),
        host.state.to_string(),
        format!("{}/{}", host.running, host.concurrency),
        or_dash(host.jobs),
        or_dash(host.jobs.map(|_| host.errors.len())),
        or_dash(host.joined.map(second)),
        duration::format(host.lease),
        host.release.clone(),
        or_dash((!labels.is_empty()).then(|| labels.join(","))),
    ]
}
