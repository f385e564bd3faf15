//! Makes a snapshot of CPython from the list of a project's imports, and has it check and compile the project.
//!
//! A snapshot is slow to make, and is new code for every host to compile, so it is kept until that list changes. It is
//! made without the project's source, because its free memory would hold remains of that, passwords included.

use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use serde_json::Value;

use super::packages::Requirements;
use super::{COMPONENTIZE, HOW_TO_GET, check_python, empty, lines, pip_install, python};
use crate::{Error, Project, Result, embedded, files, sections, tool};

/// Nothing reads these in an attempt.
const LEFT_OUT: [&str; 9] = ["a", "c", "cpp", "h", "o", "pxd", "pyi", "pyx", "so"];
const JOB: &str = "[allow]\ndirs = [\"./python::/1\"]\n[limits]\nmemory = \"2GiB\"\n";
const SNAPSHOT: &str = "snapshot.wasm";
/// The sections that bundle the packages' files. A check needs none, since it sees the stage.
const PACKAGES: &str = "packages.sections";

/// A snapshot that the project can run on, with the libraries' files, and the SDK's report.
pub fn check(project: &Project, requirements: &Requirements, stage: &Path) -> Result<(Vec<u8>, Value)> {
    let build = project.build_dir();
    let made_from = build.join("snapshot.inputs");
    let inputs = project.fingerprint(&[COMPONENTIZE.as_bytes(), &requirements.stamp])?;
    let mut unavailable = Vec::new();
    let remake = |is_complete: bool| {
        let _ = fs::remove_file(&made_from);
        make(project, stage)?;
        if is_complete {
            files::replace(&made_from, &inputs)?;
        }
        Ok::<_, Error>(())
    };

    if !fs::read(&made_from).is_ok_and(|last| last == inputs) || !build.join(SNAPSHOT).exists() {
        let _ = fs::remove_file(&made_from);
        check_python()?;
        unavailable = requirements.install(&project.dir, stage)?;
        // This Python may not know the project's syntax. Then the snapshot finds what the list lacks.
        let script = project.sdk_dir().join("wasmcron/_component/imports.py");
        tool::run(python().args(["-I", "-W", "ignore"]).arg(script).arg(stage), HOW_TO_GET)?;
        remake(unavailable.is_empty())?;
    }
    let mut report = run(&build, stage)?;
    if report["outdated"] == true {
        remake(unavailable.is_empty())?;
        report = run(&build, stage)?;
    }
    verdict(&report, &unavailable)?;

    if !build.join(PACKAGES).exists() {
        let mut sections = Vec::new();
        add_tree(&mut sections, "/1/packages", &stage.join("packages"))?;
        files::replace(&build.join(PACKAGES), &sections)?;
    }
    let mut wasm = files::read(&build.join(SNAPSHOT))?;
    wasm.extend(files::read(&build.join(PACKAGES))?);
    Ok((wasm, report))
}

/// From the list of imports that the SDK has left in the stage.
fn make(project: &Project, stage: &Path) -> Result {
    let build = project.build_dir();
    let _ = fs::remove_file(build.join(PACKAGES));
    let tools = tool::installed(&COMPONENTIZE.replace("==", "-"), "componentize-py, about 50 MB,", |dir| {
        tool::run(pip_install(dir).arg(COMPONENTIZE), HOW_TO_GET)
    })?;
    componentize(project, &tools, stage)?;

    // These are the paths of the SDK's `_component/paths.py`.
    let mut wasm = files::read(&build.join(SNAPSHOT))?;
    add_tree(&mut wasm, "/python", &stage.join("python"))?;
    add_tree(&mut wasm, "/0/wasmcron", &project.sdk_dir().join("wasmcron"))?;
    files::replace(&build.join(SNAPSHOT), &wasm).map(drop)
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

/// Has the snapshot check the staged project, and returns its report.
fn run(build: &Path, stage: &Path) -> Result<Value> {
    let report = stage.join("report.json");
    let _ = fs::remove_file(&report);
    files::replace(&build.join("snapshot.toml"), JOB.as_bytes())?;
    let wasmcron = env::current_exe().map_err(Error::io("find", Path::new("wasmcron")))?;
    let output = Command::new(&wasmcron).current_dir(build).args(["try", SNAPSHOT]).stdin(Stdio::null()).output();
    let output = output.map_err(Error::io("run", &wasmcron))?;
    serde_json::from_slice(&fs::read(report).unwrap_or_default()).map_err(|_| {
        let said = [output.stdout, output.stderr].concat();
        Error::Failed(format!("Python could not check the project:\n{}", String::from_utf8_lossy(&said).trim_end()))
    })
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
    command.args(["--python-path", "../sdk/python", "--python-path", "python", "--output", SNAPSHOT]);
    let output = command.stdin(Stdio::null()).output().map_err(Error::io("run", Path::new("python3")))?;
    if output.status.success() {
        return Ok(());
    }
    let said = String::from_utf8_lossy(&output.stderr);
    Err(Error::Failed(format!("componentize-py failed ({}):\n{}", output.status, said.trim_end())))
}

/// Fails if the report or pip has found faults. `unavailable` are the packages that pip had to leave out.
fn verdict(report: &Value, unavailable: &[String]) -> Result {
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
        [] => Ok(()),
        [error] => Err(Error::Failed(error.clone())),
        errors => Err(Error::Failed(format!("{} things are wrong:\n  {}", errors.len(), errors.join("\n  ")))),
    }
}
