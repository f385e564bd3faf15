//! A project's dependencies, from `requirements.txt` and `pyproject.toml`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use percent_encoding::percent_decode_str;
use sha2::{Digest, Sha256};
use toml::Table;

use super::{SANDBOX_VERSION, empty, pip_install, strings};
use crate::{Error, Result, files, tool};

const LIST: &str = "requirements.txt";
/// Many packages with native code, such as PyYAML, fall back on pure Python, but publish no wheel without that code.
/// So these wheels will do, on every machine, and the SDK leaves their native code out.
const PLATFORMS: [&str; 3] = ["manylinux2014_x86_64", "manylinux_2_17_x86_64", "manylinux_2_28_x86_64"];

pub struct Requirements {
    arguments: Vec<String>,
    /// The same, as the lines of one list.
    lines: Vec<String>,
    /// Changes when they must be installed again.
    pub stamp: Vec<u8>,
}

impl Requirements {
    pub fn read(dir: &Path, pyproject: &Table) -> Result<Requirements> {
        let declared = strings(pyproject, "project.dependencies")?.unwrap_or_default();
        let mut stamp = Stamp { project: dir, hash: Sha256::new_with_prefix(SANDBOX_VERSION), seen: BTreeSet::new() };
        let mut arguments = Vec::new();

        let text = if dir.join(LIST).exists() { files::read_text(&dir.join(LIST))? } else { String::new() };
        if words(&text).next().is_some() {
            arguments.extend(["--requirement".to_owned(), LIST.to_owned()]);
        }
        stamp.list(dir, &text)?;
        stamp.list(dir, &declared.join("\n"))?;
        let lines = text.replace("\\\n", " ").lines().map(str::to_owned).chain(declared.clone()).collect();
        if !declared.is_empty() {
            arguments.push("--".to_owned());
            arguments.extend(declared);
        }
        Ok(Requirements { arguments, lines, stamp: stamp.hash.finalize().to_vec() })
    }

    /// Into `packages` below the stage, unless they are there. Returns those that have no wheel: pip stops at the
    /// first, so each is left out in turn, for the build to name them all.
    pub fn install(&self, dir: &Path, stage: &Path) -> Result<Vec<String>> {
        let (packages, done) = (stage.join("packages"), stage.join("installed"));
        if fs::read(&done).is_ok_and(|stamp| stamp == self.stamp) {
            return Ok(Vec::new());
        }
        let _ = fs::remove_file(&done);
        empty(&packages)?;
        if !self.arguments.is_empty() {
            tool::say(format_args!("installing the packages of {}", dir.display()));
        }
        let (mut arguments, mut unavailable) = (self.arguments.clone(), Vec::new());
        while let Some(said) = pip(dir, &packages, &arguments)? {
            let name = said.split_once("No matching distribution found for ").map(|(_, rest)| package(rest));
            match name {
                // It is needed by another, or is in a list that the first one includes.
                Some(name) if unavailable.contains(&name) => return Ok(unavailable),
                Some(name) => unavailable.push(name),
                None if unavailable.is_empty() => return Err(Error::Failed(format!("pip failed:\n{said}"))),
                None => return Ok(unavailable),
            }
            tool::say(said);
            let rest = self.lines.iter().filter(|line| !unavailable.contains(&package(line)));
            let list = stage.join(LIST);
            files::replace(&list, rest.map(String::as_str).collect::<Vec<_>>().join("\n").as_bytes())?;
            arguments = vec!["--requirement".to_owned(), list.display().to_string()];
        }
        if unavailable.is_empty() {
            files::replace(&done, &self.stamp)?;
        }
        Ok(unavailable)
    }
}

/// A hash of the requirements, and of the local files that they lead pip to.
struct Stamp<'a> {
    project: &'a Path,
    hash: Sha256,
    seen: BTreeSet<PathBuf>,
}

impl Stamp<'_> {
    /// pip finds some paths from the list's directory, `dir`, and others from the project's, so both count.
    fn list(&mut self, dir: &Path, text: &str) -> Result {
        let mut option = "";
        for word in words(text) {
            self.hash.update(format!(" {word}"));
            let value;
            (option, value) = match word.split_once('=') {
                Some(both) if word.starts_with("--") => both,
                _ if word.starts_with("--") => (word, ""),
                _ if word.starts_with('-') => word.split_at_checked(2).unwrap_or((word, "")),
                _ => (option, word),
            };
            if !value.is_empty() {
                let path = value.split_once("file:").map_or(value, |(_, path)| path.trim_start_matches("//"));
                let path = path.split(['[', ';', '#']).next().unwrap_or(path).trim_matches(['"', '\'']);
                let path = percent_decode_str(path).decode_utf8_lossy();
                [dir, self.project].iter().try_for_each(|from| self.path(option, &from.join(&*path)))?;
                option = "";
            }
        }
        Ok(())
    }

    fn path(&mut self, option: &str, path: &Path) -> Result {
        if !fs::canonicalize(path).is_ok_and(|path| self.seen.insert(path)) {
            return Ok(());
        }
        match option {
            "-r" | "--requirement" | "-c" | "--constraint" => {
                self.list(path.parent().unwrap_or(path), &files::read_text(path)?)?;
            }
            "-f" | "--find-links" if path.is_dir() => {
                let entries = fs::read_dir(path).map_err(Error::io("read", path))?.flatten().map(|entry| entry.path());
                BTreeSet::from_iter(entries).iter().try_for_each(|file| self.path("", file))?;
            }
            _ if path.extension().is_some_and(|ending| ending == "whl") => self.hash.update(files::read(path)?),
            _ => {}
        }
        Ok(())
    }
}

/// Of a list of requirements, without its comments.
fn words(list: &str) -> impl Iterator<Item = &str> {
    list.lines()
        .flat_map(|line| line.split_whitespace().take_while(|word| !word.starts_with('#')))
        .filter(|word| *word != "\\")
}

/// What pip says if it fails.
fn pip(dir: &Path, packages: &Path, arguments: &[String]) -> Result<Option<String>> {
    if arguments.is_empty() {
        return Ok(None);
    }
    let mut pip = pip_install(packages);
    pip.current_dir(dir).args(["--python-version", SANDBOX_VERSION]);
    pip.args(PLATFORMS.map(|platform| format!("--platform={platform}"))).args(arguments);
    let output = pip.stdin(Stdio::null()).output().map_err(Error::io("run", Path::new("python3")))?;
    Ok((!output.status.success()).then(|| String::from_utf8_lossy(&output.stderr).trim_end().to_owned()))
}

/// The name that a requirement starts with.
fn package(requirement: &str) -> String {
    let name = requirement.trim_start().split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c)).next();
    normalized(name.unwrap_or_default())
}

/// In the one spelling that PyPI has for a name.
pub fn normalized(name: &str) -> String {
    name.to_lowercase().replace(['_', '.'], "-")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(written: &[(&str, &str)]) -> Requirements {
        read_in(tempfile::tempdir().unwrap().path(), written)
    }

    fn read_in(dir: &Path, written: &[(&str, &str)]) -> Requirements {
        for (name, text) in written {
            files::replace(&dir.join(name), text.replace("HERE", &dir.to_string_lossy()).as_bytes()).unwrap();
        }
        Requirements::read(dir, &super::super::pyproject(dir).unwrap()).unwrap()
    }

    #[test]
    fn comments_alone_need_no_pip() {
        assert!(read(&[(LIST, "\u{feff}# None yet.\r\n\r\n")]).arguments.is_empty());
    }

    #[test]
    fn both_files_count() {
        let both = read(&[(LIST, "a==1"), ("pyproject.toml", "\u{feff}[project]\r\ndependencies = ['b>=2']")]);
        assert_eq!(both.arguments, ["--requirement", LIST, "--", "b>=2"]);
    }

    #[test]
    fn a_change_in_any_file_that_pip_reads_installs_again() {
        let wheel = "wheels/a-1+b-py3-none-any.whl";
        for (file, text, changed) in [
            (LIST, "-r base.txt", "base.txt"),
            (LIST, "-rlists/all.txt", "lists/inner.txt"),
            (LIST, "--requirement=lists/all.txt # and what that includes", "lists/pins.txt"),
            (LIST, "-r lists/all.txt", wheel),
            (LIST, "./wheels/a-1+b-py3-none-any.whl[extra]; python_version > '3'", wheel),
            (LIST, "--no-index --find-links wheels\na", wheel),
            ("pyproject.toml", "project.dependencies = ['a @ file://HERE/wheels/a-1%2Bb-py3-none-any.whl']", wheel),
        ] {
            let dir = tempfile::tempdir().unwrap();
            let all = format!("-r inner.txt\n-c pins.txt\n-r all.txt\n{wheel}");
            let stamp =
                |content| read_in(dir.path(), &[(file, text), ("lists/all.txt", &all), (changed, content)]).stamp;
            assert_eq!(stamp("a==1"), stamp("a==1"), "{text}");
            assert_ne!(stamp("a==1"), stamp("a==2"), "{text}");
        }
    }
}
