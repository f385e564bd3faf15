//! Values on the command line.

use wasmcron_test_kit::{cap, limit};

use crate::site::Site;

/// A command line whose value has the given size.
type Line<'a> = &'a dyn Fn(usize) -> String;

#[test]
fn each_flag_takes_its_limit_and_no_more() {
    cap!();
    let site = Site::new();
    let x = |bytes| "x".repeat(bytes);
    let (name, rows) = ("`--name`, or a part of a `--label`", "`next --count`, `runs --limit`");
    // A host that has taken its flags then stops at the jobs directory, which is missing.
    let cases: &[(&str, Line, &str)] = &[
        (name, &|n| format!("run --name {}", x(n)), "bytes, with no control"),
        (name, &|n| format!("run --label a={}", x(n)), "bytes, with no control"),
        ("a host's labels", &|n| format!("run{}", " --label a=b".repeat(n)), "takes at most"),
        ("`--namespace`", &|n| format!("jobs --namespace {}", x(n)), "is not a namespace"),
        ("`--lease`", &|n| format!("run --lease {n}s"), "a lease is"),
        ("`--lease`, at least", &|n| format!("run --lease {n}ms"), "a lease is"),
        ("`--concurrency`", &|n| format!("run --concurrency {n}"), "is not in"),
        ("`--memory`, at least", &|n| format!("run --memory {n}"), "give at least"),
        (rows, &|n| format!("next @at\t2027-01-01 --count {n}"), "is not in"),
        (rows, &|n| format!("runs --limit {n}"), "is not in"),
        ("`actions --limit`", &|n| format!("actions --limit {n}"), "is not in"),
        ("the name given to `new`", &|n| format!("new {} --lang python", x(n)), "cannot name a handler"),
    ];
    for (row, line, cause) in cases {
        let past = line(limit(row).strict_add_signed(if row.ends_with("at least") { -1 } else { 1 }));
        site.fails(&Vec::from_iter(past.split(' ')), 2, cause);
        let output = site.run(&Vec::from_iter(line(limit(row)).split(' ')));
        assert!(!output.stderr.contains(cause) && (0..=2).contains(&output.status), "{row}: {output:?}");
    }
}
