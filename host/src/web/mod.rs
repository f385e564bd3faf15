//! The HTTP side of a host. Like the CLI it goes through the control layer, so any host shows the whole fleet.
//!
//! | module | job |
//! |---|---|
//! | `server` | connections, on a thread of their own and within bounds |
//! | `access` | who may look, who may act, and from which origin |
//! | `applications` | what an application's token reaches |
//! | `peer` | which user of this machine has connected |
//! | `site`, `request`, `fault` | what routes share, what they read, and how they fail |
//! | `api` | JSON and event streams under `/api/v1` |
//! | `pages` | the dashboard |
//! | `pings` | signs of life from jobs that run elsewhere |

mod access;
mod api;
mod applications;
mod fault;
mod pages;
mod peer;
mod pings;
mod request;
mod server;
mod site;

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Router, middleware};

pub use access::{Access, Token};
pub use applications::Application;
use fault::Fault;
pub use server::{Listener, serve};
pub use site::Host;
use site::Site;

use crate::metrics::METRICS;

fn router(site: Site, access: Arc<Access>) -> Router {
    let (api, open_routes) = api::routes();
    let guarded = (api.merge(pages::routes()).route("/metrics", get(metrics)))
        .layer(middleware::from_fn_with_state((access.clone(), Arc::new(open_routes)), access::check_token));
    let probes = Router::new().route("/healthz", get("ok\n")).route("/readyz", get(ready));
    (guarded.merge(pings::routes()).merge(probes).merge(pages::assets()))
        .layer(middleware::from_fn_with_state(access, access::check_origin))
        .layer(middleware::map_response(access::restrict_browsers))
        .with_state(site)
}

async fn ready(State(site): State<Site>) -> (StatusCode, String) {
    match site.vitals.readiness() {
        Ok(()) => (StatusCode::OK, "ready\n".to_owned()),
        // A rolling update stops the older hosts only once this one is ready, and this one waits for that.
        Err(_) if site.vitals.is_upgrading() => (StatusCode::OK, "upgrading\n".to_owned()),
        Err(why) => (StatusCode::SERVICE_UNAVAILABLE, format!("{why}\n")),
    }
}

/// Without the store, this host's own figures are all the more wanted.
async fn metrics(State(site): State<Site>) -> impl IntoResponse {
    let is_ready = site.vitals.readiness().is_ok();
    let overview = if is_ready { site.overview().await.unwrap_or_default() } else { Arc::default() };
    (
        [(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")],
        METRICS.text(is_ready, &overview.jobs, &overview.hosts),
    )
}
