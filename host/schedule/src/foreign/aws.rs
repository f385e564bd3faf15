//! The `cron(…)`, `rate(…)` and `at(…)` of Amazon EventBridge.

use super::Translation;
use crate::cron::Field;

pub fn translate(text: &str) -> Option<Result<Translation, String>> {
    let (name, inner) = text.strip_suffix(')')?.split_once('(')?;
    let words: Vec<&str> = inner.split_whitespace().collect();
    let translation = match name.trim().to_ascii_lowercase().as_str() {
        "cron" => cron(&words),
        "rate" => rate(&words),
        "at" => Ok(Translation::of(format!("@at {inner}"))),
        _ => return None,
    };
    Some(translation.map_err(|why| format!("{text:?} is no valid AWS expression: {why}")))
}

fn rate(words: &[&str]) -> Result<Translation, String> {
    match words {
        [number, unit]
            if number.parse::<u32>().is_ok() && ["minute", "hour", "day"].contains(&unit.trim_end_matches('s')) =>
        {
            Ok(Translation::of(format!("@every {number}{}", &unit[..1])))
        }
        _ => Err("write a number of minutes, hours or days, as in \"rate(5 minutes)\" or \"@every 5m\"".to_owned()),
    }
}

fn cron(words: &[&str]) -> Result<Translation, String> {
    let [second, minute, hour, day, month, weekday, year] = match *words {
        [minute, hour, day, month, weekday, year] => ["0", minute, hour, day, month, weekday, year],
        // Systems Manager also takes seconds.
        [second, minute, hour, day, month, weekday, year] => [second, minute, hour, day, month, weekday, year],
        _ => return Err("it needs six fields with the year last, as in \"cron(0 9 * * ? *)\"; write an ordinary cron expression without cron( )".to_owned()),
    };
    let [day, weekday] = [day, weekday].map(|field| if field == "?" { "*" } else { field });
    if day != "*" && weekday != "*" {
        return Err("one of its two day fields must be ?".to_owned());
    }
    let weekday = weekday.split(',').map(with_names).collect::<Result<Vec<_>, _>>()?.join(",");
    Ok(Translation::of_fields([second, minute, hour, day, month, &weekday, year]))
}

/// At AWS the week runs from 1, which is Sunday, to 7.
fn with_names(item: &str) -> Result<String, String> {
    let name = |day: &str| {
        let day = Field::QuartzWeekday.parse_value(day).ok_or_else(|| Field::QuartzWeekday.invalid(item))?;
        Ok::<_, String>(["sun", "mon", "tue", "wed", "thu", "fri", "sat"][day as usize])
    };
    let (days, rest) = item.split_at(item.find(['/', '#', 'L', 'l']).unwrap_or(item.len()));
    Ok(match days.split_once('-') {
        _ if days == "*" => item.to_owned(),
        _ if item.eq_ignore_ascii_case("L") => "sat".to_owned(),
        Some((first, last)) => format!("{}-{}{rest}", name(first)?, name(last)?),
        None if rest.starts_with('/') => format!("{}-sat{rest}", name(days)?),
        None => format!("{}{rest}", name(days)?),
    })
}
