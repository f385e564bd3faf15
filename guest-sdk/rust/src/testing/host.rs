//! Stands in for the generated bindings: a module for each WIT interface, with the same signatures.

// An interface that has no module here compiles, and panics when it is called.
pub use crate::__bindings::wasmcron::handler::*;

pub use super::sql::calls as sql;
use super::with;

const VALUE_BYTES: usize = 256 << 10;

fn bounded(value: &[u8]) -> Result<Vec<u8>, String> {
    if value.len() > VALUE_BYTES { Err("the value is larger than 256KiB".to_owned()) } else { Ok(value.to_vec()) }
}

pub mod context {
    use super::with;

    macro_rules! getters {
        ($world:ident: $($name:ident: $type:ty = $value:expr;)+) => {
            $(pub fn $name() -> $type { with(|$world| $value) })+
        };
    }

    getters! { world:
        job: String = world.job.clone();
        run: String = format!("run-{}", world.run);
        slot: String = world.slot.0.clone();
        slot_unix_ms: u64 = world.slot.1;
        attempt: u32 = world.attempt;
        fence: u64 = world.fence;
        shard: u32 = world.shard;
        shards: u32 = world.shards;
        input: Option<String> = world.input.clone();
        key: Option<String> = world.key.clone();
        group: Option<String> = world.group.clone();
        args: Vec<String> = world.args.clone();
        stopping: bool = world.stopping;
        revision: String = world.revision.clone();
        parameter: Option<String> = world.parameter.clone();
    }

    pub fn host() -> String {
        "test".to_owned()
    }
}

pub mod log {
    use crate::testing::world::{is_entered, with};

    pub fn debug(message: &str) {
        write("debug", message);
    }

    pub fn info(message: &str) {
        write("info", message);
    }

    pub fn warn(message: &str) {
        write("warn", message);
    }

    pub fn error(message: &str) {
        write("error", message);
    }

    /// A function that only logs can be tested without a host.
    fn write(level: &str, message: &str) {
        let line = format!("{level}: {message}");
        eprintln!("{line}");
        if is_entered() {
            with(|world| world.log.push(line));
        }
    }
}

pub mod checkpoint {
    use super::{bounded, with};

    pub fn get() -> Result<Option<Vec<u8>>, String> {
        with(|world| Ok(world.checkpoint.clone().map(|(value, _)| value)))
    }

    pub fn revision() -> Result<Option<String>, String> {
        with(|world| Ok(world.checkpoint.clone().map(|(_, revision)| revision)))
    }

    pub fn set(value: &[u8]) -> Result<(), String> {
        bounded(value).map(|value| with(|world| world.checkpoint = Some((value, world.revision.clone()))))
    }
}

pub mod state {
    use super::{bounded, with};

    pub fn get(key: &str) -> Result<Option<Vec<u8>>, String> {
        check(key).map(|()| with(|world| world.state.get(key).cloned()))
    }

    pub fn set(key: &str, value: &[u8]) -> Result<(), String> {
        check(key).and(bounded(value)).map(|value| with(|world| _ = world.state.insert(key.to_owned(), value)))
    }

    pub fn delete(key: &str) -> Result<(), String> {
        check(key).map(|()| with(|world| _ = world.state.remove(key)))
    }

    pub(super) fn check(key: &str) -> Result<(), String> {
        let is_valid = (1..=256).contains(&key.len()) && !key.contains(char::is_control);
        if is_valid { Ok(()) } else { Err("a key is 1 to 256 bytes long and holds no control character".to_owned()) }
    }
}

pub mod secrets {
    pub fn get(name: &str) -> Result<String, String> {
        let value = super::with(|world| world.secrets.get(name).cloned());
        value.ok_or_else(|| format!("the test's host has no secret {name:?}; add it with `with_secret`"))
    }
}

pub mod runs {
    use std::time::{Duration, SystemTime};

    use super::{bounded, with};
    use crate::NewRun;
    use crate::testing::world::Queued;

    pub fn enqueue_with(
        job: &str,
        input: Option<&str>,
        at: Option<u64>,
        key: Option<&str>,
        replace: bool,
        group: Option<&str>,
    ) -> Result<String, String> {
        if replace && key.is_none() {
            return Err("`replace` needs a key, which says what to replace".to_owned());
        }
        bounded(input.unwrap_or_default().as_bytes())?;
        let at = at.map(|unix_ms| SystemTime::UNIX_EPOCH + Duration::from_millis(unix_ms));
        let [input, group] = [input, group].map(|text| text.map(str::to_owned));
        let run = NewRun { job: job.to_owned(), input, at, key: key.map(str::to_owned), replace, group };
        with(|world| {
            let by = (world.run, world.attempt);
            let is_repeat = |old: &Queued| old.by.0 == by.0 && old.by != by && old.run.input == run.input;
            let is_same = |old: &Queued| {
                (&old.run.job, &old.run.key) == (&run.job, &run.key) && (key.is_some() || is_repeat(old))
            };
            let is_kept = |index: &usize| !(replace && world.queue[*index].is_cancelled);
            let index = if key.is_some() {
                world.queue.iter().rposition(is_same)
            } else {
                world.queue.iter().position(is_same)
            };
            let index = index.filter(is_kept).unwrap_or(world.queue.len());
            match world.queue.get_mut(index) {
                Some(old) if replace => (old.run, old.by) = (run, by),
                Some(old) => old.by = by,
                None => world.queue.push(Queued { run, by, is_cancelled: false }),
            }
            Ok(format!("enqueued-{}", index + 1))
        })
    }

    pub fn cancel(job: &str, key: &str) -> Result<(), String> {
        with(|world| {
            for queued in &mut world.queue {
                queued.is_cancelled |= queued.run.job == job && queued.run.key.as_deref() == Some(key);
            }
            Ok(())
        })
    }
}

pub mod schedules {
    use std::collections::BTreeMap;

    use super::state::check;
    pub use crate::__bindings::wasmcron::handler::schedules::Entry;

    pub fn set(job: &str, key: &str, schedule: &str, zone: Option<&str>, input: Option<&str>) -> Result<(), String> {
        let paused = get(job, key)?.is_some_and(|(.., paused, _)| paused);
        let entry = (key.into(), schedule.into(), zone.unwrap_or("UTC").into(), input.map(Into::into), paused, None);
        of_job(job, |all| all.insert(key.to_owned(), entry));
        Ok(())
    }

    pub fn get(job: &str, key: &str) -> Result<Option<Entry>, String> {
        check(key).map(|()| of_job(job, |all| all.get(key).cloned()))
    }

    pub fn page(job: &str, prefix: &str, after: Option<&str>, limit: u32) -> Result<Vec<Entry>, String> {
        let fits = |(key, ..): &&Entry| key.starts_with(prefix) && Some(key.as_str()) > after;
        Ok(of_job(job, |all| all.values().filter(fits).take(limit as usize).cloned().collect()))
    }

    pub fn pause(job: &str, key: &str) -> Result<bool, String> {
        set_paused(job, key, true)
    }

    pub fn resume(job: &str, key: &str) -> Result<bool, String> {
        set_paused(job, key, false)
    }

    pub fn delete(job: &str, key: &str) -> Result<bool, String> {
        check(key).map(|()| of_job(job, |all| all.remove(key).is_some()))
    }

    fn set_paused(job: &str, key: &str, value: bool) -> Result<bool, String> {
        check(key).map(|()| of_job(job, |all| all.get_mut(key).map(|(.., paused, _)| *paused = value).is_some()))
    }

    fn of_job<T>(job: &str, work: impl FnOnce(&mut BTreeMap<String, Entry>) -> T) -> T {
        super::with(|world| work(world.schedules.entry(job.to_owned()).or_default()))
    }
}

pub mod progress {
    use super::with;

    pub fn report(done: u64, failed: u64, total: Option<u64>) {
        with(|world| world.progress = Some((done, failed, total)));
    }

    pub fn more() {
        with(|world| world.wants_more = true);
    }
}
