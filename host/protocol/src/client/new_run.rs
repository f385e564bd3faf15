//! A request for a run, and the limits that it must keep to.

use std::time::Duration;

use wasmcron_model::{Name, RecordId, Time, TraceParent};

use crate::ids::digest;

pub const MAX_INPUT_BYTES: usize = 256 << 10;
/// The limit of a run's key, and of its group.
const MAX_LABEL_BYTES: usize = 256;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NewRun {
    pub when: When,
    pub input: Option<String>,
    /// A key stands for one run at a time.
    pub key: Option<String>,
    /// Moves the key's run if that has not started, and otherwise gives the key a new one.
    pub replace: bool,
    pub group: Option<String>,
    /// Names the request, as [`child_key`](crate::child_key) does. A later request of that name does nothing.
    pub once: Option<Name>,
    /// The write that carries the request consumes this record, and so cannot land without it.
    pub consumes: Option<RecordId>,
    /// The span that asks. Requests that differ only in this are the same request.
    pub trace: Option<TraceParent>,
    pub caller: Caller,
}

/// The run's slot, before which it does not start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    At(Time),
    /// From now, on the store's clock.
    In(Duration),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Caller {
    /// Another attempt may ask again with a later time, so a key that is in use is never a conflict.
    Handler,
    /// Its requests are not in the audit log.
    Application,
    /// An operator's trigger, with its origin for the audit log.
    Operator(Name),
    /// One of an operator's many triggers. Those that share a write share an entry in the audit log.
    Batch(Name),
}

impl NewRun {
    /// A run that is due at once.
    pub fn new(caller: Caller) -> NewRun {
        let (input, key, replace, group, once, consumes, trace) = Default::default();
        NewRun { when: When::In(Duration::ZERO), input, key, replace, group, once, consumes, trace, caller }
    }

    pub fn check(&self) -> Result<(), String> {
        if self.input.as_ref().is_some_and(|input| input.len() > MAX_INPUT_BYTES) {
            return Err(format!(
                "the input is longer than {} KiB; pass a reference to the data",
                MAX_INPUT_BYTES >> 10
            ));
        }
        if self.replace && self.key.is_none() {
            return Err("`replace` needs a key, which says what to replace".to_owned());
        }
        if self.group.as_ref().is_some_and(|group| group.contains('\0')) {
            return Err("a group cannot hold a NUL character".to_owned());
        }
        self.key.as_deref().map_or(Ok(()), check_key)?;
        self.group.as_deref().map_or(Ok(()), |group| check_label("group", group))
    }

    pub(super) fn slot(&self, now: Time) -> Time {
        match self.when {
            When::At(at) => at,
            When::In(delay) => now + delay,
        }
    }

    /// Tells a request that is sent again from another one. A delay counts as it was given, since the instant that it
    /// comes to is later each time.
    pub(super) fn digest(&self) -> Name {
        let (is_delay, micros) = match self.when {
            When::At(at) => (false, i128::from(at.micros())),
            When::In(delay) => (true, delay.as_micros().cast_signed()),
        };
        let [input, group] = [&self.input, &self.group].map(|text| text.as_deref().unwrap_or_default().as_bytes());
        let flags = [is_delay, self.input.is_some()].map(u8::from);
        digest([&flags[..], &micros.to_be_bytes()[..], input, group])
    }
}

pub fn check_key(key: &str) -> Result<(), String> {
    check_label("key", key)
}

pub fn check_label(what: &str, text: &str) -> Result<(), String> {
    match text.len() {
        1..=MAX_LABEL_BYTES => Ok(()),
        length => Err(format!("a {what} must have 1 to {MAX_LABEL_BYTES} bytes, and this has {length}")),
    }
}
