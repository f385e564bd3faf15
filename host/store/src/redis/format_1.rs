//! How format 1 differs, and the upgrade from it.
//!
//! Its records and rows stay as they are until they are written again. It lacks the count of each job's logs, and
//! keeps running rows among the others.

use wasmcron_model::Status;

use super::codec;
use super::link::Link;
use super::scripts::{FORMAT, UPGRADE};
use crate::{Result, StoreError};

/// What is stored as the format during the upgrade. A host of format 1 reads it as the number 2, and so stays out.
const UNDERWAY: &str = "+2";

/// Format 1 kept the first line of a job's body at the end of the record's head.
pub fn body(end_of_head: &[u8], stored: Vec<u8>) -> Vec<u8> {
    if end_of_head.is_empty() { stored } else { [end_of_head, &stored].concat() }
}

/// A namespace has format 1 until its upgrade is complete.
pub async fn format(link: &Link) -> Result<i64> {
    let stored: String = link.run(&link.call(&FORMAT)).await?;
    if stored == UNDERWAY { Ok(1) } else { stored.parse().map_err(StoreError::corrupt) }
}

pub async fn upgrade(link: &Link) -> Result<()> {
    let ended: Vec<u8> = Status::ALL.iter().copied().filter(|status| !status.is_open()).map(codec::letter).collect();
    let mut step = link.call(&UPGRADE);
    step.arg(UNDERWAY).arg(ended);
    // The upgrade as a whole may take long, but a step that takes long has hung.
    let hung = |_| StoreError::Unavailable("a step of the upgrade got no answer; check that the server is up".into());
    while !tokio::time::timeout(link.timeout(), link.run::<bool>(&step)).await.map_err(hung)?? {}
    Ok(())
}
