//! A project's dependencies, from `requirements.txt` and `pyproject.toml`.

use std::fs;
use std::path::Path;

use toml::Table;

use super::{HOW_TO_GET, SANDBOX_VERSION, empty, pip_install};
use crate::{Error, Result, files, tool};

const LIST: &str = "requirements.txt";
/// Many packages with native code, such as PyYAML, fall back on pure Python, but publish no wheel without that code.
/// So these wheels will do, on every machine, and the SDK leaves their native code out.
const PLATFORMS: [&str; 3] = ["manylinux2014_x86_64", "manylinux_2_17_x86_64", "manylinux_2_28_x86_64"];

pub struct Requirements {
    arguments: Vec<String>,
    /// Changes when they must be installed again.
    pub stamp: Vec<u8>,
}

impl Requirements {
    pub fn read(dir: &Path) -> Result<Requirements> {
        let declared = declared(&dir.join("pyproject.toml"))?;
        let mut stamp = format!("{SANDBOX_VERSION} {declared:?}").into_bytes();
        let mut arguments = Vec::new();

        let list = if dir.join(LIST).exists() { files::read(&dir.join(LIST))? } else { Vec::new() };
        let text = String::from_utf8_lossy(&list);
        let lines = text.trim_start_matches('\u{feff}').lines().filter(|line| !line.trim_start().starts_with('#'));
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
        if !declared.is_empty() {
            arguments.push("--".to_owned());
            arguments.extend(declared);
        }
        Ok(Requirements { arguments, stamp })
    }

    /// Into `packages` below the stage, unless they are there.
    pub fn install(&self, dir: &Path, stage: &Path) -> Result {
        let (packages, done) = (stage.join("packages"), stage.join("installed"));
        if fs::read(&done).is_ok_and(|stamp| stamp == self.stamp) {
            return Ok(());
        }
        let _ = fs::remove_file(&done);
        empty(&packages)?;
        if !self.arguments.is_empty() {
            tool::say(format_args!("installing the packages of {}", dir.display()));
            let mut pip = pip_install(&packages);
            pip.current_dir(dir).args(["--python-version", SANDBOX_VERSION]);
            pip.args(PLATFORMS.map(|platform| format!("--platform={platform}"))).args(&self.arguments);
            tool::run(&mut pip, HOW_TO_GET).map_err(|_| {
                Error::Failed(format!(
                    "pip failed; see its messages above. Each package needs a wheel for Python {SANDBOX_VERSION}"
                ))
            })?;
        }
        files::replace(&done, &self.stamp).map(drop)
    }
}

fn declared(pyproject: &Path) -> Result<Vec<String>> {
    if !pyproject.exists() {
        return Ok(Vec::new());
    }
    let invalid = |error: toml::de::Error| Error::Usage(format!("{} is not valid: {error}", pyproject.display()));
    let table: Table = String::from_utf8_lossy(&files::read(pyproject)?).parse().map_err(invalid)?;
    let list = table.get("project").and_then(|project| project.get("dependencies"));
    list.map_or(Ok(Vec::new()), |list| list.clone().try_into().map_err(invalid))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(written: &[(&str, &str)]) -> Requirements {
        let dir = tempfile::tempdir().unwrap();
        for (name, text) in written {
            fs::write(dir.path().join(name), text).unwrap();
        }
        Requirements::read(dir.path()).unwrap()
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
