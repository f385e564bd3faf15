//! The default store: who can read it, and how a jobs directory keeps to one.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::site::{Process, Site, assert_has, finish};

const FILES: [&str; 3] = ["wasmcron.db", "wasmcron.db-wal", "wasmcron.db-shm"];

fn joined(site: &Site, args: &[&str]) -> Process {
    let host = site.spawn(&[&["run"], args].concat());
    host.line_with("joined the fleet");
    host
}

fn with_jobs() -> (Site, String) {
    let site = Site::new();
    site.write("jobs/backup.toml", "schedule = '@yearly'\n[monitor]");
    let jobs = site.path("jobs").display().to_string();
    (site, jobs)
}

fn store_in(site: &Site) -> String {
    format!("sqlite://{}/wasmcron.db", site.path("").canonicalize().unwrap().display())
}

#[test]
fn the_stores_files_are_for_their_owner_alone() {
    let (site, _) = with_jobs();
    let modes = || FILES.map(|file| fs::metadata(site.path(file)).unwrap().permissions().mode() & 0o777);
    let _first = joined(&site, &[]);
    assert_eq!(modes(), [0o600; 3]);

    // As the first release left them, as if shared with a group on purpose, and as if shared with everyone.
    for (before, after) in [(0o644, 0o600), (0o660, 0o660), (0o640, 0o640), (0o666, 0o660)] {
        FILES.iter().for_each(|file| fs::set_permissions(site.path(file), Permissions::from_mode(before)).unwrap());
        joined(&site, &[]);
        assert_eq!(modes(), [after; 3], "from {before:o}");
    }
}

#[test]
fn a_second_default_store_for_one_directory_is_refused() {
    let ((first, jobs), second) = (with_jobs(), Site::new());
    symlink(&jobs, second.path("jobs")).unwrap();
    fs::set_permissions(&jobs, Permissions::from_mode(0o555)).unwrap();
    let (a, b) = (joined(&first, &[]), joined(&first, &[&jobs]));

    // Whichever of the two is left still holds the directory.
    drop(a);
    for args in [&["run"][..], &["run", &jobs], &["run", "./jobs/../jobs/", "--store", "sqlite://other.db"]] {
        second.fails(args, 2, &format!("on the store {}, so", store_in(&first)));
    }
    assert_eq!(fs::read_dir(second.path("")).unwrap().count(), 1, "a refused host created a store");

    joined(&second, &["--store", &store_in(&first)]);
    joined(&second, &["--namespace", "staging"]);
    joined(&second, &["--store", &store_in(&second)]);

    // A host that was killed holds nothing, and one that names its store in full is heeded too.
    drop(b);
    drop(joined(&second, &[]));
    let _named = joined(&first, &["--store", &store_in(&second)]);
    first.fails(&["run"], 2, &store_in(&second));
    joined(&second, &[]);
    fs::set_permissions(&jobs, Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn of_two_hosts_that_start_at_once_one_runs() {
    let ((first, jobs), second) = (with_jobs(), Site::new());
    let hosts = [&first, &second].map(|site| site.spawn(&["run", &jobs]));
    let refused = hosts.iter().filter(|host| host.line_with("store").contains("would run each slot twice"));
    assert_eq!(refused.count(), 1);
}

#[test]
fn a_directory_that_is_replaced_stays_held() {
    let ((first, jobs), second) = (with_jobs(), Site::new());
    let _host = joined(&first, &[]);
    fs::rename(&jobs, first.path("old")).unwrap();
    first.write("jobs/backup.toml", "schedule = '@yearly'\n[monitor]");

    // A host that is not refused gets as far as a store that it cannot open.
    second.write("wasmcron.db", "no database");
    let mut tries = std::iter::repeat_with(|| finish(&mut second.command(&["run", &jobs]))).take(2_000);
    assert_has(&tries.find(|output| output.status != 1).unwrap().stderr, &store_in(&first));
}
