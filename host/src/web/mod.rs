//! The HTTP side of a host. Like the CLI it goes through the control layer, so any host shows the whole fleet.
//!
//! | module | job |
//! |---|---|
//! | `server` | connections, on a thread of their own and within bounds |
//! | `access` | who may look, who may act, and from which origin |

mod access;
mod server;

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Router, middleware};

pub use access::{Access, Token};
pub use server::{Listener, serve};

use crate::control::Control;
use crate::coordinator::Vitals;

/// What every route may use.
#[derive(Clone)]
pub struct Site {
    pub control: Control,
    pub vitals: Vitals,
}

fn router(site: Site, access: Access) -> Router {
    let guarded = Router::new().route("/api/v1/jobs", get(jobs));
    let open = Router::new().route("/healthz", get("ok\n")).route("/readyz", get(ready));
    let access = std::sync::Arc::new(access);
    guarded
        .layer(middleware::from_fn_with_state(access.clone(), access::check_token))
        .merge(open)
        .layer(middleware::from_fn_with_state(access, access::check_origin))
        .with_state(site)
}

async fn jobs(State(site): State<Site>) -> Result<axum::Json<Vec<crate::control::JobView>>, StatusCode> {
    site.control.jobs().await.map(axum::Json).map_err(|_| StatusCode::SERVICE_UNAVAILABLE)
}

async fn ready(State(site): State<Site>) -> (StatusCode, String) {
    match site.vitals.readiness() {
        Ok(()) => (StatusCode::OK, "ready\n".to_owned()),
        Err(why) => (StatusCode::SERVICE_UNAVAILABLE, format!("{why}\n")),
    }
}
