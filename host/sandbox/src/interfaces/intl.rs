//! Work that the host does in a handler's place. It cannot yield, so its input is bounded, and it is paid for in fuel.

use std::rc::Rc;

use wasmcron_intl::{self as intl, Error, Formatter};
use wasmcron_model::Size;
use wasmtime::component::Linker;
use wasmtime::{Result, StoreContextMut, Trap};

use super::Guest;
use crate::bounds::{INTL_DESCRIPTION_BYTES, INTL_TEXT_BYTES};

// A call costs about what the same time would in WebAssembly, where a microsecond is 10,000 fuel.
const FUEL_PER_CALL: u64 = 10_000;
const FUEL_PER_BYTE: u64 = 100;
/// The cost of building a formatter, and of any other search through the locales' or zones' tables.
const FUEL_PER_SEARCH: u64 = 1_000_000;

type Store<'a> = StoreContextMut<'a, Guest>;
/// The outer error ends the attempt. The inner one goes to the handler.
type Answer<T> = Result<(Result<T, String>,)>;

pub fn add_to_linker(linker: &mut Linker<Guest>) -> Result<()> {
    let mut host = linker.instance("wasmcron:handler/intl@0.1.0")?;
    host.func_wrap("resolve", |store, (formatter,): (String,)| {
        with_formatter(store, &formatter, &[], |formatter| Ok(formatter.resolved_options().to_owned()))
    })?;
    host.func_wrap("format", |store, (formatter, value): (String, String)| {
        with_formatter(store, &formatter, &[&value], |formatter| formatter.format(&value))
    })?;
    host.func_wrap("format-to-parts", |store, (formatter, value): (String, String)| {
        with_formatter(store, &formatter, &[&value], |formatter| formatter.format_to_parts(&value))
    })?;
    host.func_wrap("compare", |store, (formatter, left, right): (String, String, String)| {
        with_formatter(store, &formatter, &[&left, &right], |collator| Ok(collator.compare(&left, &right)? as i32))
    })?;
    host.func_wrap("describe-locale", |store, (tag,): (String,)| {
        paid(store, FUEL_PER_SEARCH, &[&tag], || intl::describe_locale(&tag))
    })?;
    for (name, convert) in [
        ("normalize", intl::normalize as fn(&str, &str) -> intl::Result<String>),
        ("uppercase", intl::uppercase),
        ("lowercase", intl::lowercase),
    ] {
        host.func_wrap(name, move |store, (text, how): (String, String)| {
            paid(store, FUEL_PER_CALL, &[&text, &how], || convert(&text, &how))
        })?;
    }
    host.func_wrap("time-zones", |store, (): ()| paid(store, 10 * FUEL_PER_SEARCH, &[], || Ok(intl::time_zones())))?;
    host.func_wrap("utc-offset", |store, (zone, unix_ms): (String, f64)| {
        paid(store, FUEL_PER_CALL, &[&zone], || intl::utc_offset(&zone, unix_ms))
    })
}

fn with_formatter<T>(
    store: Store,
    description: &str,
    texts: &[&str],
    work: impl FnOnce(Rc<Formatter>) -> intl::Result<T>,
) -> Answer<T> {
    let fuel = if Formatter::is_cached(description) { FUEL_PER_CALL } else { FUEL_PER_SEARCH };
    paid(store, fuel, texts, || {
        check_size("the locales and options", description, INTL_DESCRIPTION_BYTES)?;
        work(Formatter::get(description)?)
    })
}

fn paid<T>(mut store: Store, fuel: u64, texts: &[&str], work: impl FnOnce() -> intl::Result<T>) -> Answer<T> {
    let bytes: usize = texts.iter().map(|text| text.len()).sum();
    let left = store.get_fuel()?.checked_sub(fuel + FUEL_PER_BYTE * bytes as u64);
    store.set_fuel(left.unwrap_or(0))?;
    left.ok_or(Trap::OutOfFuel)?;
    let checked = texts.iter().try_for_each(|text| check_size("a text", text, INTL_TEXT_BYTES));
    Ok((checked.and_then(|()| work()).map_err(|error| error.to_string()),))
}

fn check_size(what: &str, text: &str, limit: usize) -> intl::Result<()> {
    if text.len() <= limit {
        return Ok(());
    }
    let (size, limit) = (text.len(), Size::of(limit));
    Err(Error::Range(format!("Intl cannot take {what} of {size} bytes; the limit is {limit}")))
}
