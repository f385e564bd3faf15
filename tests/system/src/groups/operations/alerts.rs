use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use serde_json::{Value, json};

use super::{case, serve};
use crate::cases::EVERY_SECOND;
use crate::harness::clients::{SIGNING_SECRET, curl, node, verified};
use crate::harness::web::{Reply, Web};
use crate::harness::{Certificates, Cut, Host, Process, SECOND, now, wait_for, wait_till, wait_until};

/// The `type` of each alert so far.
pub fn kinds(web: &Web) -> Vec<String> {
    let kind = |body: &str| serde_json::from_str::<Value>(body).unwrap()["type"].as_str().unwrap().to_owned();
    web.requests().iter().map(|request| kind(&request.body)).collect()
}

#[test]
fn the_fleet_tells_once_of_a_failure_and_once_of_the_recovery() {
    case(|fleet| {
        let web = Web::start(|_| Reply::new(200, ""));
        fleet.set_env("WASMCRON_SECRET_SIGNING", SIGNING_SECRET);
        fleet.set_env("WASMCRON_SECRET_HOOK", format!("{}/private", web.origin()));
        fleet.set_file("<!here>", true);
        let alert = "alert.to = ['secret:hook']\nalert.secret = 'signing'";
        fleet.jobs.probe("job", "append:start fail-if-file:<!here>", &format!("{EVERY_SECOND}\n{alert}"));
        fleet.start(&["a", "b", "c"]);
        let journal = fleet.journal("job");
        journal.wait_for_count(4, "start");
        fleet.set_file("<!here>", false);
        wait_until("the recovery", || kinds(&web).contains(&"job.recovered".to_owned()));
        journal.wait_for_more(3, "start");

        let told = Vec::from_iter(web.requests().iter().map(verified).filter(|alert| alert["type"] != "job.missed"));
        assert_eq!(Vec::from_iter(told.iter().map(|alert| &alert["type"])), ["job.failing", "job.recovered"]);
        let text = told[0]["text"].as_str().unwrap();
        assert!(text.starts_with("job in case-") && text.ends_with("the probe found &lt;!here&gt;"), "{text}");
        assert_eq!(told[0]["data"]["run"], fleet.cli.wait_for_run("job", |run| run.status == "failed").id);
        assert!(fleet.hosts().iter().all(|host| !fleet.log(host).contains("private")));
    });
}

#[test]
fn a_failing_key_alerts_once_under_its_name_and_leaves_its_job_and_other_keys_alone() {
    case(|fleet| {
        let web = Web::start(|_| Reply::new(200, ""));
        fleet.set_file("bad", true);
        fleet.jobs.probe("job", "append:{input} fail-if-file:{input}", &format!("alert.to = '{}'", web.origin()));
        fleet.start(&["a", "b"]);
        for key in ["good", "bad"] {
            fleet.cli.text(&["schedule", "set", "job", key, "* * * * * *", "--input", key]);
        }
        let journal = fleet.journal("job");
        journal.wait_for_count(4, "bad");
        fleet.set_file("bad", false);
        wait_until("the recovery", || kinds(&web).contains(&"schedule.recovered".to_owned()));
        journal.wait_for_more(2, "good");

        let alerts = web.requests().into_iter().map(|request| serde_json::from_str::<Value>(&request.body).unwrap());
        let told = alerts.filter(|alert| alert["type"] != "job.missed");
        let told = Vec::from_iter(told.map(|alert| json!([alert["type"], alert["data"]["key"]])));
        assert_eq!(told, [json!(["schedule.failing", "bad"]), json!(["schedule.recovered", "bad"])]);
    });
}

#[test]
fn an_alert_outlives_its_host_and_a_receiver_that_is_down() {
    case(|fleet| {
        let is_up = Arc::new(AtomicBool::new(false));
        let web = Web::start({
            let is_up = is_up.clone();
            move |_| Reply::new(if is_up.load(SeqCst) { 200 } else { 503 }, "/hunter2 is\nbeing moved")
        });
        fleet.jobs.probe("job", "fail", &format!("alert.to = '{}/hunter2'", web.origin()));
        fleet.start(&["a"]);
        fleet.cli.trigger("job", &[]);
        wait_until("a try to fail", || fleet.log("a").contains("503 Service Unavailable /… is being moved"));
        fleet.kill("a");
        is_up.store(true, SeqCst);
        fleet.start(&["b"]);

        wait_until("the alert to get through", || fleet.log("b").contains("alert sent"));
        let tries = web.requests();
        assert!(tries.len() >= 2 && tries.iter().all(|it| it.header("webhook-id") == tries[0].header("webhook-id")));
    });
}

#[test]
fn mail_goes_to_each_address_over_starttls_with_a_login() {
    case(|fleet| {
        let (certificates, inbox) = (Certificates::make(), fleet.jobs.path().with_file_name("inbox"));
        let _server = Process::start(
            node("mail-server.js").args(["node.key", "node.pem"].map(|it| certificates.file(it))),
            &inbox,
        );
        let lines = || {
            Vec::from_iter(
                fs::read_to_string(&inbox).unwrap().lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()),
            )
        };
        let port = wait_for("the mail server", || lines().first().cloned());
        let smtp = format!("smtp://cron:p%40ss@127.0.0.1:{port}?tls=required");
        fleet.jobs.probe("job", "fail:{input}", "alert.to = ['mailto:ann@example.com', 'bob@example.com']");
        let flags = ["--smtp", &smtp, "--ca-file", &certificates.file("ca.pem"), "--mail-from", "cron@example.com"];
        fleet.start_host(Host { flags: &flags, ..Host::named("a") });
        fleet.cli.trigger("job", &["--input", "oops\r\nBcc: eve@example.com"]);

        let mut mails = wait_for("two mails", || Some(lines().split_off(1)).filter(|mails| mails.len() == 2));
        mails.sort_by_key(|mail| mail["to"].to_string());
        for (mail, to) in mails.iter().zip(["ann@example.com", "bob@example.com"]) {
            assert_eq!(json!([mail["secure"], mail["user"], mail["to"]]), json!([true, "cron", [to]]));
            let machine = fs::read_to_string("/proc/sys/kernel/hostname").unwrap().to_lowercase();
            let letters = |name: &str| String::from_iter(name.chars().filter(char::is_ascii_alphanumeric));
            assert_eq!(letters(mail["greeting"].as_str().unwrap()), letters(&machine));
            let (head, body) = mail["mail"].as_str().unwrap().split_once("\r\n\r\n").unwrap();
            assert!(
                head.contains("is failing") && !head.contains("Bcc") && body.replace("=\r\n", "").contains("oops"),
                "{mail}"
            );
        }
    });
}

#[test]
fn missed_slots_and_slow_runs_alert() {
    case(|fleet| {
        let [missed, slow] = [(); 2].map(|()| Web::start(|_| Reply::new(200, "")));
        fleet.jobs.probe("often", "append:start", &format!("{EVERY_SECOND}\nalert.to = '{}'", missed.origin()));
        fleet.jobs.probe("slow", "sleep:60000", &format!("alert.to = '{}'\nalert.slow = '500ms'", slow.origin()));
        fleet.start(&["a"]);
        fleet.journal("often").wait_for_count(1, "start");
        fleet.stop("a");
        wait_till(now() + SECOND * 3);
        fleet.start(&["a"]);
        fleet.cli.trigger("slow", &[]);

        wait_until("both alerts", || kinds(&missed) == ["job.missed"] && kinds(&slow) == ["job.slow"]);
    });
}

#[test]
fn a_job_without_a_host_alerts_after_a_minute() {
    case(|fleet| {
        let web = Web::start(|_| Reply::new(200, ""));
        fleet.jobs.probe("job", "", &format!("labels = ['gpu=yes']\nalert.to = '{}'", web.origin()));
        fleet.start(&["a"]);
        wait_till(now() + SECOND * 50);
        assert!(web.requests().is_empty());

        wait_until("the alert", || kinds(&web) == ["job.no-host"]);
        fleet.start_host(Host { flags: &["--label", "gpu=yes"], ..Host::named("b") });
        wait_until("the all-clear", || kinds(&web) == ["job.no-host", "job.host-back"]);
    });
}

#[test]
fn the_heartbeat_stops_while_the_store_is_away() {
    case(|fleet| {
        let web = Web::start(|_| Reply::new(200, ""));
        fleet.jobs.probe("job", "", "");
        let base = serve(fleet, "a", &["--heartbeat", &web.origin(), "--heartbeat-every", "1s"]);
        wait_until("two beats", || web.requests().len() >= 2);
        fleet.store.cut_off_all(Cut::Refuse);
        wait_until("the outage to show", || curl(&format!("{base}/readyz"), &[]).status == 503);
        // One may be on its way.
        let beats = web.requests().len() + 1;
        wait_till(now() + SECOND * 4);
        assert!(web.requests().len() <= beats);

        fleet.store.restore();
        wait_until("the beat to return", || web.requests().len() > beats);
    });
}
