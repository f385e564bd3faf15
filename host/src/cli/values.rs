//! Values that several commands take.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use encoding_rs::UTF_8;
use wasmcron_model::Time;

use super::Failure;
use crate::control::MAX_INPUT_BYTES;

/// RFC 3339, or a bare date for its midnight in UTC.
pub fn instant_or_date(text: &str) -> Result<Time, String> {
    text.parse::<Time>().or_else(|error| format!("{}T00:00:00Z", text.trim()).parse().map_err(|_| error.to_string()))
}

/// This machine's clock, for commands that have no store.
pub fn now() -> Time {
    jiff::Timestamp::now().into()
}

#[derive(clap::Args)]
pub struct Input {
    /// Text for the handler, up to 256 KiB; a plain WASI command reads it on standard input
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    input: Option<String>,

    /// Take the input from a file, or from standard input with -
    #[arg(long, value_name = "FILE", conflicts_with = "input")]
    input_file: Option<PathBuf>,
}

impl Input {
    pub fn read(self) -> Result<Option<String>, Failure> {
        let Some(path) = self.input_file else { return Ok(self.input) };
        let refuse = |cause: String| Failure::Usage(format!("{}: {cause}", path.display()));
        let bytes =
            read_bounded(&path, MAX_INPUT_BYTES).map_err(|error| refuse(format!("cannot read this file: {error}")))?;
        if bytes.len() > MAX_INPUT_BYTES {
            let limit = MAX_INPUT_BYTES >> 10;
            return Err(refuse(format!("the input is longer than {limit} KiB; pass a reference to the data")));
        }
        match UTF_8.decode_with_bom_removal(&bytes) {
            (text, false) => Ok(Some(text.into_owned())),
            _ => Err(refuse("the input is not UTF-8 text; convert it, or encode it as Base64".to_owned())),
        }
    }
}

/// One byte more than `limit`, if there is one. A dash is standard input.
pub fn read_bounded(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let source: Box<dyn Read> =
        if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut bytes = Vec::new();
    source.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
