//! Every job, with those that need a person first.

use maud::{Markup, html};
use serde::Deserialize;
use wasmcron_model::Time;

use super::parts::{job_badges, job_link, recent, table, text, tone};
use super::times::relative;
use super::{Page, layout};
use crate::control::words::count;
use crate::control::{JobState, JobView};
use crate::web::request::Call;

const PAGE: usize = 50;

/// Its name in the query, its label, and the jobs that it shows.
type Filter = (&'static str, &'static str, fn(&JobView) -> bool);

const FILTERS: [Filter; 5] = [
    ("", "Jobs", |_| true),
    ("failing", "Failing", |job| job.failing || !job.errors.is_empty()),
    ("no-host", "No host", |job| job.state == JobState::NoHost),
    ("running", "Running", |job| job.running > 0),
    ("paused", "Paused", |job| job.state == JobState::Paused),
];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Query {
    q: String,
    show: String,
    page: usize,
}

pub async fn page(call: Call) -> Page {
    let (query, overview) = (call.query::<Query>()?, call.site.overview().await?);
    let (.., fits) = FILTERS.into_iter().find(|(name, ..)| *name == query.show).unwrap_or(FILTERS[0]);
    let part = query.q.trim().to_lowercase();
    let is_named =
        |job: &JobView| part.is_empty() || job.name.as_ref().is_some_and(|name| name.to_lowercase().contains(&part));
    let mut jobs: Vec<&JobView> = overview.jobs.iter().filter(|job| fits(job) && is_named(job)).collect();
    jobs.sort_by_key(|job| (!job.failing, job.errors.is_empty(), job.state != JobState::NoHost));

    let pages = jobs.len().div_ceil(PAGE).max(1);
    let number = query.page.clamp(1, pages);
    let rows = jobs.iter().skip((number - 1) * PAGE).take(PAGE).map(|job| row(job, overview.now));
    let empty = if overview.jobs.is_empty() {
        "No jobs yet. Put a .wasm file in a host's jobs directory."
    } else {
        "No job fits."
    };
    let content = html! {
        div.heading {
            h1 { "Jobs" }
            form role="search" action="/" {
                input type="hidden" name="show" value=(query.show);
                input #search type="search" name="q" value=(query.q) placeholder="Find a job  ( / )" aria-label="Find a job";
            }
            @if call.may_act { a.button href="/editor" { "New job" } }
        }
        nav #tiles .tiles aria-label="Filters" data-live {
            @for (name, label, fits) in FILTERS {
                @let total = overview.jobs.iter().filter(|job| fits(job)).count();
                a.tile.(if total > 0 { tone(name) } else { "quiet" }) href=(format!("/?show={name}")) aria-current=[(name == query.show).then_some("true")] {
                    strong { (total) } span { (label) }
                }
            }
        }
        section #jobs .card data-live {
            (table(&["Job", "State", "Schedule", "Next", "Recent runs", "Last success", "Hosts"], rows, empty))
            @if pages > 1 { nav.pager aria-label="Pages" {
                @if number > 1 { a rel="prev" href=(call.with("page", &(number - 1).to_string())) { "← Previous" } }
                span { "Page " (number) " of " (pages) }
                @if number < pages { a rel="next" href=(call.with("page", &(number + 1).to_string())) { "Next →" } }
            } }
        }
    };
    layout::page(&call, "Jobs", content).await
}

fn row(job: &JobView, now: Time) -> Vec<Markup> {
    let name = html! {
        @if let Some(name) = &job.name { (job_link(name)) }
        @if job.monitor { " " span.chip { "monitor" } }
        @if let Some(shards @ 2..) = job.shards { " " span.chip { (count(shards.into(), "shard")) } }
        @if let Some(error) = job.errors.first() { p.error { (error.message) } }
    };
    let schedule = html! { span title=[&job.schedule] { (job.description.as_deref().unwrap_or_default()) } };
    let next = relative(job.next.filter(|_| job.state != JobState::Paused), now);
    vec![
        name,
        job_badges(job),
        schedule,
        next,
        recent(&job.recent),
        relative(job.last_success, now),
        text(job.hosts.len()),
    ]
}
