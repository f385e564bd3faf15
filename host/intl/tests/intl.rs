//! What needs no JavaScript. The system tests of `libraries` compare the answers with Node's.

use serde_json::{Value, json};
use wasmcron_intl::{Error, Formatter, Result, describe_locale, utc_offset};
use wasmcron_test_kit::mangled;

fn format(kind: &str, locale: &str, options: Value, value: &str) -> Result<String> {
    Formatter::get(&json!({ "kind": kind, "locales": [locale], "options": options }).to_string())?.format(value)
}

#[test]
fn every_complete_locale_writes_dates_and_money() {
    let lines = include_str!("../data/locales.txt").lines().skip(2);
    let complete = lines.filter(|line| !line.contains("incomplete")).filter_map(|line| line.split(' ').next());
    let mut count = 0;
    for locale in complete.filter(|locale| describe_locale(locale).unwrap().contains(r#""supported":true"#)) {
        let options =
            json!({ "dateStyle": "full", "timeStyle": "full", "calendar": "gregory", "numberingSystem": "latn" });
        let date = format("DateTimeFormat", locale, options, "1720130829045").unwrap();
        assert!(date.contains("2024") && date.contains('7') && !date.contains(['{', '|']), "{locale}: {date}");
        let options = json!({ "style": "currency", "currency": "EUR", "currencyDisplay": "code" });
        let money = format("NumberFormat", locale, options, "-1234.5").unwrap();
        assert!(money.contains("EUR") && money.matches(char::is_numeric).count() == 6, "{locale}: {money}");
        count += 1;
    }
    assert!(count > 700, "{count}");
}

#[test]
fn what_only_node_can_do_is_refused_with_what_to_use() {
    for (kind, locale, options, advice) in [
        (
            "DateTimeFormat",
            "th",
            json!({ "year": "numeric" }),
            r#"the calendar buddhist; pass { calendar: "gregory" }"#,
        ),
        ("DateTimeFormat", "en-u-ca-hebrew", json!({ "year": "numeric" }), "the calendar hebrew; pass"),
        ("DateTimeFormat", "en", json!({ "dayPeriod": "long" }), "use hour12"),
        ("DateTimeFormat", "en", json!({ "year": "numeric", "day": "numeric" }), "those in between"),
        ("NumberFormat", "en", json!({ "style": "unit", "unit": "megabyte" }), "use one of area"),
        ("NumberFormat", "en", json!({ "style": "percent", "notation": "compact" }), "leave out the notation"),
        ("NumberFormat", "de", json!({ "numberingSystem": "arab" }), r#"use "latn""#),
        ("NumberFormat", "haw", json!({}), "the locale haw; use another"),
        ("PluralRules", "fr", json!({ "notation": "compact" }), "leave it out"),
        ("Collator", "en", json!({ "usage": "search" }), "sensitivity"),
    ] {
        let refusal = format(kind, locale, options, "0").unwrap_err().to_string();
        assert!(
            refusal.starts_with("RangeError: wasmcron's Intl does not support") && refusal.contains(advice),
            "{refusal}"
        );
    }
}

/// Node 20 prints `24:00` and `0:00 pm` here. Later releases, like the standard, do not.
#[test]
fn hour12_chooses_the_usual_clock() {
    let time = |locale, hour12, unix_ms| {
        format("DateTimeFormat", locale, json!({ "hour": "numeric", "minute": "numeric", "hour12": hour12 }), unix_ms)
    };
    assert_eq!(time("en-US", false, "0").unwrap(), "00:00");
    assert_eq!(time("en-GB", true, "43200000").unwrap(), "12:00 pm");
}

#[test]
fn a_zone_may_be_an_offset() {
    let time = |zone| format("DateTimeFormat", "en-GB", json!({ "timeStyle": "long", "timeZone": zone }), "0");
    assert_eq!(time("+05:30").unwrap(), "05:30:00 GMT+5:30");
    assert_eq!(time("-23").unwrap(), "01:00:00 GMT-23");
    assert_eq!(time("+24:00"), Err(Error::Range("Invalid time zone specified: +24:00".to_owned())));
}

#[test]
fn an_offset_holds_from_one_change_until_the_next() {
    let (spring, autumn) = (1_711_846_800_000.0, 1_729_990_800_000.0);
    assert_eq!(utc_offset("Europe/Berlin", spring), Ok((7200, spring, autumn)));
    assert_eq!(utc_offset("Europe/Berlin", autumn - 1.0), Ok((7200, spring, autumn)));
    assert_eq!(utc_offset("Europe/Berlin", autumn).unwrap().0, 3600);
    for extreme in [f64::NAN, f64::MAX, f64::MIN, 8.64e15] {
        assert_eq!(utc_offset("Asia/Tokyo", extreme).unwrap().0 / 3600, 9);
    }
}

#[test]
fn no_description_or_value_panics() {
    let descriptions = [
        r#"{"kind":"DateTimeFormat","locales":["de-u-hc-h11"],"options":{"era":"long","year":"numeric","timeZone":"Asia/Tokyo","timeZoneName":"longGeneric"}}"#,
        r#"{"kind":"NumberFormat","locales":["ja"],"options":{"style":"unit","unit":"day","notation":"compact"}}"#,
        r#"{"kind":"NumberFormat","locales":["ar-EG"],"options":{"style":"currency","currency":"EUR","currencyDisplay":"name","notation":"engineering","maximumSignificantDigits":21}}"#,
        r#"{"kind":"NumberFormat","locales":["en"],"options":{"style":"percent","roundingIncrement":2500}}"#,
        r#"{"kind":"RelativeTimeFormat","locales":["pl"],"options":{"numeric":"auto"}}"#,
        r#"{"kind":"PluralRules","locales":["fr"],"options":{"minimumFractionDigits":100}}"#,
        r#"{"kind":"ListFormat","locales":["es"],"options":{}}"#,
    ];
    let huge = format!("{}e10000", "9".repeat(10_000));
    let values = ["-8640000000000000", "8640000000000000", "-1e-10000", &huge, "1e10000 days", r#"["","i"]"#];
    let mut answers = 0;
    for description in descriptions.map(str::to_owned).into_iter().chain(mangled(&descriptions, 2000)) {
        let Ok(formatter) = Formatter::get(&description) else { continue };
        for value in values.map(str::to_owned).into_iter().chain(mangled(&values[..3], 20)) {
            answers += usize::from(formatter.format_to_parts(&value).is_ok());
        }
    }
    assert!(answers > 50, "{answers}");
}
