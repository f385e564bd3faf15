//! Formats and compares text by locale, for handlers whose engine cannot.
//!
//! This is the inside of ECMA-402, JavaScript's `Intl`. Names, plural rules and collation come from ICU4X. ICU4X picks
//! patterns and symbols in its own way, so those come from `data/locales.txt`. What Node does and this cannot is refused.

mod collator;
mod data;
mod date;
mod error;
mod formatter;
mod list;
mod locale;
mod number;
mod options;
mod parts;
mod plural;
mod relative;
mod text;
mod zone;

pub use error::{Error, Result};
pub use formatter::Formatter;
pub use locale::describe_locale;
pub use text::{lowercase, normalize, uppercase};
pub use zone::{time_zones, utc_offset};
