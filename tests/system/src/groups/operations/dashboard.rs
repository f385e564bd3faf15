use serde_json::json;

use super::serve_as;
use crate::harness::clients::{converse, node};
use crate::harness::{self, Company, Cut, Fleet, Guest, Host, SECOND, free_port};
use crate::stores::sqlite::Sqlite;

const MARKED: &str = "zz <img src=x onerror=alert(1)> #?%";

fn add_jobs(fleet: &Fleet) {
    fleet.jobs.probe(MARKED, "fail:<b>bold</b>", "");
    fleet.jobs.probe("long", "append:start 1@sleep:60000", "schedule = '0 9 * * mon-fri'");
    fleet.jobs.probe("split", "", "shards = 3");
    fleet.jobs.probe("merge", "", "after = 'split'");
    let steps = "args = ['log:line 1', 'sleep:1500', 'log:line 2', 'log:line 3', 'sleep:600000']";
    fleet.jobs.put("talker.toml", format!("handler = 'probe.wasm'\n{steps}"));
    fleet.jobs.probe("clicked", "fail", "");
    fleet.jobs.probe("wide", "sleep:600000", "shards = 3");
    fleet.jobs.probe("idler", "log:waiting sleep:600000", "overlap = 'allow'");
    fleet.jobs.probe("burst", "log:ready until-file:burst repeat:3000:log:line-{n} fail-until:2", "");
    fleet.jobs.probe("nightly", "", "schedule = '30 2 * * *'\ntimezone = 'Asia/Tokyo'");
    fleet.jobs.probe("ticker", "sleep:600000", "schedule = '@every 1s'\noverlap = 'skip'");
    fleet.jobs.probe("customers", "", "");
    fleet.jobs.probe("mailer", "fail:{input}", "");
    fleet.jobs.probe("backlog", "", "");
}

/// The steps are in `tests/clients/dashboard`. Host `a` serves most of them, and `b` is the one that things happen to.
#[test]
fn an_operator_can_use_it_in_chromium() {
    harness::run::<Sqlite>(Company::Alone, |fleet| {
        add_jobs(fleet);
        fleet.start(&["doomed"]);
        fleet.cli.trigger("long", &[]);
        fleet.journal("long").wait_for_attempt(1);
        let tokens = ["--token", "master", "--read-token", "viewer"];
        let lease = SECOND * 120;
        let base = serve_as(fleet, Host { lease, flags: &[&tokens[..], &["--deployed"]].concat(), ..Host::named("a") });
        fleet.kill("doomed");

        let (jobs, address) = (fleet.other_jobs("b"), format!("127.0.0.1:{}", free_port()));
        jobs.probe("remote", "log:before 2@log:after sleep:600000", "");
        let flags = [&tokens[..], &["--listen", &address]].concat();
        let b = || Host { lease, jobs: Some(&jobs), flags: &flags, ..Host::named("b") };
        fleet.start_host(b());
        fleet.cli.wait_for_end("long");
        for job in [MARKED, "split"] {
            fleet.cli.trigger(job, &[]);
            fleet.cli.wait_for_end(job);
        }

        let files = fleet.other_jobs("uploads");
        files.put("hello.wasm", Guest::Hello.bytes());
        let settings = json!({
            "a": base,
            "b": format!("http://{address}"),
            "marked": MARKED,
            "hello": files.path().join("hello.wasm"),
        });
        converse(node("dashboard/main.js").arg(settings.to_string()), |request| match request {
            "freeze b" => fleet.freeze("b"),
            "thaw b" => fleet.thaw("b"),
            "stop b" => fleet.stop("b"),
            "start b" => fleet.start_host(b()),
            "cut b off" => fleet.store.cut_off("b", Cut::Hang),
            "restore the store" => fleet.store.restore(),
            "let the burst go" => fleet.set_file("burst", true),
            _ => panic!("the script asks for {request:?}"),
        });
    });
}
