//! How long a job's runs took. Positions are percentages, so the plot fits any width without a script.

use std::time::Duration;

use maud::{Markup, html};
use wasmcron_model::{Run, Time};

use super::parts::{run_path, tone};
use super::times::instant;
use crate::control::words::{second, span};

/// The plot has room for at least this many bars, so that those of a few runs stay narrow.
const MIN_BARS: usize = 30;

pub fn percent(share: f64) -> String {
    format!("{:.3}%", share.clamp(0.0, 1.0) * 100.0)
}

/// `runs` are newest first.
pub fn durations(runs: &[Run], now: Time) -> Markup {
    let took = |run: &Run| run.attempts.iter().map(|attempt| attempt.ended.unwrap_or(now).since(attempt.started)).sum();
    let bars: Vec<(&Run, Duration)> =
        runs.iter().rev().filter(|run| !run.attempts.is_empty()).map(|run| (run, took(run))).collect();
    let (Some((first, _)), Some((last, _))) = (bars.first(), bars.last()) else { return html! {} };
    let mut sorted: Vec<Duration> = bars.iter().map(|(_, took)| *took).collect();
    sorted.sort_unstable();
    let (median, longest) = (sorted[sorted.len() / 2], sorted[sorted.len() - 1].max(Duration::from_millis(1)));
    let step = 1.0 / bars.len().max(MIN_BARS) as f64;
    let summary = format!("median {}, longest {}", span(median), span(longest));
    html! { section.card {
        div.heading { h2 { "Duration" } span.faint { (summary) } }
        div.plot {
            div.scale aria-hidden="true" { span { (span(longest)) } span { (span(longest / 2)) } span { "0" } }
            svg height="120" role="img" aria-label=(format!("Durations of {} runs: {summary}", bars.len())) {
                @for y in ["0%", "50%", "100%"] { line.grid x1="0" x2="100%" y1=(y) y2=(y) {} }
                @for (index, (run, took)) in bars.iter().enumerate() {
                    @let height = took.div_duration_f64(longest).max(0.025);
                    @let x = 1.0 - (bars.len() - index) as f64 * step;
                    a href=(run_path(&run.id)) tabindex="-1" {
                        rect.(tone(run.status.as_str())) x=(percent(x + step * 0.15)) y=(percent(1.0 - height)) width=(percent(step * 0.7)) height=(percent(height)) rx="2" {
                            title { (second(run.slot)) ": " (run.status) ", " (span(*took)) }
                        }
                    }
                }
            }
        }
        p.axis { (instant(first.slot)) " to " (instant(last.slot)) }
    } }
}
