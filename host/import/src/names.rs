//! Readable names that no other job has.

use std::collections::{HashMap, HashSet};

const MAX_CHARACTERS: usize = 60;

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

/// Safe as a file's name and in a URL.
pub(crate) fn slug(text: &str) -> Option<String> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    let slug: String = words.collect::<Vec<_>>().join("-").to_ascii_lowercase().chars().take(MAX_CHARACTERS).collect();
    Some(slug).filter(|slug| !slug.is_empty())
}
