//! Jobs that run after others, and the calendars that hold them back.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use wasmcron_model::Time;

use super::EVERY_SLOT;
use crate::harness::{Fleet, Host, SECOND, now, wait_until};

pub fn a_child_gets_its_parents_results_once_a_failed_shard_is_retried(fleet: &mut Fleet) {
    fleet.jobs.probe("whole", "result:w", "");
    fleet.jobs.probe("parts", "fail-if-file:broken-{shard} result:p{shard}", "shards = 2");
    fleet.jobs.probe("child", "append:start result:c", "after = ['whole', 'parts']");
    fleet.jobs.probe("grandchild", "append:start", "after = ['child']");
    fleet.set_file("broken-1", true);
    fleet.start(&["a", "b"]);
    fleet.cli.wait_for_hosts("grandchild", &["a", "b"]);
    let slot = "2026-01-01T00:00:00Z";

    fleet.cli.text(&["trigger", "whole", "--at", slot, "--wait"]);
    let why = fleet.cli.text(&["why", "child", slot]);
    assert!(why.contains("parts has no run") && why.contains("whole succeeded"), "{why}");
    assert_eq!(fleet.cli.output(&["trigger", "parts", "--at", slot, "--wait"]).status.code(), Some(1));
    assert!(fleet.cli.wait_for_end("grandchild").is_skipped_as("upstream"));
    assert!(fleet.cli.wait_for_end("child").is_skipped_as("upstream"));
    assert_eq!(fleet.journal("child").all(), []);

    let failed = fleet.cli.wait_for_run("parts", |run| run.status == "failed");
    assert!(fleet.cli.text(&["why", "child"]).contains(&failed.id));
    fleet.set_file("broken-1", false);
    fleet.cli.text(&["retry", &failed.id]);

    fleet.cli.wait_for_run("grandchild", |run| run.status == "succeeded");
    for (job, input) in [("child", json!({"whole": "w", "parts": ["p0", "p1"]})), ("grandchild", json!({"child": "c"}))]
    {
        let [start] = &fleet.journal(job).all()[..] else { panic!("{job} did not run exactly once") };
        assert_eq!(serde_json::from_str::<Value>(start.input.as_ref().unwrap()).unwrap(), input);
        assert_eq!((start.slot.to_string().as_str(), fleet.cli.runs(job).len()), (slot, 1));
    }
}

pub fn kills_between_parent_and_child_neither_lose_nor_double_it(fleet: &mut Fleet) {
    fleet.jobs.probe("parent", "append:end", &format!("{EVERY_SLOT}\nlabels.role = 'parent'\ntakeovers = 9"));
    fleet.jobs.probe("child", "append:start", "after = ['parent']\nlabels.role = 'child'");
    let parent = || Host { flags: &["--label", "role=parent"], ..Host::named("a") };
    let journal = fleet.journal("parent");

    // Once as the parent's end is being written, and once when nobody is left who could tell the child.
    fleet.start_host(parent());
    journal.wait_for_count(2, "end");
    fleet.kill("a");
    fleet.start_host(parent());
    let healed = now();
    let last = fleet.cli.wait_for_run("parent", |run| run.slot > healed && run.status == "succeeded").slot;
    fleet.kill("a");
    fleet.start_host(Host { flags: &["--label", "role=child"], ..Host::named("b") });

    fleet.cli.wait_for_run("child", |run| run.slot == last && run.is_over());
    let ended = BTreeSet::from_iter(journal.all().iter().map(|end| end.slot).filter(|slot| *slot <= last));
    let child = fleet.journal("child");
    wait_until("a child for each slot", || child.slots().is_superset(&ended));
    child.assert_each_slot_once();
}

pub fn calendars_and_bounds_hold_back_a_job_and_those_after_it(fleet: &mut Fleet) {
    let day = |time: Time| time.to_string()[..10].to_owned();
    let (yesterday, tomorrow) = (day(now() - SECOND * 86_400), day(now() + SECOND * 86_400));
    let holidays = format!(
        "BEGIN:VCALENDAR\r\nVERSION:2.0\r\nBEGIN:VEVENT\r\nUID:1\r\nSUMMARY:Closed\r\n\
         DTSTART;VALUE=DATE:{}\r\nDURATION:P3D\r\nEND:VEVENT\r\nEND:VCALENDAR\r\n",
        yesterday.replace('-', "")
    );
    fleet.jobs.put("holidays.ics", holidays);
    fleet.jobs.probe("away", "append:start", &format!("{EVERY_SLOT}\nexcept = ['{yesterday}..{tomorrow}']"));
    fleet.jobs.probe("work", "append:start", EVERY_SLOT);
    fleet.jobs.probe("follow", "append:start", "after = ['work']");
    fleet.start(&["a", "b"]);
    fleet.journal("follow").wait_for_count(1, "start");

    let first = Time::from_micros((now().micros() / 1_000_000 + 4) * 1_000_000);
    let bounds = format!("starts = '{first}'\nends = '{}'", first + SECOND);
    fleet.jobs.probe("bounded", "append:start", &format!("{EVERY_SLOT}\n{bounds}"));
    fleet.jobs.probe("work", "append:start", &format!("{EVERY_SLOT}\nexcept = ['holidays.ics']"));

    let holiday = fleet.cli.wait_for_run("work", |run| run.is_skipped_as("calendar")).slot;
    fleet.cli.wait_for_run("follow", |run| run.is_skipped_as("upstream") && run.slots().any(|slot| slot == holiday));
    assert!(fleet.cli.text(&["why", "work", &holiday.to_string()]).contains("calendar"));
    fleet.cli.wait_for_job("bounded", |job| job["state"] == "finished" && !job["latest"].is_null());
    assert_eq!(fleet.journal("bounded").wait_for_count(2, "start").len(), 2);
    assert_eq!(fleet.journal("bounded").slots(), BTreeSet::from([first, first + SECOND]));
    for job in ["work", "follow"] {
        assert_eq!(fleet.journal(job).slots().last(), Some(&(holiday - SECOND)), "{job}");
    }
    fleet.cli.assert_accounts_for("work", &fleet.journal("work"));
    assert_eq!(fleet.journal("away").all(), []);
    assert!(matches!(&fleet.cli.runs("away")[..], [row] if row.is_skipped_as("calendar") && row.count > 1));
}
