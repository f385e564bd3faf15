//! From a one-line edit to the result of `wasmcron try`.

use std::fs;
use std::process::Command;

use crate::report::Report;
use crate::{Args, Result, stopwatch};

/// Each language, its source file, and a handler that returns `WORD`.
pub const PLAIN: [(&str, &str, &str); 2] = [
    ("js", "src/index.js", "export default () => 'WORD';\n"),
    ("python", "handler.py", "def run(ctx):\n    return 'WORD'\n"),
];

pub fn measure(args: &Args, _: &str, report: &mut Report) -> Result<()> {
    let (dir, binary) = (tempfile::tempdir()?, fs::canonicalize(&args.wasmcron)?);
    let wasmcron = |arguments: &[&str]| {
        let mut command = Command::new(&binary);
        stopwatch::output(command.current_dir(&dir).env("WASMCRON_CACHE_DIR", dir.path().join("cache")).args(arguments))
    };
    for (language, file, source) in PLAIN {
        let edit_and_try = |word: &str| -> Result<()> {
            fs::write(dir.path().join(language).join(file), source.replace("WORD", word))?;
            wasmcron(&["build", language, "--out", "jobs"])?;
            let printed = wasmcron(&["try", &format!("jobs/{language}.wasm")])?;
            if printed.contains(word) { Ok(()) } else { Err(format!("{word} is not in the result: {printed}").into()) }
        };
        wasmcron(&["new", language, "--lang", language])?;
        let first = stopwatch::once(|| edit_and_try("first"))?;
        report.add(format!("{language}: a first build and `try`"), "", first);
        let edited = stopwatch::median(|round| edit_and_try(&format!("edit-{round}")))?;
        report.add(format!("{language}: from an edit to `try`"), "", edited);
    }
    Ok(())
}
