//! Copies the job file beside a handler's source into a jobs directory, and never over an edit that was made there.
//!
//! A hidden file beside the copy, `.NAME.toml.built`, holds the hash of what was last copied. That tells which of the
//! two files has changed since.

use std::fs;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::{Error, Result, files};

pub struct JobFile {
    pub copy: PathBuf,
    /// The copy was edited and the source was not, so the copy stays as it is.
    pub is_edited: bool,
    source: PathBuf,
    text: Vec<u8>,
}

impl JobFile {
    /// Writes nothing. It fails if the copy can neither stay nor be replaced without losing an edit.
    pub fn compare(source: PathBuf, copy: PathBuf) -> Result<JobFile> {
        let text = files::read(&source)?;
        let built = fs::read_to_string(marker(&copy)).unwrap_or_default();
        let is_edited = copy.exists() && {
            let found = files::read(&copy)?;
            found != text && hash(&found) != built
        };
        if is_edited && hash(&text) != built {
            let (source, copy) = (source.display(), copy.display());
            return Err(Error::Usage(format!(
                "{copy} differs from {source}, and is not what a build last wrote there; \
                 move its changes into {source}, then delete it and build again"
            )));
        }
        Ok(JobFile { copy, is_edited, source, text })
    }

    /// Returns whether the copy changed.
    pub fn write(&self) -> Result<bool> {
        if self.is_edited || fs::canonicalize(&self.copy).ok() == fs::canonicalize(&self.source).ok() {
            return Ok(false);
        }
        let changed = files::replace_like(&self.copy, &self.text, &self.source)?;
        files::replace_like(&marker(&self.copy), hash(&self.text).as_bytes(), &self.copy)?;
        Ok(changed)
    }
}

fn marker(copy: &Path) -> PathBuf {
    copy.with_file_name(format!(".{}.built", copy.file_name().unwrap_or_default().display()))
}

fn hash(text: &[u8]) -> String {
    format!("{:x}\n", Sha256::digest(text))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    /// Writes the texts that are given, builds, and returns the copy's text and the build's error.
    fn build(dir: &Path, source: Option<&str>, copy: Option<&str>) -> (String, Option<String>) {
        let paths = [dir.join("a.toml"), dir.join("jobs/a.toml")];
        for (path, text) in paths.iter().zip([source, copy]) {
            text.map(|text| files::replace(path, text.as_bytes()).unwrap());
        }
        let built = JobFile::compare(paths[0].clone(), paths[1].clone()).and_then(|file| file.write());
        (fs::read_to_string(&paths[1]).unwrap(), built.err().map(|error| error.to_string()))
    }

    #[test]
    fn the_copy_follows_the_source_until_it_is_edited() {
        let dir = tempfile::tempdir().unwrap();
        let build = |source, copy| build(dir.path(), source, copy);
        assert_eq!(build(Some("first"), None), ("first".into(), None));
        assert_eq!(build(Some("second"), None), ("second".into(), None));
        assert_eq!(build(None, Some("edited")), ("edited".into(), None));
        assert_eq!(build(None, None), ("edited".into(), None));

        let (copy, error) = build(Some("third"), None);
        assert!(copy == "edited" && error.unwrap().contains("jobs/a.toml differs from"));
        assert_eq!(build(Some("edited"), None), ("edited".into(), None));
        assert_eq!(build(Some("fourth"), None), ("fourth".into(), None));
    }

    #[test]
    fn a_file_that_no_build_wrote_is_not_replaced() {
        let dir = tempfile::tempdir().unwrap();
        let (copy, error) = build(dir.path(), Some("source"), Some("by hand"));
        assert!(copy == "by hand" && error.is_some());
    }

    #[test]
    fn a_copy_allows_no_more_than_its_source_or_the_umask() {
        for mode in [0o600, 0o777] {
            let dir = tempfile::tempdir().unwrap();
            let mode_of = |name| fs::metadata(dir.path().join(name)).unwrap().permissions().mode() & 0o777;
            fs::write(dir.path().join("a.toml"), "env.PASSWORD = 'x'").unwrap();
            let by_umask = mode_of("a.toml");
            fs::set_permissions(dir.path().join("a.toml"), fs::Permissions::from_mode(mode)).unwrap();
            build(dir.path(), None, None);
            assert_eq!(mode_of("jobs/a.toml"), mode & by_umask);
        }
    }
}
