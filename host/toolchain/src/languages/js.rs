//! JavaScript and TypeScript: the SDK's builder bundles the source, and puts the bundle into StarlingMonkey.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{Sdk, Toolchain, embedded_sdk};
use crate::{Error, Project, Result, defaults, embedded, files, sections, tool};

const HOW_TO_GET: &str = "install Node.js 22.12 or later, which brings npm (https://nodejs.org)";
const ENTRIES: [&str; 6] = ["src/index.ts", "src/index.js", "src/index.mjs", "index.ts", "index.js", "index.mjs"];
const BUILDER: &str = "guest-sdk/js/builder";

pub struct Js;

impl Toolchain for Js {
    fn name(&self) -> &'static str {
        "js"
    }

    fn manifests(&self) -> &'static [&'static str] {
        &["package.json"]
    }

    fn sdk(&self) -> Result<Sdk> {
        Ok(embedded_sdk(self.name()).into_iter().filter(|(path, _)| !path.starts_with("builder/")).collect())
    }

    fn compile(&self, project: &Project) -> Result<Vec<u8>> {
        let package = read_json(&project.dir.join("package.json"))?;
        let entry = entry(&project.dir, &package)?;
        check_node()?;
        let tools = install_tools()?;
        install_packages(&project.dir, &package)?;

        let builder = install_builder(&tools)?;
        tool::run(Command::new("node").current_dir(&project.dir).arg(builder.join("main.js")).arg(entry), HOW_TO_GET)?;
        let bundle = files::read(&project.build_dir().join("bundle.js"))?;
        let declared = toml::to_string(&read_json(&project.build_dir().join("defaults.json"))?)
            .map_err(|error| Error::Failed(format!("the defaults in {entry} do not fit in a job file: {error}")))?;

        let versions = [&tools, &builder].map(|dir| dir.file_name().unwrap_or_default().as_encoded_bytes()).concat();
        let mut wasm = project.reuse(&[&bundle, &versions], || componentize(project, &builder))?;
        for (path, file) in read_json(&project.build_dir().join("files.json"))?.as_object().into_iter().flatten() {
            sections::add_file(&mut wasm, path, &files::read(Path::new(file.as_str().unwrap_or_default()))?);
        }
        defaults::declare(&mut wasm, &declared);
        Ok(wasm)
    }
}

fn read_json(path: &Path) -> Result<Value> {
    serde_json::from_str(&files::read_text(path)?)
        .map_err(|error| Error::Usage(format!("{} is not valid JSON: {error}", path.display())))
}

/// `npm init` names an `index.js` that it does not write, so `main` counts only if it is there.
fn entry<'a>(dir: &Path, package: &'a Value) -> Result<&'a str> {
    package["main"].as_str().into_iter().chain(ENTRIES).find(|file| dir.join(file).is_file()).ok_or_else(|| {
        let dir = dir.display();
        Error::Usage(format!("{dir} has no src/index.js or src/index.ts; write one, or set \"main\" in package.json"))
    })
}

fn check_node() -> Result {
    let version = tool::capture(Command::new("node").arg("--version"), HOW_TO_GET)?;
    let mut numbers = version.trim_start_matches('v').split('.').map_while(|number| number.parse::<u32>().ok());
    // The versions that rolldown runs on.
    if !matches!((numbers.next(), numbers.next()), (Some(20), Some(19..)) | (Some(22), Some(12..)) | (Some(23..), _)) {
        return Err(Error::Usage(format!("node {} cannot run the bundler; {HOW_TO_GET}", version.trim())));
    }
    Ok(())
}

fn install_tools() -> Result<PathBuf> {
    let pins: Vec<_> = embedded::under(BUILDER).filter(|(path, _)| path.starts_with("package")).collect();
    tool::installed(&format!("js-{}", short_hash(&pins)), "jco and rolldown, about 350 MB,", |dir| {
        pins.iter().try_for_each(|(path, bytes)| files::replace(&dir.join(path), bytes).map(drop))?;
        npm(dir, &["ci", "--ignore-scripts", "--include=optional"])
    })
}

/// Below the tools, so that it finds them, and apart from the builders of other releases.
fn install_builder(tools: &Path) -> Result<PathBuf> {
    let scripts: Vec<_> = embedded::under(BUILDER).filter(|(path, _)| path.ends_with(".js")).collect();
    let dir = tools.join(format!("builder-{}", short_hash(&scripts)));
    scripts.iter().try_for_each(|(path, bytes)| files::replace(&dir.join(path), bytes).map(drop))?;
    Ok(dir)
}

fn short_hash(files: &[(&str, &[u8])]) -> String {
    format!("{:.12x}", files.iter().fold(Sha256::new(), |hash, (_, bytes)| hash.chain_update(bytes)).finalize())
}

/// For a fresh checkout, or a lock file that has changed. Packages that are there are the user's to keep.
fn install_packages(dir: &Path, package: &Value) -> Result {
    let mut wanted = package["dependencies"].as_object().into_iter().flatten().map(|(name, _)| name);
    let missing = wanted.find(|name| !dir.ancestors().any(|above| above.join("node_modules").join(name).exists()));
    let modified = |file| dir.join(file).metadata().and_then(|file| file.modified()).ok();
    let (locked, installed) = (modified("package-lock.json"), modified("node_modules/.package-lock.json"));
    if missing.is_none() && (installed.is_none() || locked <= installed) {
        return Ok(());
    }
    for (lock, manager) in [("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn"), ("bun.lock", "bun")] {
        if let Some(name) = missing.filter(|_| dir.join(lock).exists()) {
            return Err(Error::Usage(format!("{name} is not installed; run `{manager} install` in {}", dir.display())));
        }
    }
    tool::say(format_args!("installing the packages of {}", dir.join("package.json").display()));
    // What a package's install script builds is native code, which cannot run in the sandbox anyway.
    npm(dir, &["install", "--ignore-scripts", if locked.is_some() { "--no-save" } else { "--save" }])
}

fn npm(dir: &Path, args: &[&str]) -> Result {
    let quietly = ["--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error"];
    tool::run(Command::new("npm").current_dir(dir).args(args).args(quietly), HOW_TO_GET)
}

fn componentize(project: &Project, builder: &Path) -> Result<Vec<u8>> {
    let build = project.build_dir();
    files::mirror(&build.join("wit/deps/handler"), embedded::under("wit"))?;
    files::replace(&build.join("wit/world.wit"), &files::read(&project.sdk_dir().join("wit/world.wit"))?)?;

    tool::say(format_args!("making {} a component, with ComponentizeJS", project.name));
    tool::capture(Command::new("node").current_dir(&build).arg(builder.join("componentize.js")), HOW_TO_GET)?;
    files::read(&build.join("handler.wasm"))
}
