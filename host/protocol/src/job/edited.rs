//! A job's record as a draft changes it. Most drafts change nothing, so the record is copied on the first change.

use std::ops::{Deref, DerefMut};

use crate::stored::JobRecord;

pub(super) struct Edited<'a> {
    pub before: &'a JobRecord,
    copy: Option<Box<JobRecord>>,
}

impl<'a> Edited<'a> {
    pub fn new(before: &'a JobRecord) -> Edited<'a> {
        Edited { before, copy: None }
    }

    pub fn is_changed(&self) -> bool {
        self.copy.as_deref().is_some_and(|copy| copy != self.before)
    }

    pub fn into_record(self) -> Box<JobRecord> {
        self.copy.unwrap_or_else(|| Box::new(self.before.clone()))
    }
}

impl Deref for Edited<'_> {
    type Target = JobRecord;

    fn deref(&self) -> &JobRecord {
        self.copy.as_deref().unwrap_or(self.before)
    }
}

impl DerefMut for Edited<'_> {
    fn deref_mut(&mut self) -> &mut JobRecord {
        self.copy.get_or_insert_with(|| Box::new(self.before.clone()))
    }
}
