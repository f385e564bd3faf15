//! Follows the manual as a new user would.

use std::path::Path;

use wasmcron_test_kit::manual::{self, Page};

use crate::handlers;
use crate::site::{Site, assert_has, finish, list};

/// The jobs that an example names, but leaves to its reader.
const OTHER_JOBS: &[(&str, &str)] =
    &[("docs/fleet.md", "sales"), ("docs/fleet.md", "refunds"), ("examples/poller/poller.toml", "on-event")];

/// What the pages' other programs would print.
const STAND_INS: &str = r#"
crontab() { echo '5 4 * * * nightly.sh'; }
kubectl() { echo '{kind: CronJob, metadata: {name: sweep}, spec: {schedule: "@daily",
    jobTemplate: {spec: {template: {spec: {containers: [{command: [sweep]}]}}}}}}'; }
"#;

#[test]
fn every_job_file_loads() {
    for Page { path, text } in manual::job_files() {
        let site = Site::new();
        let name = path.strip_suffix(".toml").map_or("a", |path| path.rsplit('/').next().unwrap());
        site.job(name, handlers::hello(), &text);
        for quoted in text.split('"') {
            let file = format!("jobs/{quoted}");
            match Path::new(quoted).extension().and_then(|end| end.to_str()) {
                Some("wasm") => site.write(&file, handlers::hello()),
                Some("ics") => site.write(&file, "BEGIN:VCALENDAR\nEND:VCALENDAR"),
                None if OTHER_JOBS.contains(&(path.as_str(), quoted)) => {
                    site.job(quoted, handlers::hello(), "schedule = '@daily'")
                }
                _ => &site,
            };
        }
        let output = site.run(&["check", "--json"]);
        assert!(output.status == 0 && output.stdout.len() > "[]\n".len(), "{path}:\n{text}\n{output:?}");
    }
}

/// Runs a page's lines for `wasmcron`, and those for its API if it has an `address`. Returns how many there were.
///
/// A tiny handler stands in for what `build` makes: the group `languages` tests that, with the toolchains.
fn follow(site: &Site, path: &str, address: Option<&str>) -> usize {
    let bin = Path::new(env!("CARGO_BIN_EXE_wasmcron")).parent().unwrap();
    let search_path = format!("{}:{}", bin.display(), std::env::var("PATH").unwrap());
    let (mut hosts, mut followed) = (Vec::new(), 0);
    for line in manual::page(path).shell_lines() {
        // The page's machine is this directory.
        let line = line.replace(" /etc/", " etc/").replace(" /run/", " run/");
        let words = manual::wasmcron_in(&line).unwrap_or_default();
        match (&Vec::from_iter(words.iter().map(String::as_str))[..], address) {
            ([_, "build", name, "--out", out], _) => _ = site.write(&format!("{out}/{name}.wasm"), handlers::hello()),
            ([_, run @ ..], _) if run[0] == "run" => {
                hosts.push(site.spawn(run));
                hosts[hosts.len() - 1].line_with("joined the fleet");
            }
            ([], Some(address)) if line.starts_with("curl ") => {
                let is_stream = line.starts_with("curl -N");
                let curl =
                    format!("curl -qsSf --noproxy '*' -m {} -w '\n%{{http_code}}'", if is_stream { 1 } else { 60 });
                let line = line.replacen("curl", &curl, 1).replace("localhost:7766", address);
                let output = finish(site.program("/bin/sh", &["-c", &line]).env("PATH", &search_path));
                assert!(output.stdout.ends_with("\n200"), "{path}: {line}: {output:?}");
            }
            ([], _) => continue,
            _ => {
                let mut shell = site.program("/bin/sh", &["-ec", &format!("{STAND_INS}{line}")]);
                let output = finish(shell.env("PATH", &search_path).env("TZ", "UTC"));
                assert_eq!(output.status, 0, "{path}: {line}: {output:?}");
            }
        }
        followed += 1;
    }
    followed
}

#[test]
fn the_first_steps_work_in_an_empty_directory() {
    for page in ["README.md", "handlers.md", "rust.md", "go.md", "javascript.md", "python.md", "schedules.md"] {
        let path = if page == "README.md" { page.to_owned() } else { format!("docs/{page}") };
        assert!(follow(&Site::new(), &path, None) >= 3, "{page}");
    }
}

#[test]
fn the_pages_about_a_hosts_files_work() {
    let site = Site::new();
    site.job("report", handlers::hello(), "secrets = ['api_key']").write("run/secrets/api_key", "value");
    site.write("etc/cron.d/backup", "0 3 * * * root backup.sh");
    for page in ["docs/jobs.md", "docs/secrets.md", "docs/migration.md"] {
        assert!(follow(&site, page, None) > 0, "{page}");
    }
    assert_eq!(list(&site.json(&["check"])).len(), 4);

    let site = Site::new();
    site.write("v1/report.wasm", handlers::hello()).write("v2/report.wasm", handlers::echo());
    assert!(follow(&site, "docs/deploy.md", None) > 3);
}

#[test]
fn the_pages_about_a_running_fleet_work() {
    let site = Site::new();
    for job in ["report", "remind", "expire"] {
        site.job(job, handlers::hello(), "schedule = '@yearly'");
    }
    let (_host, address) = site.server(&[]);
    for page in ["docs/api.md", "docs/cli.md", "docs/fleet.md", "docs/keyed-schedules.md", "docs/queues.md"] {
        assert!(follow(&site, page, Some(&address)) > 0, "{page}");
    }
    assert_eq!(site.json(&["runs", "remind"])[0]["status"], "waiting");
    assert_eq!(site.json(&["runs", "expire"])[0]["status"], "cancelled");
}

#[test]
fn the_handler_in_the_readme_is_the_example_that_is_built() {
    assert_has(&manual::page("examples/hello/src/lib.rs").text, manual::page("README.md").blocks("rust")[0]);
}

#[test]
fn every_link_leads_somewhere_and_every_page_is_listed() {
    let readme = manual::page("README.md").text;
    for page in manual::pages() {
        assert!(page.path == "README.md" || readme.contains(&format!("]({})", page.path)), "{}", page.path);
        let prose = page.prose();
        let links = prose.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target =
                if file.is_empty() { page.path.clone().into() } else { Path::new(&page.path).with_file_name(file) };
            assert!(manual::root().join(&target).exists(), "{}: {link}", page.path);
            assert!(anchor.is_empty() || anchors(&target).iter().any(|known| known == anchor), "{}: {link}", page.path);
        }
    }
}

/// As GitHub makes them from headings.
fn anchors(page: &Path) -> Vec<String> {
    let prose = manual::page(page.to_str().unwrap()).prose().to_lowercase();
    let headings = prose.lines().filter(|line| line.starts_with('#')).map(|line| line.trim_start_matches('#').trim());
    headings
        .map(|text| text.replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), ""))
        .collect()
}
