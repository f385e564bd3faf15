//! The documented rules, by example.

use std::time::Duration;

use wasmcron_model::Time;
use wasmcron_schedule::Dialect::{Quartz, Unix};
use wasmcron_schedule::{Dialect, Options, Schedule, ScheduleError, Setting, check_timezone};

fn parse(text: &str, dialect: Dialect) -> Result<Schedule, ScheduleError> {
    Schedule::parse(text, Options { dialect, ..Options::default() })
}

/// Up to `count` slots after the start of `day`.
fn coming(text: &str, dialect: Dialect, day: &str, count: usize) -> Vec<String> {
    let schedule = parse(text, dialect).unwrap();
    let first = schedule.next_after(format!("{day}T00:00:00Z").parse().unwrap());
    let slots = std::iter::successors(first, |&slot| schedule.next_after(slot));
    slots.take(count).map(|slot| slot.to_string()).collect()
}

#[test]
fn shorthands_mean_what_they_spell_out() {
    for (short, dialect, long) in [
        ("0 0 * * 0-7", Unix, "0 0 * * *"),
        ("0 0 * * 7-0", Unix, "0 0 * * 0"),
        ("0 0 * * 5-1/2", Unix, "0 0 * * fri,sun"),
        ("0 0 * * 7-2/2", Unix, "0 0 * * sun,tue"),
        ("0 0 * * mon/2", Unix, "0 0 * * 1,3,5,7"),
        ("0 0 * * 7#2", Unix, "0 0 * * sun#2"),
        ("0 0 0 ? * 7#2", Quartz, "0 0 * * sat#2"),
        ("0 0 0 ? * 2/2", Quartz, "0 0 * * mon,wed,fri"),
        ("0 0 0 ? * 6L", Quartz, "0 0 * * FRIL"),
        ("0 0 0 ? * fri#2", Unix, "0 0 * * 5#2"),
        ("0 0 9 * * ? *", Quartz, "0 9 * * *"),
        ("0 0 28-3/2 * *", Unix, "0 0 28,30,1,3 * *"),
        ("0 0 1 nov-2 *", Unix, "0 0 1 1,2,11,12 *"),
        ("0 0 L-30 * *", Unix, "0 0 1 1,3,5,7,8,10,12 *"),
        ("*/90 */24 * * *", Unix, "00 00 * * *"),
        ("@Weekly", Quartz, "0 0 * * sunday"),
        ("@midnight", Unix, "0 0 * * *"),
        ("@monthly", Unix, "0 0 1 * *"),
        ("@yearly", Unix, "0 0 1 jan *"),
    ] {
        assert_eq!(coming(short, dialect, "2027-01-01", 30), coming(long, Unix, "2027-01-01", 30), "{short}");
    }
}

#[test]
fn the_nearest_workday_stays_in_its_month() {
    // January ends on a Sunday and July on a Saturday; April has no 31st.
    let expected = ["2027-01-29T09:00:00Z", "2027-07-30T09:00:00Z", "2028-01-31T09:00:00Z"];
    assert_eq!(coming("0 9 31W 1,4,7 *", Unix, "2027-01-01", 3), expected);
}

#[test]
fn an_rrule_counts_from_its_start() {
    for (text, after, expected) in [
        ("DTSTART:20270108T090000 RRULE:FREQ=WEEKLY;INTERVAL=2", "2020", "2027-01-08T09 2027-01-22T09 2027-02-05T09"),
        ("FREQ=WEEKLY;DTSTART=20270108T090000Z;INTERVAL=2", "2127", "2127-01-10T09 2127-01-24T09 2127-02-07T09"),
        (
            "dtstart:20270105T120000\nrrule:freq=daily;interval=3;byhour=9,17",
            "2027",
            "2027-01-05T17 2027-01-08T09 2027-01-08T17",
        ),
        (
            "DTSTART:20270101 RRULE:FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1;COUNT=2",
            "2027",
            "2027-01-29T00 2027-02-26T00",
        ),
        ("DTSTART:20261231T010000 RRULE:FREQ=DAILY;BYHOUR=1,2,3;COUNT=5", "2027", "2027-01-01T01 2027-01-01T02"),
        ("RRULE:FREQ=YEARLY;UNTIL=20320229 DTSTART:20240229T230000", "2027", "2028-02-29T23 2032-02-29T23"),
        (
            "DTSTART;TZID=Europe/Berlin:20270327T023000 RRULE:FREQ=DAILY",
            "2027",
            "2027-03-27T01 2027-03-28T01 2027-03-29T00",
        ),
        (
            "DTSTART;TZID=Tokyo Standard Time:20270102T090000 RRULE:FREQ=DAILY;UNTIL=20270103T000000Z",
            "2027",
            "2027-01-02T00 2027-01-03T00",
        ),
    ] {
        let slots = coming(text, Unix, &format!("{after}-01-01"), 3);
        assert_eq!(Vec::from_iter(slots.iter().map(|slot| &slot[..13])).join(" "), expected, "{text}");
        let schedule = parse(text, Unix).unwrap();
        let stored: Schedule = serde_json::from_str(&serde_json::to_string(&schedule).unwrap()).unwrap();
        let all = std::iter::successors(schedule.next_after(Time::EPOCH), |slot| schedule.next_after(*slot));
        let some: Vec<Time> = all.take(200).collect();
        assert_eq!(stored.slots(Time::EPOCH, some[some.len() - 1]).unwrap().count, some.len() as u64, "{text}");
    }
}

#[test]
fn an_expression_that_names_its_scheduler_is_translated() {
    for (text, ours) in [
        ("cron(0 18 ? * MON-FRI *)", "0 18 * * mon-fri"),
        ("cron(0/15 8 ? * 1,2/2 *)", "0/15 8 * * sun,mon-sat/2"),
        ("cron(0 9 ? * 6L 2027-2028)", "0 0 9 * * friL 2027-2028"),
        ("cron(0 9 ? * 3#2 *)", "0 9 * * tue#2"),
        ("TZ=Asia/Tokyo cron(0 9 L * ? *)", "0 9 L * * (Asia/Tokyo)"),
        ("rate(90 minutes)", "@every 1h30m"),
        ("rate(1 day)", "@every 1d"),
        ("at(2027-03-01T09:00:00)", "@at 2027-03-01T09:00:00Z"),
        ("OnCalendar=Mon..Fri 09:00 Europe/Athens", "0 9 * * mon-fri (Europe/Athens)"),
        ("OnCalendar=weekly", "0 0 * * mon"),
        ("OnCalendar=Sat *-*-1..7 18:00:30", "30 0 18 * * sat#1"),
    ] {
        assert_eq!(parse(text, Quartz).unwrap().to_string(), ours);
    }
}

/// Each line of the file has an event, and what `systemd-analyze calendar --iterations=12 --base-time=2027-01-01`
/// of systemd 252 gave for it in UTC.
#[test]
fn a_calendar_event_has_the_slots_that_systemd_gives_it() {
    for line in include_str!("systemd.txt").lines() {
        let (event, expected) = line.split_once(" => ").unwrap();
        assert_eq!(coming(&format!("OnCalendar={event}"), Unix, "2027-01-01", 12).join(" "), expected, "{event}");
        assert!(parse(event, Unix).unwrap_err().to_string().contains("calendar event of systemd; write"), "{event}");
    }
}

#[test]
fn a_fixed_delay_counts_from_the_end_that_it_is_given() {
    let at = |time: &str| format!("2027-01-01T{time}Z").parse::<Time>().unwrap();
    let schedule = parse("@delay 7m", Unix).unwrap().bounded(Some(at("01:00")), Some(at("02:00")));
    let next = ["00:10", "00:55", "01:10:00.0001", "01:55"].map(|end| schedule.next_after(at(end)));
    assert_eq!(next, [Some(at("01:00")), Some(at("01:02")), Some(at("01:17:00.001")), None]);
    let counted = schedule.counted_from(at("01:30"));
    let stored: Schedule = serde_json::from_str(&serde_json::to_string(&counted).unwrap()).unwrap();
    let slots = stored.slots(Time::EPOCH, Time::MAX).unwrap();
    assert_eq!((slots.first, slots.last, slots.count), (at("01:37"), at("01:58"), 4));
    assert!(!schedule.keeps_step_with(&schedule));
}

#[test]
fn a_skipped_day_is_one_long_gap() {
    let expected = ["2011-12-29T22:00:00Z", "2011-12-30T10:00:00Z", "2011-12-30T22:00:00Z"];
    assert_eq!(coming("TZ=Pacific/Apia 0 12 * * *", Unix, "2011-12-29", 3), expected);
}

#[test]
fn a_schedule_may_end() {
    assert_eq!(coming("0 0 0 29 2 ? 2020-2029", Quartz, "2027-01-01", 3), ["2028-02-29T00:00:00Z"]);
    assert!(coming("0 0 0 * * ? 2020", Quartz, "2027-01-01", 1).is_empty());
    assert!(coming("@at 2020-01-01T00:00:00Z", Unix, "2027-01-01", 1).is_empty());
    assert_eq!(coming("@yearly", Unix, "9998-06-01", 3), [Time::MAX.to_string()]);
    assert!(coming("TZ=Pacific/Kiritimati @yearly", Unix, "9999-01-01", 1).is_empty());
}

#[test]
fn expressions_have_a_canonical_spelling() {
    for (text, canonical, zone) in [
        ("\u{feff} 0\t9  * * Mon\r\n", "0 9 * * Mon", "Europe/Berlin"),
        ("cron_tz = \"asia/tokyo\" @DAILY", "@daily", "Asia/Tokyo"),
        ("TZ=utc @Every 90 Seconds", "@every 1m30s", "UTC"),
        ("@at 2027-03-01T11:00:00.5+02:00", "@at 2027-03-01T09:00:00.5Z", "Europe/Berlin"),
        ("@at 2027-03-01 10:00", "@at 2027-03-01T09:00:00Z", "Europe/Berlin"),
        ("@at 2027-03-01", "@at 2027-02-28T23:00:00Z", "Europe/Berlin"),
        // A time that is skipped, and one that is repeated.
        ("@at 2027-03-28T02:30:00", "@at 2027-03-28T01:00:00Z", "Europe/Berlin"),
        ("@at 2027-10-31T02:30:00", "@at 2027-10-31T00:30:00Z", "Europe/Berlin"),
    ] {
        let schedule =
            Schedule::parse(text, Options { timezone: Some("europe/BERLIN"), ..Options::default() }).unwrap();
        assert_eq!((schedule.expression(), schedule.timezone()), (canonical, zone));
    }
}

#[test]
fn the_zone_is_shown_when_it_matters() {
    for (text, shown) in [
        ("TZ=Asia/Tokyo @daily", "@daily (Asia/Tokyo)"),
        ("TZ=UTC @daily", "@daily"),
        ("TZ=Asia/Tokyo @every 1h", "@every 1h"),
    ] {
        assert_eq!(parse(text, Unix).unwrap().to_string(), shown);
    }
}

#[test]
fn the_stored_form_leaves_out_defaults() {
    let options = Options { timezone: Some("Asia/Tokyo"), dialect: Quartz, offset: Duration::from_secs(90) };
    for (schedule, json) in [
        (parse("TZ=UTC @daily", Unix), r#"{"expression":"@daily"}"#),
        (
            Schedule::parse("@every 60m", options),
            r#"{"expression":"@every 1h","timezone":"Asia/Tokyo","dialect":"quartz","offset":"1m30s"}"#,
        ),
    ] {
        let schedule = schedule.unwrap();
        assert_eq!(serde_json::to_string(&schedule).unwrap(), json);
        assert_eq!(serde_json::from_str::<Schedule>(json).unwrap(), schedule);
    }
    assert!(serde_json::from_str::<Schedule>(r#"{"expression":"soon"}"#).is_err());
}

#[test]
fn a_stored_schedule_is_read_even_if_a_new_one_would_be_refused() {
    let stored: Schedule = serde_json::from_str(r#"{"expression":"0 9 * * ? *"}"#).unwrap();
    assert_eq!(stored.next_after(Time::EPOCH).unwrap().to_string(), "1970-01-01T00:09:00Z");
}

#[test]
fn each_refusal_names_its_cause() {
    for (text, dialect, cause) in [
        ("", Unix, "has 0 fields; write five"),
        ("0 15 9 * * ? 2028", Unix, "quartz dialect"),
        ("0 9 * * *", Quartz, "takes six"),
        (
            "0 9 * * ? *",
            Unix,
            r#"AWS expression, which has no seconds and ends with the year; for that meaning write "0 0 9"#,
        ),
        ("0 9 * * ? *", Quartz, "AWS"),
        ("TZ=UTC 0/15 * * * ? 2028", Unix, "AWS"),
        ("0 9 ? * 2 *", Unix, "AWS"),
        ("0 18 ? * MON-FRI *", Unix, "AWS"),
        ("0 9 * ? *", Unix, "AWS"),
        ("cron(0 9 * * *)", Unix, "no valid AWS expression: it needs six"),
        ("cron(0 9 1 * 2 *)", Unix, "must be ?"),
        ("cron(0 9 ? * 0 *)", Unix, "1 is Sunday"),
        ("rate(2 weeks)", Unix, "minutes, hours or days"),
        ("H/15 * * * *", Unix, r#"Jenkins's H; write "*/15 * * * *", and jitter = "15m""#),
        ("H H(2-5) * * 1-5", Unix, r#"write "0 2 * * 1-5", and jitter = "4h""#),
        ("H(0-29)/10 9 H/7 * *", Unix, r#"write "0-29/10 9 1-28/7 * *", and jitter = "10m""#),
        ("H H 1-7 * 1", Unix, "for both write an RRULE"),
        ("10~39 3 * * *", Unix, r#"OpenBSD; write "10 3 * * *", and jitter = "30m""#),
        ("*-*-* 4:00 UTC", Unix, r#"systemd; write "CRON_TZ=UTC 0 4 * * *""#),
        ("*-*-* 4:00:00.5", Unix, "systemd, but second"),
        ("OnCalendar=soon", Unix, "cannot be taken"),
        ("OnUnitActiveSec=15min", Unix, "@every 15min"),
        ("OnUnitInactiveSec=15min", Unix, "@delay 15min"),
        ("@delay 99ms", Unix, "100ms or more"),
        ("RRULE:FREQ=WEEKLY;INTERVAL=2", Unix, "needs a start"),
        ("DTSTART:20270101 RRULE:FREQ=HOURLY;INTERVAL=5", Unix, "@every 5h"),
        ("DTSTART:20270101 RRULE:FREQ=DAILY EXDATE:20270102", Unix, "`except`"),
        ("DTSTART:20270101 RRULE:FREQ=DAILY;BYHOUR=24", Unix, r#"hour "24""#),
        ("DTSTART:20270101 RRULE:FREQ=DAILY;BYHOUR=1,2;BYSETPOS=1", Unix, "one time of day"),
        ("DTSTART:20270101 RRULE:FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30", Unix, "no date fits"),
        ("DTSTART:20270101 RRULE:FREQ=DAILY;UNTIL=20260101", Unix, "no date fits"),
        ("? 9 * * *", Unix, "outside the two day fields"),
        ("0 0 9 ? * 2-6", Unix, "looks like a Quartz expression"),
        ("0 0 9 ? * 6L", Unix, "looks like a Quartz expression"),
        ("60 * * * *", Unix, r#"minute "60" is not valid; write values from 0 to 59"#),
        ("0 1,9-24 * * *", Unix, r#"hour "9-24""#),
        ("5, * * * *", Unix, "stray comma"),
        ("0 0 ,L * *", Unix, "stray comma"),
        ("5* * * * *", Unix, r#"minute "5*""#),
        ("+5 * * * *", Unix, r#"minute "+5""#),
        ("1-2-3 * * * *", Unix, r#"minute "1-2-3""#),
        ("*/0 * * * *", Unix, "bad step"),
        ("*/ * * * *", Unix, "bad step"),
        ("0 0 0 * *", Unix, r#"day of month "0""#),
        ("0 0 L-31 * *", Unix, "L-1 to L-30"),
        ("0 0 32W * *", Unix, "1W to 31W"),
        ("0 0 1-5W * *", Unix, "1W to 31W"),
        ("0 0 * mon *", Unix, r#"month "mon""#),
        ("0 0 * * L", Unix, "friL"),
        ("0 0 * * 1#0", Unix, "#1 to #5"),
        ("0 0 * * 1#6", Unix, "#1 to #5"),
        ("0 0 0 ? * 0", Quartz, "1 is Sunday"),
        ("0 0 0 * * ? 2200", Quartz, "1970 to 2199"),
        ("0 0 0 * * ? 2030-2028", Quartz, "write 2028-2030"),
        ("0 0 30W 2 *", Unix, "no date fits"),
        ("0 0 L-29 2 *", Unix, "no date fits"),
        ("0 0 */31 * mon#2", Unix, "no date fits"),
        ("0 0 0 29 2 ? 2100", Quartz, "no date fits"),
        ("TZ=America/New_York */5 2 * 3 sun#2", Unix, "skip all its times"),
        ("TZ=Europe/Berln @daily", Unix, r#"did you mean "Europe/Berlin""#),
        ("@reboot", Unix, "wasmcron trigger"),
        ("@daily 09:00", Unix, "takes nothing after it"),
        ("@every", Unix, "needs a duration"),
        ("@every 5", Unix, "a number and a unit"),
        ("@every 99ms", Unix, "100ms or more"),
        ("@at tomorrow", Unix, "not an instant"),
        ("@at 1969-12-31T00:00:00Z", Unix, "not an instant"),
        ("@at 2027-03-01T09:00:00[Asia/Tokyo]", Unix, "not an instant"),
        (&"1,".repeat(600), Unix, "longer than 1024 bytes"),
    ] {
        let error = parse(text, dialect).expect_err(text);
        assert!(error.to_string().contains(cause), "{text}: {error}");
        assert_eq!(error.setting(), Setting::Expression, "{text}");
    }
}

#[test]
fn a_refusal_points_at_the_setting_to_change() {
    let setting = |text, timezone, offset| {
        Schedule::parse(text, Options { timezone, offset, ..Options::default() }).unwrap_err().setting()
    };
    assert_eq!(setting("@daily", Some("Mars/Olympus"), Duration::ZERO), Setting::Timezone);
    assert_eq!(setting("@daily", None, Duration::from_secs(1)), Setting::Offset);
    assert_eq!(setting("@at 2027-03-01", None, Duration::from_secs(1)), Setting::Offset);
    assert_eq!(setting("@every 1s", None, Duration::from_micros(1)), Setting::Offset);
    assert_eq!(setting("@every 1s", None, Duration::MAX), Setting::Offset);
}

#[test]
fn a_zone_is_suggested_only_when_it_is_close() {
    assert_eq!(check_timezone(" america/new_york ").unwrap(), "America/New_York");
    for (name, hint) in [
        ("New York", r#"mean "America/New_York""#),
        ("Asia/Athens", r#"mean "Europe/Athens""#),
        ("Europe/Lodnon", r#"mean "Europe/London""#),
        ("PST", "an IANA name"),
        ("GMT+2", "an IANA name"),
        ("Etc/Unknown", "an IANA name"),
        ("", "an IANA name"),
        (&"x".repeat(100), "longer than 64 bytes"),
    ] {
        let error = check_timezone(name).unwrap_err();
        assert!(error.to_string().contains(hint), "{name}: {error}");
    }
}
