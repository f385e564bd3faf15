//! What is done to a namespace as a whole, against the reference store: its migration, its export and its restore.

mod backup;
mod format_1;
mod migration;
mod store;
