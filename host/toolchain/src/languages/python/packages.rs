//! A project's dependencies, from `requirements.txt` and `pyproject.toml`.

use std::fs;
use std::path::Path;
use std::process::Stdio;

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
        let mut stamp = format!("{SANDBOX_VERSION} {declared:?}").into_bytes();
        let mut arguments = Vec::new();

        let text = if dir.join(LIST).exists() { files::read_text(&dir.join(LIST))? } else { String::new() };
        let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
        let words: Vec<&str> = lines.flat_map(str::split_whitespace).collect();
        if !words.is_empty() {
            arguments.extend(["--requirement".to_owned(), LIST.to_owned()]);
        }
        for word in words {
            stamp.extend(format!(" {word}").bytes());
            // Another list, or a wheel.
            if dir.join(word).is_file() {
                stamp.extend(files::read(&dir.join(word))?);
            }
        }
        let lines = text.replace("\\\n", " ").lines().map(str::to_owned).chain(declared.clone()).collect();
        if !declared.is_empty() {
            arguments.push("--".to_owned());
            arguments.extend(declared);
        }
        Ok(Requirements { arguments, lines, stamp })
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
        let dir = tempfile::tempdir().unwrap();
        for (name, text) in written {
            fs::write(dir.path().join(name), text).unwrap();
        }
        Requirements::read(dir.path(), &super::super::pyproject(dir.path()).unwrap()).unwrap()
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
    fn a_change_in_an_included_list_installs_again() {
        let stamp = |base| read(&[(LIST, "-r base.txt"), ("base.txt", base)]).stamp;
        assert_ne!(stamp("a==1"), stamp("a==2"));
    }
}
