//! What the benchmarks print.

mod plot;

use std::fmt::Display;
use std::path::Path;
use std::time::Duration;

pub use plot::Curve;

use crate::Result;

const HEADINGS: [&str; 6] = ["figure", "store", "wasmcron", "peer", "target", ""];

#[derive(Default)]
pub struct Report {
    rows: Vec<[String; 6]>,
    has_missed: bool,
    pub curves: Vec<Curve>,
}

/// The row that was added last.
pub struct Row<'a>(&'a mut [String; 6], &'a mut bool);

impl Report {
    pub fn add(&mut self, figure: impl Display, store: &str, ours: impl Display) -> Row<'_> {
        // A URL may hold a password.
        let store = store.split(':').next().unwrap_or_default();
        eprintln!("{figure}, {store}: {ours}");
        let [peer, target, verdict] = Default::default();
        Row(
            self.rows.push_mut([figure.to_string(), store.into(), ours.to_string(), peer, target, verdict]),
            &mut self.has_missed,
        )
    }

    /// Prints the table, writes the plot, and tells whether every target was met.
    pub fn finish(self, plot: &Path) -> Result<bool> {
        let rows: Vec<_> = [HEADINGS.map(String::from)].into_iter().chain(self.rows).collect();
        let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        println!();
        for row in &rows {
            let cells: Vec<_> = (0..).zip(row).map(|(column, cell)| format!("{cell:0$}", width(column))).collect();
            println!("{}", cells.join("  ").trim_end());
        }
        if !self.curves.is_empty() {
            std::fs::write(plot, plot::svg(&self.curves)).map_err(|error| format!("{}: {error}", plot.display()))?;
            println!("\nThe plot is in {}", plot.display());
        }
        Ok(!self.has_missed)
    }
}

impl Row<'_> {
    pub fn peer(self, theirs: Option<impl Display>) -> Self {
        self.0[3] = theirs.map(|theirs| theirs.to_string()).unwrap_or_default();
        self
    }

    pub fn target(self, target: impl Display, is_met: bool) {
        (self.0[4], self.0[5]) = (target.to_string(), if is_met { "ok" } else { "MISSED" }.into());
        *self.1 |= !is_met;
    }
}

pub fn time(duration: Duration) -> String {
    format!("{duration:.1?}")
}

pub fn at_distance(figure: &str, away: Duration) -> String {
    if away.is_zero() { figure.to_owned() } else { format!("{figure}, store {away:?} away") }
}

pub fn median(mut durations: Vec<Duration>) -> Duration {
    durations.sort_unstable();
    durations.get(durations.len() / 2).copied().unwrap_or(Duration::MAX)
}

pub fn p99(mut durations: Vec<Duration>) -> Duration {
    durations.sort_unstable();
    durations.get((durations.len() * 99).div_ceil(100).saturating_sub(1)).copied().unwrap_or(Duration::MAX)
}
