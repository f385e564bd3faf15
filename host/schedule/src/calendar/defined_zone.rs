//! A zone that only a calendar file defines. Its name is its whole definition, so it is stored like any other zone.
//!
//! The name is the first offset, each later change as `INSTANT=OFFSET`, all in seconds, and then perhaps the yearly rule
//! that holds from there on, as POSIX spells it: `3600 954032400=7200 STD-1:00:00DST-2:00:00,M3.5.0/2:00:00,…`.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::zone;

/// Each change gets a type of its own, and a TZif file numbers those in one byte.
pub(super) const MAX_CHANGES: usize = 250;

pub(super) struct Definition {
    pub first_offset: i32,
    /// In order: when the offset changes, and to what.
    pub changes: Vec<(i64, i32)>,
    /// Its times are called `STD` and `DST`.
    pub rule: Option<String>,
}

/// A zone by its IANA name or by its definition.
pub(super) fn find(name: &str) -> Result<TimeZone, String> {
    Definition::parse(name).map_or_else(|| zone::find(name), |definition| definition.zone())
}

impl Definition {
    fn parse(name: &str) -> Option<Definition> {
        let (changes, rule) = name.find("STD").map_or((name, None), |at| (&name[..at], Some(name[at..].to_owned())));
        let mut words = changes.split_whitespace();
        let first_offset = words.next()?.parse().ok()?;
        let change = |word: &str| word.split_once('=').and_then(|(at, to)| at.parse().ok().zip(to.parse().ok()));
        Some(Definition { first_offset, changes: words.map(change).collect::<Option<_>>()?, rule })
    }

    pub fn zone(&self) -> Result<TimeZone, String> {
        if self.changes.len() > MAX_CHANGES {
            return Err(format!("it lists over {MAX_CHANGES} changes of the clocks"));
        }
        let changes = self.changes.iter().map(|(at, offset)| format!("{at}={offset}"));
        let name = Vec::from_iter([self.first_offset.to_string()].into_iter().chain(changes).chain(self.rule.clone()));
        let zone = self.tzif().and_then(|bytes| TimeZone::tzif(&name.join(" "), &bytes));
        zone.map_err(|_| "its offsets and rules do not fit together".to_owned())
    }

    /// The format of RFC 8536, which is the only one in which the library takes a list of changes.
    fn tzif(&self) -> Result<Vec<u8>, jiff::Error> {
        const NAMES: &[u8] = b"STD\0DST\0";
        let rule = self.rule.as_deref().map(TimeZone::posix).transpose()?;
        let mut bytes = Vec::new();
        // The format starts with a block for old readers, which is left without changes.
        for changes in [&[][..], &self.changes] {
            bytes.extend(b"TZif3".iter().chain(&[0; 15]));
            let counts = [0, 0, 0, changes.len(), changes.len() + 1, NAMES.len()];
            bytes.extend(counts.into_iter().flat_map(|count| (count as u32).to_be_bytes()));
            bytes.extend(changes.iter().flat_map(|(at, _)| at.to_be_bytes()));
            bytes.extend(1..=changes.len() as u8);
            bytes.extend(self.first_offset.to_be_bytes().into_iter().chain([0, 0]));
            for &(at, offset) in changes {
                let at = Timestamp::from_second(at)?;
                let is_dst = u8::from(rule.as_ref().is_some_and(|rule| rule.to_offset_info(at).dst().is_dst()));
                bytes.extend(offset.to_be_bytes().into_iter().chain([is_dst, 4 * is_dst]));
            }
            bytes.extend(NAMES);
        }
        bytes.extend(format!("\n{}\n", self.rule.as_deref().unwrap_or_default()).bytes());
        Ok(bytes)
    }
}
