//! What every page has around it.

use axum::http::StatusCode;
use axum::response::Html;
use maud::{DOCTYPE, Markup, html};

use super::{Page, SCRIPTS};
use crate::web::Fault;
use crate::web::request::Call;

const TABS: [(&str, &str); 5] =
    [("/", "Jobs"), ("/runs", "Runs"), ("/timeline", "Timeline"), ("/hosts", "Hosts"), ("/activity", "Activity")];

/// The script replaces each element with `data-live` by its newer self.
pub async fn page(call: &Call, title: &str, content: Markup) -> Page {
    let place = html! {
        @if call.control.namespace() != "default" { span.chip title="Namespace" { (call.control.namespace()) } }
        @if !call.may_act { span.chip { "read only" } }
    };
    // The editor needs no store, so it is shown even when the store is away.
    let is_paused = call.control.is_namespace_paused().await.unwrap_or(false);
    let content = html! {
        div #banner data-live { @if is_paused {
            p.notice role="status" { "The whole namespace is paused, and no run starts until " code { "wasmcron resume --all" } "." }
        } }
        (content)
    };
    Ok(frame(call.uri.path(), title, place, content))
}

/// The script loads the page again if the fault can pass by itself.
pub fn apology(fault: &Fault) -> Html<String> {
    let title = fault.status.canonical_reason().unwrap_or("Error");
    let may_pass = fault.status.is_server_error() || fault.status == StatusCode::TOO_MANY_REQUESTS;
    let content = html! {
        div.heading { h1 { (title) } }
        p.notice role="alert" { "That did not work: " span #fault { (fault.error.trim_end_matches('.')) } @if !fault.error.ends_with('?') { "." } }
        p.links { a href="/" { "All jobs" } @if may_pass { span #recovers .faint { "This page keeps trying." } } }
    };
    frame("", title, html! {}, content)
}

fn frame(path: &str, title: &str, place: Markup, content: Markup) -> Html<String> {
    let document = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · wasmcron" }
                link rel="icon" href="/assets/icon.svg";
                link rel="stylesheet" href="/assets/style.css";
                @for (path, _) in SCRIPTS { link rel="modulepreload" href=(path); }
                // Until it has run, times are in UTC and nothing keeps a double click from counting twice.
                script type="module" src="/assets/script.js" blocking="render" {}
            }
            body {
                a.skip href="#main" { "Skip to the content" }
                header.top {
                    a.brand href="/" { img src="/assets/icon.svg" alt="" width="24" height="24"; "wasmcron" }
                    nav aria-label="Main" {
                        @for (href, name) in TABS { a href=(href) aria-current=[(href == path).then_some("page")] { (name) } }
                    }
                    span.place { (place) span #zone .chip title="Times are in this zone" { "UTC" } }
                }
                main #main {
                    div.alarms { p #stale .notice role="status" hidden {} p #refused .notice role="alert" hidden {} }
                    (content)
                }
            }
        }
    };
    Html(document.into_string())
}
