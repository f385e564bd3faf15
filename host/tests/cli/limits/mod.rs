//! The limits of `docs/limits.md` that a user meets through the binary. The sandbox, HTTP and SQL tests have the others.

mod files;
mod flags;
mod runs;
mod server;
mod table;
