//! What the probe handler wrote down about itself. The cases are judged from this, not from what hosts say.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use serde::Deserialize;
use wasmcron_model::Time;

use super::{MILLISECOND, SECOND, wait_for};

#[derive(Clone, Debug, Deserialize, PartialEq)]
pub struct Record {
    pub event: String,
    pub run: String,
    pub slot: Time,
    pub attempt: u32,
    pub fence: u64,
    pub host: String,
    pub shard: u32,
    pub shards: u32,
    pub parameter: Option<String>,
    pub input: Option<String>,
    pub n: u64,
    pub tag: String,
    at_ms: i64,
}

impl Record {
    /// When it was written, by its host's clock. The probe drops the fraction of a millisecond, and this rounds up.
    pub fn at(&self) -> Time {
        Time::from_micros(self.at_ms * 1000) + MILLISECOND
    }
}

/// One job's records, in the order in which they really were written.
pub struct Journal(pub(super) PathBuf);

impl Journal {
    pub fn all(&self) -> Vec<Record> {
        let text = fs::read_to_string(&self.0).unwrap_or_default();
        let whole_lines = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        whole_lines.map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn events(&self, event: &str) -> Vec<Record> {
        self.all().into_iter().filter(|record| record.event == event).collect()
    }

    /// The first record that fits.
    #[track_caller]
    pub fn wait_for(&self, fits: impl Fn(&Record) -> bool) -> Record {
        wait_for(&format!("a record in {}", self.0.display()), || self.all().into_iter().find(&fits))
    }

    /// The inputs of the runs that have one, in the order in which they started.
    pub fn inputs(&self) -> Vec<String> {
        self.events("start").into_iter().filter_map(|start| start.input).collect()
    }

    /// The first record of an attempt.
    #[track_caller]
    pub fn wait_for_attempt(&self, attempt: u32) -> Record {
        self.wait_for(|record| record.attempt == attempt)
    }

    /// All records of the event, once there are at least `count`.
    #[track_caller]
    pub fn wait_for_count(&self, count: usize, event: &str) -> Vec<Record> {
        let what = format!("{count} {event:?} records in {}", self.0.display());
        wait_for(&what, || Some(self.events(event)).filter(|found| found.len() >= count))
    }

    #[track_caller]
    pub fn wait_for_more(&self, count: usize, event: &str) -> Vec<Record> {
        self.wait_for_count(self.events(event).len() + count, event)
    }

    /// The slots that have a `start`, each once.
    pub fn slots(&self) -> BTreeSet<Time> {
        self.events("start").iter().map(|start| start.slot).collect()
    }

    /// P1: no slot has two runs, and no attempt has two starts.
    #[track_caller]
    pub fn assert_no_slot_doubled(&self) {
        let starts = self.events("start");
        assert!(!starts.is_empty(), "nothing ran");
        for (index, later) in starts.iter().enumerate() {
            for earlier in starts[..index].iter().filter(|earlier| earlier.slot == later.slot) {
                assert!(earlier.run == later.run && earlier.attempt < later.attempt, "{earlier:?} and {later:?}");
            }
        }
    }

    /// On a schedule of one second, each slot from the first to the last started. Only a takeover starts one again.
    #[track_caller]
    pub fn assert_no_slot_dropped(&self) {
        self.assert_no_slot_doubled();
        let slots = Vec::from_iter(self.slots());
        for pair in slots.windows(2) {
            assert_eq!(pair[0] + SECOND, pair[1], "slots are missing between these");
        }
    }

    /// On a schedule of one second, each slot from the first to the last started exactly once.
    #[track_caller]
    pub fn assert_each_slot_once(&self) {
        self.assert_no_slot_dropped();
        assert_eq!(self.events("start").into_iter().find(|start| start.attempt != 1), None, "a run started again");
    }

    /// P2: once an attempt has written, no earlier one writes again.
    #[track_caller]
    pub fn assert_one_at_a_time(&self) {
        let records = self.all();
        assert!(!records.is_empty(), "nothing ran");
        for pair in records.windows(2) {
            let same_attempt = (&pair[0].run, pair[0].attempt) == (&pair[1].run, pair[1].attempt);
            assert!(same_attempt || pair[0].fence < pair[1].fence, "these overlap: {pair:#?}");
        }
    }

    /// The most attempts that were between their `start` and their `end` at once, of those that fit.
    pub fn most_at_once(&self, fits: impl Fn(&Record) -> bool) -> i32 {
        let changes =
            self.all().into_iter().filter(fits).map(|r| i32::from(r.event == "start") - i32::from(r.event == "end"));
        changes.fold((0, 0), |(open, most), change| (open + change, most.max(open + change))).1
    }

    /// P5: `resume-count` reached `end`, repeated no number, and lost at most one with each attempt that was cut off.
    #[track_caller]
    pub fn assert_counted_to(&self, end: u64) {
        let counts = self.events("count");
        assert_eq!(counts.last().map(|last| last.n), Some(end));
        for pair in counts.windows(2) {
            let cuts = u64::from(pair[1].attempt - pair[0].attempt);
            assert!((pair[0].n + 1..=pair[0].n + 1 + cuts).contains(&pair[1].n), "it did not resume: {pair:#?}");
        }
    }
}
