//! A language is a module here, a line in `LANGUAGES`, `templates/NAME/` and `guest-sdk/NAME/`.

mod go;
mod js;
mod python;
mod rust;

use std::borrow::Cow;
use std::path::Path;
use std::str::FromStr;

use crate::{Error, Project, Result, embedded};

const LANGUAGES: &[Language] = &[
    Language { name: "rust", also: "rs", toolchain: &rust::Rust },
    Language { name: "go", also: "golang", toolchain: &go::Go },
    Language { name: "js", also: "javascript", toolchain: &js::Js },
    Language { name: "ts", also: "typescript", toolchain: &js::Js },
    Language { name: "python", also: "py", toolchain: &python::Python },
];

/// Paths and contents.
pub(crate) type Sdk = Vec<(&'static str, Cow<'static, [u8]>)>;

pub(crate) trait Toolchain: Sync {
    /// As in `guest-sdk/`.
    fn name(&self) -> &'static str;

    /// A directory that holds one of these files is a project in this language.
    fn manifests(&self) -> &'static [&'static str];

    /// What belongs in [`Project::sdk_dir`].
    fn sdk(&self) -> Result<Sdk> {
        Ok(embedded_sdk(self.name()))
    }

    /// Returns the handler. The WIT package and the SDK are in place.
    fn compile(&self, project: &Project) -> Result<Vec<u8>>;
}

fn embedded_sdk(name: &str) -> Sdk {
    embedded::under(&format!("guest-sdk/{name}")).map(|(path, bytes)| (path, bytes.into())).collect()
}

/// What `new` can start. Several may share a toolchain.
#[derive(Clone, Copy)]
pub struct Language {
    /// As in `templates/`.
    pub name: &'static str,
    also: &'static str,
    pub(crate) toolchain: &'static dyn Toolchain,
}

impl Language {
    pub fn names() -> Vec<&'static str> {
        LANGUAGES.iter().map(|language| language.name).collect()
    }
}

impl FromStr for Language {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Language, String> {
        let text = text.trim().to_lowercase();
        let found = LANGUAGES.iter().find(|language| text == language.name || text == language.also);
        found.copied().ok_or_else(|| format!("use one of {}", Language::names().join(", ")))
    }
}

pub(crate) fn detect(dir: &Path) -> Result<&'static dyn Toolchain> {
    let mut toolchains: Vec<_> = LANGUAGES.iter().map(|language| language.toolchain).collect();
    toolchains.dedup_by_key(|toolchain| toolchain.name());
    let manifest = |toolchain: &dyn Toolchain| toolchain.manifests().iter().find(|name| dir.join(name).is_file());
    let found: Vec<_> = toolchains.iter().filter_map(|&toolchain| Some((toolchain, manifest(toolchain)?))).collect();

    let dir = dir.display();
    match found[..] {
        [(toolchain, _)] => Ok(toolchain),
        [] => {
            let all: Vec<&str> = toolchains.iter().flat_map(|toolchain| toolchain.manifests()).copied().collect();
            let all = all.join(", ");
            Err(Error::Usage(format!(
                "{dir} has none of {all}; name a handler's directory, or start one with `wasmcron new`"
            )))
        }
        [(_, one), (_, other), ..] => {
            Err(Error::Usage(format!("{dir} has both {one} and {other}; give the handler a directory of its own")))
        }
    }
}
