//! Starts a project from `templates/LANGUAGE/`.
//!
//! `{{name}}` in a template's text or paths is the handler's name. `gitignore` becomes `.gitignore`, and a final `.in`,
//! which hides a manifest from this repository's tools, is dropped.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use crate::{Error, Language, Project, Result, embedded, files};

const MAX_NAME_BYTES: usize = 64;

/// `dir` must be new or empty. Its last part names the handler. Returns the files that were written.
pub fn create(dir: &Path, language: Language) -> Result<Vec<String>> {
    let absolute = std::path::absolute(dir).unwrap_or_default();
    let name = absolute.file_name().unwrap_or_default().to_string_lossy().into_owned();
    check_name(&name)?;
    let taken = |why| Err(Error::Usage(format!("{} {why}; choose another name", dir.display())));
    match fs::read_dir(dir).map(|entries| entries.flatten().any(|entry| entry.file_name() != ".git")) {
        Ok(true) => return taken("exists and is not empty"),
        Err(error) if error.kind() == ErrorKind::NotADirectory => return taken("is a file"),
        _ => {}
    }

    let mut written = Vec::new();
    for (path, text) in embedded::under(&format!("host/toolchain/templates/{}", language.name)) {
        let path = if path == "gitignore" { ".gitignore" } else { path.strip_suffix(".in").unwrap_or(path) };
        let [path, text] = [path, &String::from_utf8_lossy(text)].map(|text| text.replace("{{name}}", &name));
        files::replace(&dir.join(&path), text.as_bytes())?;
        written.push(path);
    }
    Project { dir: absolute, name, toolchain: language.toolchain }.prepare()?;
    Ok(written)
}

/// What every language takes as a package's name.
fn check_name(name: &str) -> Result {
    let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
    if plain && name.starts_with(|c: char| c.is_ascii_alphabetic()) && name.len() <= MAX_NAME_BYTES {
        return Ok(());
    }
    Err(Error::Usage(format!(
        "{name:?} cannot name a handler; use up to {MAX_NAME_BYTES} ASCII letters, digits, - and _, and start with a letter"
    )))
}
