use super::serve;
use crate::harness::clients::{node, succeed};
use crate::harness::{self, Company};
use crate::stores::sqlite::Sqlite;

const MARKED: &str = "zz <img src=x onerror=alert(1)> #?%";

/// The steps are in `tests/clients/dashboard.js`.
#[test]
fn an_operator_can_use_it_in_chromium() {
    harness::run::<Sqlite>(Company::Alone, |fleet| {
        fleet.jobs.probe(MARKED, "fail:<b>bold</b>", "");
        fleet.jobs.probe("long", "append:start 1@sleep:60000", "schedule = '0 9 * * mon-fri'");
        fleet.jobs.probe("split", "", "shards = 3");
        fleet.jobs.probe("merge", "", "after = 'split'");
        let steps = "args = ['log:line 1', 'sleep:1500', 'log:line 2', 'log:line 3', 'sleep:60000']";
        fleet.jobs.put("talker.toml", format!("handler = 'probe.wasm'\n{steps}"));
        fleet.start(&["doomed"]);
        fleet.cli.trigger("long", &[]);
        fleet.journal("long").wait_for_attempt(1);
        let base = serve(fleet, "a", &["--token", "master", "--read-token", "viewer", "--deployed"]);
        fleet.kill("doomed");
        fleet.cli.wait_for_end("long");
        for job in [MARKED, "split"] {
            fleet.cli.trigger(job, &[]);
            fleet.cli.wait_for_end(job);
        }

        succeed(node("dashboard.js").args([&base, "master", "viewer", MARKED]), "");
    });
}
