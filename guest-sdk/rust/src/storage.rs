//! Values that outlive an attempt. A write from an attempt that was superseded never returns: the attempt ends.

use std::fmt::Display;
use std::str::FromStr;

use crate::host::{checkpoint, state};
use crate::{Error, Result};

/// One value per run, of up to 256 KiB.
#[derive(Clone, Copy, Debug)]
pub struct Checkpoint(pub(crate) ());

impl Checkpoint {
    /// The value that was last saved in this run.
    pub fn get(&self) -> Result<Option<Vec<u8>>> {
        Ok(checkpoint::get()?)
    }

    /// The value, read as text and parsed.
    pub fn parse<T: FromStr<Err: Display>>(&self) -> Result<Option<T>> {
        self.get()?.map(|value| parse(&value, "the checkpoint")).transpose()
    }

    /// The revision of the job that saved the value.
    pub fn revision(&self) -> Result<Option<String>> {
        Ok(checkpoint::revision()?)
    }

    /// Once this has succeeded, the next attempt sees the value.
    pub fn set(&self, value: impl AsRef<[u8]>) -> Result<()> {
        Ok(checkpoint::set(value.as_ref())?)
    }
}

/// A job's values by key, of up to 256 KiB each. A key is 1 to 256 bytes long and holds no control character.
#[derive(Clone, Copy, Debug)]
pub struct State(pub(crate) ());

impl State {
    pub fn get(&self, key: &str) -> Result<Option<Vec<u8>>> {
        Ok(state::get(key)?)
    }

    /// The value, read as text and parsed.
    pub fn parse<T: FromStr<Err: Display>>(&self, key: &str) -> Result<Option<T>> {
        self.get(key)?.map(|value| parse(&value, format_args!("the state {key:?}"))).transpose()
    }

    /// Once this has succeeded, later attempts see the value.
    pub fn set(&self, key: &str, value: impl AsRef<[u8]>) -> Result<()> {
        Ok(state::set(key, value.as_ref())?)
    }

    /// Deleting a key that has no value is no error.
    pub fn delete(&self, key: &str) -> Result<()> {
        Ok(state::delete(key)?)
    }
}

fn parse<T: FromStr<Err: Display>>(value: &[u8], what: impl Display) -> Result<T> {
    let text = str::from_utf8(value).map_err(|_| Error::new(format_args!("{what} is not text")))?;
    text.parse().map_err(|error| Error::new(format_args!("cannot parse {what}: {error}")))
}
