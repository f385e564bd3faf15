//! From format 1 to format 2.

use std::fs;

use super::{READER, TOKEN, start, url};
use crate::stores::sql_upgrade::{self, fixture};

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_upgrade_survives_a_failure_at_each_step() {
    let (server, dir) = start(|settings| fs::copy(fixture("sqlite.db"), &settings.database).map(drop).unwrap());
    let url = url(server.address());

    let (namespace, reader) = ("default".to_owned(), url.replace(TOKEN, READER).parse().unwrap());
    let look = wasmcron_store::Options { url: reader, namespace, ..Default::default() };
    let error = wasmcron_store::open(&look).await.unwrap().upgrade().await.unwrap_err();
    assert!(error.to_string().contains("a token that may write"), "{error}");

    sql_upgrade::survives_a_failure_at_each_step(&url, &dir.path().join("data")).await;
}
