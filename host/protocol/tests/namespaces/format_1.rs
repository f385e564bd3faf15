//! A namespace with one of each thing that format 1 stored. The bodies are spelt out, so that they stay as they were.

use std::time::Duration;

use serde_json::{Value, json};
use wasmcron_model::{Attachment, Item, Kind, Record, RecordId, Run, RunId, Time, Version};
use wasmcron_protocol::Identity;
use wasmcron_protocol::stored::Blob;

use crate::store::{NOW, Store};

pub const OLD_HOST: &str = "old#0000000000000001#3000";
pub const HOUR: Duration = Duration::from_secs(3_600);
pub const WEEK: Duration = Duration::from_secs(7 * 86_400);

pub fn ago(seconds: u64) -> Time {
    NOW - Duration::from_secs(seconds)
}

pub fn identity(job: &str) -> Identity {
    Identity::new("default", job, 0)
}

/// The id of the run of `mail` that has this key.
pub fn keyed(key: &str) -> RunId {
    RunId(identity("mail").key_digest(key))
}

/// The run of `report` that followed triggers of `tick` and `shards`.
pub fn follower() -> RunId {
    identity("report").join_key(ago(50), Some(&keyed("any")), false)
}

pub fn record(kind: Kind, key: &str, body: &Value) -> Record {
    Record::plain(RecordId::new(kind, key), Version(7), body.to_string().into_bytes())
}

pub fn lease(host: &str, state: &str, version: i64) -> Record {
    let body = json!({"state": state, "catalog": null, "labels": {}, "concurrency": 8, "load": 0, "release": "0.1.0",
        "joined": ago(100), "renewed": ago(1)});
    Record { version: Version(version), ..record(Kind::Lease, host, &body) }
}

pub fn row(job: &str, id: &RunId, slot: Time, more: Value) -> Run {
    let mut row = json!({"id": id, "job": job, "slot": slot, "last_slot": slot, "count": 1, "shard": 0,
        "origin": "trigger", "status": "waiting", "due": slot, "attempts": []});
    row.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    serde_json::from_value(row).unwrap()
}

fn job(name: &str, pulse: &Value, policy: &Value, mut rest: Value) -> Record {
    rest["definition"] = json!({"revision": "r3", "policy": policy});
    Record::plain(RecordId::new(Kind::Job, name), Version(7), format!("{pulse}\n{rest}").into_bytes())
}

fn idle() -> Value {
    json!([5, ago(60).micros(), 0, 0, null, false, 0, null, [0, null, null, null]])
}

/// A waiting trigger of `mail`, with its row.
pub fn queue(store: &Store, id: &RunId, due: Time) {
    let run = json!({"row": [[id, "mail", due.micros(), "waiting", null], [[], {"origin": "trigger", "due": 0}]],
        "holder": null, "shards": 0});
    let key = format!("mail/1/{:016x}/{id}", due.micros() + 1);
    store.put(record(Kind::Inbox, &key, &json!({"waiting": {"queued": run}})));
    store.apply([Item::History(row("mail", id, due, json!({})))]);
}

pub fn send(store: &Store, to: &str, tag: &str, message: &Value) {
    let body = json!({"mail": {"to": to, "tag": tag, "message": message}});
    store.put(Record { due: Some(Time::EPOCH), ..record(Kind::Inbox, &format!("{to}/0/{:016x}/{tag}", 0), &body) });
}

pub fn namespace() -> Store {
    let store = Store::default();
    store.has_old_layout.set(true);
    store.put(lease(OLD_HOST, "live", 1));
    store.put(lease("gone#0000000000000002#3600000", "released", 1));
    tick(&store);
    shards(&store);
    mail(&store);
    report(&store);
    monitor(&store);
    others(&store);
    store
}

/// A quick job whose run is at work and has no row yet, and a backfill that waits.
fn tick(store: &Store) {
    let (slot, range) = (ago(10), RunId("0000000000000000aaaa".into()));
    let pulse = json!([
        9,
        slot.micros(),
        -600_000_000,
        2_000,
        [-10_000_000, 0, "succeeded"],
        true,
        5,
        -9_000_000,
        [2, -19_000_000, -9_000_000, null],
        identity("tick").slot_run_id(slot, 0)
    ]);
    let rest = json!({"superseded": ["r2", "r1"], "dependents": ["report"], "backfilled": [ago(900), ago(880)],
        "queue": {"letters": 1, "slots": 0, "head": ago(20)}, "flow": {"rate_free": ago(3)},
        "alarms": {"failing": [0], "no_host": false, "missed": null, "slow": null, "spent": ago(70)}});
    let schedule = json!({"expression": "@every 10s"});
    store.put(Record { holder: Some(OLD_HOST.into()), ..job("tick", &pulse, &json!({"schedule": schedule}), rest) });

    let slots =
        row("tick", &range, ago(900), json!({"origin": "backfill", "last_slot": ago(880), "count": 3, "due": ago(20)}));
    let body = json!({"waiting": {"slots": {"row": slots, "schedule": schedule, "turn_ends": ago(10)}}});
    store.put(record(Kind::Inbox, &format!("tick/1/{:016x}/{range}", ago(20).micros() + 1), &body));
    store.apply([Item::History(slots)]);
}

pub fn shard(shard: u32) -> RunId {
    identity("shards").slot_run_id(ago(60), shard)
}

/// One slot's shards: marked and at work, invited, on the way back, and waiting.
fn shards(store: &Store) {
    let rest = json!({"detached": 3, "admitted": {"letters": 1, "slots": 0, "head": ago(60)}, "paused": ago(30),
        "flow": {"shards": 4, "ever_sharded": true, "group": shard(0)}});
    store.put(job("shards", &idle(), &json!({"schedule": {"expression": "@every 1m"}}), rest));
    let run = |number: u32, is_at_work: bool| {
        let (status, attempts, rare) = match is_at_work {
            true => ("running", json!([["old", "r3", 5, null, 0, 0, {"shards": 4}]]), json!({"shard": number})),
            false => ("waiting", json!([]), json!({"shard": number, "due": 0})),
        };
        let row = json!([[shard(number), "shards", ago(60).micros(), status, null], [attempts, rare]]);
        store.apply([Item::History(wasmcron_model::packed::deserialize(&row).unwrap())]);
        json!({"row": row, "holder": is_at_work.then_some(OLD_HOST), "shards": 4})
    };
    let own = |number, body: Value| record(Kind::Run, &format!("shards/{}/4-00000001", shard(number)), &body);
    let mut marked = run(0, true);
    marked["mark"] = json!("cancelled");
    let marked = own(0, json!({"run": marked, "serial": 4, "author": 1}));
    store.put(Record { due: Some(Time::EPOCH), holder: Some(OLD_HOST.into()), ..marked });
    let invitation = json!({"host": OLD_HOST, "revision": "r3", "last_fence": 1, "expires": ago(59)});
    let invited = own(1, json!({"run": run(1, false), "serial": 4, "author": 1, "invitation": invitation}));
    store.put(Record { due: Some(ago(59)), holder: Some(format!("{OLD_HOST}?")), ..invited });
    let ending = json!({"outcome": "succeeded", "result": "***", "result_is_altered": true, "error": null,
        "retry": "by-policy", "fuel": 1, "memory": 2, "more": false, "progress": null, "logged": 3});
    send(
        store,
        "shards",
        &format!("!{}", shard(2)),
        &json!({"returned": {"run": run(2, true), "ending": ending, "at": ago(55)}}),
    );
    let key = format!("shards/0/{:016x}/{}", ago(60).micros() + 1, shard(3));
    store.put(record(Kind::Inbox, &key, &json!({"waiting": {"admitted": run(3, false)}})));
    let slow = json!({"slow": {"run": shard(0), "slot": ago(60), "shard": 0, "attempt": null}});
    send(store, "shards", &format!("{}/slow", shard(0)), &slow);
}

/// A queue with keys in every state, and handlers' requests that were not yet delivered.
fn mail(store: &Store) {
    let rest = json!({"queue": {"letters": 2, "slots": 0, "head": NOW + HOUR}, "unhosted": ago(90), "parked": true});
    store.put(job("mail", &idle(), &json!({"schedule": null}), rest));
    for key in ["delayed", "withdrawn"] {
        queue(store, &keyed(key), NOW + HOUR);
        store.put(record(Kind::Key, &keyed(key).0, &json!({"used": NOW + HOUR})));
    }
    store.put(Record { due: Some(NOW + HOUR), ..record(Kind::Key, &keyed("pruned").0, &json!({"used": null})) });
    for key in ["lapsed", "reused"] {
        let ended = json!({"status": "succeeded", "due": null, "ended": NOW - 2 * WEEK});
        let checkpoint = Attachment { run: keyed(key), name: "checkpoint".into(), body: b"r1\n\xff".to_vec() };
        store.apply([Item::History(row("mail", &keyed(key), NOW - 2 * WEEK, ended)), Item::Attach(checkpoint)]);
    }
    let requests = [("enqueue", "new"), ("enqueue", "new"), ("enqueue", "pruned"), ("enqueue", "reused")];
    let cancellations = [("cancel", "withdrawn"), ("cancel", "early"), ("enqueue", "early")];
    for (order, (verb, key)) in requests.into_iter().chain(cancellations).enumerate() {
        let message = match verb {
            "enqueue" => json!({"enqueue": {"run": keyed(key), "at": ago(5), "input": format!("input {order}")}}),
            _ => json!({"cancel": {"run": keyed(key)}}),
        };
        send(store, "mail", &format!("{order:016x}/{}/{verb}", keyed(key)), &message);
    }
}

/// A job that runs after two others.
fn report(store: &Store) {
    store.put(job(
        "report",
        &idle(),
        &json!({"schedule": null, "after": ["tick", "shards"]}),
        json!({"follows_from": ago(600)}),
    ));
    let tally = json!({"job": "tick", "group": keyed("any"), "shards": 2, "altered": 1,
        "results": {"0": "text", "1": {"omitted": keyed("any")}}});
    let join = json!({"join": {"tallies": [tally], "skipped": true}});
    store.put(Record {
        due: Some(NOW + WEEK),
        ..record(Kind::Key, &identity("report").slot_run_id(ago(120), 0).0, &join)
    });
    store.put(Record { due: Some(NOW + HOUR), ..record(Kind::Key, &follower().0, &json!({"used": null})) });
    let failed = row("report", &follower(), ago(50), json!({"status": "failed", "due": null, "ended": ago(40)}));
    let why = Attachment { run: follower(), name: "input-error".into(), body: b"masked".to_vec() };
    store.apply([Item::History(failed), Item::Attach(why)]);

    let news = json!({"succeeded": {"group": keyed("any"), "shard": 0, "shards": 1, "result": "r", "result_is_altered": true}});
    let slots = json!({"first": ago(20), "last": ago(20), "count": 1});
    let upstream = json!({"upstream": {"job": "tick", "slots": slots, "trigger": null, "news": news}});
    send(store, "report", "tick/0000000000000007/00000001", &upstream);
    send(store, "tick", "tick/0000000000000007/00000002", &json!({"relay": {"to": ["report"], "message": upstream}}));
    send(store, "absent", "report/0000000000000001/00000000", &json!({"subscribe": {"job": "report", "wanted": true}}));
}

fn monitor(store: &Store) {
    let id = identity("monitor").slot_run_id(ago(60), 0);
    let row = json!([[id, "monitor", ago(60).micros(), "running", null], [[["10.0.0.1", "r3", 5, null, 0, 0]]]]);
    let started = json!({"run": {"row": row, "holder": null, "shards": 1}, "pair": "p", "since": ago(60), "pieces": 1});
    let policy = json!({"schedule": {"expression": "@every 1m"}, "grace": {"secs": 300, "nanos": 0}});
    store.put(job("monitor", &idle(), &policy, json!({"started": [started]})));
    store.apply([Item::History(wasmcron_model::packed::deserialize(&row).unwrap())]);
}

fn others(store: &Store) {
    store.put(Record::plain(RecordId::new(Kind::State, "mail/cursor"), Version(7), vec![0, 159, 146]));
    let alert = json!({"id": "a1", "job": "tick", "at": ago(70), "incident": {"kind": "host-back"}, "to": "ops@example.com",
        "secret": null, "serial": [3, 0], "tries": 1, "due": ago(60)});
    store.put(Record { due: Some(ago(60)), ..record(Kind::Alert, "tick/0/1", &alert) });
    for (action, run) in [("trigger", Some(keyed("delayed"))), ("pause", None)] {
        let body =
            json!({"at": ago(100), "action": action, "job": "mail", "run": run, "detail": null, "origin": "cli"});
        store.put(Record {
            due: Some(ago(100) + 90 * 24 * HOUR),
            ..record(Kind::Action, &format!("mail/{action}"), &body)
        });
    }
    let file = Blob::of(b"schedule = ''");
    let release = json!({"revision": "d-1", "at": ago(500), "job_file": file, "handler": null});
    let files = std::collections::BTreeMap::from([(&file, Time::EPOCH)]);
    store.put(record(Kind::Deployments, "list", &json!({"jobs": {"shipped": [release]}, "files": files})));
    store.put(Record::plain(RecordId::new(Kind::Deployments, "stamp"), Version(7), Vec::new()));
    file.chunks().for_each(|id| store.put(Record::plain(id, Version(7), b"schedule = ''".to_vec())));
}
