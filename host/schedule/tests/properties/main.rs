//! Seeded property tests. Random expressions are held against an oracle that looks at every minute
//! or day in turn, and shares no code with the crate.

mod expression;

use std::time::Duration;

use fastrand::Rng;
use jiff::civil::{DateTime, date};
use jiff::tz::{TimeZone, TimeZoneDatabase};
use jiff::{SignedDuration, Timestamp, ToSpan};
use wasmcron_model::Time;
use wasmcron_schedule::{Dialect, Options, Schedule, Slots};

use self::expression::Expression;

const MINUTE: SignedDuration = SignedDuration::from_mins(1);
const SECOND: Duration = Duration::from_secs(1);

/// Years in which a zone did something notable to its clocks.
const CHANGES: &[(&str, i16)] = &[
    ("America/New_York", 2027),
    ("Europe/Dublin", 2150),
    ("Australia/Lord_Howe", 2028), // half an hour
    ("Antarctica/Troll", 2027),    // two hours
    ("Antarctica/Casey", 2020),    // three hours
    ("Pacific/Chatham", 2027),     // at a quarter to the hour
    ("Asia/Kathmandu", 1985),      // a quarter of an hour
    ("America/Santiago", 2027),    // at midnight
    ("America/Nuuk", 2027),        // the day's last hour
    ("America/St_Johns", 2009),    // back across midnight, into October
    ("America/Asuncion", 2023),    // at the start of a month
    ("Pacific/Apia", 2011),        // a whole day
    ("Pacific/Kiritimati", 1994),  // a year's last day
];

fn zone(name: &str) -> TimeZone {
    TimeZoneDatabase::bundled().get(name).unwrap()
}

fn new_year(year: i16) -> Timestamp {
    TimeZone::UTC.to_timestamp(date(year, 1, 1).into()).unwrap()
}

/// The slots in a run of consecutive minutes, each given with the wall time at its start.
fn brute_force(expression: &Expression, minutes: &[(Timestamp, DateTime)]) -> Vec<Time> {
    let mut slots = Vec::new();
    let mut unseen = minutes[0].1;
    for &(instant, wall_time) in minutes {
        if expression.fixed_time {
            if wall_time < unseen {
                continue;
            }
            while unseen < wall_time {
                if expression.has_minute(unseen) {
                    slots.push(instant.into());
                }
                unseen += MINUTE;
            }
            unseen += MINUTE;
        }
        if expression.has_minute(wall_time) {
            slots.extend(expression.seconds().map(|second| Time::from(instant) + SECOND * second));
        }
    }
    slots.dedup();
    slots
}

/// Asks about windows in `(from, to]`, whose ends fall on and beside `slots` and `landmark`.
fn compare(rng: &mut Rng, schedule: &Schedule, slots: &[Time], [from, landmark, to]: [Time; 3]) {
    let slots = &slots[..slots.partition_point(|&slot| slot <= to)];
    let mut pick = || {
        let near = match rng.u8(..4) {
            0 => landmark,
            1 => landmark - SECOND * 7_200 + SECOND * rng.u32(..14_400),
            2 if !slots.is_empty() => slots[rng.usize(..slots.len())],
            _ => Time::from_micros(rng.i64(from.micros()..to.micros())),
        };
        Time::from_micros(near.micros() + rng.choice([-1_000_000, -1, 0, 0, 1]).unwrap()).clamp(from, to)
    };
    for (after, until) in (0..40).map(|_| (pick(), pick())).chain([(from, to)]) {
        let coming = &slots[slots.partition_point(|&slot| slot <= after)..];
        let next = schedule.next_after(after).filter(|&slot| slot <= to);
        assert_eq!(next, coming.first().copied(), "{schedule:?} after {after}");

        let within = &coming[..coming.partition_point(|&slot| slot <= until)];
        let expected = within.last().map(|&last| Slots { first: within[0], last, count: within.len() as u64 });
        assert_eq!(schedule.slots(after, until), expected, "{schedule:?} in ({after}, {until}]");
    }
}

/// The schedule, unless it is refused, which is only right if the oracle found no `slots`.
fn parse(expression: &Expression, zone: &str, slots: &[Time]) -> Option<Schedule> {
    let options = Options { timezone: Some(zone), dialect: expression.dialect, ..Options::default() };
    let refused = |error: &_| assert!(slots.is_empty() && format!("{error}").contains("can never fire"), "{error}");
    Schedule::parse(&expression.text, options).inspect_err(refused).ok()
}

#[test]
fn slots_around_clock_changes_match_brute_force() {
    let rng = &mut Rng::with_seed(1);
    for &(name, year) in CHANGES {
        let zone = zone(name);
        let changes = zone.following(new_year(year)).map(|change| change.timestamp());
        let changes: Vec<_> = changes.take_while(|&change| change < new_year(year + 1)).collect();
        assert!(!changes.is_empty(), "{name} did not change its clocks in {year}");
        for change in changes {
            let instants = (-1_500..=1_500).map(|minute| change + MINUTE * minute);
            let minutes: Vec<_> = instants.map(|instant| (instant, zone.to_datetime(instant))).collect();
            for _ in 0..30 {
                let expression = Expression::random_times(rng);
                let slots = brute_force(&expression, &minutes);
                if let Some(schedule) = parse(&expression, name, &slots) {
                    compare(rng, &schedule, &slots, [minutes[0].0, change, minutes[3_000].0].map(Time::from));
                }
            }
        }
    }
}

#[test]
fn days_match_brute_force() {
    let rng = &mut Rng::with_seed(2);
    for _ in 0..400 {
        let year = rng.choice([1970, 2023, 2027, 2031, 2098, 2197]).unwrap();
        let expression = Expression::random_days(rng);
        let days = date(year, 1, 1).series(1.day()).take_while(|day| day.year() < year + 4);
        let noons = days.map(|day| day.at(12, 0, 0, 0)).filter(|&noon| expression.has_minute(noon));
        let slots: Vec<Time> = noons.map(|noon| TimeZone::UTC.to_timestamp(noon).unwrap().into()).collect();
        if let Some(schedule) = parse(&expression, "UTC", &slots) {
            compare(rng, &schedule, &slots, [year, year + 2, year + 4].map(|year| new_year(year).into()));
        }
    }
}

#[test]
fn no_zone_gains_or_loses_a_slot_over_the_decades() {
    let rng = &mut Rng::with_seed(3);
    for name in TimeZoneDatabase::bundled().available() {
        let options = Options { timezone: Some(name.as_str()), ..Options::default() };
        let day = date(rng.i16(1971..2110), rng.i8(1..=12), 10);
        let until = Time::from(zone(name.as_str()).to_timestamp(day.at(12, 0, 0, 0)).unwrap());

        let seconds = Schedule::parse("* * * * * *", options).unwrap().slots(Time::EPOCH, until).unwrap();
        assert_eq!(seconds.count, until.since(Time::EPOCH).as_secs(), "{name} until {until}");
        let monthly = Schedule::parse("0 12 10 * *", options).unwrap().slots(Time::EPOCH, until).unwrap();
        let months = (day.year() as u64 - 1970) * 12 + day.month() as u64;
        assert_eq!((monthly.last, monthly.count), (until, months), "{name}");
    }
}

#[test]
fn every_matches_brute_force() {
    let rng = &mut Rng::with_seed(4);
    for _ in 0..200 {
        let (period, offset) = (rng.u64(100..20_000), rng.u64(..50_000));
        let options = Options { offset: Duration::from_millis(offset), ..Options::default() };
        let schedule = Schedule::parse(&format!("@every {period}ms"), options).unwrap();
        let at = |millis| Time::EPOCH + Duration::from_millis(millis);
        let slots: Vec<_> = (0..=60_000).filter(|millis| millis % period == offset % period).map(at).collect();
        compare(rng, &schedule, &slots, [0, offset, 60_000].map(at));
    }
}

#[test]
fn any_text_is_refused_in_one_clean_line_or_is_a_working_schedule() {
    wasmcron_test_kit::cap!();
    let pieces: Vec<&str> = "*|?|,|-|/|#|L|W|0|1|5|7|31|60|2027|4294967295|99999999999999999999|+|.|=|@| |\t|\r\n|\0|\
         \u{1b}[2J|\u{a0}|\u{feff}|é|٣|mon|JUL|TZ=|Asia/Tokyo|@every|@at|s|ms|Z|9999-12-31T23:59:59|-009999-01-01|[UTC]"
        .split('|')
        .collect();
    let rng = &mut Rng::with_seed(5);
    let mut accepted = 0;
    for _ in 0..10_000 {
        let Expression { text, dialect, .. } = Expression::random_days(rng);
        let mut text = match rng.u8(..12) {
            0 => String::new(),
            1 => "@every 1h30m".to_owned(),
            2 => "TZ=Pacific/Apia @at 2011-12-30T09:00:00".to_owned(),
            3 => Expression::random_times(rng).text,
            4 => "DTSTART;TZID=Asia/Tokyo:20270108T090000 RRULE:FREQ=MONTHLY;BYDAY=-1FR;BYHOUR=1,5;COUNT=31".to_owned(),
            5 => rng
                .choice(["OnCalendar=Mon..Fri 27-*~07/2 0/5:00 UTC", "cron(0 9 ? * 2/2 *)", "H(1-7)/2 1~5 * * *"])
                .unwrap()
                .to_owned(),
            _ => text,
        };
        for _ in 0..rng.u8(1..4) {
            let start = text.floor_char_boundary(rng.usize(..=text.len()));
            let end = text.floor_char_boundary(start + rng.usize(..3));
            text.replace_range(start..end, rng.choice(&pieces).unwrap());
        }
        let dialect = if rng.u8(..8) == 0 { Dialect::Quartz } else { dialect };
        match Schedule::parse(&text, Options { dialect, ..Options::default() }) {
            Err(error) => assert!(!error.to_string().contains(char::is_control), "{text:?}: {error}"),
            Ok(schedule) => {
                accepted += 1;
                let stored: Schedule = serde_json::from_str(&serde_json::to_string(&schedule).unwrap()).unwrap();
                let first = schedule.next_after(Time::EPOCH).unwrap_or_else(|| panic!("{text:?} never fires"));
                assert_eq!(stored, schedule);
                assert_eq!(stored.slots(Time::EPOCH, first), Some(Slots { first, last: first, count: 1 }), "{text:?}");
                assert_eq!(schedule.next_after(Time::MAX), None, "{text:?}");
            }
        }
    }
    assert!(accepted > 100, "only {accepted} texts were schedules");
}
