//! The file of an export: a header, a line of JSON for each entry, and a trailer with the checksum of all before it.

use std::io::{self, BufRead, Read, Write};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use wasmcron_model::{Attachment, Kind, Name, Record, RecordId, Run, RunId, Time, Version};
use wasmcron_protocol::backup::Entry;
use wasmcron_protocol::stored::{Cursor, JobRecord};

/// The version of the file's format. The bodies of records are part of it, so a new store format needs a new one.
const VERSION: u32 = 1;
/// A body has at most 16 MiB, and JSON spells a byte in at most six.
const MAX_LINE_BYTES: u64 = 128 << 20;
const MAX_HEADER_BYTES: u64 = 4 << 10;

#[derive(Serialize, Deserialize)]
pub struct Header {
    wasmcron_export: u32,
    pub namespace: String,
    /// On the store's clock.
    pub began: Time,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
enum Line {
    Record { kind: Kind, key: Name, due: Option<Time>, body: Body },
    Row(Run),
    Attachment(Attached),
    Job { record: Box<JobRecord>, cursor: Box<Cursor> },
    Enqueued { row: Run, input: Option<Attached> },
    End { lines: u64, sha256: String },
}

#[derive(Serialize, Deserialize)]
struct Attached {
    run: RunId,
    name: String,
    body: Body,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Body {
    Text(String),
    Base64(String),
}

pub struct Writer<W> {
    out: W,
    hasher: Sha256,
    lines: u64,
}

pub struct Reader<R> {
    input: R,
    hasher: Sha256,
    /// The number of the line that was read last, and its bytes.
    number: u64,
    line: Vec<u8>,
}

/// What follows in a file.
pub enum Next {
    Entry(Box<Entry>),
    /// The file is whole, and has this checksum.
    End(String),
}

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("it is not a file from `wasmcron export`")]
    NoExport,
    #[error("it has version {0} of the format, and this release reads version {VERSION}; upgrade wasmcron")]
    Newer(u32),
    #[error("it breaks off in line {0}; copy or export it again")]
    Truncated(u64),
    #[error("line {0} is damaged ({1}); copy or export it again")]
    Damaged(u64, String),
    #[error("it does not match its checksum, so it was changed or damaged; copy or export it again")]
    Changed,
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Body {
    fn of(bytes: Vec<u8>) -> Body {
        String::from_utf8(bytes).map_or_else(|error| Body::Base64(BASE64_STANDARD.encode(error.as_bytes())), Body::Text)
    }

    fn into_bytes(self) -> Result<Vec<u8>, base64::DecodeError> {
        match self {
            Body::Text(text) => Ok(text.into_bytes()),
            Body::Base64(text) => BASE64_STANDARD.decode(text),
        }
    }
}

impl Attached {
    fn of(Attachment { run, name, body }: Attachment) -> Attached {
        Attached { run, name, body: Body::of(body) }
    }

    fn into_attachment(self) -> Result<Attachment, base64::DecodeError> {
        Ok(Attachment { run: self.run, name: self.name, body: self.body.into_bytes()? })
    }
}

impl<W: Write> Writer<W> {
    pub fn new(out: W, namespace: &str, began: Time) -> io::Result<Writer<W>> {
        let mut writer = Writer { out, hasher: Sha256::new(), lines: 0 };
        writer.line(&Header { wasmcron_export: VERSION, namespace: namespace.to_owned(), began })?;
        Ok(writer)
    }

    pub fn write(&mut self, entry: Entry) -> io::Result<()> {
        self.line(&match entry {
            Entry::Record(Record { id: RecordId { kind, key }, due, body, .. }) => {
                Line::Record { kind, key, due, body: Body::of(body) }
            }
            Entry::Row(row) => Line::Row(row),
            Entry::Attachment(attachment) => Line::Attachment(Attached::of(attachment)),
            Entry::Job(record, cursor) => Line::Job { record, cursor },
            Entry::Enqueued(row, input) => Line::Enqueued { row, input: input.map(Attached::of) },
        })
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.line(&Line::End { lines: self.lines, sha256: format!("{:x}", self.hasher.clone().finalize()) })?;
        self.out.flush()
    }

    fn line(&mut self, value: &impl Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(value)?;
        line.push(b'\n');
        self.hasher.update(&line);
        self.lines += 1;
        self.out.write_all(&line)
    }
}

impl<R: BufRead> Reader<R> {
    pub fn new(mut input: R) -> Result<(Header, Reader<R>), ReadError> {
        #[derive(Deserialize)]
        struct Versioned {
            wasmcron_export: u32,
        }
        let mut line = Vec::new();
        input.by_ref().take(MAX_HEADER_BYTES).read_until(b'\n', &mut line)?;
        match serde_json::from_slice(&line) {
            Ok(Versioned { wasmcron_export: newer }) if newer > VERSION => return Err(ReadError::Newer(newer)),
            Ok(Versioned { wasmcron_export: VERSION }) => {}
            _ => return Err(ReadError::NoExport),
        }
        let header = serde_json::from_slice(&line).map_err(|_| ReadError::NoExport)?;
        Ok((header, Reader { input, hasher: Sha256::new(), number: 1, line }))
    }

    pub fn read(&mut self) -> Result<Next, ReadError> {
        self.hasher.update(&self.line);
        self.line.clear();
        self.number += 1;
        let (number, length) =
            (self.number, self.input.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut self.line)?);
        let damaged =
            |cause: &dyn std::fmt::Display| ReadError::Damaged(number, cause.to_string().chars().take(200).collect());
        if !self.line.ends_with(b"\n") {
            let is_too_long = length as u64 == MAX_LINE_BYTES;
            return Err(if is_too_long { damaged(&"it is longer than 128 MiB") } else { ReadError::Truncated(number) });
        }
        let entry = match serde_json::from_slice(&self.line).map_err(|cause| damaged(&cause))? {
            Line::Record { kind, key, due, body } => body
                .into_bytes()
                .map(|body| Entry::Record(Record { due, ..Record::plain(RecordId { kind, key }, Version(0), body) })),
            Line::Row(row) => Ok(Entry::Row(row)),
            Line::Attachment(attached) => attached.into_attachment().map(Entry::Attachment),
            Line::Job { record, cursor } => Ok(Entry::Job(record, cursor)),
            Line::Enqueued { row, input } => {
                input.map(Attached::into_attachment).transpose().map(|input| Entry::Enqueued(row, input))
            }
            Line::End { lines, sha256 } => {
                let is_whole = lines == number - 1 && sha256 == format!("{:x}", self.hasher.clone().finalize());
                return if is_whole && self.input.fill_buf()?.is_empty() {
                    Ok(Next::End(sha256))
                } else {
                    Err(ReadError::Changed)
                };
            }
        };
        Ok(Next::Entry(Box::new(entry.map_err(|cause| damaged(&cause))?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_all(file: &[u8]) -> Result<Vec<Entry>, ReadError> {
        let (mut reader, mut entries) = (Reader::new(file)?.1, Vec::new());
        while let Next::Entry(entry) = reader.read()? {
            entries.push(*entry);
        }
        Ok(entries)
    }

    fn sample() -> (Vec<Entry>, Vec<u8>) {
        let state = Record::plain(RecordId::new(Kind::State, "a/\n\u{e9}"), Version(0), vec![0, 255, 10]);
        let input = Attachment { run: RunId("1".into()), name: "input".into(), body: "two\nlines\0".into() };
        let (entries, mut file) = (vec![Entry::Record(state), Entry::Attachment(input)], Vec::new());
        let mut writer = Writer::new(&mut file, "default", Time::EPOCH).unwrap();
        entries.iter().for_each(|entry| writer.write(entry.clone()).unwrap());
        writer.finish().unwrap();
        (entries, file)
    }

    #[test]
    fn any_bytes_come_back() {
        let (entries, file) = sample();
        assert_eq!(read_all(&file).unwrap(), entries);
    }

    #[test]
    fn a_file_that_is_cut_changed_or_extended_anywhere_is_refused() {
        let (_, file) = sample();
        for at in 0..file.len() {
            let mut changed = file.clone();
            changed[at] ^= 1;
            assert!(read_all(&file[..at]).is_err() && read_all(&changed).is_err(), "{at}");
        }
        assert!(matches!(read_all(&file.repeat(2)), Err(ReadError::Changed)));
        assert!(matches!(read_all(b"{\"wasmcron_export\":2}\n"), Err(ReadError::Newer(2))));
    }
}
