//! Secrets reach the handler and its servers, and nothing that the host keeps or shows.

use std::fs;

use super::{Server, case, check, put_job, run};

#[test]
fn each_attempt_reads_its_secrets_anew() {
    case(|fleet| {
        let dir = tempfile::tempdir().unwrap();
        let file = dir.path().join("api_key");
        fs::write(dir.path().join("other"), "not for this job").unwrap();
        put_job(fleet, &[], "secrets = ['api_key', 'token']");
        fleet.set_env("WASMCRON_SECRETS_DIR", dir.path());
        fleet.set_env("WASMCRON_SECRET_TOKEN", "variable");
        fleet.start(&["a"]);

        let missing = run(fleet, "secret token");
        assert!(missing.last_error().contains(&format!("put it in the file {}", file.display())), "{missing:#?}");

        fs::write(&file, "first\n").unwrap();
        let grant = r#"put this in the job file: secrets = ["api_key", "token", "other"]"#;
        let steps = [("secret api_key", "tsrif"), ("secret token", "elbairav"), ("secret other", grant)];
        check(fleet, &steps.map(|(step, answer)| (step.to_owned(), answer)));

        fs::write(&file, "\u{feff}second\r\n").unwrap();
        assert_eq!(run(fleet, "secret api_key").result.unwrap(), "dnoces");
    });
}

#[test]
fn a_dependent_gets_the_true_result_or_does_not_start() {
    case(|fleet| {
        fleet.jobs.probe("count", "result:{input}", "secrets = ['port']\nshards = 2");
        fleet.jobs.probe("bill", "append:start", "after = ['count']\nretries = 2");
        fleet.set_env("WASMCRON_SECRET_PORT", "5432");
        fleet.start(&["a"]);
        fleet.cli.wait_for_job("count", |job| job["dependents"][0] == "bill");

        let count = fleet.cli.trigger("count", &["--input", "154320"]);
        let bill = fleet.cli.wait_for_end("bill");
        assert_eq!((bill.outcomes(), fleet.journal("bill").all()), (vec!["failed"], vec![]));
        assert!(bill.last_error().contains(&format!("the result of count (run {}", &count[..19])), "{bill:#?}");
        assert!(fleet.cli.text(&["why", "bill"]).contains("one of that job's secrets"));
        let shown = fleet.cli.wait_for_end("count");
        assert_eq!((shown.status.as_str(), shown.result.as_deref()), ("succeeded", Some("1***0")));

        fleet.cli.trigger("count", &["--input", "1***0"]);
        fleet.cli.wait_for_run("bill", |run| run.status == "succeeded");
        assert_eq!(fleet.journal("bill").all()[0].input.as_deref(), Some(r#"{"count":["1***0","1***0"]}"#));
    });
}

#[test]
fn a_secret_is_masked_in_logs_results_and_errors() {
    case(|fleet| {
        const VALUE: &str = "correct-horse-battery";
        let server = Server::start();
        let origin = server.origin();
        put_job(fleet, &[&origin], "secrets = ['api_key']");
        fleet.set_env("WASMCRON_SECRET_API_KEY", VALUE);
        fleet.start(&["a"]);

        // The server's echo is masked, so the value reached it.
        let steps = [("leak api_key".to_owned(), "***"), (format!("GET {origin}/echo bearer=api_key"), "Bearer *** -")];
        let mut shown = check(fleet, &steps);
        assert!(["logged ***", "printed ***", "variable ***"].iter().all(|line| shown.contains(line)), "{shown}");
        for step in ["fail api_key", "panic api_key"] {
            let run = run(fleet, step);
            assert!(run.last_error().contains("the key *** is wrong"), "{run:#?}");
            shown += &fleet.cli.text(&["logs", &run.id]);
        }

        shown += &fleet.log("a");
        let url = fleet.store.url();
        for suffix in ["", "-wal"] {
            let bytes = fs::read(url.strip_prefix("sqlite://").unwrap().to_owned() + suffix).unwrap_or_default();
            shown += &String::from_utf8_lossy(&bytes);
        }
        assert!(shown.contains("panic api_key"), "the store's files were not read");
        assert!(!shown.contains(VALUE));
    });
}

#[test]
fn the_host_adds_a_bound_secret_for_its_origin_alone() {
    case(|fleet| {
        const VALUE: &str = "correct-horse-battery";
        let (server, other) = (Server::start(), Server::start());
        let (origin, elsewhere) = (server.origin(), other.origin());
        let alias = format!("http://api.localhost:{}", server.port);
        let bound = format!("[secret_headers.'{origin}']\nAuthorization = 'Bearer secret:key'\nX-Key = 'secret:key'");
        put_job(fleet, &[&origin, &elsewhere, &alias], &bound);
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("key"), VALUE).unwrap();
        fleet.set_env("WASMCRON_SECRETS_DIR", dir.path());
        fleet.start(&["a"]);

        // The server's echo is masked, so the value reached it.
        let steps = [
            (format!("GET {origin}/echo header=authorization:placeholder"), " Bearer *** -"),
            (format!("GET {origin}/header/x-key"), "200 ***"),
            (format!("GET {alias}/header/x-key"), "200 -"),
            (format!("GET {origin}/to/307/{elsewhere}/header/x-key"), "200 -"),
            (format!("GET {origin}/to/307/{elsewhere}/header/authorization"), "200 -"),
            (format!("TRACE {origin}/echo"), "this method would show a secret header"),
            ("secret key".to_owned(), "a handler cannot read it"),
            ("variable KEY".to_owned(), "environment variable not found"),
        ];
        assert!(!(check(fleet, &steps) + &fleet.log("a")).contains(VALUE));

        fs::write(dir.path().join("key"), "one\ntwo").unwrap();
        assert!(run(fleet, "").last_error().contains("the secret key cannot go in the header authorization"));
    });
}
