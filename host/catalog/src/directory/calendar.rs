//! An `.ics` file that jobs name in `except`.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use sha2::{Digest, Sha256};
use wasmcron_model::Time;
use wasmcron_schedule::{Calendar, Ics, IcsError, IcsNote};

use crate::job_file::decode;

pub(crate) const MAX_BYTES: u64 = 16 << 20;

pub(crate) struct CalendarFile {
    /// The hash of the file's text, whatever its encoding and line ends.
    pub digest: String,
    events: Result<Ics, IcsError>,
    /// Each zone's calendar is made once, so that any number of jobs share it.
    by_zone: Mutex<HashMap<String, Result<Calendar, IcsError>>>,
}

impl CalendarFile {
    pub fn parse(bytes: Vec<u8>) -> CalendarFile {
        // Programs fold lines in the middle of a character, which only garbles titles.
        let (text, _) = decode(bytes);
        let digest = hex::encode(Sha256::digest(text.trim_end()));
        CalendarFile { digest, events: Ics::parse(&text), by_zone: Mutex::default() }
    }

    pub fn in_zone(&self, timezone: &str) -> Result<Calendar, IcsError> {
        let events = self.events.as_ref().map_err(IcsError::clone)?;
        let mut by_zone = self.by_zone.lock().unwrap_or_else(PoisonError::into_inner);
        by_zone.entry(timezone.to_owned()).or_insert_with(|| events.calendar(timezone)).clone()
    }

    /// What a user should know of the file, though it loads, each with its line if it has one.
    pub fn notes(&self, now: Time) -> Vec<(Option<usize>, String)> {
        let Ok(events) = &self.events else { return Vec::new() };
        let by_zone = self.by_zone.lock().unwrap_or_else(PoisonError::into_inner);
        let is_spent = by_zone.values().flatten().any(|calendar| calendar.next_window(now).is_none());
        let spent = is_spent.then(|| {
            (
                None,
                "it excepts nothing from now on, since all its events are past or do not count; export it anew"
                    .to_owned(),
            )
        });
        events.notes().into_iter().map(|IcsNote { line, message }| (Some(line), message)).chain(spent).collect()
    }
}
