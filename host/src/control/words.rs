//! Amounts and instants as people say them.

use std::collections::BTreeMap;
use std::time::Duration;

use wasmcron_model::{Origin, Outcome, Progress, Run, Time, duration};
use wasmcron_protocol::stored::schedule_key;

/// Without the fraction of a second.
pub fn second(time: Time) -> Time {
    Time::from_micros(time.micros() - time.micros() % 1_000_000)
}

/// Rounded down to what matters at its size: `12ms`, `1.5s`, `4m10s`, `3h5m`, `2d1h`.
pub fn span(span: Duration) -> String {
    let unit = match span.as_secs() {
        0 => return format!("{}ms", span.as_millis()),
        seconds @ 1..10 => return format!("{seconds}.{}s", span.subsec_millis() / 100),
        10..3_600 => 1,
        3_600..86_400 => 60,
        _ => 3_600,
    };
    duration::format(Duration::from_secs(span.as_secs() / unit * unit))
}

pub fn count(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn bytes(bytes: u64) -> String {
    match [(30, "GiB"), (20, "MiB"), (10, "KiB")].into_iter().find(|(shift, _)| bytes >> shift > 0) {
        Some((shift, unit)) => format!("{:.1} {unit}", bytes as f64 / (1u64 << shift) as f64),
        None => format!("{bytes} B"),
    }
}

/// `120/500 done, 3 failed`.
pub fn progress(Progress { done, failed, total }: Progress) -> String {
    let total = total.map(|total| format!("/{total}")).unwrap_or_default();
    if failed > 0 { format!("{done}{total} done, {failed} failed") } else { format!("{done}{total} done") }
}

/// As `--label` takes them.
pub fn labels(labels: &BTreeMap<String, String>) -> String {
    labels.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(",")
}

/// `shard 2`, or with a parameter that is short enough, `shard 2: europe`.
pub fn shard(run: &Run) -> String {
    match run.attempts.last().and_then(|attempt| attempt.parameter.as_ref()) {
        Some(parameter) if parameter.len() <= 20 => format!("shard {}: {parameter}", run.shard),
        _ => format!("shard {}", run.shard),
    }
}

/// What sets a run apart from a scheduled one that went well at once.
pub fn note(run: &Run) -> String {
    let last = run.attempts.last();
    let trouble = last.and_then(|attempt| match attempt.outcome {
        Outcome::Running | Outcome::Succeeded | Outcome::Cancelled => None,
        Outcome::Failed => attempt.error.clone(),
        outcome => Some(outcome.to_string()),
    });
    let parts = [
        schedule_key(run).map(|key| format!("key {key}")),
        (!matches!(run.origin, Origin::Schedule | Origin::Upstream)).then(|| run.origin.to_string()),
        run.reason.map(|reason| reason.to_string()),
        (run.count > 1).then(|| count(run.count, "slot")),
        (run.shard > 0 || last.is_some_and(|attempt| attempt.shards > 1)).then(|| shard(run)),
        last.filter(|attempt| attempt.step > 0).map(|attempt| format!("step {}", attempt.step + 1)),
        last.filter(|attempt| attempt.number > attempt.step + 1).map(|attempt| format!("attempt {}", attempt.number)),
        last.and_then(|attempt| attempt.progress).map(progress),
        trouble,
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_keeps_two_units_at_most() {
        let spans = [0, 12, 1_590, 250_900, 11_159_000, 179_999_000].map(|millis| span(Duration::from_millis(millis)));
        assert_eq!(spans, ["0ms", "12ms", "1.5s", "4m10s", "3h5m", "2d1h"]);
    }
}
