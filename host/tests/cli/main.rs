//! The commands, through the real binary, on SQLite and with tiny handlers.
#![cfg(feature = "sqlite")]

mod conventions;
mod handlers;
mod importing;
mod input;
mod limits;
mod looking;
mod manual;
mod offline;
mod orders;
mod site;
mod stores;
mod why;
