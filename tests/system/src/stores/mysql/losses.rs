//! A server that forgets, and a connection that hangs.

use wasmcron_model::Poll;
use wasmcron_store::conformance::Site;
use wasmcron_store::conformance::samples::{id, put, record};
use wasmcron_store::{Options, StoreError};

use super::mariadb;
use super::server::{self, SHARED};
use crate::harness::{Cut, Proxy, SECOND};

#[tokio::test]
async fn only_a_handle_that_may_create_sets_an_emptied_store_up_again() {
    let (_dir, server) = mariadb();
    let (site, ask) = (Site::new(&server.client.url()), |sql| server.client.ask("cron", sql));
    let host = site.open().await;
    let onlooker = wasmcron_store::open(&Options { create: false, ..site.options }).await.unwrap();

    ask("DROP DATABASE cron; CREATE DATABASE cron");
    assert!(matches!(onlooker.commit(&[put(None, record("a", 1))]).await, Err(StoreError::Absent(_))));
    assert_eq!(ask("SHOW TABLES"), "");
    assert_eq!(host.commit(&[put(None, record("a", 2))]).await, Ok(vec![true]));
    assert_eq!(onlooker.get(&[id("a")]).await, Ok(vec![Some(record("a", 2))]));

    // A dump leaves procedures out unless it is told otherwise.
    ask("DROP PROCEDURE wasmcron_commit_2");
    assert_eq!(host.commit(&[put(Some(2), record("a", 3))]).await, Ok(vec![true]));

    ask("TRUNCATE wasmcron_format; TRUNCATE wasmcron_namespaces");
    let poll = Poll { offset: 0, limit: 1 };
    assert!(matches!(onlooker.poll(poll).await, Err(StoreError::Absent(_))));
    host.poll(poll).await.unwrap();
    onlooker.poll(poll).await.unwrap();
}

#[tokio::test]
async fn a_connection_that_hung_is_replaced_and_its_commit_is_not_resent() {
    let proxy = Proxy::to(SHARED.address());
    Site::new(&SHARED.url()).open().await;
    let options = Options { timeout: SECOND * 4, ..Site::new(&server::url(proxy.address())).options };
    let store = wasmcron_store::open(&options).await.unwrap();

    proxy.cut(Cut::Hang);
    assert!(matches!(store.commit(&[put(None, record("a", 1))]).await, Err(StoreError::Unavailable(_))));
    proxy.restore();
    assert_eq!(store.commit(&[put(None, record("a", 2))]).await, Ok(vec![true]));
}
