//! Runs and releases, on a real host.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use wasmcron_model::{Change, RecordId, Time, Write};
use wasmcron_protocol::stored::{Cursor, DeploymentsHead, Releases, decode};
use wasmcron_protocol::{DeploymentsEdit, Tokens};
use wasmcron_store::{Options, Store};
use wasmcron_test_kit::{cap, limit};

use crate::handlers;
use crate::site::{Site, assert_has, list, string};

const QUIET: &[&str] = &["--log-level", "error", "--allow-exec"];

#[test]
fn an_input_a_key_and_a_backfill() {
    cap!();
    let site = Site::new();
    site.job("tick", handlers::hello(), "schedule = '@every 1s'").host("a", QUIET, &["tick"]).stop();

    let (input, key) = (limit("a run's input"), limit("a run's key"));
    site.write("within", "x".repeat(input)).write("past", "x".repeat(input + 1));
    site.trigger(&["tick", "--input-file", "within", "--key", &"x".repeat(key)]);
    site.fails(&["trigger", "tick", "--input-file", "past"], 2, "the input is longer");
    site.fails(&["trigger", "tick", "--key", &"x".repeat(key + 1)], 2, "a key must have");
    site.trigger(&["tick", "--group", &"x".repeat(limit("a run's group"))]);
    site.fails(&["trigger", "tick", "--group", &"x".repeat(limit("a run's group") + 1)], 2, "a group must have");

    let (slots, from) = (limit("slots in a backfill"), "2020-01-01T00:00:00Z");
    let last_of = |slots| (from.parse::<Time>().unwrap() + Duration::from_secs(slots as u64 - 1)).to_string();
    site.fails(&["backfill", "tick", "--from", from, "--to", &last_of(slots + 1)], 2, "split it");
    assert_eq!(site.json(&["backfill", "tick", "--from", from, "--to", &last_of(slots)])["queued"], slots);
}

fn with_store(site: &Site, work: impl AsyncFnOnce(&dyn Store)) {
    let url = format!("sqlite://{}", site.path("wasmcron.db").display()).parse().unwrap();
    let options = Options { url, namespace: "default".into(), create: false, timeout: Duration::from_secs(60) };
    tokio::runtime::Runtime::new()
        .unwrap()
        .block_on(async { work(&*wasmcron_store::open(&options).await.unwrap()).await });
}

/// Changes a record in the store, as a short cut to what would take too long to reach.
fn edit<T: Serialize + DeserializeOwned>(site: &Site, id: RecordId, change: impl FnOnce(&mut T)) {
    with_store(site, async |store| {
        let mut record = store.get(&[id]).await.unwrap().remove(0).unwrap();
        let mut body: T = decode(&record).unwrap();
        change(&mut body);
        record.body = serde_json::to_vec(&body).unwrap();
        let write = Write::new(Some(record.version), Change::Put(record), Vec::new());
        assert_eq!(store.commit(&[write]).await.unwrap(), [true]);
    });
}

#[test]
fn waiting_runs() {
    cap!();
    let (site, most) = (Site::new(), limit("runs that wait in one job") as u64);
    site.job("a", handlers::hello(), "").host("a", QUIET, &["a"]).stop();
    edit(&site, Cursor::id("a"), |cursor: &mut Cursor| cursor.pending.entries = most as i64 - 1);
    site.trigger(&["a"]);
    site.fails(&["trigger", "a"], 1, "are waiting already");
}

#[test]
fn waiting_slots() {
    cap!();
    let (site, most) = (Site::new(), limit("slots that wait in one job") as u64);
    site.job("a", handlers::sleeper(), "schedule = '@every 1s'\noverlap = 'queue'\nmissed = 'skip'");
    let host = site.host("a", QUIET, &["a"]);
    site.until(&["jobs"], |jobs| jobs[0]["running"] == 1);
    site.text(&["pause", "a"]);
    host.stop();
    let waiting = || list(&site.json(&["runs", "--status", "waiting"])).len();
    let before = waiting();
    edit(&site, Cursor::id("a"), |cursor: &mut Cursor| cursor.pending.slots = most - 1);

    let _host = site.host("a", QUIET, &["a"]);
    site.until(&["jobs"], |jobs| jobs[0]["running"] == 1);
    site.text(&["resume", "a"]);
    site.until(&["runs"], |runs| runs[0]["reason"] == "overlap");
    // The run that was handed over no longer waits, and one slot took its place.
    assert_eq!(waiting(), before);
}

#[test]
fn deployed_jobs_have_no_limit() {
    cap!();
    let (site, jobs) = (Site::new(), 1_010);
    site.job("tick", handlers::hello(), "").host("a", QUIET, &["tick"]).stop();
    site.write("first.toml", "command = 'true'").text(&["deploy", "first.toml"]);
    with_store(&site, async |store| {
        let records = store.get(&[DeploymentsHead::id(), Releases::id("first")]).await.unwrap();
        let releases: Releases = decode(records[1].as_ref().unwrap()).unwrap();
        let mut edit = DeploymentsEdit::new(records[0].as_ref(), Time::EPOCH, Tokens::new(1)).unwrap();
        (2..jobs).for_each(|job| edit.replace(&format!("job-{job}"), &Releases::default(), &releases));
        let files = store.get(&edit.files_to_read()).await.unwrap();
        assert_eq!(store.commit(&[edit.into_write(&files).unwrap()]).await.unwrap(), [true]);
    });
    let _host = site.host("b", &[QUIET, &["--deployed"]].concat(), &[]);
    let await_jobs = |count| site.until(&["hosts"], |hosts| list(hosts).iter().any(|host| host["jobs"] == count));
    await_jobs(jobs);

    site.write("last.toml", "command = 'true'").text(&["deploy", "last.toml"]);
    await_jobs(jobs + 1);
    site.until(&["trigger", "last", "--wait"], |run| run["status"] == "succeeded");
    site.text(&["undeploy", "job-2"]);
    await_jobs(jobs);
}

#[test]
fn the_attempts_and_the_log_of_a_run() {
    cap!();
    let (site, attempts, bytes) =
        (Site::new(), limit("attempts that a run lists"), limit("the log of all a run's attempts"));
    site.job("fail", handlers::failing(), &format!("backoff = '0'\nretries = {attempts}"));
    site.job("chat", handlers::chatterbox(), &format!("backoff = '0'\nretries = {}", bytes / 1_000_000));
    let _host = site.host("a", QUIET, &["fail", "chat"]);
    let (fail, chat) = (site.trigger(&["fail"]), site.trigger(&["chat"]));

    let run = site.until_status(&fail, "failed");
    assert_eq!((list(&run["attempts"]).len(), &run["attempts"][0]["number"]), (attempts, &Value::from(2)));

    site.until_status(&chat, "failed");
    let events = site.json(&["logs", &chat]);
    let lines: Vec<&str> = list(&events).iter().filter_map(|event| event["text"].as_str()).collect();
    let (head, rest) = lines.split_at(lines.iter().position(|line| line.contains("a run may log")).unwrap());
    assert!((bytes / 100 * 98..=bytes).contains(&head.concat().len()), "{}", head.concat().len());
    assert_has(rest[1], "lines (");
    assert_eq!(rest[2..].concat().len(), limit("the tail of an attempt past that") / 8_000 * 8_000);
}

#[test]
fn keys_of_state() {
    cap!();
    let (site, keys) = (Site::new(), limit("keys in a job's state"));
    site.job("past", handlers::hoarder(keys + 1, 0), "");
    let _host = site.host("a", QUIET, &["past"]);
    site.fails(&["trigger", "past", "--wait"], 1, &format!("{keys} keys"));
    site.write("within.wasm", handlers::hoarder(keys, 0)).text(&["try", "within.wasm"]);
}

#[test]
fn results_for_a_dependent() {
    cap!();
    let (site, each) = (Site::new(), limit("a result"));
    let fitting = limit("results in a dependent's input") / each;
    site.job("first", handlers::hoarder(0, each), &format!("schedule = '@yearly'\nshards = {}", fitting + 1));
    site.write("jobs/second.toml", "after = 'first'\ncommand = 'cat > input.json'");
    let _host = site.host("a", QUIET, &["first", "second"]);
    site.until(&["jobs"], |jobs| jobs[0]["dependents"][0] == "second");
    site.trigger(&["first"]);
    site.until(&["runs", "second"], |runs| runs[0]["status"] == "succeeded");

    let input: Value = serde_json::from_slice(&std::fs::read(site.path("jobs/input.json")).unwrap()).unwrap();
    let (whole, omitted): (Vec<_>, Vec<_>) = list(&input["first"]).iter().partition(|result| result.is_string());
    assert_eq!((whole.len(), omitted.len(), string(&omitted[0]["omitted"]).len()), (fitting, 1, 20));
}

#[test]
fn a_deployed_file_and_its_releases() {
    cap!();
    let (site, bytes, kept) = (Site::new(), limit("a deployed job's file"), limit("releases kept of a job"));
    site.job("tick", handlers::hello(), "").host("a", QUIET, &["tick"]).stop();
    let file = |retries, bytes: usize| {
        let job = format!("command = 'x'\nretries = {retries}\n");
        format!("{job}{}", "#".repeat(bytes - job.len()))
    };
    site.write("a.toml", file(0, bytes + 1)).fails(&["deploy", "a.toml"], 2, "a deployed job's file may have");
    for release in 0..=kept {
        site.write("a.toml", file(release, if release == 0 { bytes } else { 100 })).text(&["deploy", "a.toml"]);
    }
    for _ in 1..kept {
        site.text(&["rollback", "a"]);
    }
    site.fails(&["rollback", "a"], 2, "no earlier release");
    site.fails(&["rollback", "a", "--to", "d-0"], 2, "those that are kept are d-");
}
