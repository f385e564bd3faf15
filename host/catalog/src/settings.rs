//! A job's settings with every default filled in, and its paths still as written.

use std::time::Duration;

use wasmcron_protocol::Policy;
use wasmcron_sandbox::Limits;
use wasmcron_schedule::{Dialect, Options, Schedule, Setting};

use crate::job_file::Draft;

#[derive(Default)]
pub(crate) struct Settings {
    pub schedule: Option<String>,
    pub timezone: Option<String>,
    pub dialect: Dialect,
    pub offset: Duration,
    pub policy: Policy,
    pub limits: Limits,
    pub handler: Option<String>,
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    pub secrets: Vec<String>,
    pub dirs: Vec<Mount>,
    pub read_dirs: Vec<Mount>,
}

/// A granted directory: `HOST::GUEST`.
#[derive(Clone)]
pub(crate) struct Mount {
    pub host: String,
    pub guest: String,
}

/// A key that is sound by itself, but not together with the others.
pub(crate) struct Conflict {
    pub key: &'static str,
    pub message: String,
}

impl Settings {
    /// The built-in defaults, then the handler's, then the job file's settings.
    pub fn merge(embedded: &Draft, written: &Draft) -> Settings {
        let mut settings = Settings::default();
        embedded.apply(&mut settings);
        if written.place_of("schedule").is_some() {
            // These say how to read the handler's own expression, not someone else's.
            (settings.dialect, settings.offset) = Default::default();
        }
        written.apply(&mut settings);
        settings
    }

    /// Makes the policy's schedule from the four keys that describe it, and respells those canonically.
    pub fn parse_schedule(&mut self) -> Result<(), Conflict> {
        let Some(expression) = &self.schedule else { return Ok(()) };
        let options = Options { timezone: self.timezone.as_deref(), dialect: self.dialect, offset: self.offset };
        let schedule = Schedule::parse(expression, options).map_err(|error| {
            let key = match error.setting() {
                Setting::Expression => "schedule",
                Setting::Timezone => "timezone",
                Setting::Offset => "offset",
            };
            let message = error.to_string();
            Conflict { key, message: if message.starts_with(key) { message } else { format!("{key}: {message}") } }
        })?;
        self.schedule = Some(in_one_case(schedule.expression()));
        self.timezone = Some(schedule.timezone().to_owned());
        (self.dialect, self.offset) = (schedule.dialect(), schedule.offset());
        self.policy.schedule = Some(schedule);
        Ok(())
    }
}

/// Names in lower case, and `L` and `W` in upper case, so that `MON-FRI` and `mon-fri` have one revision.
fn in_one_case(expression: &str) -> String {
    if expression.starts_with('@') {
        return expression.to_owned();
    }
    let mut text = expression.as_bytes().to_ascii_uppercase();
    let words = text.chunk_by_mut(|a, b| a.is_ascii_alphabetic() && b.is_ascii_alphabetic());
    words.filter(|word| word.len() > 2).for_each(<[u8]>::make_ascii_lowercase);
    String::from_utf8_lossy(&text).into_owned()
}
