//! The attempts of each host over time. A line joins an attempt that was lost to the one that took over.

use std::collections::BTreeMap;
use std::time::Duration;

use maud::{Markup, html};
use serde::Deserialize;
use wasmcron_model::{Attempt, Outcome, Run, Time, duration};

use super::parts::{badge, job_link, run_path, table, text, tone, took};
use super::plot::percent;
use super::times::{Format, instant};
use super::{Page, layout};
use crate::control::Timeline;
use crate::web::Fault;
use crate::web::request::Call;

const SPANS: [&str; 5] = ["1m", "5m", "1h", "6h", "1d"];
const TICKS: u32 = 4;
/// Further attempts of a host share its last row.
const MAX_ROWS: usize = 8;
/// In pixels.
const ROW: usize = 22;
const TITLE: usize = 30;
/// As shares of the width.
const THINNEST: f64 = 0.003;
const PER_LETTER: f64 = 0.0055;

#[derive(Deserialize)]
struct Query {
    span: Option<String>,
    job: Option<String>,
}

struct Bar<'a> {
    run: &'a Run,
    attempt: &'a Attempt,
    left: f64,
    right: f64,
    y: usize,
}

struct Lane<'a> {
    host: &'a str,
    y: usize,
    height: usize,
}

pub async fn page(call: Call) -> Page {
    let (query, control) = (call.query::<Query>()?, &call.control);
    let chosen = query.span.as_deref().unwrap_or(SPANS[1]);
    let span = duration::parse(chosen).map_err(Fault::invalid)?.max(Duration::from_secs(1));
    let (now, job) =
        (control.now().await?, query.job.as_deref().filter(|job| wasmcron_catalog::check_name(job).is_ok()));
    // A run that began earlier may reach into the span.
    let Timeline { runs, is_thinned, searched_since } = control.timeline(job, now - span * 2, now).await?;
    let hosts = control.hosts().await?;
    let alive = hosts.iter().filter(|host| host.state.is_alive()).map(|host| host.name.as_str());
    let (lanes, bars) = arrange(&runs, alive, now - span, now);
    let takeovers = takeovers(&bars);
    let searched_since = searched_since.filter(|since| *since > now - span);

    let content = html! {
        div.heading {
            h1 { "Timeline" }
            form role="search" action="/timeline" {
                input type="hidden" name="span" value=(chosen);
                input #search type="search" name="job" value=[job] placeholder="Only this job  ( / )" aria-label="Only this job";
            }
            nav.segments aria-label="Span" { @for span in SPANS { a href=(call.with("span", span)) aria-current=[(span == chosen).then_some("true")] { (span) } } }
        }
        div #timeline data-live {
            section.card {
                (chart(&lanes, &bars, &takeovers, span, now))
                p.legend {
                    @for word in ["succeeded", "running", "failed", "lease-lost", "cancelled"] { (badge(word)) " " }
                    @if is_thinned { span.faint { "Older runs are thinned out; pick a job or a shorter span to see them all." } }
                }
            }
            section.card {
                h2 { "Takeovers" }
                @if let Some(since) = searched_since {
                    p.notice.mild { "This span has too many runs, so only those since " (instant(since)) " were searched. Pick a job to look further back." }
                }
                @if searched_since.is_none() || !takeovers.is_empty() { (takeover_table(&takeovers)) }
            }
        }
    };
    layout::page(&call, "Timeline", content).await
}

/// Gives each attempt the first row of its host's lane that is free.
fn arrange<'a>(
    runs: &'a [Run],
    hosts: impl Iterator<Item = &'a str>,
    from: Time,
    now: Time,
) -> (Vec<Lane<'a>>, Vec<Bar<'a>>) {
    let share = |at: Time| at.since(from).div_duration_f64(now.since(from).max(Duration::from_secs(1))).min(1.0);
    let mut by_host: BTreeMap<&str, Vec<Bar>> = hosts.map(|host| (host, Vec::new())).collect();
    // A monitor's slot that got no ping has no host.
    for (run, attempt) in runs.iter().flat_map(|run| run.attempts.iter().map(move |attempt| (run, attempt))) {
        if attempt.ended.unwrap_or(now) >= from && attempt.host != "-" {
            let left = share(attempt.started).min(1.0 - THINNEST);
            let right = share(attempt.ended.unwrap_or(now)).max(left + THINNEST);
            by_host.entry(&attempt.host).or_default().push(Bar { run, attempt, left, right, y: 0 });
        }
    }
    let (mut lanes, mut all, mut y) = (Vec::new(), Vec::new(), 0);
    for (host, mut bars) in by_host {
        bars.sort_by_key(|bar| bar.attempt.started);
        let mut row_ends = vec![0.0];
        for bar in &mut bars {
            let row = row_ends.iter().position(|end| *end <= bar.left).unwrap_or(row_ends.len().min(MAX_ROWS - 1));
            row_ends.resize(row_ends.len().max(row + 1), 0.0);
            (row_ends[row], bar.y) = (bar.right, y + TITLE + row * ROW);
        }
        let height = TITLE + row_ends.len() * ROW + 8;
        lanes.push(Lane { host, y, height });
        y += height;
        all.extend(bars);
    }
    // Where bars overlap, the one that is drawn last is the one that is seen.
    all.sort_by_key(|bar| match tone(bar.attempt.outcome.as_str()) {
        "bad" => 2,
        "warn" => 1,
        _ => 0,
    });
    (lanes, all)
}

/// Newest first.
fn takeovers<'a>(bars: &'a [Bar<'a>]) -> Vec<(&'a Bar<'a>, &'a Bar<'a>)> {
    let by_number: BTreeMap<_, _> = bars.iter().map(|bar| ((&bar.run.id, bar.attempt.number), bar)).collect();
    let lost = bars.iter().filter(|bar| matches!(bar.attempt.outcome, Outcome::LeaseLost | Outcome::HandedOver));
    let mut pairs: Vec<_> =
        lost.filter_map(|bar| Some((bar, *by_number.get(&(&bar.run.id, bar.attempt.number + 1))?))).collect();
    pairs.sort_by_key(|(_, next)| std::cmp::Reverse(next.attempt.started));
    pairs
}

fn chart(lanes: &[Lane], bars: &[Bar], takeovers: &[(&Bar, &Bar)], span: Duration, now: Time) -> Markup {
    let height = lanes.last().map_or(0, |lane| lane.y + lane.height);
    let clock = if span < Duration::from_secs(3_600) { Format::Seconds } else { Format::Minutes };
    html! { svg.timeline height=(height + 24) role="img" aria-label="The attempts of each host; the table below lists takeovers" {
        @for lane in lanes {
            rect.lane x="0" y=(lane.y) width="100%" height=(lane.height - 4) rx="6" {}
        }
        @for tick in 0..=TICKS {
            @let x = percent(f64::from(tick) / f64::from(TICKS));
            @let anchor = match tick { 0 => "start", TICKS => "end", _ => "middle" };
            @if anchor == "middle" { line.grid x1=(x) x2=(x) y1="0" y2=(height) {} }
            @let at = now - span / TICKS * (TICKS - tick);
            text.tick x=(x) y=(height + 16) text-anchor=(anchor) data-at=(at) data-format=(clock.name()) { (clock.in_utc(at)) }
        }
        @for lane in lanes { text.host x="10" y=(lane.y + 19) { (lane.host) } }
        @for Bar { run, attempt, left, right, y } in bars {
            a href=(run_path(&run.id)) tabindex="-1" {
                title { (run.job) ", attempt " (attempt.number) ": " (attempt.outcome) ", " (took(attempt, now)) }
                svg x=(percent(*left)) y=(y) width=(percent(right - left)) height=(ROW - 4) {
                    rect.(tone(attempt.outcome.as_str())) width="100%" height="100%" rx="3" {}
                    @if right - left > PER_LETTER * (run.job.chars().count() + 1) as f64 { text.label x="5" y="13" { (run.job) } }
                }
            }
        }
        @for (lost, next) in takeovers {
            line.takeover x1=(percent(lost.right)) y1=(lost.y + ROW / 2 - 2) x2=(percent(next.left)) y2=(next.y + ROW / 2 - 2) {}
            circle.takeover cx=(percent(next.left)) cy=(next.y + ROW / 2 - 2) r="4" {}
        }
    } }
}

fn takeover_table(takeovers: &[(&Bar, &Bar)]) -> Markup {
    let row = |(lost, next): &(&Bar, &Bar)| {
        let when = html! { a href=(run_path(&next.run.id)) { (instant(next.attempt.started)) } };
        let (from, to) = (text(&lost.attempt.host), text(&next.attempt.host));
        vec![when, job_link(&next.run.job), from, badge(lost.attempt.outcome), to, badge(next.attempt.outcome)]
    };
    table(
        &["When", "Job", "From", "Because", "To", "Then"],
        takeovers.iter().take(50).map(row),
        "No run has changed hosts in this span.",
    )
}
