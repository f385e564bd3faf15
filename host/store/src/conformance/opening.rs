//! Opening a store, and what namespaces keep apart.

use futures_util::future::join_all;
use wasmcron_model::{Item, Kind, Record, RecordId, Status};

use super::samples::*;
use super::{Site, Twin};
use crate::{FORMAT, Options, StoreError, open};

pub async fn a_new_store_needs_no_upgrade(site: &Site) {
    let store = site.open().await;
    let mut twin = Twin::new(store.clone());
    let lease = Record { id: RecordId::new(Kind::Lease, &site.options.namespace), ..record("", 1) };
    twin.land([set(lease.clone()), set(record("a", 1)), Item::History(run(1, "j", 1, Status::Failed))]).await;
    assert_eq!(store.format().await, Ok(FORMAT));
    let leases = store.leases_before_upgrade().await.unwrap();
    assert!(leases.contains(&lease) && leases.iter().all(|record| record.id.kind == Kind::Lease));

    assert_eq!(store.upgrade().await, Ok(()));
    assert_eq!(store.format().await, Ok(FORMAT));
    twin.land([set(record("b", 1))]).await;
    twin.audit().await;
}

pub async fn namespaces_do_not_see_each_other(site: &Site) {
    let name = &site.options.namespace;
    let mut twins = vec![];
    for namespace in [name.clone(), name.to_uppercase(), name.replace('-', "_"), format!("{name:.<64}")] {
        twins.push(Twin::new(open(&Options { namespace, ..site.options.clone() }).await.unwrap()));
    }
    for (n, twin) in (1..).zip(&mut twins) {
        let held = Record { due: Some(at(n)), holder: Some(n.to_string()), ..record("a", n) };
        let lease = Record { id: RecordId::new(Kind::Lease, "host"), ..record("", n) };
        let rows = [1, 2].map(|number| Item::History(run(number, "j", n, Status::Skipped)));
        let items = [set(lease), attach(1, "log", n.to_string()), attach(2, "log", "")].into_iter().chain(rows);
        assert_eq!(twin.commit(&[with(put(None, held), items)]).await, [true]);
    }
    assert_eq!(twins[0].commit(&[with(delete(Some(1), "a"), [forget(1, "j")])]).await, [true]);
    twins[1].prune(&[retention("j", 0, 0)]).await;
    for twin in &twins {
        twin.record("a").await;
        twin.audit().await;
    }
}

pub async fn only_create_creates(site: &Site) {
    let look = Options { create: false, ..site.options.clone() };
    for _ in 0..2 {
        assert!(matches!(open(&look).await.err(), Some(StoreError::Absent(_))));
    }
    let host = site.open().await;
    host.warnings().await.unwrap();
    let elsewhere = Options { namespace: format!("{}x", look.namespace), ..look.clone() };
    assert!(matches!(open(&elsewhere).await.err(), Some(StoreError::Absent(_))));

    // The namespace exists while it is still empty, and whoever finds it may write to it.
    assert_eq!(open(&look).await.unwrap().commit(&[put(None, record("a", 1))]).await.unwrap(), [true]);
    drop(host);
    assert_eq!(site.open().await.get(&[id("a")]).await.unwrap(), [Some(record("a", 1))]);
}

pub async fn ten_opens_at_once_all_succeed(site: &Site) {
    let start = |n: u32| async move { site.open().await.commit(&[put(None, record(&n.to_string(), 1))]).await };
    assert_eq!(join_all((0..10).map(start)).await, vec![Ok(vec![true]); 10]);
    assert_eq!(site.open().await.count(Kind::Job, "").await.unwrap(), 10);
}
