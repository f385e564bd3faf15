//! The stores that the cases run on.
//!
//! To add one, write a file here with a [`Server`](crate::harness::Server) or a
//! [`Backend`](crate::harness::Backend), and in it the line `whole_suite!(Networked<Yours>);` or
//! `core_suite!(Networked<Yours>);`. The file's name is the store's name for `./tests/run`, which has a table of what
//! to install for each.

mod filling;
mod libsql;
pub mod mysql;
mod mysql_server;
pub mod nats;
mod pgbouncer;
pub mod postgres;
mod rabbitmq;
mod rabbitmq_whole;
pub mod redis;
mod redis_cluster;
mod replicated_log;
mod sql_full;
mod sql_upgrade;
pub mod sqlite;
mod upgrading;
mod valkey;
mod wake_ups;
