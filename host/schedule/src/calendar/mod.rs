//! The times at which a job's slots are skipped.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wasmcron_model::Time;

/// Excepted stretches of time. Cheap to clone and to compare.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Form", into = "Form")]
pub struct Calendar(Arc<Form>);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Form {
    /// In order, and apart from each other.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    once: Vec<(Time, Time)>,
}

impl Calendar {
    /// The first excepted stretch that ends after `at`. It may contain `at`, and the next may touch or overlap it.
    pub fn next_window(&self, at: Time) -> Option<Range<Time>> {
        let once = &self.0.once;
        once.get(once.partition_point(|&(_, end)| end <= at)).map(|&(start, end)| start..end)
    }

    pub fn contains(&self, at: Time) -> bool {
        self.next_window(at).is_some_and(|window| window.start <= at)
    }

    pub fn is_empty(&self) -> bool {
        self.0.once.is_empty()
    }
}

impl FromIterator<Range<Time>> for Calendar {
    fn from_iter<I: IntoIterator<Item = Range<Time>>>(windows: I) -> Calendar {
        Form { once: windows.into_iter().map(|window| (window.start, window.end)).collect() }.into()
    }
}

impl From<Form> for Calendar {
    fn from(mut form: Form) -> Calendar {
        form.once.retain(|(start, end)| start < end);
        form.once.sort_unstable();
        form.once.dedup_by(|next, kept| {
            let touches = next.0 <= kept.1;
            if touches {
                kept.1 = kept.1.max(next.1);
            }
            touches
        });
        Calendar(Arc::new(form))
    }
}

impl From<Calendar> for Form {
    fn from(calendar: Calendar) -> Form {
        Arc::unwrap_or_clone(calendar.0)
    }
}
