//! Which of a project's files go into the handler: every module, and the data files inside packages.
//!
//! Other files stay out, because a project's directory often holds secrets, a store and built handlers.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use crate::{Error, Result, files};

const MAX_ENTRIES: usize = 100_000;
const MAX_MEBIBYTES: u64 = 64;
const NOT_SOURCE: [&str; 3] = ["__pycache__", "node_modules", "target"];

/// Contents, by path from the project's directory.
pub fn read(project: &Path) -> Result<BTreeMap<String, Vec<u8>>> {
    let too_much = |what| Error::Usage(format!("{} has more than {what}; move the rest elsewhere", project.display()));
    let (mut source, mut entries, mut bytes) = (BTreeMap::new(), 0, 0);
    let mut dirs = vec![(String::new(), false)];
    while let Some((prefix, in_package)) = dirs.pop() {
        let dir = project.join(&prefix);
        // A data directory may belong to somebody else.
        for entry in fs::read_dir(&dir).into_iter().flatten().flatten() {
            entries += 1;
            if entries > MAX_ENTRIES {
                return Err(too_much(format!("{MAX_ENTRIES} files")));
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
            } else if file.is_file() && (in_package || name.ends_with(".py")) {
                bytes += file.len();
                if bytes > MAX_MEBIBYTES << 20 {
                    return Err(too_much(format!("{MAX_MEBIBYTES} MiB of modules and package data")));
                }
                source.insert(format!("{prefix}{name}"), files::read(&path)?);
            }
        }
    }
    Ok(source)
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

    #[test]
    fn a_project_has_only_so_much_source() {
        wasmcron_test_kit::cap!();
        let (dir, most) =
            (tempfile::tempdir().unwrap(), wasmcron_test_kit::limit("a Python project's modules and data"));
        for size in [most, most + 1] {
            fs::File::create(dir.path().join("handler.py")).unwrap().set_len(size as u64).unwrap();
            assert_eq!(read(dir.path()).is_ok(), size == most);
        }
    }

    #[test]
    fn secrets_tests_and_environments_stay_out() {
        let dir = tempfile::tempdir().unwrap();
        let wanted = ["handler.py", "lib/a.py", "mail/__init__.py", "mail/templates/b.html"];
        let others = [".env", "key.pem", "secrets/key", "mail/.env", "env/pyvenv.cfg", "env/c.py", "tests/d.py"];
        for name in wanted.iter().chain(&others) {
            files::replace(&dir.path().join(name), b"x").unwrap();
        }
        std::os::unix::fs::symlink("..", dir.path().join("lib/up")).unwrap();
        assert_eq!(read(dir.path()).unwrap().keys().collect::<Vec<_>>(), wanted);
    }
}
