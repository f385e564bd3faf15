//! What is done to a namespace as a whole, against the reference store: its migration, its export, its restore, and
//! the draining of an outbox into it.

mod backup;
mod format_1;
mod migration;
mod outbox;
mod store;
