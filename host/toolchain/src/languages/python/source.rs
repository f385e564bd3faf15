//! Which of a project's files go into the handler: every module, the data files inside packages, and those that
//! `pyproject.toml` lists or else the code names.
//!
//! Other files stay out, because a project's directory often holds secrets, a store and built handlers.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use glob::{MatchOptions, Pattern};
use toml::Table;

use super::{named, strings};
use crate::{Error, Result, files};

const MAX_ENTRIES: usize = 100_000;
const MAX_MEBIBYTES: u64 = 64;
const NOT_SOURCE: [&str; 3] = ["__pycache__", "node_modules", "target"];
const LIST: &str = "tool.wasmcron.files";
const PRIVATE_WORDS: [&str; 3] = ["credential", "secret", "token."];
const PRIVATE_ENDINGS: [&str; 8] = [".db", ".env", ".key", ".p12", ".pfx", ".sqlite", ".sqlite3", ".wasm"];

#[derive(Default)]
pub struct Source {
    /// Contents, by path from the project's directory.
    pub files: BTreeMap<String, Vec<u8>>,
    /// For the user: which other files were taken, and which were not.
    pub notes: BTreeSet<String>,
    bytes: u64,
}

impl Source {
    pub fn read(project: &Path, pyproject: &Table) -> Result<Source> {
        let (mut source, mut others, mut withheld) = (Source::default(), BTreeSet::new(), Vec::new());
        for (path, in_package) in walk(project)? {
            if path.ends_with(".py") || (in_package && !looks_private(project, &path)) {
                source.add(project, &path)?;
            } else {
                withheld.extend(in_package.then(|| path.clone()));
                others.insert(path);
            }
        }
        match strings(pyproject, LIST)? {
            Some(list) => list.iter().try_for_each(|pattern| source.add_listed(project, pattern, &others))?,
            None => source.add_named(project, &others)?,
        }
        for path in withheld.iter().filter(|path| !source.files.contains_key(*path)) {
            let advice = format!("if the handler needs it, list it as {LIST} in pyproject.toml");
            source.notes.insert(format!("warning: {path} looks private, so it is not bundled; {advice}"));
        }
        Ok(source)
    }

    fn add(&mut self, project: &Path, path: &str) -> Result {
        if !self.files.contains_key(path) {
            self.bytes += fs::metadata(project.join(path)).map_or(0, |file| file.len());
            if self.bytes > MAX_MEBIBYTES << 20 {
                return Err(too_much(project, &format!("{MAX_MEBIBYTES} MiB of modules and data")));
            }
            self.files.insert(path.to_owned(), files::read(&project.join(path))?);
        }
        Ok(())
    }

    fn add_listed(&mut self, project: &Path, pattern: &str, others: &BTreeSet<String>) -> Result {
        let pattern = pattern.trim_start_matches("./").trim_end_matches('/');
        let found = matching(pattern, others);
        if found.is_empty() && matching(pattern, &self.files.keys().cloned().collect()).is_empty() {
            return Err(Error::Usage(format!("{LIST} in pyproject.toml has {pattern:?}, which matches no file")));
        }
        found.into_iter().try_for_each(|path| self.add(project, path))
    }

    fn add_named(&mut self, project: &Path, others: &BTreeSet<String>) -> Result {
        let modules = self.files.iter().filter(|(path, _)| path.ends_with(".py"));
        let modules = modules.map(|(path, code)| (path.clone(), named::mentions(&String::from_utf8_lossy(code))));
        let mut left_out = BTreeMap::new();
        for (module, mentions) in modules.collect::<Vec<_>>() {
            for mention in mentions {
                let place = format!("{module}:{}", mention.line);
                for pattern in Path::new(&module).ancestors().skip(1).map(|dir| dir.join(&mention.path)) {
                    let (pattern, before) = (pattern.to_string_lossy(), self.files.len());
                    for path in matching(&pattern, others) {
                        if mention.is_certain && !looks_private(project, path) && !leads_out(project, path) {
                            self.add(project, path)?;
                        } else {
                            let shown = if mention.is_certain { path } else { &*pattern };
                            left_out.entry(path).or_insert_with(|| format!("{place} may mean {shown}"));
                        }
                    }
                    if self.files.len() > before {
                        self.notes.insert(format!("bundling {pattern}, which {place} names"));
                    }
                }
            }
        }
        for (_, mention) in left_out.iter().filter(|(path, _)| !self.files.contains_key(**path)) {
            let advice = format!("to choose the files yourself, list them as {LIST} in pyproject.toml");
            self.notes.insert(format!("warning: {mention}, which is not bundled; {advice}"));
        }
        Ok(())
    }
}

/// The files that a pattern matches, or that are in a directory that it matches.
fn matching<'a>(pattern: &str, paths: &'a BTreeSet<String>) -> Vec<&'a str> {
    let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
    let fixed = pattern.split('*').next().unwrap_or_default();
    let glob = Pattern::new(pattern).ok().filter(|_| fixed != pattern);
    let is_match =
        |path: &Path| glob.as_ref().map_or(path == Path::new(pattern), |glob| glob.matches_path_with(path, options));
    let candidates = paths.range(fixed.to_owned()..).take_while(|path| path.starts_with(fixed));
    candidates.filter(|path| Path::new(path).ancestors().any(is_match)).map(String::as_str).collect()
}

fn looks_private(project: &Path, path: &str) -> bool {
    const SMALL_BYTES: u64 = 1 << 20;
    let (name, file) = (path.to_lowercase(), project.join(path));
    let holds_key = || fs::read_to_string(&file).is_ok_and(|text| text.contains("PRIVATE KEY-----"));
    PRIVATE_WORDS.iter().any(|word| name.contains(word))
        || PRIVATE_ENDINGS.iter().any(|ending| name.ends_with(ending))
        || (fs::metadata(&file).is_ok_and(|file| file.len() < SMALL_BYTES) && holds_key())
}

fn leads_out(project: &Path, path: &str) -> bool {
    let (project, file) = (fs::canonicalize(project), fs::canonicalize(project.join(path)));
    !project.is_ok_and(|project| file.is_ok_and(|file| file.starts_with(project)))
}

fn too_much(project: &Path, what: &str) -> Error {
    Error::Usage(format!("{} has more than {what}; move the rest elsewhere", project.display()))
}

/// Each file that could be bundled, and whether it is inside a package.
fn walk(project: &Path) -> Result<Vec<(String, bool)>> {
    let (mut found, mut entries) = (Vec::new(), 0);
    let mut dirs = vec![(String::new(), false)];
    while let Some((prefix, in_package)) = dirs.pop() {
        let dir = project.join(&prefix);
        // A data directory may belong to somebody else.
        for entry in fs::read_dir(&dir).into_iter().flatten().flatten() {
            entries += 1;
            if entries > MAX_ENTRIES {
                return Err(too_much(project, &format!("{MAX_ENTRIES} files")));
            }
            let (Ok(name), path) = (entry.file_name().into_string(), entry.path()) else { continue };
            if name.starts_with(['.', '#']) || name.ends_with('~') || NOT_SOURCE.contains(&name.as_str()) {
                continue;
            }
            let Ok(file) = fs::metadata(&path) else { continue };
            if file.is_dir() {
                let is_tests = prefix.is_empty() && name == "tests";
                if !is_tests && !path.join("pyvenv.cfg").exists() && !leads_back(&path, &dir) {
                    dirs.push((format!("{prefix}{name}/"), in_package || path.join("__init__.py").exists()));
                }
            } else if file.is_file() {
                found.push((format!("{prefix}{name}"), in_package));
            }
        }
    }
    Ok(found)
}

fn leads_back(link: &Path, from: &Path) -> bool {
    link.is_symlink() && fs::canonicalize(link).is_ok_and(|to| from.ancestors().any(|above| is_at(above, &to)))
}

fn is_at(path: &Path, place: &Path) -> bool {
    fs::canonicalize(path).is_ok_and(|path| path == place)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(handler: &str, others: &[&str], pyproject: &str) -> Result<Source> {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("handler.py"), handler).unwrap();
        for name in others {
            let content = if name.starts_with("key") { "-----BEGIN PRIVATE KEY-----" } else { "x" };
            files::replace(&dir.path().join(name), content.as_bytes()).unwrap();
        }
        std::os::unix::fs::symlink(".", dir.path().join("up")).unwrap();
        Source::read(dir.path(), &pyproject.parse().unwrap())
    }

    fn paths(source: &Source) -> Vec<&str> {
        source.files.keys().map(String::as_str).collect()
    }

    #[test]
    fn a_project_has_only_so_much_source() {
        wasmcron_test_kit::cap!();
        let (dir, most) =
            (tempfile::tempdir().unwrap(), wasmcron_test_kit::limit("a Python project's modules and data"));
        files::replace(&dir.path().join("rates/__init__.py"), b"x").unwrap();
        for size in [most, most + 1] {
            fs::File::create(dir.path().join("rates/table")).unwrap().set_len(size as u64 - 1).unwrap();
            assert_eq!(Source::read(dir.path(), &Table::new()).is_ok(), size == most);
        }
    }

    #[test]
    fn secrets_tests_and_environments_stay_out() {
        let wanted = ["handler.py", "lib/a.py", "mail/__init__.py", "mail/templates/b.html"];
        let others = [
            ".env",
            "key.pem",
            "secrets/key",
            "mail/.env",
            "mail/credentials.json",
            "env/pyvenv.cfg",
            "env/c.py",
            "tests/d.py",
        ];
        assert_eq!(paths(&read("", &[&wanted[..], &others].concat(), "").unwrap()), wanted);
    }

    #[test]
    fn files_that_the_code_names_are_bundled_unless_they_look_private() {
        let handler = "Path('sql')\nopen('ca.pem'), open('key.pem'), open('credentials.json')\nrow['data']";
        let others = ["sql/a.sql", "sql/app.db", "sql2/b.sql", "ca.pem", "key.pem", "credentials.json", "data/c.csv"];
        let source = read(handler, &others, "").unwrap();

        assert_eq!(paths(&source), ["ca.pem", "handler.py", "sql/a.sql"]);
        let notes = Vec::from_iter(source.notes.iter().map(|note| note.split(", which").next().unwrap()));
        let left_out =
            ["1 may mean sql/app.db", "2 may mean credentials.json", "2 may mean key.pem", "3 may mean data"];
        assert_eq!(notes[..2], ["bundling ca.pem", "bundling sql"]);
        assert_eq!(notes[2..], left_out.map(|note| format!("warning: handler.py:{note}")));
    }

    #[test]
    fn a_list_takes_the_place_of_what_the_code_names() {
        let others = ["a.txt", "b.sql", "deep/c.sql", "key.pem", "views/d/e.html"];
        let listed = |list| read("open('a.txt')", &others, &format!("tool.wasmcron.files = {list}"));

        let source = listed("['*.sql', 'key.pem', 'views/']").unwrap();
        assert_eq!(paths(&source), ["b.sql", "handler.py", "key.pem", "views/d/e.html"]);
        assert!(listed("['veiws']").is_err_and(|error| error.to_string().contains("\"veiws\", which matches no file")));
    }
}
