//! Runs that operators and handlers ask for, and runs that ask for more.

use serde_json::{Value, json};

use crate::harness::{Fleet, Host, Run, SECOND, now, wait_for, wait_until};

pub fn an_unpaid_order_expires_and_a_paid_one_does_not(fleet: &mut Fleet) {
    let grant = "allow.jobs = ['expire']";
    fleet.jobs.probe("order", "enqueue:expire,input={input},in=2000,key={input}", grant);
    fleet.jobs.probe("pay", "cancel:expire,{input}", grant);
    fleet.jobs.probe("stranger", "enqueue:expire", "");
    // It never ends before `go`, so whatever comes meanwhile overlaps it, and can be cancelled in good time.
    fleet.jobs.probe("expire", "append:start until-file:go", "");
    fleet.start(&["a", "b"]);
    let journal = fleet.journal("expire");
    fleet.cli.trigger("expire", &["--input", "first"]);
    journal.wait_for_count(1, "start");

    let ordered = now();
    for (job, order) in
        [("order", "paid"), ("order", "dropped"), ("order", "unpaid"), ("order", "unpaid"), ("pay", "paid")]
    {
        fleet.cli.text(&["trigger", job, "--input", order, "--wait"]);
    }
    fleet.cli.text(&["cancel", "expire", "--key", "dropped"]);
    fleet.cli.wait_for_job("expire", |job| job["waiting"] == 1);
    assert!(fleet.cli.refusal(&["trigger", "expire", "--key", "unpaid"]).contains("another time, input or group"));
    let triggered = now();
    fleet.cli.trigger("expire", &["--input", "by hand", "--in", "2s"]);
    fleet.set_file("go", true);
    let refused = fleet.cli.output(&["trigger", "stranger", "--wait"]);
    assert!(String::from_utf8_lossy(&refused.stderr).contains("allow.jobs"), "{refused:?}");

    let statuses = Vec::from_iter(fleet.cli.wait_for_ends("expire", 5).into_iter().map(|run| run.status));
    assert_eq!(statuses, ["succeeded", "cancelled", "cancelled", "succeeded", "succeeded"]);
    let starts = journal.all();
    assert_eq!(Vec::from_iter(starts.iter().flat_map(|start| &start.input)), ["first", "unpaid", "by hand"]);
    assert!(starts[1].at() >= ordered + SECOND * 2 && starts[2].at() >= triggered + SECOND * 2, "early: {starts:#?}");
}

pub fn a_retry_or_a_takeover_doubles_no_fan_out_and_repeats_no_step(fleet: &mut Fleet) {
    let steps = "repeat:20:enqueue:item,input={n} repeat:2:enqueue:item,input=twin append:sent 1@fail 2@sleep:60000";
    fleet.jobs.probe("fan", steps, "retries = 1\nbackoff = '10ms'\nallow.jobs = ['item']");
    fleet.jobs.probe("item", "append:start", "overlap = 'allow'");
    fleet.jobs.probe("drain", "append:start stream:10/3 2@append:stuck 2@sleep:60000", "");
    fleet.start(&["a"]);
    fleet.cli.trigger("fan", &[]);
    fleet.cli.trigger("drain", &[]);
    fleet.journal("fan").wait_for_count(2, "sent");
    fleet.cli.wait_for_ends("item", 22);
    fleet.journal("drain").wait_for_count(1, "stuck");
    wait_until("progress to show", || fleet.cli.text(&["runs", "drain"]).contains("step 2, 6/10 done"));

    fleet.kill("a");
    fleet.start(&["b"]);

    assert_eq!(fleet.cli.wait_for_end("fan").outcomes(), ["failed", "lease-lost", "succeeded"]);
    // Messages to a job keep their order, so this run comes after any double.
    fleet.jobs.probe("last", "enqueue:item,input=last", "allow.jobs = ['item']");
    fleet.cli.trigger("last", &[]);
    fleet.journal("item").wait_for(|start| start.input.as_deref() == Some("last"));
    assert_eq!(fleet.cli.wait_for_ends("item", 23).len(), 23);
    let mut inputs = Vec::from_iter(fleet.journal("item").all().into_iter().flat_map(|start| start.input));
    let mut expected =
        Vec::from_iter((1..=20).map(|n| n.to_string()).chain(["twin", "twin", "last"].map(String::from)));
    [&mut inputs, &mut expected].into_iter().for_each(|list| list.sort());
    assert_eq!(inputs, expected);

    assert_eq!(fleet.cli.wait_for_end("drain").outcomes(), ["succeeded", "lease-lost", "succeeded", "succeeded"]);
    assert_eq!(
        Vec::from_iter(fleet.journal("drain").events("count").iter().map(|count| count.n)),
        Vec::from_iter(1..=10)
    );
    let progress = &fleet.cli.json::<Value>(&["runs", "drain"])[0]["attempts"][3]["progress"];
    assert_eq!(*progress, json!({"done": 10, "failed": 0, "total": 10}));
}

/// The store's clock must be that of its host.
pub fn a_key_that_has_lapsed_gets_a_run_with_a_new_id(fleet: &mut Fleet) {
    fleet.jobs.probe("order", "enqueue:charge,input=enqueued,key=monthly", "allow.jobs = ['charge']");
    fleet.jobs.probe("charge", "append:start", "");
    fleet.jobs.probe("remind", "append:start", "history = 1");
    fleet.start(&["a"]);
    fleet.cli.wait_for_job("charge", |_| true);
    let remind = ["trigger", "remind", "--key", "monthly", "--input", "keyed"];
    let first = fleet.cli.trigger("remind", &remind[2..]);
    fleet.cli.trigger("remind", &["--wait"]);
    wait_until("the keyed run to be pruned", || fleet.cli.runs("remind").iter().all(|run| run.id != first));
    let charges = fleet.journal("charge");

    for (days, runs) in [(0, 1), (6, 1), (8, 2)] {
        fleet.stop("a");
        fleet.start_host(Host { skew: days * 86_400, ..Host::named("a") });
        fleet.cli.trigger("order", &["--wait"]);
        assert_eq!(fleet.cli.wait_for_ends("charge", runs).len(), runs, "after {days} days");
        assert!(days > 7 || fleet.cli.json::<Value>(&remind)["duplicate"] == true);
    }

    let [earlier, later] = &charges.all()[..] else { panic!("{:#?}", charges.all()) };
    assert_ne!(earlier.run, later.run);
    // The command's own clock is true, so it is the host that lets this key lapse.
    let is_new = |run: &Value| run["duplicate"] == false;
    let again = wait_for("the key to lapse", || Some(fleet.cli.json::<Value>(&remind)).filter(is_new));
    let again: Run = serde_json::from_value(again).unwrap();
    assert_ne!(again.id, first);
    fleet.journal("remind").wait_for(|start| start.run == again.id);
}
