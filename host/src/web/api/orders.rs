//! The routes that retry or cancel all of a job's runs that meet a filter. No application may call them.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use wasmcron_protocol::stored::OrderKind;

use super::table::{Reply, whole};
use crate::control::{Ordered, RunFilter};
use crate::web::request::Call;

/// How long a request works on its order. Proxies do not wait for long.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Order {
    #[serde(flatten)]
    filter: RunFilter,
    /// Only tell which runs the order would be for.
    #[serde(default)]
    dry_run: bool,
}

pub async fn retry(call: Call, order: Order) -> Reply<Ordered> {
    give(call, OrderKind::Retry, order).await
}

pub async fn cancel(call: Call, order: Order) -> Reply<Ordered> {
    give(call, OrderKind::Cancel, order).await
}

async fn give(call: Call, kind: OrderKind, Order { filter, dry_run }: Order) -> Reply<Ordered> {
    let selection = call.control.select(kind, &call.subject, &filter).await?;
    whole(if dry_run { selection.into_dry_run() } else { call.control.order(selection, PATIENCE).await? })
}
