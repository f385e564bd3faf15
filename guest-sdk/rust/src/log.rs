//! The attempt's log. The macros take the arguments of `format!`. Standard output and error are logged too.

pub use crate::host::log::{debug, error, info, warn};

/// Logs at the level `debug`.
#[macro_export]
macro_rules! debug {
    ($($message:tt)+) => { $crate::log::debug(&::std::format!($($message)+)) };
}

/// Logs at the level `info`.
#[macro_export]
macro_rules! info {
    ($($message:tt)+) => { $crate::log::info(&::std::format!($($message)+)) };
}

/// Logs at the level `warn`.
#[macro_export]
macro_rules! warn {
    ($($message:tt)+) => { $crate::log::warn(&::std::format!($($message)+)) };
}

/// Logs at the level `error`.
#[macro_export]
macro_rules! error {
    ($($message:tt)+) => { $crate::log::error(&::std::format!($($message)+)) };
}
