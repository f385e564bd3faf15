//! The commands, through the real binary, on SQLite and with tiny handlers.
#![cfg(feature = "sqlite")]

mod applications;
mod brakes;
mod commands;
mod conventions;
mod defaults;
mod finding;
mod guides;
mod handlers;
mod importing;
mod input;
mod limits;
mod looking;
mod manual;
mod monitors;
mod offline;
mod removal;
mod schedules;
mod site;
mod stores;
mod why;
