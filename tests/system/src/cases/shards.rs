//! Several runs for one slot.

use std::collections::BTreeMap;

use crate::harness::{Fleet, Record};

const REGIONS: [&str; 6] = ["north", "south", "east", "west", "up", "down"];

/// The host of each of these records, by shard.
fn owners<'a>(records: impl IntoIterator<Item = &'a Record>) -> BTreeMap<u32, &'a str> {
    records.into_iter().map(|record| (record.shard, record.host.as_str())).collect()
}

/// One of each way in which work crosses records, since that is where stores differ.
pub fn a_dead_hosts_shards_move_and_all_that_follows_runs_once(fleet: &mut Fleet) {
    let steps =
        "append:start enqueue:mail,input={shard} resume-count:2x0 until-file:go resume-count:3x0 result:r{shard}";
    fleet.jobs.probe("batch", steps, &format!("shards = {REGIONS:?}\nallow.jobs = ['mail']"));
    fleet.jobs.probe("mail", "append:start", "");
    fleet.jobs.probe("sum", "append:start stream:4/2 cancel:late,k", "after = ['batch']\nallow.jobs = ['late']");
    fleet.jobs.probe("late", "append:start", "");
    fleet.start(&["a", "b", "c"]);
    fleet.cli.wait_for_hosts("batch", &["a", "b", "c"]);
    fleet.cli.trigger("late", &["--in", "1h", "--key", "k"]);
    fleet.cli.trigger("batch", &["--input", "all"]);
    let journal = fleet.journal("batch");
    journal.wait_for_count(12, "count");

    let first = journal.events("start");
    for start in &first {
        let seen = (start.shards, start.parameter.as_deref(), start.input.as_deref());
        assert_eq!(seen, (6, Some(REGIONS[start.shard as usize]), Some("all")));
        assert_eq!(first.iter().filter(|other| other.host == start.host).count(), 2, "uneven: {first:#?}");
    }
    fleet.kill("b");
    journal.wait_for_count(8, "start");
    fleet.set_file("go", true);

    assert_eq!(fleet.cli.wait_for_end("late").status, "cancelled");
    let moved = Vec::from_iter(journal.events("start")[6..].iter().map(|start| owners(&first)[&start.shard]));
    assert_eq!(moved, ["b", "b"]);
    for shard in 0..6 {
        let counts = journal.events("count").into_iter().filter(|count| count.shard == shard);
        assert_eq!(Vec::from_iter(counts.map(|count| count.n)), [1, 2, 3], "shard {shard} lost its checkpoint");
    }
    let sum = fleet.journal("sum");
    assert_eq!(sum.events("start")[0].input.as_deref(), Some(r#"{"batch":["r0","r1","r2","r3","r4","r5"]}"#));
    assert_eq!(fleet.cli.wait_for_ends("sum", 1)[0].outcomes(), ["succeeded", "succeeded"]);
    sum.assert_counted_to(4);
    assert_eq!(fleet.cli.wait_for_ends("mail", 6).len(), 6);
    let mailed = BTreeMap::from_iter(fleet.journal("mail").all().into_iter().map(|start| (start.run, start.input)));
    let mut inputs = Vec::from_iter(mailed.into_values().flatten());
    inputs.sort();
    assert_eq!(inputs, ["0", "1", "2", "3", "4", "5"]);
    assert_eq!(fleet.journal("late").all(), []);
}

pub fn old_and_new_shards_never_work_at_once(fleet: &mut Fleet) {
    let steps = "append:start until-file:go append:end";
    fleet.jobs.probe("batch", steps, "shards = 4\noverlap = 'allow'");
    fleet.jobs.probe("stream", "stream:6/1", "shards = 3");
    fleet.start(&["a", "b"]);
    fleet.cli.trigger("batch", &[]);
    let journal = fleet.journal("batch");
    journal.wait_for_count(4, "start");

    fleet.jobs.probe("batch", steps, "shards = 6\noverlap = 'allow'");
    fleet.cli.wait_for_job("batch", |job| job["shards"] == 6);
    fleet.cli.trigger("batch", &[]);
    fleet.cli.wait_for_hosts("batch", &["a", "b"]);
    assert!(fleet.cli.text(&["why", "batch"]).contains("another number of shards"));
    fleet.set_file("go", true);

    let ends = journal.wait_for_count(10, "end");
    assert_eq!(Vec::from_iter(journal.all().iter().map(|record| record.shards)), [vec![4; 8], vec![6; 12]].concat());
    assert_eq!(owners(&ends[4..]).len(), 6);

    fleet.start(&["c"]);
    fleet.cli.wait_for_hosts("batch", &["a", "b", "c"]);
    fleet.cli.text(&["trigger", "batch", "--wait"]);
    let later = journal.events("end");
    let (before, after) = (owners(&ends[4..]), owners(&later[10..]));
    assert_eq!(after.values().filter(|host| **host == "c").count(), 2);
    let moved = (0..6).filter(|shard| before[shard] != after[shard]).count();
    assert!(moved <= 3, "{before:?} became {after:?}");

    fleet.cli.text(&["trigger", "stream", "--wait"]);
    let steps = fleet.journal("stream").all();
    assert!(steps.len() == 18 && steps.iter().all(|step| owners(&steps)[&step.shard] == step.host), "{steps:#?}");
}
