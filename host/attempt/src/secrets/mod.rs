//! Where a host finds secrets: a directory with a file for each, and its own environment.

mod values;

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fmt};

use encoding_rs::UTF_8;
use wasmcron_model::Size;

pub use values::{SecretValues, environment, read};

use crate::bounds::{SECRET_BYTES, SECRET_NAME_BYTES};

const PREFIX: &str = "WASMCRON_SECRET_";

/// The default has none. Clones share everything.
#[derive(Clone, Default)]
pub struct Secrets {
    dir: Option<Arc<Path>>,
    variables: Arc<HashMap<OsString, OsString>>,
}

/// One line that names the fix, and holds no part of a value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SecretError(String);

impl Secrets {
    /// The files in `dir`, then this process's `WASMCRON_SECRET_*` variables.
    pub fn new(dir: Option<PathBuf>) -> Secrets {
        Secrets::with_variables(dir, env::vars_os())
    }

    fn with_variables(dir: Option<PathBuf>, variables: impl Iterator<Item = (OsString, OsString)>) -> Secrets {
        let variables = variables.filter(|(name, _)| name.as_encoded_bytes().starts_with(PREFIX.as_bytes()));
        Secrets { dir: dir.map(Arc::from), variables: Arc::new(variables.collect()) }
    }

    /// The value as it is now; nothing is cached. This blocks on the file system.
    pub fn read(&self, name: &str) -> Result<String, SecretError> {
        Secrets::check_name(name).map_err(SecretError)?;
        let unusable = |place: &dyn fmt::Display, why| SecretError(format!("the secret {name} in {place} {why}"));

        let path = self.dir.as_ref().map(|dir| dir.join(name));
        if let Some(path) = &path {
            match read_file(path) {
                Ok(bytes) => return value(&bytes).map_err(|why| unusable(&path.display(), why)),
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => return Err(unusable(&path.display(), format!("cannot be read: {error}"))),
            }
        }
        let variable = format!("{PREFIX}{}", Secrets::variable(name));
        if let Some(text) = self.variables.get(&OsString::from(&variable)) {
            return value(text.as_encoded_bytes()).map_err(|why| unusable(&variable, why));
        }
        let file = path.map_or(format!("DIR/{name} and pass --secrets-dir DIR"), |path| path.display().to_string());
        Err(SecretError(format!("the secret {name} is missing; put it in the file {file}, or set {variable}")))
    }

    /// A name is also a file's, so it must not be able to leave the directory.
    pub fn check_name(name: &str) -> Result<(), String> {
        let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
        if (1..=SECRET_NAME_BYTES).contains(&name.len()) && name.bytes().all(allowed) && !name.starts_with(['.', '-']) {
            return Ok(());
        }
        // The text is not quoted, because a common mistake is to write the value in place of the name.
        Err(format!(
            "a secret's name is 1 to {SECRET_NAME_BYTES} letters, digits and _ - . and starts with neither . nor -, \
             as in \"api_key\"; its value belongs in --secrets-dir"
        ))
    }

    /// The environment variable in which a handler finds the secret.
    pub fn variable(name: &str) -> String {
        name.to_ascii_uppercase().replace(['-', '.'], "_")
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Secrets").field("dir", &self.dir).finish_non_exhaustive()
    }
}

fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    // Opening a pipe would wait for a writer.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(SECRET_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// A secret's text, without what editors and `echo` add.
fn value(bytes: &[u8]) -> Result<String, String> {
    if bytes.len() > SECRET_BYTES {
        return Err(format!("is larger than {}; put large data in a granted directory", Size::of(SECRET_BYTES)));
    }
    let (text, _, is_damaged) = UTF_8.decode(bytes);
    if is_damaged || text.contains('\0') {
        return Err("is not UTF-8 text; encode a binary value, as base64 for example".to_owned());
    }
    match text.trim_end_matches(['\r', '\n']) {
        "" => Err("is empty; write its value there".to_owned()),
        text => Ok(text.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secrets(dir: Option<&Path>) -> Secrets {
        let variables = [("WASMCRON_SECRET_API_KEY", "from the variable\n"), ("HOME", "/home")];
        Secrets::with_variables(dir.map(Into::into), variables.into_iter().map(|(k, v)| (k.into(), v.into())))
    }

    fn read_file_of(bytes: &[u8]) -> Result<String, String> {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("api-key"), bytes).unwrap();
        secrets(Some(dir.path())).read("api-key").map_err(|error| error.0)
    }

    #[test]
    fn a_file_comes_before_a_variable() {
        let empty = tempfile::tempdir().unwrap();
        assert_eq!(read_file_of(b"from the file").unwrap(), "from the file");
        assert_eq!(secrets(Some(empty.path())).read("api-key").unwrap(), "from the variable");
        assert_eq!(secrets(None).read("api_key").unwrap(), "from the variable");
        assert!(!format!("{:?}", secrets(None)).contains("variable"));
    }

    #[test]
    fn only_what_editors_add_is_dropped() {
        assert_eq!(read_file_of(b"\xef\xbb\xbf one\r\ntwo \r\n").unwrap(), " one\r\ntwo ");
        assert_eq!(read_file_of(b"\xff\xfea\0\r\0\n\0").unwrap(), "a");
        assert_eq!(read_file_of(&[b'x'; SECRET_BYTES]).unwrap().len(), SECRET_BYTES);
    }

    #[test]
    fn an_unusable_value_is_refused_with_the_cause() {
        let cases: [(&[u8], &str); 4] = [
            (b"\n", "is empty"),
            (b"a\x80", "is not UTF-8"),
            (b"a\0b", "is not UTF-8"),
            (&[b'x'; SECRET_BYTES + 1], "is larger than 64KiB"),
        ];
        for (bytes, cause) in cases {
            assert!(read_file_of(bytes).unwrap_err().contains(&format!("/api-key {cause}")), "{cause}");
        }
    }

    #[test]
    fn a_missing_secret_says_where_to_put_it() {
        let dir = tempfile::tempdir().unwrap();
        let places = format!("put it in the file {}/home, or set WASMCRON_SECRET_HOME", dir.path().display());
        assert!(secrets(Some(dir.path())).read("home").unwrap_err().0.ends_with(&places));
        assert!(secrets(None).read("home").unwrap_err().0.contains("--secrets-dir"));
    }

    #[test]
    fn no_name_leaves_the_directory() {
        let root = tempfile::tempdir().unwrap();
        let (dir, outside) = (root.path().join("secrets"), root.path().join("outside"));
        fs::create_dir_all(dir.join("nested")).unwrap();
        fs::write(&outside, "value").unwrap();
        for name in ["../outside", outside.to_str().unwrap(), "nested/../../outside", "..", "", "a\0"] {
            assert!(secrets(Some(&dir)).read(name).unwrap_err().0.starts_with("a secret's name is"), "{name:?}");
        }
        assert!(secrets(Some(&dir)).read("nested").unwrap_err().0.ends_with("it is not a regular file"));
    }
}
