//! What operators did.

use maud::html;
use serde::Deserialize;
use wasmcron_model::Time;

use super::{Page, layout, parts};
use crate::web::request::Call;

const ROWS: u32 = 100;

#[derive(Deserialize)]
struct Query {
    before: Option<Time>,
}

pub async fn page(call: Call) -> Page {
    let actions = call.control.actions(None, call.query::<Query>()?.before, ROWS).await?;
    let content = html! {
        div.heading { h1 { "Activity" } }
        section #actions .card data-live {
            (parts::actions(&actions))
            @if let Some(last) = actions.get(ROWS as usize - 1) {
                nav.pager aria-label="Pages" { a rel="next" href=(call.with("before", &last.at.to_string())) { "Older →" } }
            }
        }
    };
    layout::page(&call, "Activity", content).await
}
