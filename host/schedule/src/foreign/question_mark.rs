//! Expressions of AWS and Quartz that would parse, but mean something else here. A `?` gives them away.

use crate::Dialect;

/// The error says what to write instead.
pub fn refuse(text: &str, dialect: Dialect) -> Result<(), String> {
    let fields: Vec<&str> = text.split_whitespace().collect();
    let (times, day, month, weekday) = match fields[..] {
        [_, _, day, month, weekday] if dialect == Dialect::Unix => (&fields[..2], day, month, weekday),
        [_, _, _, day, month, weekday] | [_, _, _, day, month, weekday, _] => (&fields[..3], day, month, weekday),
        _ => return Ok(()),
    };
    if fields.len() == 6 && (month == "?" || times[2] == "?") {
        let place = if month == "?" { "month" } else { "hour" };
        let (quartz, aws) = (format!("0 {text}"), format!("cron({text})"));
        return Err(format!(
            "{text:?} has a ? as its {place}, so it looks like an AWS expression, which has no seconds and ends with \
             the year; for that meaning write {quartz:?} and choose the quartz dialect, or {aws:?}, and \
             otherwise write * for the ?"
        ));
    }
    if times.iter().chain([&month]).any(|field| field.contains('?')) {
        return Err(format!(
            "{text:?} has a ? outside the two day fields; write * for every value, or if it comes from AWS, \
             put 0 for the seconds first and choose the quartz dialect"
        ));
    }
    if dialect == Dialect::Unix && fields.len() == 6 && day == "?" && numbers_a_day(weekday) {
        return Err(format!(
            "{text:?} looks like a Quartz expression, where weekday 1 is Sunday and not Monday; \
             choose the quartz dialect, or name the weekday as in mon, or write * for the ? to keep 1 as Monday"
        ));
    }
    Ok(())
}

/// The numbers in `mon#2` and `*/2` are no days.
fn numbers_a_day(weekday: &str) -> bool {
    let mut days = weekday.split(',').filter_map(|item| item.split(['#', '/']).next());
    days.any(|days| days.contains(|c: char| c.is_ascii_digit()))
}
