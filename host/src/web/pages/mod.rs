//! The dashboard: a module for each page, rendered here. Its scripts keep pages fresh, send orders, and run the editor.

mod activity;
mod editor;
mod forms;
mod history;
mod hosts;
mod job;
mod jobs;
mod layout;
mod lifecycle;
mod monitor;
mod parts;
mod plot;
mod run;
mod runs;
mod schedules;
mod timeline;
mod times;

use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{MethodRouter, get};
use axum::{Router, middleware};

use super::{Fault, Site};

type Page = Result<Html<String>, Fault>;

const SCRIPTS: [(&str, &str); 7] = [
    ("/assets/script.js", include_str!("assets/script.js")),
    ("/assets/dom.js", include_str!("assets/dom.js")),
    ("/assets/editor.js", include_str!("assets/editor.js")),
    ("/assets/live.js", include_str!("assets/live.js")),
    ("/assets/orders.js", include_str!("assets/orders.js")),
    ("/assets/requests.js", include_str!("assets/requests.js")),
    ("/assets/times.js", include_str!("assets/times.js")),
];

pub fn routes() -> Router<Site> {
    Router::new()
        .route("/", get(jobs::page))
        .route("/jobs/{job}", get(job::page).post(forms::for_job))
        .route("/jobs/{job}/rename", get(lifecycle::rename))
        .route("/jobs/{job}/delete", get(lifecycle::delete))
        .route("/jobs/{job}/schedules", get(schedules::list))
        .route("/jobs/{job}/schedule", get(schedules::page).post(schedules::order))
        .route("/runs", get(runs::page))
        .route("/orders/{order}", get(runs::confirmation).post(runs::order))
        .route("/runs/{run}", get(run::page).post(forms::for_run))
        .route("/timeline", get(timeline::page))
        .route("/hosts", get(hosts::page))
        .route("/activity", get(activity::page))
        .route("/editor", get(editor::page))
        .fallback(Fault::new(StatusCode::NOT_FOUND, "there is no such page"))
        .layer(middleware::map_response(fault_as_page))
}

/// They are the same on every host, and the page that refuses a visitor needs them too.
pub fn assets() -> Router<Site> {
    (SCRIPTS.into_iter())
        .fold(Router::new(), |router, (path, script)| router.route(path, asset("text/javascript", script)))
        .route("/assets/style.css", asset("text/css", include_str!("assets/style.css")))
        .route("/assets/icon.svg", asset("image/svg+xml", include_str!("assets/icon.svg")))
}

fn asset(kind: &'static str, content: &'static str) -> MethodRouter<Site> {
    get(([(CONTENT_TYPE, kind), (CACHE_CONTROL, "private, max-age=60")], content))
}

async fn fault_as_page(response: Response) -> Response {
    response.extensions().get::<Fault>().map(failure).unwrap_or(response)
}

pub fn failure(fault: &Fault) -> Response {
    (fault.status, layout::apology(fault)).into_response()
}
