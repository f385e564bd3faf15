//! Handlers in every language, built by `wasmcron build` and run in a real host. See `tests/handlers/README.md`.

mod contract;
pub mod projects;

mod go;
mod guide;
mod js;
mod python;
mod rust;

use crate::harness::{self, Company, Fleet};
use crate::stores::sqlite::Sqlite;

/// Runs a test on a fresh fleet. Build inside it, so that no test that runs alone competes with a compiler.
fn with_fleet(test: fn(&mut Fleet)) {
    harness::run::<Sqlite>(Company::Shared, test);
}

/// Holds `tests/handlers/conformance-LANGUAGE` to the contract.
macro_rules! conformance {
    ($language:literal) => {
        $crate::groups::languages::conformance! { $language:
            the_context_matches_the_history,
            declared_defaults_make_a_job,
            log_lines_keep_their_levels,
            a_checkpoint_reaches_the_next_attempt,
            state_reaches_the_next_run,
            a_secret_is_read_and_masked,
            http_reaches_only_what_is_allowed,
            sql_keeps_types_and_transactions,
            sql_reads_rows_by_position_and_in_pieces,
            sql_has_arrays_and_dates,
            a_retry_skips_a_committed_once_step,
            errors_advise_on_their_retry,
            a_crash_shows_its_message_and_stack,
            runs_are_enqueued_and_cancelled,
            keys_move_runs_and_name_schedules,
            progress_is_shown_and_more_continues,
        }
    };
    ($language:literal: $($case:ident,)+) => {
        mod contract {
            use $crate::groups::languages::{contract, with_fleet};
            $(
                #[test]
                fn $case() {
                    with_fleet(|fleet| contract::$case(contract::Subject::new(fleet, $language)));
                }
            )+
        }
    };
}

use conformance;
