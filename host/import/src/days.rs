//! The day fields of other schedulers, where the same text means other days than it does to cron.

/// The day of month and the weekday, as the Go libraries of Kubernetes and supercronic read them. Their week ends on
/// Saturday, so `1/2` leaves out Sunday.
pub fn from_go(day: &str, weekday: &str) -> (String, String) {
    let weekday = map_items(weekday, |item| match item.split_once('/') {
        Some((first, step)) if !first.contains(['*', '?', '-']) && first != "7" => format!("{first}-6/{step}"),
        _ => item.to_owned(),
    });
    with_either_day(day, &weekday)
}

/// To these schedulers `*/2` restricts a day field, so that either day field may match. To cron it does not.
pub fn with_either_day(day: &str, weekday: &str) -> (String, String) {
    if [day, weekday].iter().any(|field| ["*", "?", "*/1"].contains(field)) {
        return (day.to_owned(), weekday.to_owned());
    }
    (day.replace("*/", "1-31/"), weekday.replace("*/", "0-6/"))
}

pub fn map_items(field: &str, map: impl Fn(&str) -> String) -> String {
    field.split(',').map(map).collect::<Vec<_>>().join(",")
}
