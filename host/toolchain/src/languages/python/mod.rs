//! Python: a snapshot of CPython with the project's libraries imported, and the project as bundled files.
//!
//! The SDK's `_component` finds the project and its packages in a staging directory, and leaves its results there.
//!
//! | module | job |
//! |---|---|
//! | `source` | which of the project's files go into the handler |
//! | `named` | which files its code names |
//! | `packages` | installs its dependencies |
//! | `snapshot` | makes a snapshot for the project's imports, and runs the SDK's checks in it |

mod named;
mod packages;
mod snapshot;
mod source;

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use toml::Table;

use self::packages::Requirements;
use self::source::Source;
use super::Toolchain;
use crate::{Error, Project, Result, defaults, files, sections, tool};

const COMPONENTIZE: &str = "componentize-py==0.25.1";
/// The Python that this release of componentize-py holds.
const SANDBOX_VERSION: &str = "3.14";
const HOW_TO_GET: &str = "install Python 3.9 or later with pip (on Debian: apt-get install python3-pip)";

pub struct Python;

impl Toolchain for Python {
    fn name(&self) -> &'static str {
        "python"
    }

    fn manifests(&self) -> &'static [&'static str] {
        &["handler.py"]
    }

    fn compile(&self, project: &Project) -> Result<Vec<u8>> {
        let pyproject = pyproject(&project.dir)?;
        let source = Source::read(&project.dir, &pyproject)?;
        let requirements = Requirements::read(&project.dir, &pyproject)?;
        let mut inputs = vec![COMPONENTIZE.as_bytes(), &requirements.stamp];
        inputs.extend(source.files.iter().flat_map(|(path, bytes)| [path.as_bytes(), bytes]));
        project.reuse(&inputs, || make(project, &source, &requirements))
    }
}

fn make(project: &Project, source: &Source, requirements: &Requirements) -> Result<Vec<u8>> {
    let stage = project.build_dir().join("python");
    empty(&stage.join("project"))?;
    for (path, bytes) in &source.files {
        // Of a data file, the SDK needs only the name.
        let (copy, content) = (stage.join("project").join(path), if path.ends_with(".py") { &bytes[..] } else { &[] });
        let written = fs::create_dir_all(copy.parent().unwrap_or(&stage)).and_then(|()| fs::write(&copy, content));
        written.map_err(Error::io("write", &copy))?;
    }
    source.notes.iter().for_each(tool::say);
    let (mut wasm, report) = snapshot::check(project, requirements, &stage)?;
    lines(&report["warnings"]).for_each(|warning| tool::say(format_args!("warning: {warning}")));

    // These are the paths of the SDK's `_component/paths.py`.
    sections::add_file(&mut wasm, "/0/code", &files::read(&stage.join("code"))?);
    for (path, bytes) in &source.files {
        sections::add_file(&mut wasm, &format!("/app/{path}"), bytes);
    }
    let declared = toml::to_string(&report["defaults"])
        .map_err(|error| Error::Failed(format!("the defaults in handler.py do not fit in a job file: {error}")))?;
    defaults::declare(&mut wasm, &declared);
    Ok(wasm)
}

fn lines(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

fn pyproject(dir: &Path) -> Result<Table> {
    let path = dir.join("pyproject.toml");
    if !path.exists() {
        return Ok(Table::new());
    }
    let parsed = String::from_utf8_lossy(&files::read(&path)?).parse();
    parsed.map_err(|error| Error::Usage(format!("{} is not valid: {error}", path.display())))
}

/// The strings under a dotted key of `pyproject.toml`.
fn strings(pyproject: &Table, key: &str) -> Result<Option<Vec<String>>> {
    let mut parts = key.split('.');
    let first = parts.next().and_then(|part| pyproject.get(part));
    let list = parts.fold(first, |table, part| table?.get(part)).map(|list| list.clone().try_into());
    list.transpose().map_err(|_| Error::Usage(format!("{key} in pyproject.toml must be a list of strings")))
}

fn check_python() -> Result {
    let probe = "import importlib.util as u, sys; print(sys.version_info >= (3, 9), bool(u.find_spec('pip')))";
    match tool::capture(python().current_dir("/").args(["-c", probe]), HOW_TO_GET)?.trim() {
        "True True" => Ok(()),
        "True False" => Err(Error::Usage(format!("python3 has no pip; run `python3 -m ensurepip`, or {HOW_TO_GET}"))),
        _ => Err(Error::Usage(format!("python3 is too old; {HOW_TO_GET}"))),
    }
}

fn python() -> Command {
    let mut python = Command::new("python3");
    // The safe path keeps Python from importing a project's own `random.py` or `pip.py` from the working directory.
    python.env("PYTHONSAFEPATH", "1");
    python
}

/// Only wheels, so that no package's build script runs.
fn pip_install(into: &Path) -> Command {
    let mut pip = python();
    pip.args(["-m", "pip", "install", "--quiet", "--no-input", "--no-user", "--no-compile", "--only-binary=:all:"]);
    pip.args(["--disable-pip-version-check", "--no-warn-conflicts", "--target"]).arg(into);
    pip.env("PIP_REQUIRE_VIRTUALENV", "false").env("PIP_ROOT_USER_ACTION", "ignore");
    pip
}

fn empty(dir: &Path) -> Result {
    let _ = fs::remove_dir_all(dir);
    fs::create_dir_all(dir).map_err(Error::io("create", dir))
}
