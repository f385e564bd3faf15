//! Text as hexadecimal digits. No text reaches a request but through here, so none can be taken for syntax,
//! and no character set or collation has a say.

use std::fmt::{self, Display};

use serde::{Serialize, Serializer};

/// For `UNHEX`, and a string in JSON.
#[derive(Clone, Copy)]
pub struct Hex<'a>(pub &'a str);

impl Display for Hex<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl Serialize for Hex<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A binary string in SQL.
pub struct Binary<'a>(pub &'a str);

impl Display for Binary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "_binary x'{}'", Hex(self.0))
    }
}
