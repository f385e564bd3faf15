//! Instants. Pages give them in UTC, and the script rewrites each `data-at` in the viewer's zone.

use std::time::Duration;

use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};
use maud::{Markup, html};
use wasmcron_model::Time;

use super::parts::dash;
use crate::control::words::{second, span};
use crate::web::Fault;

const DATE_AND_TIME: &str = "%Y-%m-%d %H:%M:%S";

/// How much of an instant is shown. `times.js` has the same formats.
#[derive(Clone, Copy)]
pub enum Format {
    Full,
    Minutes,
    Seconds,
    Milliseconds,
}

impl Format {
    pub fn name(self) -> &'static str {
        match self {
            Format::Full => "full",
            Format::Minutes => "minutes",
            Format::Seconds => "seconds",
            Format::Milliseconds => "milliseconds",
        }
    }

    pub fn in_utc(self, at: Time) -> String {
        let at = Timestamp::from(at);
        match self {
            Format::Full => format!("{} UTC", at.strftime(DATE_AND_TIME)),
            Format::Minutes => at.strftime("%H:%M").to_string(),
            Format::Seconds => at.strftime("%H:%M:%S").to_string(),
            Format::Milliseconds => at.strftime("%H:%M:%S%.3f").to_string(),
        }
    }

    pub fn show(self, at: Time) -> Markup {
        html! { time datetime=(at) title=(second(at)) data-at=(at) data-format=(self.name()) { (self.in_utc(at)) } }
    }
}

pub fn instant(at: Time) -> Markup {
    Format::Full.show(at)
}

/// The instant on a job's own clock, to follow [`instant`]. It is hidden while the two clocks agree.
pub fn in_zone(at: Time, zone: Option<&str>) -> Markup {
    let Some((name, zone)) = zone.and_then(|name| Some((name, TimeZone::get(name).ok()?))) else { return html! {} };
    let there = Timestamp::from(at).to_zoned_datetime(zone);
    let offset = there.offset().seconds();
    html! { span.elsewhere data-offset=(offset) data-of=(at) hidden[offset == 0] { (there.strftime(DATE_AND_TIME)) " " (name) } }
}

/// `in 4m10s` or `12s ago`.
pub fn relative(at: Option<Time>, now: Time) -> Markup {
    let Some(at) = at else { return dash() };
    let away = Duration::from_secs(at.since(now).max(now.since(at)).as_secs());
    let away = if away.as_secs() < 10 { format!("{}s", away.as_secs()) } else { span(away) };
    html! { time datetime=(at) title=(second(at)) { @if at > now { "in " (away) } @else { (away) " ago" } } }
}

/// A coming slot: how far away it is, and when it is on both clocks.
pub fn coming(at: Option<Time>, now: Time, zone: Option<&str>) -> Markup {
    html! { (relative(at, now)) @if let Some(at) = at { ", " (instant(at)) (in_zone(at, zone)) } }
}

/// An explanation of the control layer, with its instants shown as all others are.
pub fn explanation(text: &str) -> Markup {
    html! { @for piece in text.split_inclusive(' ') {
        @let word = piece.trim_end_matches([' ', ',', '.', ':', ';']);
        @match word.parse::<Time>() {
            Ok(at) if word.ends_with('Z') => { (instant(at)) (piece[word.len()..]) }
            _ => (piece),
        }
    } }
}

/// A field for a date and a time of day. [`parse`] reads it, together with [`zone_field`].
pub fn field(name: &str, label: &str, value: Option<&str>) -> Markup {
    html! { label { (label) input type="datetime-local" name=(name) value=[value]; } }
}

/// The script adds the viewer's zone, and selects it unless one was chosen.
pub fn zone_field(chosen: Option<&str>, of_job: Option<&str>) -> Markup {
    let mut zones = Vec::from_iter([of_job, chosen, Some("UTC")].into_iter().flatten());
    zones.sort_unstable();
    zones.dedup();
    html! { label { "Zone" select name="zone" data-chosen[chosen.is_some()] {
        @for zone in zones { option selected[zone == chosen.or(of_job).unwrap_or("UTC")] { (zone) } }
    } } }
}

/// An instant, or a date and a time of day in `zone`.
pub fn parse(text: &str, zone: Option<&str>) -> Result<Time, Fault> {
    let local = || {
        let zone = TimeZone::get(zone.unwrap_or("UTC")).map_err(Fault::invalid)?;
        let at = text.parse::<civil::DateTime>().and_then(|it| zone.to_timestamp(it));
        let at = at.map_err(|_| Fault::invalid(format!("{text:?} is no time; write it as in 2027-03-01 09:00")))?;
        at.to_string().parse().map_err(Fault::invalid)
    };
    text.parse().or_else(|_| local())
}
