//! `wasi:cli/environment`, put together only for a handler that asks. Most never do.

use wasmcron_attempt::environment;
use wasmtime::Result;
use wasmtime::component::{HasSelf, Linker};
use wasmtime_wasi::p2::bindings::cli::environment as wasi;

use super::Guest;

/// Takes the place of WASI's own, which must be in the linker by now.
pub fn add_to_linker(linker: &mut Linker<Guest>) -> Result<()> {
    wasi::add_to_linker::<_, HasSelf<_>>(linker.allow_shadowing(true), |guest| guest)?;
    linker.allow_shadowing(false);
    Ok(())
}

impl wasi::Host for Guest {
    fn get_environment(&mut self) -> Result<Vec<(String, String)>> {
        Ok(environment(&self.context, &self.grants, &self.secrets))
    }

    fn get_arguments(&mut self) -> Result<Vec<String>> {
        Ok([self.context.job.to_string()].into_iter().chain(self.grants.args.iter().cloned()).collect())
    }

    fn initial_cwd(&mut self) -> Result<Option<String>> {
        Ok(None)
    }
}
