//! Calendars: ranges, iCalendar files, and what a store keeps of them.

use wasmcron_model::Time;
use wasmcron_schedule::{Calendar, Ics, IcsError, Period};
use wasmcron_test_kit::{cap, mangled};

/// Each event is its properties, with `|` between them.
fn file(events: &[&str]) -> String {
    let events: String = events.iter().map(|event| format!("BEGIN:VEVENT|{event}|END:VEVENT|")).collect();
    format!("BEGIN:VCALENDAR|{events}END:VCALENDAR|").replace('|', "\r\n")
}

fn read(zone: &str, text: &str) -> Result<Calendar, IcsError> {
    let calendar = Ics::parse(text)?.calendar(zone)?;
    let stored: Calendar = serde_json::from_str(&serde_json::to_string(&calendar).unwrap()).unwrap();
    assert_eq!(stored, calendar);
    Ok(stored)
}

/// The next windows, each as its start in UTC and its minutes.
fn windows(calendar: &Calendar, after: &str, count: usize) -> Vec<String> {
    let first = calendar.next_window(format!("{after}T00:00Z").parse().unwrap());
    let all = std::iter::successors(first, |window| calendar.next_window(window.end)).take(count);
    all.map(|w| format!("{} {}", &w.start.to_string()[..16], w.end.since(w.start).as_secs() / 60)).collect()
}

fn periods(zone: &str, texts: &[impl AsRef<str>]) -> Result<Calendar, String> {
    Calendar::new(zone, &texts.iter().map(|text| text.as_ref().parse().unwrap()).collect::<Vec<_>>(), &[])
}

#[test]
fn a_date_is_its_whole_local_day_and_a_range_includes_both_ends() {
    let days = periods("Europe/Berlin", &["2027-03-28", "2027-10-31", "2027-12-24..2027-12-25", "2027-12-26"]).unwrap();
    assert_eq!(
        windows(&days, "2027-01-01", 9),
        ["2027-03-27T23:00 1380", "2027-10-30T22:00 1500", "2027-12-23T23:00 4320"]
    );
    let no_midnight = periods("America/Sao_Paulo", &["2018-11-04"]).unwrap();
    assert_eq!(windows(&no_midnight, "2018-01-01", 9), ["2018-11-04T03:00 1380"]);

    let hours = periods("Europe/Berlin", &["2027-03-28T02:30..2027-03-28T05:00"]).unwrap();
    let at = |time| hours.contains(format!("2027-03-28T{time}Z").parse().unwrap());
    assert_eq!(["00:59:59", "01:00", "03:00", "03:00:01"].map(at), [false, true, true, false]);
}

#[test]
fn rules_give_their_days() {
    for (start, rule, after, expected) in [
        ("20001123", "YEARLY;BYMONTH=11;BYDAY=4TH", "2127", "2127-11-27 2128-11-25 2129-11-24"),
        ("20270531", "YEARLY;BYDAY=MO;BYMONTH=5;BYSETPOS=-1", "2027", "2027-05-31 2028-05-29 2029-05-28"),
        ("20270104", "YEARLY;BYDAY=1MO,-1FR", "2027", "2027-01-04 2027-12-31 2028-01-03"),
        ("16040229", "YEARLY", "2095", "2096-02-29 2104-02-29 2108-02-29"),
        ("20270131", "MONTHLY", "2027", "2027-01-31 2027-03-31 2027-05-31"),
        ("20270131", "MONTHLY;BYMONTHDAY=-1;COUNT=2", "2027", "2027-01-31 2027-02-28"),
        ("20270129", "MONTHLY;INTERVAL=5;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1", "2028", "2028-04-28 2028-09-29 2029-02-28"),
        ("20270105", "WEEKLY;INTERVAL=2;BYDAY=TU,SU", "2027", "2027-01-05 2027-01-10 2027-01-19"),
        ("20270105", "WEEKLY;INTERVAL=2;BYDAY=TU,SU;WKST=SU", "2027", "2027-01-05 2027-01-17 2027-01-19"),
        ("20270101", "WEEKLY;COUNT=55", "2028", "2028-01-07 2028-01-14"),
        ("20270101", "DAILY;INTERVAL=10;UNTIL=20280106T000000Z", "2028", "2028-01-06"),
        ("20270101", "YEARLY;BYMONTH=2;BYMONTHDAY=30", "2027", "2027-01-01"),
    ] {
        let calendar = read("UTC", &file(&[&format!("DTSTART;VALUE=DATE:{start}|RRULE:FREQ={rule}")])).unwrap();
        let found = windows(&calendar, &format!("{after}-01-01"), 3).join(" ").replace("T00:00 1440", "");
        assert_eq!(found, expected, "{rule}");
    }
}

#[test]
fn events_keep_their_wall_time_across_daylight_saving() {
    for (event, expected) in [
        ("DTSTART;VALUE=DATE:20270103|DTEND;VALUE=DATE:20270104", ["2027-03-27T23:00 1380", "2027-04-03T22:00 1440"]),
        ("DTSTART:20270102T120000|DURATION:P1DT1H", ["2027-03-27T11:00 1440", "2027-04-03T10:00 1500"]),
        ("DTSTART:20270103T023000|DURATION:PT1H", ["2027-03-28T01:00 60", "2027-04-04T00:30 60"]),
        ("DTSTART:20270102T120000Z|DTEND:20270102T123000Z", ["2027-03-27T12:00 30", "2027-04-03T12:00 30"]),
        (
            "DTSTART;TZID=\"GTB Standard Time\":20270102T120000|DTEND;TZID=/x.org/1/Europe/Athens:20270102T130000",
            ["2027-03-27T10:00 60", "2027-04-03T09:00 60"],
        ),
    ] {
        let calendar = read("Europe/Berlin", &file(&[&format!("{event}|RRULE:FREQ=WEEKLY")])).unwrap();
        assert_eq!(windows(&calendar, "2027-03-27", 2), expected, "{event}");
    }
}

#[test]
fn occurrences_can_be_removed_added_moved_and_cancelled() {
    let text = file(&[
        "UID:a|RECURRENCE-ID:20270118T070000Z|DTSTART:20270119T100000Z|DURATION:PT5M",
        "UID:a|DTSTART;TZID=Europe/Athens:20270104T090000|DURATION:PT1H|RRULE:FREQ=WEEKLY|\
         EXDATE;TZID=Europe/Athens:20270111T090000,20270208T100000|EXDATE;VALUE=DATE:20270201|\
         RDATE:20270106T120000Z|RDATE;VALUE=PERIOD:20270107T120000Z/PT2H",
        "UID:a|RECURRENCE-ID:20270125T070000Z|DTSTART:20270125T070000Z|STATUS:CANCELLED",
        "UID:b|DTSTART;VALUE=DATE:20270105|STATUS:CANCELLED",
    ]);
    let expected = [
        "2027-01-04T07:00 60",
        "2027-01-06T12:00 60",
        "2027-01-07T12:00 120",
        "2027-01-19T10:00 5",
        "2027-02-08T07:00 60",
    ];
    assert_eq!(windows(&read("UTC", &text).unwrap(), "2027-01-01", 5), expected);
}

#[test]
fn folds_alarms_and_zone_definitions_change_nothing() {
    let text = "\u{feff}BEGIN:VCALENDAR|VERSION:2.0|BEGIN:VTIMEZONE|TZID:x|BEGIN:STANDARD|DTSTART:16010101T030000|\
                RRULE:FREQ=YEARLY|END:STANDARD|END:VTIMEZONE||begin:vevent|DESCRIPTION;ALTREP=\"a:b;c\":x| DTEND:1|\
                dtstart;value=date:2027|\t0505|BEGIN:VALARM|DURATION:P9D|END:VALARM|end:vevent|END:VCALENDAR";
    assert_eq!(read("UTC", &text.replace('|', "\r\n")).unwrap(), periods("UTC", &["2027-05-05"]).unwrap());
}

#[test]
fn a_file_that_a_person_indented_or_joined_means_the_same() {
    let clean = file(&["SUMMARY:Noël|DTSTART;VALUE=DATE:20271224|RRULE:FREQ=DAILY;| COUNT=3"]);
    let expected = periods("UTC", &["2027-12-24..2027-12-26"]).unwrap();
    let inside = clean.replace("\nSUMMARY", "\n\tSUMMARY").replace("\nDT", "\n\tDT").replace("\nRRULE", "\n\tRRULE");
    for text in [inside, format!("  {}", clean.replace('\n', "\n  ")), format!("{}\u{feff}{clean}", file(&[]))] {
        assert_eq!(read("UTC", &text), Ok(expected.clone()), "{text}");
    }
}

#[test]
fn what_is_not_understood_is_refused_with_its_line() {
    let event = |more: &str| file(&[&format!("DTSTART:20270101T090000|{more}")]);
    for (text, line, message) in [
        (event("RRULE:FREQ=HOURLY"), 4, "only FREQ=DAILY"),
        (event("RRULE:FREQ=YEARLY;BYWEEKNO=2"), 4, "BYWEEKNO is not supported"),
        (event("RRULE:FREQ=DAILY;INTERVAL=0"), 4, "from 1 to 10000"),
        (event("EXRULE:FREQ=DAILY"), 4, "EXRULE: this is not supported"),
        (event("RECURRENCE-ID;RANGE=THISANDFUTURE:20270101"), 4, "RANGE is not supported"),
        (event("DTEND;TZID=Custom:20270101T100000"), 4, "unknown time zone \"Custom\""),
        (event("DURATION:-P1D"), 4, "not a duration"),
        (event("DTEND:20270101T080000"), 2, "ends before it starts"),
        (event("UID:a").replace("VEVENT", "VTODO"), 2, "VTODO is not supported"),
        (event("UID:a").replace("END:VCALENDAR", ""), 1, "cut short"),
        (file(&["SUMMARY:a"]), 2, "no DTSTART"),
        ("<html>".to_owned(), 1, "expected BEGIN:VCALENDAR"),
    ] {
        let error = read("UTC", &text).unwrap_err();
        assert!(error.line == line && error.message.contains(message), "{error:?}");
    }
}

#[test]
fn a_calendar_is_compact() {
    let day = |number: i64| Time::from_micros(number * 9 * 86_400_000_000).to_string()[..10].to_owned();
    let dates: Vec<String> = (1..=5_000).map(day).collect();
    assert!(serde_json::to_string(&periods("Europe/Berlin", &dates).unwrap()).unwrap().len() < 36_000);
}

#[test]
fn arbitrary_text_is_a_calendar_or_is_refused_with_a_line_of_its_own() {
    cap!();
    let samples = [
        "DTSTART;VALUE=DATE:20271224|DTEND;VALUE=DATE:20271227|RRULE:FREQ=YEARLY;INTERVAL=2;UNTIL=20990101",
        "UID:a|DTSTART;TZID=Europe/Athens:20270328T033000|DURATION:P1DT2H|RRULE:FREQ=WEEKLY;BYDAY=MO,FR;COUNT=30",
        "DTSTART:20270101T090000Z|RRULE:FREQ=MONTHLY;BYDAY=-1FR;BYSETPOS=1|EXDATE:20270129T090000Z|RDATE:20270505T090000Z",
        "UID:a|RECURRENCE-ID:20270402T003000Z|DTSTART:99981231T230000|STATUS:CANCELLED",
    ]
    .map(|event| file(&[event]));
    let mut accepted = 0;
    for text in mangled(&samples.each_ref().map(String::as_str), 10_000) {
        match read("Pacific/Apia", &text) {
            Err(error) => assert!((1..=text.lines().count().max(1)).contains(&error.line), "{text:?}: {error:?}"),
            Ok(calendar) => accepted += windows(&calendar, "2027-01-01", 3).len().min(1),
        }
    }
    assert!(accepted > 200, "{accepted}");
}

#[test]
fn arbitrary_text_is_a_period_that_survives_its_spelling_or_is_refused() {
    cap!();
    let samples = ["2027-12-24..2027-12-26", "2027-06-05T22:00..2027-06-06 04:00:30", "2027-03-01T09:00:00+02:00"];
    let periods: Vec<Period> = mangled(&samples, 10_000).filter_map(|text| text.parse().ok()).collect();
    assert!(periods.len() > 50, "{}", periods.len());
    periods.iter().for_each(|period| assert_eq!(period.to_string().parse().as_ref(), Ok(period)));
}
