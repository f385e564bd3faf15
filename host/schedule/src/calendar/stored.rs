//! A calendar as a store keeps it: a holiday takes a few bytes.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasmcron_model::Time;

use super::{Calendar, Series};

#[derive(Serialize, Deserialize)]
pub(super) struct Form {
    /// In microseconds: the largest that divides every step.
    unit: u64,
    /// From the epoch to the start of the first window, on to its end, on to the start of the next, and so on.
    steps: Vec<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    series: Vec<Series>,
}

impl From<Calendar> for Form {
    fn from(calendar: Calendar) -> Form {
        let edges = calendar.0.windows.iter().flat_map(|window| [window.start, window.end]);
        let edges = edges.map(|edge| edge.micros().unsigned_abs());
        let unit = edges.clone().fold(0, greatest_common_divisor).max(1);
        let steps = edges.scan(0, |last, edge| Some((edge - std::mem::replace(last, edge)) / unit)).collect();
        Form { unit, steps, series: calendar.0.series.clone() }
    }
}

impl From<Form> for Calendar {
    fn from(Form { unit, steps, series }: Form) -> Calendar {
        let mut edge = Time::EPOCH;
        let mut advance = |step: u64| {
            edge = edge + Duration::from_micros(step.saturating_mul(unit));
            edge
        };
        let windows = steps.as_chunks().0.iter().map(|&[gap, length]| advance(gap)..advance(length));
        Calendar::of(windows.collect(), series)
    }
}

fn greatest_common_divisor(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}
