//! The cases, each a function of a fresh [`Fleet`](crate::harness::Fleet), and the lists that make tests of them.

pub mod brakes;
pub mod clocks;
pub mod crashes;
pub mod delayed;
pub mod deleting;
pub mod dependencies;
pub mod deploys;
pub mod examples;
pub mod flow;
pub mod full;
pub mod handlers;
pub mod keyed;
pub mod missed;
pub mod neighbours;
pub mod operator;
pub mod outages;
pub mod outbox;
pub mod overlap;
pub mod placement;
pub mod reload;
pub mod renaming;
pub mod retention;
pub mod retries;
pub mod revisions;
pub mod shards;
pub mod shipping;
pub mod slots;
pub mod stopping;
pub mod strain;

pub const EVERY_SECOND: &str = "schedule = '* * * * * *'";

/// With these policies no slot may be skipped, however busy the machine is.
pub const EVERY_SLOT: &str = "schedule = '* * * * * *'\noverlap = 'queue'\nmissed = 'all'";

/// Once per slot, kill, freeze, store restart, and work that crosses records: the least that a store must pass.
macro_rules! core_suite {
    ($backend:ty) => {
        $crate::cases::tests! { $backend, core, Shared:
            slots::three_hosts_run_each_slot_once,
            crashes::a_killed_hosts_run_resumes_elsewhere_within_the_lease_and_a_second,
            crashes::a_host_frozen_past_its_lease_writes_nothing_more,
            outages::hosts_ride_out_a_restart_of_the_store,
            shards::a_dead_hosts_shards_move_and_all_that_follows_runs_once,
            deleting::a_deleted_job_leaves_nothing_to_the_next_of_its_name,
            outbox::a_host_that_dies_before_it_deletes_rows_doubles_none,
            renaming::a_job_that_is_renamed_before_its_file_keeps_everything,
            keyed::each_key_runs_each_slot_once_and_goes_with_its_job,
        }
        $crate::cases::tests! { $backend, deployed, Alone:
            shipping::a_large_handler_is_deployed_rolled_back_and_collected,
        }
    };
}

/// The faults once more, and a burst, with the store 80 ms away.
macro_rules! distant_suite {
    ($server:ty) => {
        $crate::cases::tests! { $crate::harness::Distant<$server>, distant, Shared:
            crashes::a_host_frozen_past_its_lease_writes_nothing_more,
            crashes::a_killed_hosts_run_resumes_elsewhere_within_the_lease_and_a_second,
            outages::a_flapping_connection_blocks_no_job,
            outages::a_host_whose_calls_hang_stops_before_another_takes_over,
            shards::a_dead_hosts_shards_move_and_all_that_follows_runs_once,
            slots::three_hosts_run_each_slot_once,
        }
        $crate::cases::tests! { $crate::harness::Distant<$server>, distant_burst, Alone:
            strain::a_burst_is_merely_slow_even_if_a_host_dies_in_it,
        }
    };
}

/// The hosts are near the store, and the operator is 80 ms away.
macro_rules! distant_operator_suite {
    ($server:ty) => {
        $crate::cases::tests! { $crate::harness::Networked<$server>, distant_operator, Alone:
            brakes::no_command_from_afar_starves_on_a_job_that_runs_flat_out,
            operator::a_host_finishes_an_order_whose_giver_was_killed,
            renaming::a_host_finishes_a_rename_or_a_deletion_that_was_killed_half_way,
        }
    };
}

macro_rules! whole_suite {
    ($backend:ty) => {
        $crate::cases::core_suite!($backend);
        $crate::cases::further_suite!($backend);
    };
}

/// What the whole suite has beyond its core. None of these restarts the store.
macro_rules! further_suite {
    ($backend:ty) => {
        // Tests start in the order of their names, which keeps those that run alone together.
        $crate::cases::tests! { $backend, alone, Alone:
            neighbours::each_abuse_ends_with_its_outcome_while_a_neighbour_keeps_its_slots,
            neighbours::no_lease_is_lost_while_handlers_fill_every_core,
            stopping::a_handler_that_sees_stopping_hands_over_at_once,
            stopping::a_run_that_outlasts_the_grace_is_handed_over,
        }
        $crate::cases::tests! { $backend, shared, Shared:
            brakes::pause_all_holds_every_job_and_host_until_resume_all,
            crashes::a_bystanders_restart_disturbs_nothing,
            crashes::a_run_resumes_after_all_hosts_restart,
            crashes::kills_at_slot_boundaries_leave_no_unexplained_gap,
            crashes::state_survives_from_run_to_run_and_host_to_host,
            crashes::takeovers_zero_means_at_most_once,
            deploys::a_rolling_deploy_doubles_no_slot_and_never_falls_back,
            deploys::each_job_runs_wherever_its_handler_is,
            deploys::waiting_runs_outlive_the_removal_of_their_handler,
            flow::a_group_keeps_to_its_limit_and_a_key_moves_its_run,
            handlers::a_lone_wasm_with_a_declared_schedule_is_a_job,
            handlers::plain_wasi_programs_see_args_env_and_input,
            handlers::the_import_example_resumes_after_a_kill,
            missed::a_slot_that_came_while_all_hosts_were_down_runs_once,
            missed::each_policy_makes_up_its_share_of_an_outage,
            operator::backfill_runs_only_the_slots_that_never_ran,
            operator::cancel_stops_a_run_and_retry_resumes_it,
            operator::pause_and_resume_hold_for_the_whole_fleet,
            operator::the_same_key_twice_is_one_run,
            operator::why_explains_each_slot,
            outages::a_flapping_connection_blocks_no_job,
            outages::a_host_that_is_refused_stops_before_another_takes_over,
            outages::a_host_whose_calls_hang_stops_before_another_takes_over,
            outages::nothing_starts_while_the_store_is_away,
            overlap::allow_runs_side_by_side,
            overlap::queue_runs_every_slot_in_turn,
            overlap::replace_ends_the_old_run_first,
            overlap::skip_holds_for_the_whole_fleet_and_for_triggers,
            reload::a_broken_file_leaves_the_last_good_version_running,
            reload::a_replaced_handler_takes_over_while_running_attempts_finish,
            reload::jobs_come_and_go_with_their_files,
            retention::history_and_keep_for_bound_the_rows,
            retries::a_handler_can_refuse_or_time_its_retry,
            retries::a_timeout_ends_the_attempt,
            retries::backoff_doubles_and_survives_a_restart,
            slots::clocks_minutes_apart_double_no_slot_and_steal_no_lease,
            slots::jitter_delays_a_job_by_the_same_on_every_host,
            slots::ten_hosts_start_at_once_on_an_empty_store,
            stopping::a_run_that_ends_within_the_grace_stays,
            stopping::a_second_signal_skips_the_grace,
        }
    };
}

/// These ask nothing of a store that the core suite does not, so one store is enough.
macro_rules! fleet_suite {
    ($backend:ty) => {
        $crate::cases::tests! { $backend, fleet, Shared:
            brakes::a_hold_starts_no_retry_step_or_shard,
            delayed::a_key_that_has_lapsed_gets_a_run_with_a_new_id,
            delayed::a_retry_or_a_takeover_doubles_no_fan_out_and_repeats_no_step,
            delayed::an_unpaid_order_expires_and_a_paid_one_does_not,
            deleting::a_job_with_no_host_says_so_is_pruned_and_keeps_what_waits,
            deleting::a_message_to_no_job_expires,
            deleting::delete_ends_a_jobs_subscriptions_and_keeps_its_dependents,
            deleting::delete_refuses_a_job_that_a_host_still_holds,
            deleting::delete_stops_a_running_attempt,
            dependencies::a_child_gets_its_parents_results_once_a_failed_shard_is_retried,
            dependencies::calendars_and_bounds_hold_back_a_job_and_those_after_it,
            dependencies::kills_between_parent_and_child_neither_lose_nor_double_it,
            examples::the_batch_and_pipeline_examples_add_up,
            flow::a_full_host_starts_by_priority_and_loses_no_slot_of_a_rush,
            flow::concurrency_per_host_and_rate_hold_and_lose_no_run,
            missed::a_slot_of_a_schedule_that_is_gone_is_recorded_and_not_made_up,
            placement::each_route_picks_its_host,
            placement::labels_choose_the_hosts_and_a_broadcast_runs_on_each,
            renaming::a_job_that_is_renamed_after_its_file_keeps_everything,
            renaming::a_rename_waits_for_a_running_attempt_which_can_be_cancelled,
            renaming::a_renamed_dependent_runs_once_after_each_run_upstream,
            retention::keep_logs_drops_the_oldest_logs_and_keeps_their_rows,
            retention::lower_limits_delete_nothing_for_an_hour,
            retention::triggers_leave_no_records_once_their_rows_are_pruned,
            revisions::a_host_that_stood_by_waits_a_minute,
            revisions::a_stale_host_stands_by_however_many_edits_it_has_missed,
            shards::old_and_new_shards_never_work_at_once,
        }
        $crate::cases::tests! { $backend, strained, Alone:
            revisions::new_hosts_with_old_files_take_over_within_a_second,
            strain::a_job_with_more_runs_than_places_leaves_room_for_others,
            strain::attempts_wait_for_file_descriptors,
            strain::attempts_wait_for_memory_and_leave_some_for_others,
        }
    };
}

macro_rules! tests {
    ($backend:ty, $group:ident, $company:ident: $($topic:ident::$case:ident,)+) => {
        mod $group {
            use super::*;
            $(
                #[test]
                fn $case() {
                    $crate::harness::run::<$backend>($crate::harness::Company::$company, $crate::cases::$topic::$case);
                }
            )+
        }
    };
}

pub(crate) use {core_suite, distant_operator_suite, distant_suite, fleet_suite, further_suite, tests, whole_suite};
