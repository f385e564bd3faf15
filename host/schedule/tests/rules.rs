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
