//! What is done to a namespace as a whole, against the reference store: its migration, its export, its restore, the
//! draining of an outbox into it, and orders for many of its runs.

mod backup;
mod format_1;
mod migration;
mod orders;
mod outbox;
mod store;
