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
