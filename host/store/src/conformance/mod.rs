//! The suite that every back end must pass. [`conformance_suite!`](crate::conformance_suite) runs it.

pub mod commits;
pub mod history;
pub mod logs;
pub mod opening;
pub mod races;
pub mod random;
pub mod reads;
pub mod samples;
mod twin;

use std::sync::Arc;
use std::time::Duration;

pub use self::twin::Twin;
use crate::{Options, Store};

/// Expands to one `#[tokio::test]` per case, so the calling crate needs tokio.
///
/// Each test evaluates the expression, which may `.await`, to `(url, guard)`, and keeps the guard
/// until it ends. Each works in a fresh namespace, so all of them may share one server.
///
/// ```ignore
/// wasmcron_store::conformance_suite!({
///     let directory = tempfile::tempdir().unwrap();
///     (format!("sqlite://{}/test.db", directory.path().display()), directory)
/// });
/// ```
#[macro_export]
macro_rules! conformance_suite {
    ($store:expr) => {
        $crate::conformance_suite! { @cases $store;
            commits::a_create_wins_only_where_nothing_is,
            commits::a_replace_wins_only_at_the_expected_version,
            commits::a_delete_wins_only_at_the_expected_version,
            commits::a_guard_lands_items_and_keeps_the_version,
            commits::every_kind_keeps_its_body_whole,
            commits::a_write_loses_unless_all_that_it_consumes_exists,
            commits::consuming_goes_by_what_was_there_before_and_lands_in_order,
            commits::writes_that_use_the_reserve_are_like_any_other,
            commits::items_land_only_with_a_write_that_wins,
            commits::items_land_in_order,
            commits::of_two_writes_with_one_item_the_later_winner_counts,
            commits::the_items_of_a_new_record_need_not_be_new,
            commits::a_batch_of_256_reports_each_write,
            commits::a_write_carries_2000_items,
            commits::bodies_are_any_bytes,
            commits::versions_and_times_are_kept_exactly,
            commits::a_dropped_commit_is_all_or_nothing,
            reads::get_answers_in_the_order_asked,
            reads::keys_are_bytes,
            reads::a_prefix_scan_pages,
            reads::a_poll_returns_what_is_due_in_order,
            reads::ties_keep_their_order_from_page_to_page,
            reads::a_record_is_due_by_the_clock_of_the_poll,
            reads::a_poll_returns_every_lease,
            reads::a_poll_leaves_out_the_bodies_of_the_inbox,
            reads::holders_follow_their_records,
            history::a_row_keeps_every_field,
            history::runs_answers_in_the_order_asked,
            history::rows_are_found_by_their_key,
            history::a_row_moves_to_another_job_with_its_attachments,
            history::queries_filter_and_page,
            history::a_replaced_row_is_found_only_where_it_now_belongs,
            history::attachments_are_listed_by_name,
            history::forgetting_takes_the_attachments_too,
            history::prune_keeps_the_rows_that_ended_last,
            history::prune_by_age_spares_open_rows_and_the_last_success_and_failure,
            history::prune_gives_failures_an_allowance_of_their_own,
            history::prune_takes_many_jobs_and_rows,
            logs::the_oldest_logs_go_and_their_rows_stay,
            logs::only_the_logs_that_are_there_now_count,
            logs::a_log_counts_from_the_end_of_its_run_whenever_it_was_written,
            logs::each_of_many_jobs_has_its_own_bound,
            opening::a_new_store_needs_no_upgrade,
            opening::namespaces_do_not_see_each_other,
            opening::only_create_creates,
            opening::ten_opens_at_once_all_succeed,
            races::each_version_has_one_winner,
            races::a_record_is_consumed_once,
            races::batches_that_overlap_in_opposite_orders_share_out_the_records,
            races::a_poll_sees_whole_writes,
            random::random_requests_get_the_answers_of_the_reference,
        }
    };
    (@cases $store:expr; $($module:ident::$case:ident,)+) => {
        $(
            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn $case() {
                let (url, _guard) = $store;
                $crate::conformance::$module::$case(&$crate::conformance::Site::new(&url)).await;
            }
        )+
    };
}

/// A namespace that nobody has used yet.
pub struct Site {
    pub options: Options,
}

impl Site {
    pub fn new(url: &str) -> Site {
        let namespace = format!("test-{:016x}", fastrand::u64(..));
        Site {
            options: Options { url: url.parse().unwrap(), namespace, create: true, timeout: Duration::from_secs(60) },
        }
    }

    /// Each call has connections of its own.
    pub async fn open(&self) -> Arc<dyn Store> {
        // The clones of a URL may share a connection.
        let url = self.options.url.expose().parse().unwrap();
        crate::open(&Options { url, ..self.options.clone() }).await.unwrap()
    }

    pub async fn twin(&self) -> Twin {
        Twin::new(self.open().await)
    }
}
