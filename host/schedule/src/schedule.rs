//! A schedule of any kind, and its stored form.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use jiff::tz::TimeZone;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use wasmcron_model::{Time, duration};

use crate::cron::Cron;
use crate::every::{self, Grid};
use crate::moment::TICK;
use crate::rrule::{self, Rrule};
use crate::{Dialect, Moment, ScheduleError, Setting, Slots, at, foreign, zone};

/// In bytes. Listing every value of every field but the year takes about half of it.
const MAX_EXPRESSION: usize = 1024;

/// What a job file says about its schedule, besides the expression.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options<'a> {
    /// An IANA name; UTC if there is none. A zone that the expression names wins.
    pub timezone: Option<&'a str>,
    pub dialect: Dialect,
    /// Shifts the slots of `@every`.
    pub offset: Duration,
}

/// When a job is due. Cheap to clone; two schedules are equal when their stored forms are.
#[derive(Clone)]
pub struct Schedule(Arc<Parsed>);

#[derive(Clone)]
struct Parsed {
    form: Form,
    rule: Rule,
}

/// What a store keeps: the settings in their canonical spelling, without those left at their default.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Form {
    expression: String,
    #[serde(default, skip_serializing_if = "is_default")]
    timezone: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    dialect: Dialect,
    #[serde(default, skip_serializing_if = "is_default", with = "duration")]
    offset: Duration,
    #[serde(default, skip_serializing_if = "is_default")]
    starts: Option<Time>,
    #[serde(default, skip_serializing_if = "is_default")]
    ends: Option<Time>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone)]
enum Rule {
    Cron(Cron),
    Rrule(Rrule),
    Every(Grid),
    At(Time),
    /// It has no slots of its own: each is this long after whatever instant it is asked about.
    Delay(Duration),
}

impl Schedule {
    pub fn parse(expression: &str, options: Options) -> Result<Schedule, ScheduleError> {
        if expression.len() > MAX_EXPRESSION {
            return Schedule::parse_stored(expression, options);
        }
        let in_expression = |message| Setting::Expression.error(message);
        let (prefix, text) = split_zone_prefix(expression.trim_start_matches('\u{feff}'));
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let (text, named, dialect) = if rrule::is_rule(&text) {
            let (text, zone) = rrule::normalize(&text).map_err(in_expression)?;
            (text, zone.map(|zone| zone::name_of(&zone).to_owned()), options.dialect)
        } else if let Some(ours) = foreign::translate(&text, options.dialect).map_err(in_expression)? {
            (ours.expression, ours.timezone, ours.dialect)
        } else {
            (text, None, options.dialect)
        };
        let prefix = named.as_deref().or(prefix).map(|zone| format!("TZ=\"{zone}\" ")).unwrap_or_default();
        Schedule::parse_stored(&(prefix + &text), Options { dialect, ..options })
    }

    /// Also takes what looks like another scheduler's expression, so that a record which holds one can be read.
    fn parse_stored(expression: &str, options: Options) -> Result<Schedule, ScheduleError> {
        let Options { timezone, dialect, offset } = options;
        let in_expression = |message| Setting::Expression.error(message);
        if expression.len() > MAX_EXPRESSION {
            return Err(in_expression(format!(
                "the schedule is longer than {MAX_EXPRESSION} bytes; shorten its lists with ranges and steps"
            )));
        }
        let configured = timezone.map(zone::find).transpose().map_err(|message| Setting::Timezone.error(message))?;
        let (prefix, expression) = split_zone_prefix(expression);
        let prefixed = prefix.map(zone::find).transpose().map_err(in_expression)?;
        let zone = prefixed.or(configured).unwrap_or(TimeZone::UTC);

        let (expression, rule) = Rule::parse(expression, &zone, options).map_err(in_expression)?;
        rule.check_offset(offset).map_err(|message| Setting::Offset.error(message))?;
        let timezone = Some(zone::name_of(&zone)).filter(|&name| name != zone::UTC).map(str::to_owned);
        let form = Form { expression, timezone, dialect, offset, starts: None, ends: None };
        Ok(Schedule(Arc::new(Parsed { form, rule })))
    }

    /// The same schedule with no slot before `starts` or after `ends`.
    pub fn bounded(mut self, starts: Option<Time>, ends: Option<Time>) -> Schedule {
        let form = &mut Arc::make_mut(&mut self.0).form;
        (form.starts, form.ends) = (starts, ends);
        self
    }

    /// [`Schedule::bounded`] by moments in the schedule's zone. A date in `ends` includes that day.
    pub fn between(self, starts: Option<Moment>, ends: Option<Moment>) -> Result<Schedule, ScheduleError> {
        let zone = zone::find(self.timezone()).map_err(|message| Setting::Timezone.error(message))?;
        match (starts, ends) {
            (Some(starts), Some(ends)) if ends.extent(&zone).end <= starts.extent(&zone).start => {
                Err(Setting::Ends.error(format!("ends {ends} is before starts {starts}; swap them, or remove one")))
            }
            (None, None) => Ok(self),
            _ => Ok(self.bounded(starts.map(|m| m.extent(&zone).start), ends.map(|m| m.extent(&zone).end - TICK))),
        }
    }

    /// Whether the two have the same slots, bounds aside, as `@hourly` and `@every 1h` do. It compares samples:
    /// the first slots, and the first, last and number of each year until the calendar repeats.
    pub fn keeps_step_with(&self, other: &Schedule) -> bool {
        const YEAR: Duration = Duration::from_secs(365 * 86_400);
        let first_slots = |schedule: &Schedule| {
            let slots = std::iter::successors(Some(Time::EPOCH), |slot| schedule.next_after(*slot));
            slots.take(100).collect::<Vec<_>>()
        };
        let [a, b] = [self, other].map(|schedule| schedule.clone().bounded(None, None));
        let mut years = (55..55 + 28).map(|year| Time::EPOCH + YEAR * year);
        let mut is_alike =
            || first_slots(&a) == first_slots(&b) && years.all(|at| a.slots(at, at + YEAR) == b.slots(at, at + YEAR));
        a.fixed_delay().or(b.fixed_delay()).is_none() && (a == b || is_alike())
    }

    /// How long after the end of the last run a slot comes, if this is `@delay`.
    pub fn fixed_delay(&self) -> Option<Duration> {
        if let Rule::Delay(delay) = self.0.rule { Some(delay) } else { None }
    }

    /// For `@every` without an offset, the `@delay` of the same length. Any other schedule stays as it is.
    pub fn to_fixed_delay(&self) -> Schedule {
        let period = self.expression().strip_prefix("@every ").filter(|_| self.offset().is_zero());
        let Some(delay) = period.and_then(|period| duration::parse(period).ok()) else { return self.clone() };
        let form = Form { expression: format!("@delay {}", duration::format(delay)), ..self.0.form.clone() };
        Schedule(Arc::new(Parsed { form, rule: Rule::Delay(delay) }))
    }

    /// For a fixed delay, the slots that come if the last run ended at `end` and no other runs, as an `@every` schedule.
    /// Any other schedule stays as it is.
    pub fn counted_from(&self, end: Time) -> Schedule {
        let Some(delay) = self.fixed_delay() else { return self.clone() };
        let first = every::whole_millisecond((end + delay).max(self.starts().unwrap_or_default()));
        let offset = Duration::from_micros((first.micros() % (Time::EPOCH + delay).micros()).unsigned_abs());
        let expression = format!("@every {}", duration::format(delay));
        let form = Form { expression, offset, starts: Some(first), ..self.0.form.clone() };
        Schedule(Arc::new(Parsed { form, rule: Rule::Every(Grid::new(delay, offset)) }))
    }

    /// The part of `(after, until]` that lies within the bounds.
    fn narrow(&self, after: Time, until: Time) -> Option<(Time, Time)> {
        let after = self.starts().map_or(after, |starts| after.max(starts - TICK));
        let until = self.ends().map_or(until, |ends| until.min(ends));
        (after < until).then_some((after, until))
    }

    /// The first slot strictly after `from`, or `None` once the schedule has ended. A fixed delay counts from there.
    pub fn next_after(&self, from: Time) -> Option<Time> {
        let (after, until) = self.narrow(from, Time::MAX)?;
        match &self.0.rule {
            Rule::Delay(_) => self.counted_from(from).next_after(from),
            Rule::Cron(cron) => cron.batches(after, until).next().map(|slots| slots.first),
            Rule::Rrule(rule) => rule.batches(after, until).next().map(|slots| slots.first),
            Rule::Every(grid) => grid.slots(after, until).map(|slots| slots.first),
            Rule::At(slot) => (after < *slot && *slot <= until).then_some(*slot),
        }
    }

    /// The slots in `(from, until]`, if there are any. They are counted, not visited.
    pub fn slots(&self, from: Time, until: Time) -> Option<Slots> {
        let (after, until) = self.narrow(from, until)?;
        match &self.0.rule {
            Rule::Delay(_) => self.counted_from(from).slots(from, until),
            Rule::Cron(cron) => cron.batches(after, until).reduce(Slots::followed_by),
            Rule::Rrule(rule) => rule.batches(after, until).reduce(Slots::followed_by),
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

    /// As in `At 09:00, Monday to Friday (Europe/Athens)`.
    pub fn in_words(&self) -> String {
        let Form { expression, timezone, .. } = &self.0.form;
        let mut text = match (&self.0.rule, timezone) {
            (Rule::Cron(cron), Some(zone)) => format!("{} ({zone})", cron.in_words()),
            (Rule::Cron(cron), None) => cron.in_words(),
            (Rule::Rrule(rule), Some(zone)) => format!("{} ({zone})", rule.in_words()),
            (Rule::Rrule(rule), None) => rule.in_words(),
            (Rule::At(slot), _) => format!("once, at {slot}"),
            (Rule::Every(_), _) => {
                let (number, unit) =
                    every::in_units(duration::parse(expression.trim_start_matches("@every ")).unwrap_or_default());
                crate::cron::words::every(number, unit)
            }
            (Rule::Delay(delay), _) => {
                let (number, unit) = every::in_units(*delay);
                format!("{number} {unit}{} after each run ends", if number == 1 { "" } else { "s" })
            }
        };
        text[..1].make_ascii_uppercase();
        text
    }

    pub fn starts(&self) -> Option<Time> {
        self.0.form.starts
    }

    pub fn ends(&self) -> Option<Time> {
        self.0.form.ends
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
        if text.starts_with("DTSTART") {
            return Rrule::parse(&text, zone).map(|rule| (text, Rule::Rrule(rule)));
        } else if !text.starts_with('@') {
            let cron = Cron::parse(&text, options.dialect, zone)?;
            return Ok((text, Rule::Cron(cron)));
        }
        let (keyword, argument) = text.split_once(' ').unwrap_or((&text, ""));
        let keyword = keyword.to_ascii_lowercase();
        match keyword.as_str() {
            "@every" => {
                let period = every::parse_period(&keyword, argument)?;
                Ok((format!("@every {}", duration::format(period)), Rule::Every(Grid::new(period, options.offset))))
            }
            "@delay" => {
                let delay = every::parse_period(&keyword, argument)?;
                Ok((format!("@delay {}", duration::format(delay)), Rule::Delay(delay)))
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
            _ => Err(format!(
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
             \"@every DURATION\", \"@delay DURATION\", \"@at INSTANT\", an RRULE or a cron expression"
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
            (Rule::Cron(_) | Rule::Rrule(_), Some(zone)) => f.pad(&format!("{} ({zone})", self.expression())),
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
        let Form { expression, timezone, dialect, offset, starts, ends } = Form::deserialize(deserializer)?;
        Schedule::parse_stored(&expression, Options { timezone: timezone.as_deref(), dialect, offset })
            .map(|schedule| schedule.bounded(starts, ends))
            .map_err(serde::de::Error::custom)
    }
}
