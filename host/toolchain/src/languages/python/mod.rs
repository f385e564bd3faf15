//! Python: componentize-py starts CPython, lets the SDK load the project into it, and saves its memory as a component.
//!
//! The SDK's `_component/build.py` finds the project and its packages in a staging directory, and leaves a report there.

mod packages;
mod source;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

use self::packages::Requirements;
use super::Toolchain;
use crate::{Error, Project, Result, defaults, embedded, files, tool};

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
        let source = source::read(&project.dir)?;
        let requirements = Requirements::read(&project.dir)?;
        let mut inputs = vec![COMPONENTIZE.as_bytes(), &requirements.stamp];
        inputs.extend(source.iter().flat_map(|(path, bytes)| [path.as_bytes(), bytes]));

        project.reuse(&inputs, || {
            check_python()?;
            let tools = install_tools()?;
            let stage = project.build_dir().join("python");
            requirements.install(&project.dir, &stage)?;
            empty(&stage.join("temporary"))?;
            empty(&stage.join("project"))?;
            for (path, bytes) in &source {
                files::replace(&stage.join("project").join(path), bytes)?;
            }
            componentize(project, &tools, &stage)
        })
    }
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
    // Otherwise a project's own `random.py` or `pip.py` would be imported from the working directory.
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

fn install_tools() -> Result<PathBuf> {
    tool::installed(&COMPONENTIZE.replace("==", "-"), "componentize-py, about 50 MB,", |dir| {
        tool::run(pip_install(dir).arg(COMPONENTIZE), HOW_TO_GET)
    })
}

fn empty(dir: &Path) -> Result {
    let _ = fs::remove_dir_all(dir);
    fs::create_dir_all(dir).map_err(Error::io("create", dir))
}

fn componentize(project: &Project, tools: &Path, stage: &Path) -> Result<Vec<u8>> {
    let (build, report) = (project.build_dir(), stage.join("report.json"));
    let _ = fs::remove_file(&report);
    files::mirror(&build.join("wit/deps/handler"), embedded::under("wit"))?;
    files::replace(&build.join("wit/world.wit"), &files::read(&project.sdk_dir().join("wit/world.wit"))?)?;
    // Without a virtual environment, componentize-py would add this machine's packages.
    empty(&build.join("no-packages/lib/site-packages"))?;

    tool::say(format_args!("making {} a component, with componentize-py", project.name));
    let mut command = python();
    command.current_dir(&build).env("PYTHONPATH", tools).env("VIRTUAL_ENV", build.join("no-packages"));
    command.env("RUST_BACKTRACE", "0").args(["-c", "import componentize_py; componentize_py.script()"]);
    command.args(["--wit-path", "wit", "--world", "python", "componentize", "wasmcron._component.main"]);
    command.args(["--python-path", "../sdk/python", "--python-path", "python", "--output", "handler.wasm"]);
    let output = command.stdin(Stdio::null()).output().map_err(Error::io("run", Path::new("python3")))?;

    let report: Value = serde_json::from_slice(&fs::read(&report).unwrap_or_default()).unwrap_or_default();
    if let Some(error) = report["error"].as_str() {
        return Err(Error::Failed(error.to_owned()));
    }
    if !output.status.success() {
        tool::say(String::from_utf8_lossy(&output.stderr).trim_end());
        return Err(Error::Failed(format!("componentize-py failed ({}); see its messages above", output.status)));
    }
    for warning in report["warnings"].as_array().into_iter().flatten().filter_map(Value::as_str) {
        tool::say(format_args!("warning: {warning}"));
    }
    let declared = toml::to_string(&report["defaults"])
        .map_err(|error| Error::Failed(format!("the defaults in handler.py do not fit in a job file: {error}")))?;
    let mut wasm = files::read(&build.join("handler.wasm"))?;
    defaults::declare(&mut wasm, &declared);
    Ok(wasm)
}
