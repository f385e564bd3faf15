//! The flags that choose runs, for `runs`, `retry` and `cancel`.

use wasmcron_model::Status;

use crate::control::{Moment, RunFilter};

#[derive(clap::Args)]
#[command(next_help_heading = "Filter")]
pub struct Filter {
    /// Only runs that are waiting, running, succeeded, failed, skipped or cancelled
    #[arg(long)]
    status: Option<Status>,

    /// Only runs that were triggered with this key, or that come from this key's schedule
    #[arg(long)]
    key: Option<String>,

    /// Only this group's runs
    #[arg(long)]
    group: Option<String>,

    /// Only slots from this instant on, or from this long ago, as in 2027-03-01T09:00:00Z or 12h
    #[arg(long, value_name = "WHEN")]
    since: Option<Moment>,

    /// Only slots up to this instant, or up to this long ago
    #[arg(long, value_name = "WHEN")]
    until: Option<Moment>,

    /// Only runs whose last error or bad outcome holds this text, in any case
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    error: Option<String>,
}

impl From<Filter> for RunFilter {
    fn from(Filter { status, key, group, since, until, error }: Filter) -> RunFilter {
        RunFilter { status, key, group, since, until, error }
    }
}
