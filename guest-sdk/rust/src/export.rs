//! Turns a function into the component's `run` export.

use crate::error::Retry;
use crate::host::retry;
use crate::{Context, Result};

/// Makes a function the crate's handler, and declares defaults for its job.
///
/// The function is a `fn(Context) -> Result<String>` or a `fn(Context) -> Result<()>`. Defaults are job-file keys
/// with literal values. A job file overrides them, and they never grant anything.
///
/// ```no_run
/// # use wasmcron_sdk::{Context, Result};
/// wasmcron_sdk::handler!(run, schedule = "@every 5s", retries = 3, limits.memory = "64MiB");
/// # fn run(_: Context) -> Result<()> { Ok(()) }
/// # fn main() {}
/// ```
#[macro_export]
macro_rules! handler {
    ($run:path $(,)?) => {
        const _: () = {
            struct __Handler;

            impl $crate::__bindings::Guest for __Handler {
                fn run() -> ::core::result::Result<::std::string::String, ::std::string::String> {
                    $crate::__run($run)
                }
            }

            #[cfg(target_family = "wasm")]
            $crate::__bindings::export!(__Handler with_types_in $crate::__bindings);
            // Where nothing is exported, this keeps the handler from counting as dead code.
            let _ = <__Handler as $crate::__bindings::Guest>::run;
        };
    };
    ($run:path, $($($key:ident).+ = $value:expr),+ $(,)?) => {
        $crate::handler!($run);

        #[cfg(target_family = "wasm")]
        const _: () = {
            // Rust's string, integer, boolean and array literals are TOML as they stand.
            const TOML: &str = concat!($(stringify!($($key).+), " = ", stringify!($value), "\n"),+);

            #[unsafe(link_section = "wasmcron.defaults")]
            static DEFAULTS: [u8; TOML.len()] = $crate::__bytes(TOML);
        };
    };
}

/// What a handler may return: text that becomes the run's result, or `()` for none.
pub trait Output {
    fn into_text(self) -> String;
}

impl Output for String {
    fn into_text(self) -> String {
        self
    }
}

impl Output for () {
    fn into_text(self) -> String {
        String::new()
    }
}

pub fn run<T: Output>(handler: fn(Context) -> Result<T>) -> Result<String, String> {
    handler(Context(())).map(T::into_text).map_err(|error| {
        match error.retry {
            Retry::ByPolicy => {}
            Retry::Never => retry::never(),
            Retry::After(delay) => retry::after(u64::try_from(delay.as_millis()).unwrap_or(u64::MAX)),
        }
        error.message
    })
}

/// A custom section must hold the bytes themselves, not a reference to them.
pub const fn bytes<const N: usize>(text: &str) -> [u8; N] {
    *text.as_bytes().first_chunk().expect("N is the length of the text")
}
