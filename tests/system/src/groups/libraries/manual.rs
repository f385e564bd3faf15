//! The manual lists as working only what a case shows to work.

use std::collections::BTreeSet;

use wasmcron_test_kit::manual;

/// Each language's heading in `docs/libraries.md`, and its cases.
const LANGUAGES: &[(&str, &[&str])] = &[
    ("Rust", super::rust::CASES),
    ("JavaScript", super::js::CASES),
    ("Python", super::python::CASES),
    ("Go", super::go::CASES),
];

#[test]
fn the_tables_of_libraries_name_exactly_the_cases() {
    let page = manual::page("docs/libraries.md").text;
    for (heading, cases) in LANGUAGES {
        let section = page.split("\n## ").find(|section| section.lines().next() == Some(heading)).expect(heading);
        let table = section.lines().skip_while(|line| !line.ends_with("| case |")).skip(2);
        let mut listed = BTreeSet::new();
        for row in table.take_while(|line| line.starts_with('|')) {
            let names = Vec::from_iter(row.rsplit('|').nth(1).unwrap().split('`').skip(1).step_by(2));
            assert!(!names.is_empty(), "no case stands behind {row}");
            listed.extend(names);
        }
        assert_eq!(listed, BTreeSet::from_iter(cases.iter().copied()), "{heading}");
    }
}
