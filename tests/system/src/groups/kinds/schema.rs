//! The JSON Schema of job files, as another project's validator reads it.

use serde_json::json;
use wasmcron_test_kit::manual;

use crate::harness::clients::{node, succeed};

fn errors(texts: &[&str]) -> Vec<Option<String>> {
    let mut validator = node("validate-job-files.js");
    let answer = succeed(validator.arg(manual::root().join("docs/job.schema.json")), &json!(texts).to_string());
    serde_json::from_str(&answer).unwrap()
}

#[test]
fn the_schema_takes_every_job_file_of_the_manual_and_the_examples() {
    let files = manual::job_files();
    let errors = errors(&Vec::from_iter(files.iter().map(|file| file.text.as_str())));
    assert_eq!(errors.len(), files.len());
    for (file, error) in files.iter().zip(errors) {
        assert_eq!(error, None, "{}:\n{}", file.path, file.text);
    }
}

#[test]
fn the_schema_flags_mistakes() {
    let mistakes = [
        "shedule = '@daily'",
        "overlap = 'never'",
        "retries = -1",
        "timeout = 90",
        "[limits]\nretries = 1",
        "[[job]]\nschedule = '@daily'",
        "[[job]]\nname = 'a'\nwebhook.method = 'FETCH'",
        "retries = 1\n[[job]]\nname = 'a'",
    ];
    assert_eq!(Vec::from_iter(errors(&mistakes).iter().map(Option::is_some)), [true; 8]);
}
