//! Hashes, AES and compression in a handler's place. A call does not yield, so its input is bounded, and it is paid for
//! in fuel.

mod aes;
mod codecs;
mod hashes;

use wasmcron_model::Size;
use wasmtime::component::Linker;
use wasmtime::{Result, StoreContextMut, Trap, bail};

pub use self::codecs::CodecMemory;
use super::Guest;
use crate::bounds::ALGORITHM_BYTES;

// A call costs about what the same time would in WebAssembly, where a microsecond is 10,000 fuel.
const FUEL_PER_CALL: u64 = 5_000;
const FUEL_PER_BYTE: u64 = 20;

type Store<'a> = StoreContextMut<'a, Guest>;
/// The outer error ends the attempt. The inner one goes to the handler.
type Answer<T> = Result<(Result<T, String>,)>;

pub fn add_to_linker(linker: &mut Linker<Guest>) -> Result<()> {
    let mut host = linker.instance("wasmcron:handler/algorithms@0.1.0")?;
    hashes::define(&mut host)?;
    aes::define(&mut host)?;
    codecs::define(&mut host)
}

/// Charges the fuel for one pass over the arguments.
fn charge_for(store: &mut Store, arguments: &[&[u8]]) -> Result<()> {
    if arguments.iter().any(|bytes| bytes.len() > ALGORITHM_BYTES) {
        bail!("a call to `algorithms` takes up to {} in an argument", Size::of(ALGORITHM_BYTES));
    }
    burn(store, FUEL_PER_CALL + FUEL_PER_BYTE * arguments.iter().map(|bytes| bytes.len() as u64).sum::<u64>())
}

fn burn(store: &mut Store, fuel: u64) -> Result<()> {
    let left = store.get_fuel()?.checked_sub(fuel);
    store.set_fuel(left.unwrap_or(0))?;
    Ok(left.map(drop).ok_or(Trap::OutOfFuel)?)
}
