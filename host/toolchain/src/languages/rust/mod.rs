//! Rust: cargo's target `wasm32-wasip2` writes components itself.

mod packages;

use std::path::Path;
use std::process::Command;

use serde_json::Value as Json;
use toml::{Table, Value};

use super::{Sdk, Toolchain, embedded_sdk};
use crate::{Error, Project, Result, files, tool};
use packages::Packages;

const TARGET: &str = "wasm32-wasip2";
const HOW_TO_GET: &str = "install Rust with rustup (https://rustup.rs), then run `rustup target add wasm32-wasip2`";
const WORKSPACE: &str = include_str!("../../../../../Cargo.toml");

pub struct Rust;

impl Toolchain for Rust {
    fn name(&self) -> &'static str {
        "rust"
    }

    fn manifests(&self) -> &'static [&'static str] {
        &["Cargo.toml"]
    }

    fn sdk(&self) -> Result<Sdk> {
        let mut sdk = embedded_sdk(self.name());
        for (_, text) in sdk.iter_mut().filter(|(path, _)| *path == "Cargo.toml") {
            let manifest = stand_alone(&String::from_utf8_lossy(text));
            *text =
                manifest.ok_or_else(|| Error::Failed("the SDK's Cargo.toml is damaged".into()))?.into_bytes().into();
        }
        Ok(sdk)
    }

    fn compile(&self, project: &Project) -> Result<Vec<u8>> {
        // In the project's directory, where rustup picks the project's toolchain.
        let mut rustc = Command::new("rustc");
        rustc.current_dir(&project.dir).args(["--print", "target-libdir", "--target", TARGET]);
        if !Path::new(tool::capture(&mut rustc, HOW_TO_GET)?.trim_end()).is_dir() {
            return Err(Error::Usage(format!("Rust's target {TARGET} is missing; run `rustup target add {TARGET}`")));
        }

        let mut cargo = Command::new("cargo");
        cargo.current_dir(&project.dir).args(["build", "--release", "--target", TARGET]);
        let messages = tool::capture(cargo.arg("--message-format=json-render-diagnostics"), HOW_TO_GET);
        let messages =
            messages.map_err(|error| refusal(project, |packages| packages.break_the_build()).unwrap_or(error))?;
        let manifest = project.dir.join("Cargo.toml");
        let shown = manifest.display();
        match &wasm_files(&messages, &manifest)[..] {
            [file] => {
                let wasm = files::read(Path::new(file))?;
                packages::calls_javascript(&wasm).then(|| refusal(project, |_| true)).flatten().map_or(Ok(wasm), Err)
            }
            [] => Err(Error::Usage(format!("{shown} builds no .wasm; add crate-type = [\"cdylib\"] under [lib]"))),
            _ => Err(Error::Usage(format!("{shown} builds several .wasm files; give each handler its own package"))),
        }
    }
}

/// The error that names the packages at fault, if there are any and they are `to_blame`.
fn refusal(project: &Project, to_blame: impl FnOnce(&Packages) -> bool) -> Option<Error> {
    let mut cargo = Command::new("cargo");
    cargo.current_dir(&project.dir).args(["tree", "--frozen", "--target", TARGET]).args(packages::TREE_FORMAT);
    // A project that cargo cannot read has had its error shown by the build.
    let tree = String::from_utf8(cargo.output().ok()?.stdout).ok()?;
    Some(Packages::parse(&tree)).filter(to_blame)?.refusal().map(Error::Failed)
}

fn wasm_files(messages: &str, manifest: &Path) -> Vec<String> {
    let messages = messages.lines().filter_map(|line| serde_json::from_str::<Json>(line).ok());
    let ours = messages.filter(|message| message["manifest_path"].as_str().map(Path::new) == Some(manifest));
    let files = ours.flat_map(|message| message["filenames"].as_array().cloned().unwrap_or_default());
    files.filter_map(|file| file.as_str().filter(|file| file.ends_with(".wasm")).map(str::to_owned)).collect()
}

/// The SDK's manifest, with what it inherits from this repository's workspace written out.
fn stand_alone(manifest: &str) -> Option<String> {
    let (mut manifest, top) = (manifest.parse::<Table>().ok()?, WORKSPACE.parse::<Table>().ok()?);
    manifest.retain(|key, _| key != "lints" && key != "dev-dependencies");
    inherit(&mut manifest, top.get("workspace")?)?;
    if let Some(Value::Table(targets)) = manifest.get_mut("target") {
        for (_, target) in targets.iter_mut() {
            inherit(target.as_table_mut()?, top.get("workspace")?)?;
        }
    }
    Some(manifest.to_string())
}

fn inherit(manifest: &mut Table, workspace: &Value) -> Option<()> {
    for section in ["package", "dependencies"] {
        for (key, value) in manifest.get_mut(section).and_then(Value::as_table_mut).into_iter().flatten() {
            let Value::Table(own) = value else { continue };
            if own.remove("workspace").is_none() {
                continue;
            }
            match workspace.get(section)?.get(key)?.clone() {
                inherited if own.is_empty() => *value = inherited,
                Value::Table(inherited) => {
                    for (key, inherited) in inherited {
                        match (own.get_mut(&key), inherited) {
                            (Some(Value::Array(features)), Value::Array(more)) => features.extend(more),
                            (_, inherited) => _ = own.insert(key, inherited),
                        }
                    }
                }
                version => _ = own.insert("version".into(), version),
            }
        }
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sdk_needs_no_workspace() {
        let sdk = Rust.sdk().unwrap();
        let (_, text) = sdk.iter().find(|(path, _)| *path == "Cargo.toml").unwrap();
        let text = str::from_utf8(text).unwrap();
        assert!(!text.contains("workspace"), "{text}");
        assert_eq!(text.parse::<Table>().unwrap()["package"]["version"].as_str(), Some(env!("CARGO_PKG_VERSION")));
    }

    #[test]
    fn a_dependency_keeps_its_own_features_and_the_inherited_ones() {
        let text = stand_alone("[dependencies]\nserde = { workspace = true, features = [\"alloc\"] }").unwrap();
        let serde = &text.parse::<Table>().unwrap()["dependencies"]["serde"];
        let features: Vec<_> = serde["features"].as_array().unwrap().iter().filter_map(Value::as_str).collect();
        assert!(serde["version"].is_str() && features.contains(&"alloc") && features.contains(&"derive"), "{text}");
    }
}
