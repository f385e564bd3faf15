//! Where a cursor and its records are kept. A job's own schedule has the job's name for its *address*, and a keyed
//! schedule has that name, a tab and its key.

use wasmcron_model::{Name, Origin, Run};

/// Neither a job's name nor a key holds a control character.
const SEPARATOR: char = '\t';
/// A slash ends the address in the key of a record, so this stands for a slash within it.
const SLASH: &str = "\u{1f}";

/// An empty key gives the prefix of all the job's keyed addresses.
pub fn address(job: &str, key: &str) -> Name {
    format!("{job}{SEPARATOR}{}", key.replace('/', SLASH)).into()
}

/// The job that an address belongs to, or the key of a record under that address.
pub fn job_of(address: &str) -> &str {
    address.split([SEPARATOR, '/']).next().unwrap_or_default()
}

pub fn key_of(address: &str) -> Option<String> {
    address.split_once(SEPARATOR).map(|(_, key)| key.replace(SLASH, "/"))
}

pub fn is_keyed(address: &str) -> bool {
    address.as_bytes().get(job_of(address).len()) == Some(&(SEPARATOR as u8))
}

/// The key of the schedule that a row comes from. A trigger's key is an idempotency key, and names no schedule.
pub fn schedule_key(row: &Run) -> Option<&str> {
    row.key.as_deref().filter(|_| row.origin != Origin::Trigger)
}

/// The address of the cursor that counts a row's run.
pub fn address_of(row: &Run) -> Name {
    schedule_key(row).map_or_else(|| row.job.clone(), |key| address(&row.job, key))
}

/// The same key's address under another job.
pub fn readdress(old: &str, job: &str) -> Name {
    key_of(old).map_or_else(|| job.into(), |key| address(job, &key))
}
