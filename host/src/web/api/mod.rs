//! The routes under `/api/v1`. Their JSON is that of the CLI.

mod commands;
mod deploying;
mod looking;
mod orders;
mod schedules;
mod streams;
mod table;
mod triggers;

use axum::Router;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Site;
use super::applications::OpenRoutes;
use crate::control::{LogEvent, RunView};
use table::Table;

/// The input of a route that takes none.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Nothing {}

pub fn routes() -> (Router<Site>, OpenRoutes) {
    Table::default()
        .get("/jobs", "List the jobs by name", looking::jobs)
        .get("/jobs/{job}", "Show a job", looking::job)
        .for_applications()
        .get("/jobs/{job}/runs", "List a job's runs, newest first", looking::runs)
        .for_applications()
        .get("/jobs/{job}/logs", "Show the log of the run that started last, or search all", looking::logs)
        .for_applications()
        .get("/jobs/{job}/why", "Explain what became of a slot", looking::why)
        .for_applications()
        .get("/jobs/{job}/deployment", "Show a deployed job's file and releases", deploying::deployment)
        .get("/runs", "List runs, newest first", looking::runs)
        .get("/runs/{run}", "Show a run", looking::run)
        .for_applications()
        .get("/runs/{run}/logs", "Show a run's log", looking::logs)
        .for_applications()
        .get("/hosts", "List the hosts", looking::hosts)
        .get("/namespace", "Show whether every job is held, and what resuming would start", looking::namespace)
        .get("/actions", "List what operators did, newest first", looking::actions)
        .get("/next", "List the coming slots of a schedule", looking::next)
        .for_applications()
        .stream::<RunView, _, _>("/events", "Follow runs as they change: a `run` event for each", streams::runs)
        .stream::<LogEvent, _, _>("/jobs/{job}/logs/stream", "Follow a job's log", streams::log)
        .stream::<LogEvent, _, _>(
            "/runs/{run}/logs/stream",
            "Follow a run's log, up to a `finished` event",
            streams::log,
        )
        .post("/jobs/{job}/trigger", "Add a run or a batch of runs, or move a waiting one", triggers::trigger)
        .for_applications()
        .post("/jobs/{job}/pause", "Skip the job's slots until it is resumed", commands::pause)
        .post("/jobs/{job}/resume", "Let a paused job run again", commands::resume)
        .post("/jobs/{job}/backfill", "Run past slots that never ran", commands::backfill)
        .post("/jobs/{job}/cancel", "Cancel the run that has a key", commands::cancel_keyed)
        .for_applications()
        .post("/jobs/{job}/runs/retry", "Retry all of a job's runs that meet a filter", orders::retry)
        .post("/jobs/{job}/runs/cancel", "Cancel all of a job's runs that meet a filter", orders::cancel)
        .post("/jobs/{job}/rename", "Give a job another name, with all that it has", commands::rename)
        .post("/jobs/{job}/delete", "Remove a job that no host has, with all that it has", commands::delete)
        .get("/jobs/{job}/schedules", "List a job's keyed schedules by key", schedules::list)
        .for_applications()
        .post("/jobs/{job}/schedules", "Set the schedules of many keys", schedules::set_all)
        .for_applications()
        .get("/jobs/{job}/schedules/{key}", "Show a key's schedule", schedules::get)
        .for_applications()
        .put("/jobs/{job}/schedules/{key}", "Give a key a schedule, or replace the one that it has", schedules::set)
        .for_applications()
        .delete("/jobs/{job}/schedules/{key}", "Remove a key's schedule", schedules::delete)
        .for_applications()
        .post("/jobs/{job}/schedules/{key}/pause", "Skip a key's slots until it is resumed", schedules::pause)
        .for_applications()
        .post("/jobs/{job}/schedules/{key}/resume", "Let a key's schedule run again", schedules::resume)
        .for_applications()
        .post("/namespace/pause", "Hold every job", commands::pause_all)
        .post("/namespace/resume", "End the hold on every job", commands::resume_all)
        .post("/runs/{run}/cancel", "End a run that is waiting or running", commands::cancel)
        .post("/runs/{run}/retry", "Open a failed or cancelled run again", commands::retry)
        .post("/jobs/{job}/check", "Validate a job file, and list its coming slots", deploying::check)
        .post("/jobs/{job}/deploy", "Send a job to the hosts that run with --deployed", deploying::deploy)
        .post("/jobs/{job}/rollback", "Return to the release before, or to a named one", deploying::rollback)
        .post("/jobs/{job}/undeploy", "Remove a deployed job", deploying::undeploy)
        .into_router()
}
