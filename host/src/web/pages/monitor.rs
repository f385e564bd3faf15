//! Where a monitor pings. An address that needs no token is a credential, so only those who may act see it whole.

use maud::{Markup, html};
use wasmcron_protocol::ping_id;

use crate::web::Fault;
use crate::web::request::{Call, encoded};

pub async fn ping_address(call: &Call) -> Result<Markup, Fault> {
    let (site, name) = (&call.site, call.subject.as_str());
    // Only the list of all jobs tells which of two monitors with one UUID gets its pings.
    let overview = site.overview().await?;
    let own_id =
        overview.jobs.iter().find(|job| job.name.as_deref() == Some(name)).and_then(|job| job.ping_id.as_ref());
    let uuid = site.uuids.get(name).filter(|uuid| call.may_act && own_id.is_some_and(|(id, _)| *id == ping_id(uuid)));
    let (path, hint) = match (uuid, &site.access.ping_key) {
        (Some(uuid), _) => (uuid.to_string(), ""),
        (None, Some(key)) if call.may_act => (format!("{}/{}", encoded(key), encoded(name)), ""),
        _ if own_id.is_some() => ("UUID".to_owned(), " with the job file's monitor.uuid"),
        (None, Some(_)) => (format!("KEY/{}", encoded(name)), " with the hosts' --ping-key"),
        (None, None) if site.access.token.is_some() => ("UUID".to_owned(), " once it has a monitor.uuid of its own"),
        (None, None) => (encoded(name).to_string(), " as the host's user; others need a monitor.uuid"),
    };
    let base = site.access.public_urls.first().map_or("", |url| url.as_str().trim_end_matches('/'));
    Ok(html! { p.card { "Ping at " code { (base) "/ping/" (path) } (hint) } })
}
