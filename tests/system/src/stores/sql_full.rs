//! A SQL store that has no more room.

use wasmcron_model::{Item, Status, Write};
use wasmcron_store::StoreError;
use wasmcron_store::conformance::samples::*;
use wasmcron_store::conformance::{Site, Twin};

fn logged_run(number: u64) -> Write {
    let row = Item::History(run(number, "j", number as i64, Status::Skipped));
    with(put(None, record(&number.to_string(), 1)), [row, attach(number, "log/1", vec![7; 512 << 10])])
}

/// Writes runs of 512 KiB until the store says that it is full, and returns how many it took.
pub async fn fill(site: &Site) -> u64 {
    let store = site.open().await;
    let mut number = 0;
    let error = loop {
        assert!(number < 100, "the store never filled up");
        match store.commit(&[logged_run(number)]).await {
            Ok(won) => assert_eq!(won, [true]),
            Err(error) => break error,
        }
        number += 1;
    };
    assert!(matches!(&error, StoreError::Full(line) if line.contains("keep less history")), "{error:?}");
    assert_eq!(store.get(&[id(&number.to_string())]).await, Ok(vec![None]));
    let too_large = store.commit(&[logged_run(number).using_reserve()]).await;
    assert!(matches!(too_large, Err(StoreError::Unavailable(_))), "{too_large:?}");
    assert!(number > 1, "the store had no room to begin with");
    number
}

/// Opens the store anew, and deletes all that [`fill`] wrote.
pub async fn clear_out(site: &Site, number: u64) {
    let store = site.open().await;
    let deletes: Vec<_> = (0..number).map(|n| delete(Some(1), &n.to_string()).using_reserve()).collect();
    assert_eq!(store.commit(&deletes).await, Ok(vec![true; deletes.len()]));
    store.prune(&[retention("j", 0, 0)]).await.unwrap();
    Twin::new(store).audit().await;
}
