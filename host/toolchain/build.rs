//! Lists the files that the binary carries, for `embedded.rs` to include.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs, io};

/// From the top of the repository.
const EMBEDDED: [&str; 3] = ["wit", "guest-sdk", "host/toolchain/templates"];
/// What tools leave behind, and tests, which a handler does not need.
const LEFT_OUT: [&str; 4] = ["target", "node_modules", "__pycache__", "tests"];

fn main() -> io::Result<()> {
    let top = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let mut files = Vec::new();
    for dir in EMBEDDED {
        println!("cargo::rerun-if-changed=../../{dir}");
        list(&top, dir, &mut files)?;
    }
    files.sort();

    let mut table = String::new();
    for file in files {
        let _ = writeln!(table, "({file:?}, include_bytes!({:?})),", top.join(&file));
    }
    fs::write(Path::new(&env::var_os("OUT_DIR").expect("cargo sets it")).join("files.rs"), format!("&[{table}]"))
}

fn list(top: &Path, dir: &str, files: &mut Vec<String>) -> io::Result<()> {
    for entry in fs::read_dir(top.join(dir))? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.starts_with('.') || LEFT_OUT.contains(&name.as_str()) {
            continue;
        }
        let path = format!("{dir}/{name}");
        if entry.file_type()?.is_dir() { list(top, &path, files)? } else { files.push(path) }
    }
    Ok(())
}
