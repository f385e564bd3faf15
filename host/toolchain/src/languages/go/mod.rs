//! Go: the standard toolchain writes a WASI preview 1 library, which `component` wraps.

mod component;
mod directives;
mod overlay;

use std::process::Command;

use serde_json::Value;

use super::Toolchain;
use crate::{Error, Project, Result, defaults, files, tool};

const HOW_TO_GET: &str = "install Go 1.26 or later (https://go.dev/dl)";
const OLDEST: [u32; 2] = [1, 26];
const ADD_SDK: &str = "go mod edit -require=wasmcron@v0.0.0 -replace=wasmcron=./.wasmcron/sdk/go";
/// The same source gives the same file, and so the same revision, in any directory and at any commit.
const REPRODUCIBLE: [&str; 2] = ["-trimpath", "-buildvcs=false"];
/// The SDK calls into the runtime, as for `sbrk`, and the overlay calls into the SDK.
const LINKER_FLAGS: &str = "-ldflags=-checklinkname=0 -buildid=";

pub struct Go;

impl Toolchain for Go {
    fn name(&self) -> &'static str {
        "go"
    }

    fn manifests(&self) -> &'static [&'static str] {
        &["go.mod"]
    }

    fn compile(&self, project: &Project) -> Result<Vec<u8>> {
        check_version(project)?;
        let package = Package::list(project)?;
        let declared = directives::read(&project.dir, &package.files)?;

        let (mut build, module) = (overlay::build(project, &package)?, project.build_dir().join("module.wasm"));
        tool::run(build.args(["-buildmode=c-shared", LINKER_FLAGS, "-o"]).arg(&module), HOW_TO_GET)?;

        let module = files::read(&module)?;
        let mut wasm = project.reuse(&[&module], || component::wrap(project, module.clone()))?;
        defaults::declare(&mut wasm, &declared);
        Ok(wasm)
    }
}

fn for_wasi<'a>(go: &'a mut Command, project: &Project, verb: &str) -> &'a mut Command {
    go.current_dir(&project.dir).envs([("GOOS", "wasip1"), ("GOARCH", "wasm"), ("CGO_ENABLED", "0")]);
    go.arg(verb).args(REPRODUCIBLE)
}

fn check_version(project: &Project) -> Result {
    let ask = |go: &mut Command| tool::capture(go.current_dir(&project.dir).arg("version"), HOW_TO_GET);
    let installed = ask(Command::new("go").env("GOTOOLCHAIN", "local"))?;
    // An older Go may fetch the release that go.mod asks for.
    if is_recent(&installed) || ask(&mut Command::new("go")).is_ok_and(|fetched| is_recent(&fetched)) {
        return Ok(());
    }
    Err(Error::Usage(format!("{} is too old; {HOW_TO_GET}", installed.trim())))
}

fn is_recent(version: &str) -> bool {
    let numbers = version.split(|c: char| !c.is_ascii_digit()).filter_map(|number| number.parse::<u32>().ok());
    numbers.take(2).ge(OLDEST)
}

/// The main package, at the top of the project.
struct Package {
    files: Vec<String>,
    dependencies: Vec<String>,
}

impl Package {
    /// Mistakes in the source are left for the compiler to report.
    fn list(project: &Project) -> Result<Package> {
        let mut go = Command::new("go");
        let list = for_wasi(&mut go, project, "list").args(["-e", "-json=Name,GoFiles,Deps,Error"]);
        let listed = tool::capture(list, HOW_TO_GET)?;
        let listed: Value = serde_json::from_str(&listed).unwrap_or_default();
        let names = |key: &str| serde_json::from_value(listed[key].clone()).unwrap_or_default();
        let package = Package { files: names("GoFiles"), dependencies: names("Deps") };

        let dir = project.dir.display();
        let problem = if !listed["Error"].is_null() {
            return Ok(package);
        } else if listed["Name"] != "main" {
            format!("{dir} holds no main package; put `package main` and `func main` beside go.mod")
        } else if !package.uses("wasmcron") {
            format!("{dir} does not use the SDK; import \"wasmcron\", and call wasmcron.Run in main")
        } else if !package.uses("wasmcron/internal/host") {
            format!("{dir}/go.mod does not name the SDK; in that directory, run `{ADD_SDK}`")
        } else if !package.uses("wasmcron/internal/sockets") {
            format!("{dir}/vendor holds an older SDK; in that directory, run `go mod vendor`")
        } else {
            return Ok(package);
        };
        Err(Error::Usage(problem))
    }

    fn uses(&self, path: &str) -> bool {
        self.dependencies.iter().any(|dependency| dependency == path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_compared_as_numbers() {
        let says = |version| is_recent(&format!("go version {version} linux/amd64\n"));
        assert!(["go1.26", "go1.26.3", "go1.27rc1", "devel go1.100-3f1c", "go2.0"].into_iter().all(says));
        assert!(!["go1.25.11", "go1.9", "go1.19.8"].into_iter().any(says));
    }
}
