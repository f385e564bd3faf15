//! What every page has around it.

use axum::response::Html;
use maud::{DOCTYPE, Markup, html};

use super::Page;
use crate::web::Fault;
use crate::web::request::Call;

const TABS: [(&str, &str); 4] =
    [("/", "Jobs"), ("/timeline", "Timeline"), ("/hosts", "Hosts"), ("/activity", "Activity")];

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

pub fn apology(fault: &Fault) -> Html<String> {
    let title = fault.status.canonical_reason().unwrap_or("Error");
    frame(
        "",
        title,
        html! {},
        html! { h1 { (title) } p.notice role="alert" { (fault.error) } a href="/" { "All jobs" } },
    )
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
                script type="module" src="/assets/script.js" {}
            }
            body {
                a.skip href="#main" { "Skip to the content" }
                header.top {
                    a.brand href="/" { img src="/assets/icon.svg" alt="" width="24" height="24"; "wasmcron" }
                    nav aria-label="Main" {
                        @for (href, name) in TABS { a href=(href) aria-current=[(href == path).then_some("page")] { (name) } }
                    }
                    span.place { (place) }
                }
                main #main {
                    p #stale .notice role="status" hidden { "This page is out of date: the host or its store does not answer." }
                    (content)
                }
            }
        }
    };
    Html(document.into_string())
}
