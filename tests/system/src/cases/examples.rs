//! The examples that spread over a fleet, as they ship.

use std::fs;

use crate::harness::{Fleet, Guest, repository};

fn install(fleet: &Fleet, name: &str, handler: Guest) {
    let (example, inputs) = (repository().join("examples").join(name), fleet.jobs.path().join("in"));
    fs::create_dir_all(&inputs).unwrap();
    for file in fs::read_dir(example.join("in")).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), inputs.join(file.file_name())).unwrap();
    }
    fleet.jobs.put(&format!("{name}.toml"), fs::read(example.join(format!("{name}.toml"))).unwrap());
    fleet.jobs.put(&format!("{name}.wasm"), handler.bytes());
}

fn amounts(fleet: &Fleet, file: &str) -> Vec<u64> {
    let rows = fs::read_to_string(fleet.jobs.path().join("in").join(file)).unwrap();
    rows.lines().filter_map(|row| row.split_once(',')?.1.parse().ok()).collect()
}

pub fn the_batch_and_pipeline_examples_add_up(fleet: &mut Fleet) {
    install(fleet, "batch", Guest::Batch);
    install(fleet, "pipeline", Guest::Pipeline);
    fleet.start(&["a", "b"]);
    fleet.cli.wait_for_hosts("report", &["a", "b"]);

    let sums = ["americas", "asia", "europe"].map(|region| {
        let amounts = amounts(fleet, &format!("{region}.csv"));
        format!("{region}: {} orders, {} cents\n", amounts.len(), amounts.iter().sum::<u64>())
    });
    assert_eq!(fleet.cli.text(&["trigger", "batch", "--wait"]), sums.concat());
    assert!(fleet.cli.text(&["runs", "batch"]).contains("step 3, 24/25 done, 1 failed"));

    fleet.cli.trigger("extract", &[]);
    let cents: u64 = amounts(fleet, "sales.csv").iter().sum();
    assert_eq!(fleet.cli.wait_for_end("report").result, Some(format!("{cents} cents in all; bolt sold most often")));
}
