//! JavaScript and TypeScript.

use std::path::Path;
use std::{fs, iter};

use serde_json::{Value, json};
use wasmcron_test_kit::limit;

use super::projects::{self, assert_greets, author, fail, succeed};
use super::with_fleet;
use crate::cases::EVERY_SECOND;
use crate::cases::neighbours::assert_punctual;
use crate::harness::web::{Reply, Web};
use crate::harness::{self, Company, repository, wait_until};
use crate::stores::sqlite::Sqlite;

super::conformance!("js");

/// One test, since each new component costs a whole compilation.
#[test]
fn three_commands_make_a_job_that_is_compiled_once_while_others_keep_their_slots() {
    harness::run::<Sqlite>(Company::Alone, |fleet| {
        let home = tempfile::tempdir().unwrap();
        let (home, cache) = (home.path(), home.path().join("cache"));
        succeed(author(home).args(["new", "greeter", "--lang", "js"]));
        succeed(author(home).args(["build", "greeter", "--out", "jobs"]));
        assert!(succeed(author(home).args(["build", "greeter", "--out", "jobs"])).starts_with("up to date"));
        let handler = fs::read(home.join("jobs/greeter.wasm")).unwrap();
        assert!(handler.len() > 10 << 20);

        fleet.set_env("XDG_CACHE_HOME", &cache);
        fleet.jobs.probe("neighbour", "append:start", EVERY_SECOND);
        fleet.start(&["a"]);
        let neighbour = fleet.journal("neighbour");
        neighbour.wait_for_count(1, "start");
        let compilations = |log: String| log.lines().filter(|line| line.contains("size=")).count();

        fleet.jobs.put("greeter.wasm", &handler);
        fleet.jobs.put("copy.wasm", &handler);
        wait_until("the compilation to start", || compilations(fleet.log("a")) > 0);
        let before = neighbour.all().len();
        // However long it takes, it must keep saying so.
        let reports = || fleet.log("a").matches("still compiling").count();
        let is_done = || fleet.log("a").lines().any(|line| line.contains(" compiled ") && !line.contains("probe"));
        while !is_done() {
            let seen = reports();
            wait_until("a sign of progress", || reports() > seen || is_done());
        }

        assert!(neighbour.all().len() > before, "no slot ran meanwhile");
        assert_punctual(&neighbour);
        for job in ["greeter", "copy"] {
            fleet.cli.wait_for_job(job, |row| row["schedule"] == "@every 1m");
        }
        assert_eq!(compilations(fleet.log("a")), 1);

        fleet.stop("a");
        fleet.start(&["a"]);
        wait_until("the job to load again", || fleet.log("a").contains("greeter"));
        assert_eq!(compilations(fleet.log("a")), 0);
        assert_greets(author(home).env("XDG_CACHE_HOME", &cache));

        let source = home.join("greeter/src/index.js");
        fs::write(&source, fs::read_to_string(&source).unwrap().replace("hello", "howdy")).unwrap();
        succeed(author(home).args(["build", "greeter", "--out", "jobs"]));
        let edited = author(home).env("XDG_CACHE_HOME", &cache).args(["try", "jobs/greeter.wasm"]).output().unwrap();
        let said = String::from_utf8([edited.stdout, edited.stderr].concat()).unwrap();
        assert!(said.contains("howdy") && !said.contains("compiling"), "{said}");
    });
}

#[test]
fn a_stack_names_the_lines_of_the_source() {
    with_fleet(|fleet| {
        let project = "tests/handlers/conformance-js";
        fleet.jobs.put("subject.wasm", projects::handler(project));
        let source = fs::read_to_string(repository().join(project).join("src/index.ts")).unwrap();
        let line = source.lines().position(|line| line.contains("throw new TypeError")).unwrap() + 1;

        let log = fail(author(fleet.jobs.path()).args(["try", "subject.wasm", "--input", "crash boom"]), 1);

        assert!(log.contains("TypeError: boom") && log.contains(&format!("at explode (src/index.ts:{line})")), "{log}");
    });
}

#[test]
fn a_build_names_the_mistake_and_the_fix() {
    let _turn = Company::Shared.wait_for_turn();
    let home = tempfile::tempdir().unwrap();
    let home = home.path();
    succeed(author(home).args(["new", "greeter", "--lang", "ts"]));
    let handler = "export default () => {};";

    for (source, expected) in [
        (format!("import 'node:vm';\n{handler}"), "src/index.ts imports \"node:vm\", which the sandbox lacks"),
        (format!("import 'absent';\n{handler}"), "src/index.ts imports \"absent\", which is not installed"),
        (format!("{handler}\nlet = = 1;"), "src/index.ts:2"),
        (format!("{handler}\nexport const defaults = {{ retries: 1 + 1 }};"), "src/index.ts:2: defaults are read"),
        ("export function run() {}".to_owned(), "export default async function"),
    ] {
        fs::write(home.join("greeter/src/index.ts"), source).unwrap();
        let error = fail(author(home).args(["build", "greeter"]), 1);
        assert!(error.contains(expected), "{error}");
    }
    assert!(!home.join("jobs/greeter.wasm").exists());

    let error = fail(author(home).env("PATH", home).args(["build", "greeter"]), 2);
    assert!(error.contains("node is not on the PATH") && error.contains("nodejs.org"), "{error}");
}

#[test]
fn a_build_names_every_package_at_fault_at_once() {
    let _turn = Company::Shared.wait_for_turn();
    let home = tempfile::tempdir().unwrap();
    put(
        home.path(),
        &[
            ("package.json", "{}"),
            (
                "index.js",
                "import 'gyp'; import 'wrapper'; import 'tolerant'; import 'absent'; export default () => {};",
            ),
            ("node_modules/gyp/index.js", ""),
            ("node_modules/gyp/binding.gyp", "{}"),
            ("node_modules/napi/index.js", ""),
            ("node_modules/napi/package.json", r#"{"optionalDependencies": {"napi-linux-x64-gnu": "1"}}"#),
            ("node_modules/wrapper/index.js", "require('napi'); require('lost');"),
            ("node_modules/wrapper/package.json", r#"{"dependencies": {"napi": "1", "lost": "1"}}"#),
            (
                "node_modules/tolerant/index.js",
                "require('child_process'); try { require('gyp'); require('extra'); } catch {}",
            ),
        ],
    );

    let error = fail(author(home.path()).args(["build", ".", "--name", "job"]), 1);

    for fault in [
        "index.js imports \"gyp\", which has native code",
        "index.js imports \"absent\", which is not installed",
        "the package wrapper imports \"napi\", which has native code",
        "the package wrapper imports \"lost\", which is not installed",
    ] {
        assert!(error.contains(fault), "{error}");
    }
    assert!(!error.contains("tolerant"), "{error}");
}

#[test]
fn a_handler_carries_the_files_that_it_names_but_no_secrets() {
    let _turn = Company::Shared.wait_for_turn();
    let home = tempfile::tempdir().unwrap();
    let project = home.path().join("job");
    let source = "import { readFileSync } from 'node:fs';
        export default ({ input }) => [
          readFileSync(`${import.meta.dirname}/letters/${input}`), readFileSync('.env'), readFileSync('../outside.txt'),
          readFileSync(`${import.meta.dirname}/${input}`),
        ];";
    let (carried, left) = (
        ["letters/en.txt", "listed/rates.csv"],
        ["letters/.old", "letters/id.pem", "letters/credentials.json", ".env", "notes.txt"],
    );
    let content =
        |name: &str| format!("{}the content of {name}", if name.ends_with("pem") { "PRIVATE KEY-----" } else { "" });
    put(&project, &[("package.json", r#"{"wasmcron": {"files": ["listed"]}}"#), ("index.js", source)]);
    for name in carried.iter().chain(&left).chain(&["../outside.txt"]) {
        put(&project, &[(name, &content(name))]);
    }

    succeed(author(home.path()).args(["build", "job", "--out", "jobs"]));

    let handler = String::from_utf8_lossy(&fs::read(home.path().join("jobs/job.wasm")).unwrap()).into_owned();
    for name in carried.iter().chain(&left).chain(&["../outside.txt"]) {
        assert_eq!(handler.contains(&content(name)), carried.contains(name), "{name}");
    }
    put(&project, &[("package.json", "{}")]);
    let error = fail(author(home.path()).args(["build", "job", "--out", "jobs"]), 1);
    assert!(error.contains("index.js:4 computes a file's name") && !error.contains("index.js:3"), "{error}");

    put(&project, &[("package.json", r#"{"wasmcron": {"files": ["listed"]}}"#)]);
    let large = fs::File::create(project.join("listed/large")).unwrap();
    large.set_len(limit("a JavaScript handler's files") as u64).unwrap();
    let error = fail(author(home.path()).args(["build", "job", "--out", "jobs"]), 1);
    assert!(error.contains("the largest being listed/large; grant their directory"), "{error}");
}

#[test]
fn a_script_with_a_main_guard_works_once_and_hears_of_its_exit() {
    let _turn = Company::Shared.wait_for_turn();
    let home = tempfile::tempdir().unwrap();
    let source = "import { fileURLToPath } from 'node:url';
        let calls = 0;
        const main = () => void calls++;
        process.on('exit', (status) => console.log(`exit ${status} after ${calls} call`));
        if (process.argv[1] === fileURLToPath(import.meta.url)) main();
        export default main;";
    put(&home.path().join("job"), &[("package.json", "{}"), ("index.js", source)]);
    succeed(author(home.path()).args(["build", "job", "--out", "jobs"]));

    let output = author(home.path()).args(["try", "jobs/job.wasm"]).output().unwrap();

    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success() && said.contains("exit 0 after 1 call"), "{said}");
}

#[test]
fn a_package_finds_the_peer_that_it_loads_by_a_computed_name() {
    let _turn = Company::Shared.wait_for_turn();
    let home = tempfile::tempdir().unwrap();
    put(
        &home.path().join("job"),
        &[
            ("package.json", r#"{"dependencies": {"orm": "1", "driver": "1"}}"#),
            ("index.js", "import load from 'orm'; export default () => load('driver');"),
            ("node_modules/orm/index.js", "module.exports = (dialect) => require(dialect);"),
            ("node_modules/orm/package.json", r#"{"peerDependenciesMeta": {"driver": {}, "other": {}}}"#),
            ("node_modules/driver/index.js", "module.exports = 'the driver is here';"),
        ],
    );
    succeed(author(home.path()).args(["build", "job", "--out", "jobs"]));

    assert!(succeed(author(home.path()).args(["try", "jobs/job.wasm"])).contains("the driver is here"));
}

fn put(dir: &Path, files: &[(&str, &str)]) {
    for (name, text) in files {
        fs::create_dir_all(dir.join(name).parent().unwrap()).unwrap();
        fs::write(dir.join(name), text).unwrap();
    }
}

#[test]
fn the_report_example_posts_to_a_chat_that_throttles_it() {
    with_fleet(|fleet| {
        let orders = json!([
            {"product": "tea", "cents": 450},
            {"product": "<!channel>", "cents": 1000},
            {"product": "tea", "cents": 900},
        ]);
        let shop = Web::start(move |_| Reply::new(200, &orders));
        let mut replies = iter::once(Reply::new(429, "").header("retry-after", "1"));
        let chat = Web::start(move |_| replies.next().unwrap_or(Reply::new(200, "ok")));
        let job = fs::read_to_string(repository().join("examples/report/report.toml")).unwrap();
        let job = job.replace("https://shop.example.com", &shop.origin());
        fleet.jobs.put("report.toml", job.replace("https://chat.example.com", &chat.origin()));
        fleet.jobs.put("report.wasm", projects::handler("examples/report"));
        fleet.set_env("WASMCRON_SECRET_CHAT_WEBHOOK", format!("{}/hooks/xyz", chat.origin()));
        fleet.start(&["a"]);

        let id = fleet.cli.trigger("report", &["--at", "2026-03-02T08:00:00Z"]);

        let run = fleet.cli.wait_for_run("report", |run| run.id == id && run.is_over());
        assert_eq!((run.outcomes(), run.result.as_deref()), (vec!["failed", "succeeded"], Some("reported 3 orders")));
        let day = "/api/orders?from=2026-03-01T08%3A00%3A00.000Z&to=2026-03-02T08%3A00%3A00.000Z";
        assert_eq!(shop.requests()[0].path, day);
        let post = &chat.requests()[1];
        assert_eq!((post.method.as_str(), post.path.as_str()), ("POST", "/hooks/xyz"));
        let text = "*Sales of 2026-03-01*: 3 orders, $23.50\n• tea: $13.50\n• &lt;!channel&gt;: $10.00";
        assert_eq!(serde_json::from_str::<Value>(&post.body).unwrap(), json!({"text": text}));
    });
}
