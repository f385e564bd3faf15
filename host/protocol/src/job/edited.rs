//! A cursor as a transaction changes it. Most transactions change nothing, so the record is copied on the first change.

use std::ops::{Deref, DerefMut};

use crate::stored::Cursor;

pub(super) struct Edited<'a> {
    pub before: &'a Cursor,
    copy: Option<Box<Cursor>>,
}

impl<'a> Edited<'a> {
    pub fn new(before: &'a Cursor) -> Edited<'a> {
        Edited { before, copy: None }
    }

    pub fn is_changed(&self) -> bool {
        self.copy.as_deref().is_some_and(|copy| copy != self.before)
    }

    pub fn into_record(self) -> Box<Cursor> {
        let mut record = self.copy.unwrap_or_else(|| Box::new(self.before.clone()));
        record.shrink();
        record
    }
}

impl Deref for Edited<'_> {
    type Target = Cursor;

    fn deref(&self) -> &Cursor {
        self.copy.as_deref().unwrap_or(self.before)
    }
}

impl DerefMut for Edited<'_> {
    fn deref_mut(&mut self) -> &mut Cursor {
        self.copy.get_or_insert_with(|| Box::new(self.before.clone()))
    }
}
