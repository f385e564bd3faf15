//! Every row of the table is held to the code.

use std::fs;
use std::path::Path;

use wasmcron_test_kit::{limit, limits, manual};

/// The rows that no test goes past, each with the file below `host/` and the constant that has its value.
const COMPARED: &[(&str, &str, &str)] = &[
    ("files in a Python project, or in one that is watched", "toolchain/src/sources.rs", "MAX_ENTRIES"),
    ("files in a Python project, or in one that is watched", "toolchain/src/languages/python/source.rs", "MAX_ENTRIES"),
    ("the definitions of those events' zones", "schedule/src/calendar/mod.rs", "MAX_ZONE_BYTES"),
    ("the compile cache", "sandbox/src/bounds.rs", "CACHE_BYTES"),
    ("the call stack", "sandbox/src/bounds.rs", "STACK_BYTES"),
    ("addresses that its lookups give", "sandbox/src/bounds.rs", "FOUND_ADDRESSES"),
    ("rows that an attempt's cursors keep on disk", "sql/src/bounds.rs", "SPOOL_BYTES"),
    ("rows that all of a host's cursors keep on disk", "sql/src/bounds.rs", "HOST_SPOOL_BYTES"),
    ("runs that an attempt enqueues", "src/coordinator/services/runs.rs", "MAX_ENQUEUED"),
    ("a namespace on NATS or RabbitMQ that takes more", "store/src/replicated_log/mod.rs", "MAX_BYTES_TO_ADD_TO"),
    ("steps of a run", "protocol/src/job/endings.rs", "MAX_STEPS"),
    ("runs in an order", "src/control/commands/orders.rs", "MAX_ORDERED_RUNS"),
    ("rows that a page of runs passes over", "src/control/search.rs", "MAX_PASSED_OVER"),
    ("events that a search of logs finds", "src/control/log_search.rs", "MAX_FOUND_EVENTS"),
    ("the text that a search of logs finds", "src/control/log_search.rs", "MAX_FOUND_BYTES"),
    ("runs that a search of logs reads", "src/control/log_search.rs", "MAX_SEARCHED_RUNS"),
    ("deploys that are under way or broke off", "protocol/src/deployments.rs", "MAX_UPLOADS"),
    ("requests at the store", "src/web/site.rs", "MAX_AT_WORK"),
];

#[test]
fn a_row_with_a_dagger_has_the_value_of_its_constant() {
    let page = manual::page("docs/limits.md").text;
    for (row, file, name) in COMPARED {
        let source = manual::page(&format!("host/{file}")).text.replace("= MIB;", "= 1 << 20;");
        let (_, definition) = source.split_once(&format!("const {name}: ")).unwrap_or_else(|| panic!("no {name}"));
        let value = definition.split(['=', ';']).nth(1).unwrap().replace(['_', ' '], "");
        let value = value.split("<<").map(|number| number.parse::<usize>().unwrap()).reduce(|a, b| a << b);
        assert_eq!(value, Some(limit(row)), "{row}");
        assert!(page.lines().any(|line| line.contains(&format!("| {row} |")) && line.contains('†')), "{row}");
    }
}

#[test]
fn some_test_names_each_row() {
    let sources = ["host", "tests/system"].map(|dir| rust_in(&manual::root().join(dir))).concat();
    for (row, _) in limits::rows() {
        assert!(sources.contains(&format!("\"{row}\"")), "no test has limit({row:?})");
    }
}

fn rust_in(path: &Path) -> String {
    match path.extension() {
        _ if path.is_dir() => manual::entries(path).iter().map(|entry| rust_in(entry)).collect(),
        Some(extension) if extension == "rs" => fs::read_to_string(path).unwrap(),
        _ => String::new(),
    }
}
