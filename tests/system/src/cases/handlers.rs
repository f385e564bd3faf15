//! The shapes of handler, and the examples as they ship.

use std::fs;

use crate::harness::{Fleet, Guest, Host, repository, wait_for, wait_until};

pub fn a_lone_wasm_with_a_declared_schedule_is_a_job(fleet: &mut Fleet) {
    fleet.launch(Host::named("a"));
    wait_until("the host to join", || fleet.log("a").contains("joined the fleet"));

    fleet.jobs.put("hello.wasm", Guest::Hello.bytes());

    fleet.cli.wait_for_job("hello", |_| true);
    let run = fleet.cli.wait_for_run("hello", |run| run.status == "succeeded");
    assert_eq!(run.slot.micros() % 5_000_000, 0, "the example declares `@every 5s`");
    assert_eq!(run.result, Some(format!("greeted the slot {}", run.slot)));
    assert!(fleet.cli.text(&["logs", &run.id]).contains("hello from host a"));
}

pub fn plain_wasi_programs_see_args_env_and_input(fleet: &mut Fleet) {
    let shapes = [("component", Guest::Command), ("module", Guest::Preview1Command)];
    for (job, guest) in shapes {
        fleet.jobs.put(&format!("{job}.wasm"), guest.bytes());
        fleet.jobs.put(&format!("{job}.toml"), "args = ['--full', 'two words']\nenv.MODE = 'fast'");
        fleet.jobs.put(&format!("{job}-fails.toml"), format!("handler = '{job}.wasm'\nargs = ['exit:3']"));
    }
    fleet.start(&["a"]);

    for (job, _) in shapes {
        fleet.cli.trigger(job, &["--input", "first\nsecond"]);
        let run = fleet.cli.wait_for_end(job);
        assert_eq!(run.outcomes(), ["succeeded"]);
        let log = fleet.cli.text(&["logs", &run.id]);
        let seen = |label| Vec::from_iter(log.lines().filter_map(|line| Some(line.split_once(label)?.1)));
        assert_eq!(seen("arg: "), [job, "--full", "two words"]);
        assert_eq!(seen("stdin: "), ["first", "second"]);
        let mut env = seen("env: ");
        env.sort_unstable();
        let expected = format!(
            "MODE=fast WASMCRON_ATTEMPT=1 WASMCRON_FENCE={} WASMCRON_HOST=a WASMCRON_JOB={job} WASMCRON_RUN={} \
             WASMCRON_SHARD=0 WASMCRON_SHARDS=1 WASMCRON_SLOT={}",
            run.attempts[0].fence, run.id, run.slot
        );
        assert_eq!(env.join(" "), expected);

        let failing = format!("{job}-fails");
        fleet.cli.trigger(&failing, &[]);
        let run = fleet.cli.wait_for_end(&failing);
        assert!(run.outcomes() == ["failed"] && run.last_error().contains("exiting with 3"), "{run:#?}");
    }
}

pub fn the_import_example_resumes_after_a_kill(fleet: &mut Fleet) {
    let (example, jobs) = (repository().join("examples/import"), fleet.jobs.path().to_owned());
    let orders = fs::read_to_string(example.join("in/orders.csv")).unwrap();
    ["in", "out"].iter().for_each(|dir| fs::create_dir(jobs.join(dir)).unwrap());
    fleet.jobs.put("in/orders.csv", &orders);
    fleet.jobs.put("import.toml", fs::read(example.join("import.toml")).unwrap());
    fleet.jobs.put("import.wasm", Guest::Import.bytes());
    fleet.start(&["a", "b"]);
    fleet.cli.trigger("import", &[]);
    let batches = || {
        let mut files = Vec::from_iter(fs::read_dir(jobs.join("out")).unwrap().map(|entry| entry.unwrap().path()));
        files.sort();
        files
    };
    let first = wait_for("three batches", || Some(batches()).filter(|files| files.len() >= 3)).remove(0);
    let written = first.metadata().unwrap().modified().unwrap();

    let runner = fleet.cli.runs("import").remove(0).attempts.remove(0).host;
    fleet.kill(&runner);

    assert_eq!(fleet.cli.wait_for_end("import").outcomes(), ["lease-lost", "succeeded"]);
    assert_eq!(first.metadata().unwrap().modified().unwrap(), written, "it began again from the first row");
    assert_eq!(String::from_iter(batches().iter().map(|file| fs::read_to_string(file).unwrap())), orders);
}
