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
        (with_zone("BEGIN:STANDARD|TZOFFSETTO:x|END:STANDARD", "DTSTART;TZID=Own:20270101T090000"), 3, "not an offset"),
        (event("UID:a").replace("END:VCALENDAR", ""), 1, "cut short"),
        (file(&["SUMMARY:a"]), 2, "no DTSTART"),
        ("<html>".to_owned(), 1, "expected BEGIN:VCALENDAR"),
    ] {
        let error = read("UTC", &text).unwrap_err();
        assert!(error.line == line && error.message.contains(message), "{error:?}");
    }
}

/// The definition of the zone `Own` comes after the event that uses it.
fn with_zone(parts: &str, event: &str) -> String {
    let zone = format!("BEGIN:VTIMEZONE|TZID:Own|{parts}|END:VTIMEZONE|END:VCALENDAR").replace('|', "\r\n");
    file(&[event]).replace("END:VCALENDAR", &zone)
}

fn part(from: &str, to: &str, start: &str, more: &str) -> String {
    format!("BEGIN:STANDARD|TZOFFSETFROM:{from}|TZOFFSETTO:{to}|DTSTART:{start}|{more}|END:STANDARD")
}

#[test]
fn a_zone_that_only_the_file_defines_has_the_offsets_of_the_real_one() {
    let outlook = include_str!("ics/outlook-zone.ics");
    for text in [outlook.to_owned(), outlook.replace('"', "").replace(":TRUE", ":FALSE")] {
        assert_eq!(read("Asia/Tokyo", &text), Ok(periods("Asia/Tokyo", &["2031-03-03"]).unwrap()));
    }
    let yearly = |from, to, start, rule| part(from, to, start, &format!("RRULE:FREQ=YEARLY;{rule}"));
    let new_york = [
        yearly("-0500", "-0400", "19870405T020000", "BYMONTH=4;BYDAY=1SU;UNTIL=20060402T070000Z"),
        yearly("-0400", "-0500", "19671029T020000", "BYMONTH=10;BYDAY=-1SU;COUNT=40"),
        yearly("-0500", "-0400", "20070311T020000", "BYMONTH=3;BYDAY=SU;BYMONTHDAY=8,9,10,11,12,13,14"),
        yearly("-0400", "-0500", "20071104T020000", "BYMONTH=11;BYDAY=1SU;BYHOUR=2;BYMINUTE=0"),
    ];
    let sydney = [
        yearly("+1100", "+1000", "16010101T030000", "BYDAY=1SU;BYMONTH=4"),
        yearly("+1000", "+1100", "16010101T020000", "BYDAY=1SU;BYMONTH=10"),
    ];
    let jerusalem = [
        yearly("+0200", "+0300", "20130329T020000", "BYMONTH=3;BYDAY=FR;BYMONTHDAY=23,24,25,26,27,28,29"),
        yearly("+0300", "+0200", "20131027T020000", "BYMONTH=10;BYDAY=-1SU"),
    ];
    let sao_paulo = [
        part("-0300", "-0200", "20171015T000000", "RDATE:20181104T000000"),
        part("-0200", "-0300", "20180218T000000", "RDATE:20190217T000000"),
    ];
    for (name, parts, year) in [
        ("America/New_York", &new_york[..], 2004),
        ("Australia/Sydney", &sydney, 2027),
        ("Asia/Jerusalem", &jerusalem, 2027),
        ("America/Sao_Paulo", &sao_paulo, 2018),
    ] {
        let event = format!("DTSTART;TZID=Own:{year}0101T023000|DURATION:PT1H|RRULE:FREQ=DAILY");
        let [own, real] = [with_zone(&parts.join("|"), &event), file(&[&event.replace("Own", name)])]
            .map(|text| windows(&read("UTC", &text).unwrap(), &format!("{year}-01-01"), 3_000));
        assert_eq!(own.iter().zip(&real).find(|(own, real)| own != real), None, "{name}");
        assert_eq!(own.len(), 3_000);
    }
}

#[test]
fn a_midnight_that_was_turned_into_utc_keeps_its_day_in_any_zone() {
    let text = include_str!("ics/exchange-until.ics");
    for (zone, until) in [
        ("Romance Standard Time", "20310119T230000Z"),
        ("New Zealand Standard Time", "20310119T110000Z"),
        ("Own", "20310119T183000Z"),
        ("Own", "20310120T080000Z"),
        ("Own", "20310127T045959Z"),
    ] {
        let text = text.replace("Romance Standard Time", zone).replace("20310119T230000Z", until);
        for job_zone in ["UTC", "America/Los_Angeles", "Asia/Tokyo"] {
            let mondays = periods(job_zone, &["2031-01-06", "2031-01-13", "2031-01-20"]).unwrap();
            assert_eq!(read(job_zone, &text), Ok(mondays), "{until} for {job_zone}");
        }
    }
}

fn notes(text: &str) -> String {
    Ics::parse(text).unwrap().notes().iter().map(|note| format!("{}: {}\n", note.line, note.message)).collect()
}

#[test]
fn a_make_up_working_day_is_not_excepted_and_a_doubtful_one_is_named() {
    assert!(read("Asia/Shanghai", include_str!("ics/makeup-workday.ics")).unwrap().is_empty());
    for (titles, is_excepted, note) in [
        (
            &["春节补班", "國慶 補班 第1天", "调休上班", "春节（班）", "[班] 元旦", "Make-up Workday"][..],
            false,
            "is not excepted",
        ),
        (&["调休", "春节放假，7日上班", "值班", "Working day"], true, "may be a working day"),
        (&["春节（休）", "调休放假", "Non-working day", "Labour Day"], true, ""),
    ] {
        for title in titles {
            let text = file(&[&format!("DTSTART;VALUE=DATE:20310202|SUMMARY:{title}")]);
            assert_eq!(!read("UTC", &text).unwrap().is_empty(), is_excepted, "{title}");
            let notes = notes(&text);
            assert!(notes.contains(note) && notes.contains(title) != note.is_empty(), "{title}: {notes}");
        }
    }
    let text = file(&[
        "DTSTART;VALUE=DATE:20310104|DURATION:P2D|RRULE:FREQ=WEEKLY",
        "DTSTART;VALUE=DATE:20310202|DURATION:P2D|SUMMARY:立春",
        "DTSTART:20310202T090000|DTEND:20310202T180000|SUMMARY:补班",
    ]);
    let expected = ["2031-02-01T00:00 1440", "2031-02-03T00:00 1440", "2031-02-08T00:00 2880"];
    assert_eq!(windows(&read("UTC", &text).unwrap(), "2031-01-28", 3), expected);
}

#[test]
fn a_task_excepts_nothing_and_is_named() {
    let task = "BEGIN:VTODO\r\nDTSTART;TZID=Mars:20270102T090000\r\nRRULE:FREQ=HOURLY\r\nEND:VTODO\r\n";
    let text = file(&["DTSTART;VALUE=DATE:20270101"]).replace("END:VCAL", &format!("{task}{task}END:VCAL"));
    assert_eq!(read("UTC", &text), Ok(periods("UTC", &["2027-01-01"]).unwrap()));
    assert_eq!(notes(&text), "5: VTODO is no event, so it excepts nothing; the file has 2 of them\n");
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
    let parts = [
        part("+0100", "+0200", "16010101T020000", "RRULE:FREQ=YEARLY;BYDAY=-1SU;BYMONTH=3"),
        part("+0200", "+0100", "19961027T030000", "RRULE:FREQ=YEARLY;BYDAY=-1SU;BYMONTH=10|RDATE:20200101T000000"),
    ];
    let zoned = with_zone(&parts.join("|"), "DTSTART;TZID=Own:20270101T090000|RRULE:FREQ=WEEKLY");
    let mut accepted = 0;
    for text in mangled(&samples.each_ref().map(String::as_str), 10_000).chain(mangled(&[&zoned], 1_000)) {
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
