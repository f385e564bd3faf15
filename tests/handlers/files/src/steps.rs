//! Steps on files. The system tests also take them natively, and compare the answers.
//!
//! The input has a step on each line. The result has a line for each: its answer, `ok`, or the kind of its error.
//!
//! | step | does, and answers |
//! |---|---|
//! | `write PATH TEXT`, `append PATH TEXT`, `create PATH` | `create` fails if the file exists |
//! | `patch PATH OFFSET TEXT`, `resize PATH SIZE` | changes a file that exists |
//! | `fill PATH MIB` | writes a file of that size |
//! | `read PATH` | its length, and each run of bytes that are not zero as `OFFSET:TEXT` |
//! | `magic PATH` | its first four bytes |
//! | `stat PATH` | `dir`, or the file's length |
//! | `touch PATH SECONDS` | sets the time of its last change, and reads that back |
//! | `list PATH` | its entries, sorted |
//! | `mkdir PATH`, `rmdir PATH`, `unlink PATH`, `purge PATH`, `rename FROM TO` | `purge` removes a whole tree |
//! | `orphan PATH` | opens it, unlinks it, and then reads as `read` does |

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::time::{Duration, UNIX_EPOCH};

pub fn take_all(input: &str) -> String {
    let kind = |error: io::Error| match error.raw_os_error() {
        // Rust has no kind for this number of WASI's.
        Some(55) if cfg!(target_os = "wasi") => format!("{:?}", io::ErrorKind::DirectoryNotEmpty),
        _ => format!("{:?}", error.kind()),
    };
    let answer = |step: &str| take(&Vec::from_iter(step.split(' '))).unwrap_or_else(kind);
    Vec::from_iter(input.lines().map(answer)).join("\n")
}

fn take(step: &[&str]) -> io::Result<String> {
    let number = |text: &str| text.parse::<u64>().map_err(io::Error::other);
    let existing = |path: &str| File::options().write(true).open(path);
    match *step {
        ["write", path, text] => fs::write(path, text)?,
        ["append", path, text] => File::options().append(true).create(true).open(path)?.write_all(text.as_bytes())?,
        ["create", path] => _ = File::create_new(path)?,
        ["patch", path, offset, text] => {
            let mut file = existing(path)?;
            file.seek(SeekFrom::Start(number(offset)?))?;
            file.write_all(text.as_bytes())?;
        }
        ["resize", path, size] => existing(path)?.set_len(number(size)?)?,
        ["fill", path, mib] => {
            let (mut file, piece) = (File::create(path)?, vec![b'x'; 64 << 10]);
            (0..number(mib)? * 16).try_for_each(|_| file.write_all(&piece))?;
        }
        ["read", path] => return summary(File::open(path)?),
        ["magic", path] => return io::read_to_string(File::open(path)?.take(4)),
        ["stat", path] => {
            return fs::metadata(path).map(|stat| if stat.is_dir() { "dir".into() } else { stat.len().to_string() });
        }
        ["touch", path, seconds] => {
            existing(path)?.set_modified(UNIX_EPOCH + Duration::from_secs(number(seconds)?))?;
            return Ok(format!("{:?}", fs::metadata(path)?.modified()?.duration_since(UNIX_EPOCH)));
        }
        ["list", path] => {
            let names = fs::read_dir(path)?.map(|entry| Ok(entry?.file_name().display().to_string()));
            let mut names = names.collect::<io::Result<Vec<_>>>()?;
            names.sort();
            return Ok(format!("[{}]", names.join(" ")));
        }
        ["mkdir", path] => fs::create_dir(path)?,
        ["rmdir", path] => fs::remove_dir(path)?,
        ["unlink", path] => fs::remove_file(path)?,
        ["purge", path] => fs::remove_dir_all(path)?,
        ["rename", from, to] => fs::rename(from, to)?,
        ["orphan", path] => {
            let file = File::open(path)?;
            return fs::remove_file(path).and_then(|()| summary(file));
        }
        _ => panic!("there is no step {step:?}"),
    }
    Ok("ok".to_owned())
}

fn summary(mut file: File) -> io::Result<String> {
    if file.metadata()?.is_dir() {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    let mut bytes = Vec::new();
    let (mut summary, mut offset) = (file.read_to_end(&mut bytes)?.to_string(), 0);
    for run in bytes.split(|byte| *byte == 0) {
        if !run.is_empty() {
            summary += &format!(" {offset}:{}", String::from_utf8_lossy(run));
        }
        offset += run.len() + 1;
    }
    Ok(summary)
}
