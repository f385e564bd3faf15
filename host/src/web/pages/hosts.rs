//! The hosts of the fleet.

use maud::html;
use wasmcron_model::duration;

use super::parts::{badge, dash, table, text};
use super::times::relative;
use super::{Page, layout};
use crate::control::HostView;
use crate::web::request::Call;

const MAX_ERRORS: usize = 5;

pub async fn page(call: Call) -> Page {
    let (now, mut hosts) = (call.control.now().await?, call.control.hosts().await?);
    hosts.sort_by_key(|host| !host.state.is_alive());
    let row = |host: &HostView| {
        vec![
            html! { span.name title=(host.id) { (host.name) } @for error in host.errors.iter().take(MAX_ERRORS) { p.error { (error) } } },
            badge(host.state),
            html! { (host.running) span.faint { " of " (host.concurrency) } },
            host.jobs.map_or_else(dash, text),
            html! { @for (key, value) in &host.labels { span.chip { (key) "=" (value) } " " } },
            html! { (duration::format(host.lease)) span.faint { ", renewed " (relative(host.renewed, now)) } },
            relative(host.joined, now),
            text(&host.release),
        ]
    };
    let headings = ["Host", "State", "Running", "Jobs", "Labels", "Lease", "Joined", "Release"];
    let content = html! {
        div.heading { h1 { "Hosts" } }
        section #hosts .card data-live { (table(&headings, hosts.iter().map(row), "No host has joined.")) }
    };
    layout::page(&call, "Hosts", content).await
}
