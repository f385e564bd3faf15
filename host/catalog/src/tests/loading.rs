//! Which files make which jobs.

use std::process::Command;
use std::time::Duration;

use super::*;
use crate::keys::KEYS;

#[test]
fn a_job_file_overrides_the_embedded_defaults() {
    let site = Site::new();
    site.write("a.wasm", handler("schedule = '@every 1m'\noffset = '5s'\nretries = 2\ntimeout = '1m'"));
    let job = site.only_job();
    assert_eq!(*job.file, site.path("a.wasm"));
    assert_eq!(job.definition.policy.schedule.as_ref().unwrap().offset(), Duration::from_secs(5));
    assert_eq!(job.limits.timeout, Some(Duration::from_secs(60)));

    let job = site.write("a.toml", "schedule = '@daily'\ntimeout = 'none'").only_job();
    assert_eq!(*job.file, site.path("a.toml"));
    assert_eq!(job.definition.policy.schedule.as_ref().unwrap().expression(), "@daily");
    assert_eq!((job.definition.policy.retries, job.limits.timeout), (2, None));

    assert_eq!(site.write("a.toml", "schedule = 'none'").only_job().definition.policy.schedule, None);
}

#[test]
fn a_shared_handler_is_no_job_itself() {
    let site = Site::new();
    let text = format!(
        "[[job]]\nname = 'x'\n[job.env]\nA = '''\n[[job]]\n'''\n\
         [[job]]\nname = 'αναφορά 2'\nhandler = './sub/../shared.wasm'\n\
         [[job]]\nname = 'z'\nhandler = '{}'",
        site.path("other.wasm").display()
    );
    for name in ["many.wasm", "shared.wasm", "other.wasm", "alone.wasm"] {
        site.write(name, handler(""));
    }
    site.write("inline.toml", "job = [{ name = 'i', handler = 'shared.wasm' }]");
    let catalog = site.write("many.toml", text).load();
    assert_eq!((names(&catalog.jobs), catalog.problems), (vec!["alone", "i", "x", "z", "αναφορά 2"], vec![]));
    assert_eq!(catalog.jobs[2].grants.env, [("A".into(), "[[job]]\n".into())]);
}

#[test]
fn a_handler_from_elsewhere_shares_the_code_of_the_same_file_in_a_directory() {
    let (site, handlers, wasm) = (Site::new(), handlers(), handler(""));
    let catalog = crate::load(&site.write("a.wasm", &wasm).dir(), &DefaultsFile::default(), &handlers).unwrap();
    let crate::Work::Handler(loaded) = &catalog.jobs[0].work else { panic!("{catalog:?}") };
    let digest = loaded.digest().to_owned();
    assert!(Arc::ptr_eq(loaded, &handlers.compile("b.wasm".as_ref(), &wasm).unwrap().handler));
    assert!(Arc::ptr_eq(loaded, &handlers.get(&digest).unwrap().handler));
    drop(catalog);
    assert!(handlers.get(&digest).is_none());
}

#[test]
fn paths_follow_the_directory_as_named() {
    let site = Site::new();
    fs::remove_dir(site.dir()).unwrap();
    site.write("../bin/x.wasm", handler(""));
    site.write(
        "../releases/1/a.toml",
        "handler = '../bin/x.wasm'\nallow = { dirs = 'out::/o', read_dirs = '../in::/i' }",
    );
    site.link("../jobs", "releases/1");
    let job = site.only_job();
    let dirs: Vec<_> = job.grants.dirs.iter().map(|dir| (dir.host.clone(), dir.guest.as_str(), dir.writable)).collect();
    assert_eq!(dirs, [(site.path("out"), "/o", true), (site.path("../in"), "/i", false)]);
}

#[test]
fn a_mistake_costs_only_its_own_jobs() {
    let site = Site::new();
    site.write("many.wasm", handler("")).write("good.wasm", handler("")).write("cut.wasm", &handler("")[..20]);
    site.write("many.toml", "[[job]]\nname = 'a'\n[[job]]\nname = 'b'\nargs = [\n[[job]]\nname = 'c'\n");
    site.write("users.toml", "[[job]]\nname = 'u'\nhandler = 'cut.wasm'\n[[job]]\nname = 'v'\nhandler = 'cut.wasm'\n");
    let catalog = site.load();
    assert_eq!(names(&catalog.jobs), ["a", "c", "good"]);
    let found: Vec<_> = catalog.problems.iter().map(|p| (p.file.clone(), p.line, p.jobs.join(" "))).collect();
    assert_eq!(found, [(site.path("cut.wasm"), None, "u v".into()), (site.path("many.toml"), Some(5), "b".into())]);
}

#[test]
fn the_handler_of_a_broken_file_does_not_run_on_its_defaults() {
    for (file, text) in [
        ("a.toml", "retries = 'many'"),
        ("a.toml", "= ="),
        ("b.toml", "hanlder = 'a.wasm'"),
        ("b.toml", "handler = a.wasm"),
        ("b.toml", "[[job]]\nhandler = './a.wasm'"),
        ("b.toml", "[[job]\nname = 'b'\nhandler = 'a.wasm'"),
    ] {
        let catalog = Site::new().write("a.wasm", handler("schedule = '@every 1s'")).write(file, text).load();
        assert!(catalog.jobs.is_empty() && catalog.problems.len() == 1, "{text}: {catalog:?}");
    }
}

#[test]
fn a_name_in_two_files_loads_from_neither() {
    let site = Site::new();
    site.write("a.wasm", handler("")).write("many.wasm", handler(""));
    let catalog = site.write("many.toml", "\n[[job]]\nname = 'a'").load();
    assert!(catalog.jobs.is_empty());
    let message = "jobs/many.toml:2: the job \"a\" is also defined in jobs/a.wasm; rename one of them";
    assert_eq!(site.messages(&catalog.problems), [message]);
}

#[test]
fn what_is_no_job_file_is_ignored_and_what_is_no_file_is_reported() {
    let site = Site::new();
    for name in [".a.toml.swp", ".#a.toml", "#a.toml#", "a.toml~", "~$a.toml", "b.wasm.tmp", "4913", "sub/c.toml"] {
        site.write(name, "not TOML");
    }
    site.write("a.wasm", handler("")).only_job();

    assert!(Command::new("mkfifo").args([site.path("pipe.toml"), site.path("../pipe")]).status().unwrap().success());
    fs::create_dir(site.path("dir.wasm")).unwrap();
    site.link("dangling.toml", "nowhere");
    let catalog = site.write("b.toml", "handler = '../pipe'").load();
    assert_eq!(names(&catalog.jobs), ["a"]);
    let expected = [
        "jobs/dangling.toml: this link leads nowhere; fix or remove it",
        "jobs/dir.wasm: this is not a regular file; remove or rename it",
        "jobs/pipe.toml: this is not a regular file; remove or rename it",
        "pipe: this is not a regular file; remove or rename it",
    ];
    assert_eq!(site.messages(&catalog.problems), expected);
}

#[test]
fn one_file_loads_with_its_twin_and_without_its_neighbours() {
    let site = Site::new();
    site.write("a.wasm", handler("")).write("a.toml", "retries = 4").write("b.wasm", handler("")).write("c.toml", "?");
    site.write("a.txt", "");
    let load = |name| crate::load_file(&site.path(name), &DefaultsFile::default(), &HANDLERS);
    for (file, name, retries) in [("a.wasm", "a", 4), ("a.toml", "a", 4), ("b.wasm", "b", 0)] {
        let Catalog { jobs, problems, .. } = load(file);
        assert_eq!((names(&jobs), jobs[0].definition.policy.retries, problems), (vec![name], retries, vec![]));
    }
    for file in ["b.toml", "c.toml", "a.txt"] {
        let Catalog { jobs, problems, .. } = load(file);
        assert_eq!((jobs.len(), problems.len(), &problems[0].file), (0, 1, &site.path(file)));
    }
}

#[test]
fn a_file_of_many_jobs_loads_and_keeps_its_line_numbers() {
    let mut text: String = (0..10_000).map(|n| format!("[[job]]\nname = 'job-{n}'\nschedule = '@daily'\n")).collect();
    text += "retries = -1\n";
    let catalog = Site::new().write("a.wasm", handler("")).write("a.toml", text).load();
    assert_eq!((catalog.jobs.len(), catalog.problems.len(), catalog.problems[0].line), (9_999, 1, Some(30_001)));
}

#[test]
fn the_manual_has_every_key() {
    let manual = include_str!("../../../../docs/jobs.md");
    for key in KEYS {
        assert!(manual.contains(&format!("| `{}` |", key.name)), "{}", key.name);
    }
}
