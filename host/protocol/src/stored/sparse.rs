//! A part of a record that is nearly always empty. A host holds a cursor for each of its jobs, so their size adds up.

use std::ops::{Deref, DerefMut};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Reads, compares and is stored as a `T`, but takes one word until it is written to.
#[derive(Clone, Debug, Default, Eq)]
pub struct Sparse<T: Empty>(Option<Box<T>>);

pub trait Empty: Default + PartialEq + 'static {
    /// The one default value, which every empty [`Sparse`] reads.
    fn empty() -> &'static Self;
}

macro_rules! impl_empty {
    ($($type:ty),+) => {$(
        impl super::sparse::Empty for $type {
            fn empty() -> &'static $type {
                static EMPTY: std::sync::LazyLock<$type> = std::sync::LazyLock::new(<$type>::default);
                &EMPTY
            }
        }
    )+};
}
pub(super) use impl_empty;

impl<T: Empty> Sparse<T> {
    /// Gives the memory back if the writes have left the value empty.
    pub(crate) fn shrink(&mut self) {
        self.0.take_if(|value| **value == *T::empty());
    }
}

impl<T: Empty> From<T> for Sparse<T> {
    fn from(value: T) -> Sparse<T> {
        Sparse((value != *T::empty()).then(|| Box::new(value)))
    }
}

impl<T: Empty> Deref for Sparse<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_deref().unwrap_or_else(|| T::empty())
    }
}

impl<T: Empty> DerefMut for Sparse<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.get_or_insert_default()
    }
}

impl<T: Empty> PartialEq for Sparse<T> {
    fn eq(&self, other: &Sparse<T>) -> bool {
        **self == **other
    }
}

impl<T: Empty + Serialize> Serialize for Sparse<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (**self).serialize(serializer)
    }
}

impl<'de, T: Empty + Deserialize<'de>> Deserialize<'de> for Sparse<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Sparse<T>, D::Error> {
        T::deserialize(deserializer).map(Sparse::from)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stored::{Health, encode};

    #[test]
    fn a_value_that_was_written_and_emptied_again_is_like_one_that_never_was() {
        let mut health = Sparse::from(Health { stalled: true, ..Health::default() });
        health.shrink();
        assert_ne!(health, Sparse::default());
        assert_eq!(encode(&health), br#"{"stalled":true}"#);
        assert_eq!(serde_json::from_slice::<Sparse<Health>>(&encode(&health)).unwrap(), health);

        health.stalled = false;
        assert_eq!(health, Sparse::default());
        health.shrink();
        assert!(health.0.is_none());
    }
}
