//! A schedule of any kind, and its stored form.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use jiff::tz::TimeZone;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use wasmcron_model::{Time, duration};

use crate::cron::Cron;
use crate::every::{self, Grid};
use crate::{Dialect, ScheduleError, Setting, Slots, at, zone};

/// In bytes. Listing every value of every field but the year takes about half of it.
const MAX_EXPRESSION: usize = 1024;

/// What a job file says about its schedule, besides the expression.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options<'a> {
    /// An IANA name; UTC if there is none. A `CRON_TZ=` or `TZ=` prefix in the expression wins.
    pub timezone: Option<&'a str>,
    pub dialect: Dialect,
    /// Shifts the slots of `@every`.
    pub offset: Duration,
}

/// When a job is due. Cheap to clone; two schedules are equal when their stored forms are.
#[derive(Clone)]
pub struct Schedule(Arc<Parsed>);

struct Parsed {
    form: Form,
    rule: Rule,
}

/// What a store keeps: the settings in their canonical spelling, without those left at their default.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Form {
    expression: String,
    #[serde(default, skip_serializing_if = "is_default")]
    timezone: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    dialect: Dialect,
    #[serde(default, skip_serializing_if = "is_default", with = "duration")]
    offset: Duration,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

enum Rule {
    Cron(Cron),
    Every(Grid),
    At(Time),
}

impl Schedule {
    pub fn parse(expression: &str, options: Options) -> Result<Schedule, ScheduleError> {
        let Options { timezone, dialect, offset } = options;
        let in_expression = |message| Setting::Expression.error(message);
        if expression.len() > MAX_EXPRESSION {
            return Err(in_expression(format!(
                "the schedule is longer than {MAX_EXPRESSION} bytes; shorten its lists with ranges and steps"
            )));
        }
        let configured = timezone.map(zone::find).transpose().map_err(|message| Setting::Timezone.error(message))?;
        let (prefix, expression) = split_zone_prefix(expression.trim_start_matches('\u{feff}'));
        let prefixed = prefix.map(zone::find).transpose().map_err(in_expression)?;
        let zone = prefixed.or(configured).unwrap_or(TimeZone::UTC);

        let (expression, rule) = Rule::parse(expression, &zone, options).map_err(in_expression)?;
        rule.check_offset(offset).map_err(|message| Setting::Offset.error(message))?;
        let timezone = Some(zone::name_of(&zone)).filter(|&name| name != zone::UTC).map(str::to_owned);
        Ok(Schedule(Arc::new(Parsed { form: Form { expression, timezone, dialect, offset }, rule })))
    }

    /// The first slot strictly after `after`, or `None` once the schedule has ended.
    pub fn next_after(&self, after: Time) -> Option<Time> {
        match &self.0.rule {
            Rule::Cron(cron) => cron.batches(after, Time::MAX).next().map(|slots| slots.first),
            Rule::Every(grid) => grid.next_after(after),
            Rule::At(slot) => (after < *slot).then_some(*slot),
        }
    }

    /// The slots in `(after, until]`, if there are any. They are counted, not visited.
    pub fn slots(&self, after: Time, until: Time) -> Option<Slots> {
        match &self.0.rule {
            Rule::Cron(cron) => cron.batches(after, until).reduce(Slots::followed_by),
            Rule::Every(grid) => grid.slots(after, until),
            Rule::At(slot) => (after < *slot && *slot <= until).then(|| Slots::one(*slot)),
        }
    }

    /// The expression with single blanks, no zone prefix, and canonical durations and instants.
    pub fn expression(&self) -> &str {
        &self.0.form.expression
    }

    /// The zone, as the IANA database spells it.
    pub fn timezone(&self) -> &str {
        self.0.form.timezone.as_deref().unwrap_or(zone::UTC)
    }

    pub fn dialect(&self) -> Dialect {
        self.0.form.dialect
    }

    pub fn offset(&self) -> Duration {
        self.0.form.offset
    }
}

/// Splits `CRON_TZ=Asia/Tokyo 30 8 * * *` into the zone's name and the rest.
fn split_zone_prefix(text: &str) -> (Option<&str>, &str) {
    match text.split_once('=') {
        Some((key, rest)) if ["CRON_TZ", "TZ"].iter().any(|known| key.trim().eq_ignore_ascii_case(known)) => {
            let rest = rest.trim_start();
            let (name, rest) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
            (Some(name.trim_matches(['"', '\''])), rest)
        }
        _ => (None, text),
    }
}

impl Rule {
    /// The canonical spelling of `text`, and what it means.
    fn parse(text: &str, zone: &TimeZone, options: Options) -> Result<(String, Rule), String> {
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        if !text.starts_with('@') {
            let cron = Cron::parse(&text, options.dialect, zone)?;
            return Ok((text, Rule::Cron(cron)));
        }
        let (keyword, argument) = text.split_once(' ').unwrap_or((&text, ""));
        let keyword = keyword.to_ascii_lowercase();
        match keyword.as_str() {
            "@every" => {
                let period = every::parse_period(argument)?;
                Ok((format!("@every {}", duration::format(period)), Rule::Every(Grid::new(period, options.offset))))
            }
            "@at" => at::parse_instant(argument, zone).map(|slot| (format!("@at {slot}"), Rule::At(slot))),
            _ => {
                let fields = expand_macro(&keyword)?;
                if !argument.is_empty() {
                    return Err(format!(
                        "{keyword} takes nothing after it; remove {argument:?}, or write {fields:?} and adjust that"
                    ));
                }
                Ok((keyword, Rule::Cron(Cron::parse(fields, Dialect::Unix, zone)?)))
            }
        }
    }

    fn check_offset(&self, offset: Duration) -> Result<(), String> {
        match self {
            _ if offset.is_zero() => Ok(()),
            Rule::Every(_) if offset <= duration::MAX && offset.subsec_nanos().is_multiple_of(1_000_000) => Ok(()),
            Rule::Every(_) => {
                Err(format!("offset {offset:?} must be whole milliseconds, up to {}", duration::format(duration::MAX)))
            }
            Rule::Cron(_) | Rule::At(_) => Err(format!(
                "offset {} only applies to an @every schedule; remove it, and put the time in the schedule itself",
                duration::format(offset)
            )),
        }
    }
}

fn expand_macro(keyword: &str) -> Result<&'static str, String> {
    match keyword {
        "@yearly" | "@annually" => Ok("0 0 1 1 *"),
        "@monthly" => Ok("0 0 1 * *"),
        "@weekly" => Ok("0 0 * * 0"),
        "@daily" | "@midnight" => Ok("0 0 * * *"),
        "@hourly" => Ok("0 * * * *"),
        "@reboot" => Err("@reboot is not supported, because a job belongs to all hosts and they share no boot; \
                          leave the schedule out, and call `wasmcron trigger JOB` from a start-up script"
            .to_owned()),
        _ => Err(format!(
            "unknown schedule {keyword:?}; write @yearly, @annually, @monthly, @weekly, @daily, @midnight, @hourly, \
             \"@every DURATION\", \"@at INSTANT\" or a cron expression"
        )),
    }
}

impl PartialEq for Schedule {
    fn eq(&self, other: &Schedule) -> bool {
        self.0.form == other.0.form
    }
}

impl Eq for Schedule {}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.0.rule, &self.0.form.timezone) {
            (Rule::Cron(_), Some(zone)) => f.pad(&format!("{} ({zone})", self.expression())),
            _ => f.pad(self.expression()),
        }
    }
}

impl fmt::Debug for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Schedule").field(&self.0.form).finish()
    }
}

impl Serialize for Schedule {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.form.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Schedule {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Schedule, D::Error> {
        let Form { expression, timezone, dialect, offset } = Form::deserialize(deserializer)?;
        Schedule::parse(&expression, Options { timezone: timezone.as_deref(), dialect, offset })
            .map_err(serde::de::Error::custom)
    }
}
