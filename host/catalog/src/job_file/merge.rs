//! Which setting wins where several places set it.

use wasmcron_protocol::Shards;

use super::defaults::Defaults;
use super::spec::Spec;
use crate::settings::Settings;

impl Settings {
    /// The job file's settings, over the handler's, over the operator's defaults, over the built-in ones.
    pub fn merge(defaults: &Defaults, embedded: &Spec, written: &Spec) -> Settings {
        let mut settings = Settings { kind: written.kind.map(|(kind, _)| kind), ..Settings::default() };
        if settings.kind == Some("command") {
            // Commands are written for cron, which never starts one again.
            settings.policy.takeovers = 0;
        }
        embedded.apply(&mut settings);
        let mut own = Settings::default();
        written.apply(&mut own);
        let is_rescheduled = written.place_of("schedule").is_some() || !own.policy.after.is_empty();
        if is_rescheduled {
            // These belong to the handler's own expression, not to someone else's.
            (settings.schedule, settings.dialect, settings.offset, settings.starts, settings.ends) = Default::default();
        }
        if own.broadcast || own.policy.shards != Shards::One {
            (settings.policy.shards, settings.broadcast, settings.policy.route) = Default::default();
        }
        written.apply(&mut settings);
        let is_dropped =
            |key: &str| is_rescheduled && ["schedule", "dialect", "offset", "starts", "ends"].contains(&key);
        defaults.fill(&mut settings, written, |key| embedded.place_of(key).is_some() && !is_dropped(key));
        settings
    }
}
