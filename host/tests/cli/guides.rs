//! Follows each guide from top to bottom. The group `languages` follows the one that needs toolchains.

use std::path::Path;

use wasmcron_test_kit::manual::{self, Step};

use crate::handlers;
use crate::site::{Process, Site, finish, list};

/// The directory in which a reader has followed a guide, with the hosts that are still running.
struct Reader {
    site: Site,
    hosts: Vec<(Process, String)>,
}

impl Reader {
    fn of(guide: &str) -> Reader {
        let mut reader = Reader { site: Site::new(), hosts: Vec::new() };
        for step in manual::page(&format!("docs/guides/{guide}.md")).steps() {
            match step {
                Step::Save { path, text } => _ = reader.site.write(&path, text),
                Step::StopHosts => reader.hosts.drain(..).for_each(|(host, _)| host.stop()),
                Step::Type(line) => reader.type_in(&line),
            }
        }
        reader
    }

    fn type_in(&mut self, line: &str) {
        let words = manual::wasmcron_in(line).unwrap_or_default();
        match &Vec::from_iter(words.iter().map(String::as_str))[..] {
            [_, "build", name, "--out", out] => _ = self.site.write(&format!("{out}/{name}.wasm"), handlers::hello()),
            [_, "run", flags @ ..] => self.hosts.push(self.site.server(flags)),
            _ => {
                let bin = Path::new(env!("CARGO_BIN_EXE_wasmcron")).parent().unwrap();
                let line = line.replacen("curl", "curl -qsSf --noproxy '*'", 1);
                let line = self.hosts.first().map_or(line.clone(), |(_, it)| line.replace("localhost:7766", it));
                let mut shell = self.site.program("/bin/sh", &["-ec", &line]);
                let output = finish(shell.env("PATH", format!("{}:{}", bin.display(), std::env::var("PATH").unwrap())));
                assert_eq!(output.status, 0, "{line}: {output:?}");
            }
        }
    }
}

#[test]
fn a_first_job() {
    let Reader { site, hosts: _hosts } = Reader::of("first-job");
    site.until(&["jobs"], |jobs| jobs[0]["timezone"] == "Europe/Athens" && list(&jobs[0]["hosts"]).len() == 2);
    assert!(!list(&site.json(&["runs", "hello", "--status", "succeeded"])).is_empty());
}

#[test]
fn reminders_and_customers_schedules() {
    let Reader { site, hosts: _hosts } = Reader::of("application");
    site.until(&["runs", "remind"], |runs| matches!(list(runs), [run] if run["status"] == "cancelled"));
    assert_eq!(site.json(&["schedule", "get", "report", "acme"])["timezone"], "Asia/Tokyo");
}

#[test]
fn replacing_a_crontab() {
    assert_eq!(Reader::of("crontab").site.json(&["runs", "df"])[0]["status"], "succeeded");
}

#[test]
fn going_to_production() {
    assert_eq!(Reader::of("production").site.json(&["jobs"])[0]["timezone"], "Europe/Athens");
}

#[test]
fn recovering_from_an_outage() {
    let Reader { site, hosts: _hosts } = Reader::of("outage");
    let runs = site.until(&["runs", "invoice", "--status", "succeeded"], |runs| list(runs).len() == 2);
    assert!(list(&runs).iter().all(|run| list(&run["attempts"]).len() == 2), "{runs:#}");
}

#[test]
fn backing_up_and_restoring() {
    let Reader { site, hosts: _hosts } = Reader::of("backups");
    let runs = site.json(&["runs", "remind", "--store", "sqlite://./new.db"]);
    assert!(matches!(list(&runs), [run] if run["status"] == "waiting" && run["input"] == "1042"), "{runs:#}");
}
