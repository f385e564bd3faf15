//! Orders over a store that loses replies.
