//! `wasmcron new`: start a handler.

use std::path::PathBuf;

use serde_json::json;
use wasmcron_toolchain::{Language, Project};

use super::{Failure, Globals, output};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmcron new report --lang ts
  wasmcron new handlers/billing --lang rust")]
pub struct Args {
    /// A directory that is new or empty; its last part names the job
    name: PathBuf,

    #[arg(long, value_name = "LANGUAGE", help = format!("One of {}", Language::names().join(", ")))]
    lang: Language,
}

pub fn run(globals: &Globals, args: Args) -> Result<(), Failure> {
    let files = wasmcron_toolchain::create(&args.name, args.lang)?;
    let project = Project::open(&args.name, None)?;
    let (name, dir) = (project.name(), args.name.to_string_lossy());
    if globals.json {
        return output::json(&json!({"name": name, "language": args.lang.name, "dir": dir, "files": files}));
    }
    let (files, word) = (files.join(", "), shell_word(&dir));
    output::lines(&format!(
        "created {dir}: {files}\n\nNext:\n  wasmcron build {word} --out jobs\n  wasmcron try jobs/{name}.wasm"
    ))
}

fn shell_word(text: &str) -> String {
    let plain = text.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c));
    if plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
