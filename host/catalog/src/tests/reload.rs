//! The rules of hot reload, with real files and a clock that the test moves.

use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use super::*;
use crate::Update;
use crate::directory::{Directory, Loaded, QUIET};
use crate::paths::Root;
use crate::resolve::Resolver;

struct Host {
    directory: Directory,
    resolver: Resolver,
    compiled: Receiver<Loaded>,
    now: Instant,
    last: Option<Update>,
}

impl Host {
    fn open(site: &Site, quiet: Duration) -> Host {
        let (sender, compiled) = mpsc::channel();
        let root = Root::directory(&site.dir()).unwrap();
        let directory =
            Directory::open(root, quiet, site.defaults(), handlers(), move |loaded| drop(sender.send(loaded))).unwrap();
        Host { directory, resolver: Resolver::default(), compiled, now: Instant::now(), last: None }
    }

    fn start(site: &Site, expected: &str) -> Host {
        let mut host = Host::open(site, QUIET);
        assert_eq!(host.settle(), expected);
        host
    }

    /// Lets `time` pass and scans. Handlers that start to compile are not taken yet.
    fn look(&mut self, time: Duration) -> String {
        self.now += time;
        self.directory.scan(self.now);
        self.directory.read_quiet_files(self.now);
        self.resolve()
    }

    fn compile(&mut self) -> String {
        while self.directory.is_compiling() {
            self.directory.accept(self.compiled.recv().unwrap(), self.now);
        }
        self.resolve()
    }

    /// Everything that happens until the files as they are now have taken effect.
    fn settle(&mut self) -> String {
        let steps = [self.look(Duration::ZERO), self.look(QUIET), self.compile(), self.look(QUIET), self.compile()];
        steps.into_iter().filter(|step| !step.is_empty()).collect::<Vec<_>>().join(" ")
    }

    /// `name=retries` for a changed job, and `-name` for a removed one.
    fn resolve(&mut self) -> String {
        let update = self.last.insert(self.resolver.resolve(&self.directory, self.now));
        let changed = update.changed.iter().map(|job| format!("{}={}", job.name, job.definition.policy.retries));
        changed.chain(update.removed.iter().map(|name| format!("-{name}"))).collect::<Vec<_>>().join(" ")
    }

    /// For each problem, the jobs that it stops.
    fn stopped(&self) -> Vec<String> {
        self.last.iter().flat_map(|update| &update.problems).map(|problem| problem.jobs.join(" ")).collect()
    }
}

fn retrying(retries: u32) -> Vec<u8> {
    handler(&format!("retries = {retries}"))
}

fn listed(jobs: &[(&str, &str)]) -> String {
    jobs.iter().map(|(name, keys)| format!("[[job]]\nname = '{name}'\n{keys}\n")).collect()
}

#[test]
fn a_file_is_not_read_while_it_is_being_written() {
    let site = Site::new();
    let mut host = Host::start(site.write("a.wasm", retrying(0)), "a=0");
    for text in ["", "retries = 1", "retries = 12", "retries = 123"] {
        site.write("a.toml", text);
        assert_eq!(host.look(QUIET / 2) + &host.look(QUIET / 2), "");
    }
    assert_eq!(host.settle(), "a=123");
}

#[test]
fn a_stalled_copy_never_replaces_the_good_handler() {
    let site = Site::new();
    let mut host = Host::start(site.write("a.wasm", retrying(1)), "a=1");
    for length in [0, 8, 21] {
        site.write("a.wasm", &retrying(2)[..length]);
        assert_eq!((host.settle(), host.stopped()), ("".into(), vec!["a".into()]));
    }
    site.write("a.wasm", retrying(2));
    assert_eq!((host.settle(), host.stopped()), ("a=2".into(), vec![]));
}

#[test]
fn a_rewrite_of_the_same_size_and_time_is_seen() {
    let site = Site::new();
    let mut host = Host::start(site.write("a.wasm", retrying(0)).write("a.toml", "retries = 1"), "a=1");
    let modified = fs::metadata(site.path("a.toml")).unwrap().modified().unwrap();
    // The file system's own clock has to tick, as it always has after a real quiet period.
    while fs::metadata(site.write("../tick", "x").path("../tick")).unwrap().modified().unwrap() <= modified {}
    site.write("a.toml", "retries = 2");
    fs::File::options().write(true).open(site.path("a.toml")).unwrap().set_modified(modified).unwrap();
    assert_eq!(host.settle(), "a=2");
}

#[test]
fn only_a_real_change_is_read_and_told() {
    let site = Site::new();
    let mut host = Host::start(site.write("a.wasm", retrying(1)).write("a.toml", "jitter = '1m'"), "a=1");
    host.directory.scan(host.now + QUIET);
    assert!(!host.directory.read_quiet_files(host.now + 2 * QUIET));
    site.remove("a.wasm");
    assert_eq!(host.look(QUIET), "");
    site.write("a.wasm", retrying(1)).write("a.toml", "# Why.\njitter = '60s'");
    assert_eq!(host.settle(), "");
}

#[test]
fn files_that_change_together_take_effect_together() {
    for files in [["a.wasm", "a.toml"], ["a.toml", "a.wasm"]] {
        let site = Site::new();
        let mut host = Host::start(site.write("a.wasm", retrying(1)).write("a.toml", ""), "a=1");
        for file in files {
            site.write(file, if file == "a.wasm" { retrying(2) } else { "history = 5".into() });
            assert_eq!(host.look(QUIET / 2) + &host.compile(), "");
        }
        let mut changed = Vec::new();
        for _ in 0..3 {
            host.look(QUIET / 2);
            changed.extend(host.last.take().unwrap().changed);
            host.compile();
            changed.extend(host.last.take().unwrap().changed);
        }
        let policies = changed.iter().map(|job| (job.definition.policy.retries, job.definition.policy.history));
        assert_eq!(policies.collect::<Vec<_>>(), [(2, 5)]);
    }
}

#[test]
fn a_new_handler_waits_for_the_job_file_that_comes_with_it() {
    let site = Site::new();
    let mut host = Host::start(&site, "");
    site.write("shared.wasm", retrying(1)).write("alone.wasm", retrying(2));
    assert_eq!(host.look(QUIET), "");
    site.write("many.toml", listed(&[("x", "handler = 'shared.wasm'")]));
    assert_eq!(host.look(QUIET / 2) + &host.look(QUIET / 2) + &host.compile(), "");
    assert_eq!(host.look(QUIET / 2), "alone=2 x=1");
}

#[test]
fn a_compile_holds_back_only_its_own_jobs() {
    let site = Site::new();
    site.write("a.wasm", retrying(1)).write("b.wasm", retrying(1));
    let mut host = Host::start(&site, "a=1 b=1");
    site.write("a.wasm", retrying(20)).write("b.toml", "retries = 3");
    assert_eq!(host.look(QUIET) + &host.look(QUIET), "b=3");
    // What was being compiled is out of date by the time that it is done.
    site.write("a.wasm", retrying(300));
    assert_eq!(host.compile(), "");
    assert_eq!(host.settle(), "a=300");
}

#[test]
fn the_last_good_version_goes_on_beside_its_neighbours() {
    let site = Site::new();
    site.write("m.wasm", retrying(0)).write("m.toml", listed(&[("a", ""), ("b", ""), ("c", "")]));
    let mut host = Host::start(&site, "a=0 b=0 c=0");
    for (text, changes, stopped) in [
        (listed(&[("a", "retries = -1"), ("b", "retries = 1")]), "b=1 -c", "a"),
        (listed(&[("a", "retries = = 1"), ("b", "retries = 2")]), "b=2", "a"),
        (listed(&[("a", "handler = 'typo.wasm'"), ("b", "retries = 2")]), "", "a"),
        (listed(&[("a", ""), ("a", "retries = 9"), ("b", "retries = 2")]), "", "a"),
        (listed(&[("a", "args = '''"), ("b", "retries = 9")]), "", "a b"),
        ("[[job]]\n".to_owned() + &listed(&[("b", "retries = 3")]), "b=3", "a"),
    ] {
        site.write("m.toml", &text);
        assert_eq!((host.settle(), host.stopped()), (changes.into(), vec![stopped.into()]), "{text}");
    }
    site.write("m.toml", listed(&[("b", "retries = 3")]));
    assert_eq!((host.settle(), host.stopped()), ("-a".into(), vec![]));
}

#[test]
fn a_problem_follows_its_job_down_the_file() {
    let site = Site::new();
    let broken = listed(&[("b", "schedule = 'often'")]);
    let mut host = Host::start(site.write("m.wasm", retrying(0)).write("m.toml", &broken), "");
    site.write("m.toml", listed(&[("a", "")]) + &broken);
    assert_eq!(host.settle(), "a=0");
    assert_eq!(host.last.unwrap().problems[0].line, Some(6));
}

#[test]
fn a_job_never_falls_back_to_embedded_defaults_by_mistake() {
    let site = Site::new();
    site.write("x.wasm", retrying(9)).write("y.wasm", retrying(9));
    site.write("m.toml", listed(&[("x", "handler = 'x.wasm'\nretries = 1"), ("z", "handler = 'y.wasm'\nretries = 1")]));
    let mut host = Host::start(&site, "x=1 z=1");
    site.write("m.toml", b"\xff\x00 binary");
    assert_eq!((host.settle(), host.stopped()), ("".into(), vec!["x z".into()]));
    site.remove("m.toml");
    assert_eq!(host.settle(), "x=9 -z y=9");
}

#[test]
fn a_lone_handler_runs_until_another_job_really_takes_it() {
    let site = Site::new();
    let mut host = Host::start(site.write("a.wasm", retrying(1)), "a=1");
    site.write("b.toml", "handler = 'a.wasm'\nschedule = 'often'");
    assert_eq!(host.settle(), "");
    site.write("b.toml", "handler = 'a.wasm'");
    assert_eq!(host.settle(), "b=1 -a");
}

#[test]
fn deleting_the_handler_stops_the_job() {
    let site = Site::new();
    let mut host = Host::start(site.write("a.wasm", retrying(1)).write("a.toml", ""), "a=1");
    site.remove("a.wasm");
    assert_eq!((host.settle(), host.stopped()), ("-a".into(), vec!["a".into()]));
    site.write("a.wasm", retrying(2));
    assert_eq!(host.settle(), "a=2");
}

#[test]
fn a_job_that_moves_to_another_file_is_never_removed() {
    let site = Site::new();
    site.write("../x.wasm", retrying(1)).write("m.toml", listed(&[("a", "handler = '../x.wasm'")]));
    let mut host = Host::start(&site, "a=1");
    fs::rename(site.path("m.toml"), site.path("n.toml")).unwrap();
    assert_eq!(host.settle(), "a=1");
}

#[test]
fn handlers_are_followed_outside_shared_and_dropped() {
    let site = Site::new();
    site.write("../x.wasm", retrying(1)).write("../copy.wasm", retrying(1));
    site.write("a.toml", "handler = '../x.wasm'").write("b.toml", "handler = '../copy.wasm'");
    let mut host = Host::start(&site, "a=1 b=1");
    let compiled =
        |host: &Host, name| Arc::downgrade(host.directory.handlers[&*site.path(name)].content.as_ref().unwrap());
    let first = compiled(&host, "../x.wasm");
    assert!(first.ptr_eq(&compiled(&host, "../copy.wasm")));

    site.write("../x.wasm", retrying(20)).remove("b.toml");
    assert_eq!(host.settle(), "-b a=20");
    assert_eq!(first.strong_count(), 0);
}

#[test]
fn a_kubernetes_mount_is_followed() {
    let site = Site::new();
    site.write("..1/a.wasm", retrying(1)).write("..1/b.wasm", retrying(1)).write("..2/a.wasm", retrying(2));
    site.link("..data", "..1");
    site.link("a.wasm", "..data/a.wasm");
    site.link("b.wasm", "..data/b.wasm");
    let mut host = Host::start(&site, "a=1 b=1");
    site.link("..data", "..2");
    assert_eq!(host.look(QUIET), "");
    site.remove("b.wasm");
    assert_eq!((host.settle(), host.stopped()), ("-b a=2".into(), vec![]));
}

#[test]
fn files_that_are_old_at_start_are_read_at_once() {
    let site = Site::new();
    let quiet = Duration::from_millis(20);
    let written = site.write("a.wasm", retrying(1)).path("a.wasm").metadata().unwrap().modified().unwrap();
    while !written.elapsed().is_ok_and(|age| age > quiet) {
        std::thread::sleep(quiet);
    }
    let mut host = Host::open(&site, quiet);
    assert!(host.directory.next_due().is_some_and(|due| due <= host.now));
    assert_eq!(host.look(Duration::ZERO) + &host.compile(), "a=1");
}

#[test]
fn a_changed_calendar_reloads_its_jobs_and_a_broken_one_keeps_them() {
    use super::calendars::holiday;
    let site = Site::new();
    site.write("a.wasm", retrying(0)).write("b.wasm", retrying(0));
    let mut host = Host::start(&site, "a=0 b=0");
    site.write("a.toml", "except = 'days.ics'").write("days.ics", holiday("20270505"));
    assert_eq!(host.settle(), "a=0");
    site.write("days.ics", holiday("20270506T090000"));
    assert_eq!(host.settle(), "a=0");
    site.write("days.ics", &holiday("20270507")[..40]);
    assert_eq!((host.settle(), host.stopped()), (String::new(), vec!["a".to_owned()]));
    site.remove("days.ics");
    assert_eq!((host.settle(), host.stopped()), (String::new(), vec!["a".to_owned()]));
    site.write("days.ics", holiday("20270507"));
    assert_eq!((host.settle(), host.stopped()), ("a=0".to_owned(), vec![]));
}

#[test]
fn jobs_follow_their_defaults_and_keep_the_last_good_ones() {
    let site = Site::new();
    site.write("defaults.toml", "retries = 1").write("a.wasm", handler("")).write("own.wasm", retrying(7));
    let mut host = Host::start(&site, "a=1 own=7");
    site.write("defaults.toml", "retries = 22");
    assert_eq!(host.settle(), "a=22");

    site.write("defaults.toml", "retries = ").write("b.toml", "command = 'true'");
    assert_eq!((host.settle(), host.stopped()), ("b=22".into(), vec![String::new()]));
    site.remove("defaults.toml");
    assert_eq!((host.settle(), host.stopped().len()), (String::new(), 1));
    site.write("defaults.toml", "");
    assert_eq!((host.settle(), host.stopped().len()), ("a=0 b=0".into(), 0));
}
