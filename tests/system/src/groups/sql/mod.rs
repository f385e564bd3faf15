//! Handlers' SQL, on real Postgres, MariaDB and SQLite. What needs no host drives a session directly.

mod attempt;
mod billing;
mod cursors;
mod database;
mod hosts;
mod jobs;
mod refusals;
mod steps;
mod tls;
mod transactions;
mod types;

pub(super) use attempt::Attempt;
pub use database::{Database, Dialect};

use crate::harness::Company;

/// Makes a test of each `async fn(&mut Database)` for each of the dialects.
macro_rules! on {
    ($dialects:tt: $($case:ident),+ $(,)?) => { $(super::on!(@one $dialects $case);)+ };
    (@one [$($dialect:ident),+] $case:ident) => {
        mod $case {$(
            #[test]
            fn $dialect() {
                super::super::run(super::super::dialect(stringify!($dialect)), super::$case);
            }
        )+}
    };
}
use on;

fn dialect(name: &str) -> Dialect {
    let all = [Dialect::Postgres, Dialect::MySql, Dialect::Sqlite];
    all.into_iter().find(|dialect| format!("{dialect:?}").eq_ignore_ascii_case(name)).unwrap()
}

fn run(dialect: Dialect, case: impl AsyncFnOnce(&mut Database)) {
    let _turn = Company::Shared.wait_for_turn();
    let mut database = Database::new(dialect);
    // The worker closes connections and sends heartbeats while the case blocks.
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    runtime.block_on(case(&mut database));
}

#[track_caller]
fn assert_says(message: &str, expected: &str) {
    assert!(message.contains(expected), "{message:?} lacks {expected:?}");
}
