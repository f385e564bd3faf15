//! Has the SDK check and compile the project, which takes the sandbox's own Python.
//!
//! componentize-py does that while it makes a snapshot, which is slow, and is new code for every host to compile.
//! So after an edit the last snapshot does it, unless the edit needs a library that is not in there.

use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use serde_json::Value;

use super::packages::Requirements;
use super::source::Source;
use super::{COMPONENTIZE, HOW_TO_GET, check_python, empty, lines, pip_install, python};
use crate::{Error, Project, Result, embedded, files, sections, tool};

/// Nothing reads these in an attempt.
const LEFT_OUT: [&str; 9] = ["a", "c", "cpp", "h", "o", "pxd", "pyi", "pyx", "so"];
const JOB: &str = "[allow]\ndirs = [\"./python::/1\"]\n[limits]\nmemory = \"2GiB\"\n";

/// A snapshot that the project can run on, with the libraries' files, and the SDK's report.
pub fn check(
    project: &Project,
    source: &Source,
    requirements: &Requirements,
    stage: &Path,
) -> Result<(Vec<u8>, Value)> {
    let (build, report) = (project.build_dir(), stage.join("report.json"));
    let (snapshot, made_from) = (build.join("snapshot.wasm"), build.join("snapshot.inputs"));
    // A snapshot's free memory holds remains of the source that it read. A secret that is taken out must not live on.
    let inputs = [vec![COMPONENTIZE.as_bytes(), &requirements.stamp], source.private_lines()].concat();
    let inputs = project.fingerprint(&inputs)?;
    let _ = fs::remove_file(&report);

    if fs::read(&made_from).is_ok_and(|last| last == inputs) && run_last(&build) {
        return Ok((files::read(&snapshot)?, verdict(&report, &[])?));
    }
    let _ = fs::remove_file(&made_from);
    check_python()?;
    let tools = tool::installed(&COMPONENTIZE.replace("==", "-"), "componentize-py, about 50 MB,", |dir| {
        tool::run(pip_install(dir).arg(COMPONENTIZE), HOW_TO_GET)
    })?;
    let unavailable = requirements.install(&project.dir, stage)?;
    let made = componentize(project, &tools, stage);
    let report = verdict(&report, &unavailable)?;
    made?;

    // These are the paths of the SDK's `_component/paths.py`.
    let mut wasm = files::read(&snapshot)?;
    add_tree(&mut wasm, "/python", &stage.join("python"))?;
    add_tree(&mut wasm, "/0/wasmcron", &project.sdk_dir().join("wasmcron"))?;
    add_tree(&mut wasm, "/1/packages", &stage.join("packages"))?;
    files::replace(&snapshot, &wasm)?;
    files::replace(&made_from, &inputs)?;
    Ok((wasm, report))
}

fn add_tree(wasm: &mut Vec<u8>, at: &str, dir: &Path) -> Result {
    let entries = fs::read_dir(dir).and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
    let mut entries = entries.map_err(Error::io("read", dir))?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
        // Wheels keep the libraries that their native code links to in `NAME.libs`.
        if path.is_dir() && !name.ends_with(".libs") {
            add_tree(wasm, &format!("{at}/{name}"), &path)?;
        } else if path.is_file() && !name.rsplit_once('.').is_some_and(|(_, ending)| LEFT_OUT.contains(&ending)) {
            sections::add_deflated_file(wasm, &format!("{at}/{name}"), &files::read(&path)?);
        }
    }
    Ok(())
}

/// Whatever keeps this from succeeding, a new snapshot mends it or says what it is.
fn run_last(build: &Path) -> bool {
    let (Ok(wasmcron), Ok(_)) = (env::current_exe(), files::replace(&build.join("snapshot.toml"), JOB.as_bytes()))
    else {
        return false;
    };
    let mut command = Command::new(wasmcron);
    command.current_dir(build).args(["try", "snapshot.wasm"]).stdin(Stdio::null());
    command.output().is_ok_and(|output| output.status.success())
}

fn componentize(project: &Project, tools: &Path, stage: &Path) -> Result {
    let build = project.build_dir();
    files::mirror(&build.join("wit/deps/handler"), embedded::under("wit"))?;
    files::replace(&build.join("wit/world.wit"), &files::read(&project.sdk_dir().join("wit/world.wit"))?)?;
    empty(&stage.join("temporary"))?;
    empty(&stage.join("python"))?;
    // Without a virtual environment, componentize-py would add this machine's packages.
    empty(&build.join("no-packages/lib/site-packages"))?;

    tool::say(format_args!("making {} a component, with componentize-py", project.name));
    let mut command = python();
    command.current_dir(&build).env("PYTHONPATH", tools).env("VIRTUAL_ENV", build.join("no-packages"));
    command.env("RUST_BACKTRACE", "0").args(["-c", "import componentize_py; componentize_py.script()"]);
    command.args(["--wit-path", "wit", "--world", "python", "componentize", "wasmcron._component.main"]);
    command.args(["--python-path", "../sdk/python", "--python-path", "python", "--output", "snapshot.wasm"]);
    let output = command.stdin(Stdio::null()).output().map_err(Error::io("run", Path::new("python3")))?;
    if output.status.success() {
        return Ok(());
    }
    let said = String::from_utf8_lossy(&output.stderr);
    Err(Error::Failed(format!("componentize-py failed ({}):\n{}", output.status, said.trim_end())))
}

/// The report, unless it or pip has found faults. `unavailable` are the packages that pip had to leave out.
fn verdict(report: &Path, unavailable: &[String]) -> Result<Value> {
    let report: Value = serde_json::from_slice(&fs::read(report).unwrap_or_default()).unwrap_or_default();
    let is_told = |error: &&str| {
        let error = super::packages::normalized(error);
        unavailable.iter().any(|name| error.contains(&format!("there is no module {name};")))
    };
    let no_wheel = unavailable.iter().map(|name| {
        format!(
            "pip finds no wheel of {name} for Python {}; check its name and version, use a pure-Python package, \
             or run this job as a `command`",
            super::SANDBOX_VERSION
        )
    });
    let errors = lines(&report["errors"]).filter(|error| !is_told(error)).map(str::to_owned);
    match &no_wheel.chain(errors).collect::<Vec<_>>()[..] {
        [] => Ok(report),
        [error] => Err(Error::Failed(error.clone())),
        errors => Err(Error::Failed(format!("{} things are wrong:\n  {}", errors.len(), errors.join("\n  ")))),
    }
}
