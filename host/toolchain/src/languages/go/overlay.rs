//! Files that `go build -overlay` sees in place of those on disk. `guest-sdk/go/_overlay` says why, and holds them.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;

use super::{HOW_TO_GET, Package, for_wasi};
use crate::{Error, Project, Result, embedded, files, tool};

const REPLACES: &str = "//wasmcron:replaces ";
const KNOWN_RELEASE: &str = "go1.26.3";
/// The SDK's main package cannot import this: net/http would then triple the size of every handler.
const IMPORT_TRANSPORT: &str = "package main\n\nimport _ \"wasmcron/wasihttp\"\n";

/// A `go build` that sees the overlay.
pub fn build(project: &Project, package: &Package) -> Result<Command> {
    let (mut build, root) = toolchain(project)?;
    let root = root.join("src");
    let mut sources = BTreeMap::new();
    for (path, addition) in embedded::under("guest-sdk/go/_overlay") {
        let Some((name, _)) = path.rsplit_once('/').filter(|(name, _)| package.uses(name)) else { continue };
        let addition = String::from_utf8_lossy(addition).into_owned();
        for (file, function) in replaced(&addition) {
            let file = root.join(name).join(file);
            let source = sources.remove(&file).or_else(|| fs::read_to_string(&file).ok());
            let source = source.and_then(|source| rename(&source, function)).ok_or_else(|| {
                Error::Usage(format!(
                    "this wasmcron does not know this release of Go, whose {} lacks `{function}`; \
                     upgrade wasmcron, or build with GOTOOLCHAIN={KNOWN_RELEASE}",
                    file.display()
                ))
            })?;
            sources.insert(file, source);
        }
        sources.insert(root.join(path), addition);
    }
    if package.uses("net/http") {
        sources.insert(project.dir.join("wasmcron_transport.go"), IMPORT_TRANSPORT.to_owned());
    }

    let (dir, mut copies) = (project.build_dir().join("overlay"), BTreeMap::new());
    for (number, (path, source)) in sources.iter().enumerate() {
        let copy = dir.join(format!("{number}.go"));
        files::replace(&copy, source.as_bytes())?;
        copies.insert(path.to_string_lossy(), copy.to_string_lossy().into_owned());
    }
    let index = dir.join("index.json");
    files::replace(&index, json!({"Replace": copies}).to_string().as_bytes())?;
    for_wasi(&mut build, project, "build").arg("-overlay").arg(index);
    Ok(build)
}

/// The `go` command, and the GOROOT that it will use.
fn toolchain(project: &Project) -> Result<(Command, PathBuf)> {
    let mut ask = Command::new("go");
    let answer = tool::capture(ask.current_dir(&project.dir).args(["env", "GOROOT", "GOMODCACHE"]), HOW_TO_GET)?;
    let mut dirs = answer.lines().map(Path::new);
    let (root, module_cache) = (dirs.next().unwrap_or(Path::new("")), dirs.next());
    if !module_cache.is_some_and(|cache| cache.is_absolute() && root.starts_with(cache)) {
        return Ok((Command::new("go"), root.to_owned()));
    }
    // A release that Go fetched by itself lies in the module cache, and no overlay may name a path there.
    let link = project.build_dir().join("goroot");
    let _ = fs::remove_file(&link);
    symlink(root, &link).map_err(Error::io("create", &link))?;
    let mut go = Command::new(link.join("bin/go"));
    go.env("GOROOT", &link).env("GOTOOLCHAIN", "local");
    Ok((go, link))
}

/// The file of each function that an addition replaces, and its declaration up to its name, as in `func (d *D) Dial`.
fn replaced(addition: &str) -> impl Iterator<Item = (&str, &str)> {
    addition.lines().zip(addition.lines().skip(1)).filter_map(|(line, declaration)| {
        let receiver = "func (".len();
        let parameters = receiver + declaration.get(receiver..)?.find('(')?;
        Some((line.strip_prefix(REPLACES)?, &declaration[..parameters]))
    })
}

/// Puts `std` before the function's name. `None` if the source does not declare it.
fn rename(source: &str, function: &str) -> Option<String> {
    let (before, after) = source.split_once(&format!("\n{function}("))?;
    let (start, name) = function.rsplit_once(' ')?;
    let (first, rest) = name.split_at_checked(1)?;
    Some(format!("{before}\n{start} std{}{rest}({after}", first.to_uppercase()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_marked_function_is_renamed() {
        let addition = "//wasmcron:replaces a.go\nfunc (t *T) dial(x int) {}\n\nfunc other() {}\n\
                        //wasmcron:replaces b.go\nfunc dial() (int, error) {}\n";
        assert_eq!(Vec::from_iter(replaced(addition)), [("a.go", "func (t *T) dial"), ("b.go", "func dial")]);

        let source = "// func dial(\nfunc dialAll() {}\nfunc (t *T) dial() {}\nfunc dial() {}\n";
        assert_eq!(rename(source, "func dial").unwrap(), source.replace("\nfunc dial(", "\nfunc stdDial("));
        assert_eq!(rename(source, "func (t *T) dial").unwrap(), source.replace(") dial(", ") stdDial("));
        assert_eq!(rename(source, "func listen"), None);
    }
}
