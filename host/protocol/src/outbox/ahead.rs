//! The rows of the next batch, read while the store works on this one.

use std::time::Duration;

use wasmcron_model::Version;

use super::{Front, ReadRow, Table, Window};
use crate::Uptime;

/// Rows that have been held for longer are read again, since the application may have changed them.
const FRESH_FOR: Duration = Duration::from_secs(2);

pub(super) struct ReadAhead {
    pub rows: Vec<ReadRow>,
    /// The version with which this host closed the batch before them.
    pub closed: Option<Version>,
    /// When the round began that read them.
    pub since: Uptime,
}

impl ReadAhead {
    pub async fn read<T: Table>(table: &mut T, window: Option<Window>) -> Result<Vec<ReadRow>, T::Error> {
        let Some(window) = window else { return Ok(Vec::new()) };
        let front = table.look(&window).await?;
        if front.rows == 0 { Ok(Vec::new()) } else { table.read(&window, &front).await }
    }

    pub fn is_fresh(&self, now: Uptime) -> bool {
        now < self.since + FRESH_FOR
    }

    /// Whether the rows can be the next batch. No other batch may have come between, for it may have carried some of
    /// them out. Nor may a row be pending before them, for it may be an earlier one of the same key.
    pub fn is_next(&self, batch: Option<Version>, front: &Front) -> bool {
        self.closed == batch && self.rows.first().map(|(id, _)| id.0) == front.first
    }
}
