//! What wasmcron keeps in a store, as plain data, and the one spelling of instants, durations and sizes.
//!
//! The protocol speaks these types and every back end stores them, so neither needs the other.
//! [`Memory`] is the reference for what each request means.
//!
//! This crate is internal to the `wasmcron` binary: its Rust API may change in any release.

pub mod duration;
mod history;
mod memory;
pub mod packed;
mod record;
mod request;
mod size;
mod tail;
pub mod text;
mod time;
mod trace_parent;

pub use history::{Attempt, Origin, Outcome, Progress, Reason, Run, RunId, Status};
pub use memory::Memory;
pub use record::{Kind, Record, RecordId, Version};
pub use request::{
    Attachment, Change, HistoryQuery, Item, LOG_DROPPED, LOG_PREFIX, Poll, Retention, Scan, Snapshot, Write,
};
#[doc(hidden)]
pub use schemars;
pub use size::Size;
pub use tail::Tail;
pub use time::{Time, TimeError};
pub use trace_parent::TraceParent;

/// The name of a job or a host, a key or an id. Each run copies dozens, and a copy of this allocates nothing.
pub type Name = smol_str::SmolStr;

/// Declares an enum whose variants have one spelling in stores, job files and JSON.
#[macro_export]
macro_rules! keywords {
    ($(#[$meta:meta])* pub enum $name:ident { $($(#[$doc:meta])* $variant:ident = $text:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        pub enum $name {
            $($(#[$doc])* #[serde(rename = $text)] $variant,)+
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub const fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)+
                }
            }
        }

        impl $crate::schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut $crate::schemars::SchemaGenerator) -> $crate::schemars::Schema {
                $crate::schemars::json_schema!({"type": "string", "enum": [$($text),+]})
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let known = Self::ALL.iter().find(|word| word.as_str().eq_ignore_ascii_case(text.trim()));
                known.copied().ok_or_else(|| format!("{text:?} is not one of {}", [$($text),+].join(", ")))
            }
        }
    };
}
