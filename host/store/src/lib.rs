//! The store trait and its back ends.
