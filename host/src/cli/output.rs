//! Results go to standard output, all else to standard error. A reader that has left is no error.

use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, Write};

use serde::Serialize;
use wasmcron_model::text::printable;

use super::Failure;

/// Whether anyone still reads standard output.
#[derive(PartialEq, Eq)]
pub enum Reader {
    Present,
    Gone,
}

pub fn write(content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<Reader, Failure> {
    let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    match content(&mut out).and_then(|()| out.flush()) {
        Ok(()) => Ok(Reader::Present),
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(Reader::Gone),
        Err(error) => Err(Failure::Failed(format!("cannot write to standard output: {error}"))),
    }
}

pub fn line(text: impl Display) -> Result<(), Failure> {
    write(|out| writeln!(out, "{}", printable(&text.to_string()))).map(drop)
}

/// Text whose line breaks are meant.
pub fn lines(text: &str) -> Result<(), Failure> {
    write(|out| text.lines().try_for_each(|line| writeln!(out, "{}", printable(line)))).map(drop)
}

pub fn json(value: &impl Serialize) -> Result<(), Failure> {
    write(|out| json_line(out, value)).map(drop)
}

pub fn json_line(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    writeln!(out)
}

/// One line on standard error.
pub fn note(text: impl Display) {
    let _ = io::stderr().write_all(format!("{}\n", printable(&text.to_string())).as_bytes());
}
