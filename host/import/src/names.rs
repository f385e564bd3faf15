//! Readable names that no other job has.

use std::collections::{HashMap, HashSet};

const MAX_BYTES: usize = 60;

#[derive(Default)]
pub struct Names {
    taken: HashSet<String>,
    last_number: HashMap<String, u32>,
}

impl Names {
    pub fn besides(taken: impl IntoIterator<Item = String>) -> Names {
        Names { taken: taken.into_iter().collect(), ..Names::default() }
    }

    /// The second of a name ends in `-2`.
    pub(crate) fn claim(&mut self, wish: &str) -> String {
        let stem = slug(wish).unwrap_or_else(|| "job".to_owned());
        let number = self.last_number.entry(stem.clone()).or_default();
        loop {
            *number += 1;
            let name = if *number == 1 { stem.clone() } else { format!("{stem}-{number}") };
            if self.taken.insert(name.clone()) {
                return name;
            }
        }
    }
}

/// Safe as a file's name. Letters of any script stay, with their accents.
pub(crate) fn slug(text: &str) -> Option<String> {
    let is_kept = |c: char| c.is_alphanumeric() || matches!(c, '_' | '\u{300}'..='\u{36f}');
    let words = text.split(|c| !is_kept(c)).filter(|word| !word.is_empty());
    let mut slug = words.collect::<Vec<_>>().join("-").to_lowercase();
    slug.truncate(slug.floor_char_boundary(MAX_BYTES));
    Some(slug).filter(|slug| !slug.is_empty())
}
