//! Declared defaults: each `//wasmcron:default` comment of the main package holds one line of a job file.

use std::fmt::Write;
use std::path::Path;

use crate::{Error, Result, files};

const EXAMPLE: &str = r#"//wasmcron:default schedule = "@every 1m""#;

/// Returns job-file TOML.
pub fn read(dir: &Path, sources: &[String]) -> Result<String> {
    let mut declared = String::new();
    for name in sources {
        collect(&files::read_text(&dir.join(name))?, &mut declared).map_err(|(line, problem)| {
            Error::Failed(format!("{name}:{line}: {problem}; write, for example, {EXAMPLE}"))
        })?;
    }
    Ok(declared)
}

/// An error has the line's number.
fn collect(source: &str, declared: &mut String) -> std::result::Result<(), (usize, String)> {
    for (number, line) in (1..).zip(source.lines()) {
        let Some(comment) = line.trim().strip_prefix("//") else { continue };
        let (word, setting) = comment.trim_start().split_once(char::is_whitespace).unwrap_or((comment, ""));
        if word.eq_ignore_ascii_case("wasmcron:default") {
            if !setting.contains('=') {
                return Err((number, "a default needs a key and a value".into()));
            }
            let _ = writeln!(declared, "{}", setting.trim());
            declared.parse::<toml::Table>().map_err(|error| (number, error.message().trim().replace('\n', ", ")))?;
        } else if comment.starts_with("wasmcron:") {
            return Err((number, format!("//{word} is not a directive")));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn declared(source: &str) -> std::result::Result<String, (usize, String)> {
        let mut declared = String::new();
        collect(source, &mut declared).map(|()| declared)
    }

    #[test]
    fn a_file_as_an_editor_saved_it_declares_the_same() {
        let clean = "//wasmcron:default retries = 1\n// wasmcron: a scheduler\n//wasmcron:default limits.fuel = 9\n";
        let untidy = "\u{feff}// Wasmcron:Default\tretries = 1 \r\n\r\n\t//wasmcron:default  limits.fuel = 9";
        assert_eq!(declared(clean).unwrap(), "retries = 1\nlimits.fuel = 9\n");
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(dir.path().join("main.go"), untidy).unwrap();
        assert_eq!(read(dir.path(), &["main.go".to_owned()]).ok(), declared(clean).ok());
    }

    #[test]
    fn arbitrary_text_declares_toml_or_is_refused() {
        wasmcron_test_kit::cap!();
        let sample = "package main\n//wasmcron:default schedule = \"@daily\"\n// wasmcron:default limits.fuel = 9\n";
        for text in wasmcron_test_kit::mangled(&[sample], 3_000) {
            match declared(&text) {
                Ok(toml) => assert!(toml.parse::<toml::Table>().is_ok(), "{text:?}"),
                Err((line, _)) => assert!(line <= text.lines().count(), "{text:?}"),
            }
        }
    }

    #[test]
    fn a_mistake_has_its_line() {
        for mistake in ["default retries = 2", "default schedule = @daily", "default", "default [limits]", "schedule 1"]
        {
            let source = format!("package main\n//wasmcron:default retries = 1\n//wasmcron:{mistake}\n");
            assert_eq!(declared(&source).unwrap_err().0, 3, "{mistake}");
        }
    }
}
