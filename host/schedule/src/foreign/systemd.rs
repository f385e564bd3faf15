//! The calendar events of systemd's timers: `Mon..Fri *-*-* 09:00:00 Europe/Athens`, where each part may be left out.

use std::collections::BTreeSet;

use super::Translation;
use crate::cron::Field;
use crate::zone;

const SHORTHANDS: [(&str, &str); 10] = [
    ("minutely", "*:*"),
    ("hourly", "*:00"),
    ("daily", "00:00"),
    ("weekly", "Mon"),
    ("monthly", "*-01"),
    ("quarterly", "01,04,07,10-01"),
    ("semiannually", "01,07-01"),
    ("semi-annually", "01,07-01"),
    ("yearly", "01-01"),
    ("annually", "01-01"),
];
const FORM: &str = "write weekdays, a date, a time and a zone, or some of them, as in Mon..Fri *-*-* 09:00:00 UTC";

/// Takes a line of a timer unit.
pub fn translate(text: &str) -> Option<Result<Translation, String>> {
    let (key, value) = text.split_once('=').map(|(key, value)| (key.trim().to_ascii_lowercase(), value.trim()))?;
    let instead = match key.as_str() {
        "oncalendar" => return Some(event(value).map_err(|why| format!("systemd's {text:?} cannot be taken: {why}"))),
        "onunitactivesec" => format!("write {:?}", format!("@every {value}")),
        "onunitinactivesec" => format!("write {:?}", format!("@delay {value}")),
        "onbootsec" | "onstartupsec" | "onactivesec" => {
            "hosts share no boot, so call `wasmcron trigger JOB --in DURATION` from a start-up script".to_owned()
        }
        _ => return None,
    };
    Some(Err(format!("{text:?} is a setting of a systemd timer; {instead}")))
}

/// Refuses an event that lacks its `OnCalendar=`.
pub fn refuse(text: &str) -> Result<(), String> {
    match event(text) {
        Ok(ours) => {
            Err(format!("{text:?} looks like a calendar event of systemd; write {ours}, or put OnCalendar= before it"))
        }
        Err(why) if text.contains("*-*") => Err(format!("{text:?} looks like a calendar event of systemd, but {why}")),
        Err(_) => Ok(()),
    }
}

fn event(text: &str) -> Result<Translation, String> {
    let mut words: Vec<&str> = text.split_whitespace().collect();
    let timezone = words.get(1..).and_then(<[&str]>::last).and_then(|name| zone::lookup(name));
    words.truncate(words.len() - usize::from(timezone.is_some()));
    if let [word] = &mut words[..] {
        *word = SHORTHANDS.iter().find(|(name, _)| name.eq_ignore_ascii_case(word)).map_or(*word, |(_, long)| long);
    }
    let mut words = words.into_iter().peekable();
    let weekdays = words.next_if(|word| word.starts_with(char::is_alphabetic));
    let date = words.next_if(|word| word.contains(['-', '~']));
    let time = words.next_if(|word| word.contains(':'));
    if words.next().is_some() || weekdays.or(date).or(time).is_none() {
        return Err(FORM.to_owned());
    }
    let translation =
        Event::parse(weekdays.unwrap_or("*"), date.unwrap_or("*-*"), time.unwrap_or("0:0"))?.translate()?;
    Ok(Translation { timezone: timezone.map(|zone| zone::name_of(&zone).to_owned()), ..translation })
}

/// One field, as cron spells it and as numbers.
struct Part {
    text: String,
    values: BTreeSet<i32>,
}

struct Event {
    weekday: Part,
    year: Part,
    month: Part,
    /// Negative days count from the month's end.
    day: Part,
    time: [Part; 3],
}

impl Part {
    fn parse(field: Field, text: &str) -> Result<Part, String> {
        let number = |text: &str| match (text.parse::<u32>(), field) {
            (Ok(year @ 0..70), Field::Year) => (year + 2000).to_string(),
            (Ok(year @ 70..100), Field::Year) => (year + 1900).to_string(),
            (Ok(number), _) => number.to_string(),
            (Err(_), _) => text.to_ascii_lowercase(),
        };
        let item = |item: &str| {
            let (range, step) = item.split_at(item.find('/').unwrap_or(item.len()));
            let range = range.split("..").map(number).collect::<Vec<_>>().join("-");
            if range == "0" && !step.is_empty() && field != Field::Day { format!("*{step}") } else { range + step }
        };
        let text = text.trim_end_matches(',').split(',').map(item).collect::<Vec<_>>().join(",");
        Ok(Part { values: field.parse(&text)?.into_iter().map(u32::cast_signed).collect(), text })
    }

    /// The days after a `~`, where 1 is the last. A step runs forwards in time, and so towards 1.
    fn from_the_end(text: &str) -> Result<Part, String> {
        let mut values = BTreeSet::new();
        for item in text.split(',') {
            let (range, step) = item.split_once('/').unwrap_or((item, "1"));
            let step: usize = step.parse().ok().filter(|step| *step > 0).ok_or(FORM)?;
            let days = Part::parse(Field::Day, range)?.values;
            let (Some(&low), Some(&high)) = (days.first(), days.last()) else { continue };
            match range.contains("..") || !item.contains('/') {
                true => values.extend((low..=high).step_by(step).map(|day| -day)),
                false => values.extend((-high..0).step_by(step)),
            }
        }
        let days = values.iter().map(|day| if *day == -1 { "L".to_owned() } else { format!("L{}", day + 1) });
        Ok(Part { text: days.collect::<Vec<_>>().join(","), values })
    }

    fn list(&self) -> String {
        self.values.iter().map(i32::to_string).collect::<Vec<_>>().join(",")
    }
}

impl Event {
    fn parse(weekdays: &str, date: &str, time: &str) -> Result<Event, String> {
        let (before, day) = date.rsplit_once(['-', '~']).ok_or(FORM)?;
        let (year, month) = before.split_once('-').unwrap_or(("*", before));
        let (hour, after) = time.split_once(':').ok_or(FORM)?;
        let (minute, second) = after.split_once(':').unwrap_or((after, "0"));
        Ok(Event {
            weekday: Part::parse(Field::UnixWeekday, weekdays)?,
            year: Part::parse(Field::Year, year)?,
            month: Part::parse(Field::Month, month)?,
            day: if date.contains('~') && day != "*" {
                Part::from_the_end(day)?
            } else {
                Part::parse(Field::Day, day)?
            },
            time: [
                Part::parse(Field::Hour, hour)?,
                Part::parse(Field::Minute, minute)?,
                Part::parse(Field::Second, second)?,
            ],
        })
    }

    /// To systemd a day must match both its date and its weekday, which cron's fields can say only in a few cases.
    fn translate(&self) -> Result<Translation, String> {
        let Event { weekday, year, month, day, time: [hour, minute, second] } = self;
        let is_week_from = |first: i32| weekday.values.len() == 1 && day.values.iter().copied().eq(first..first + 7);
        let (day, weekday) = match (1..=4).find(|week| is_week_from(week * 7 - 6)) {
            _ if day.text == "*" || weekday.text == "*" => (day.text.as_str(), weekday.text.clone()),
            Some(week) if weekday.text.chars().all(char::is_alphabetic) => ("*", format!("{}#{week}", weekday.text)),
            None if is_week_from(-7) && weekday.text.chars().all(char::is_alphabetic) => {
                ("*", format!("{}L", weekday.text))
            }
            _ => return self.as_rule(),
        };
        Ok(Translation::of_fields([&second.text, &minute.text, &hour.text, day, &month.text, &weekday, &year.text]))
    }

    fn as_rule(&self) -> Result<Translation, String> {
        let Event { weekday, year, month, day, time: [hour, minute, second] } = self;
        let (first, until) = match (year.values.first(), year.values.last()) {
            _ if year.text == "*" => (2000, String::new()),
            (Some(&first), Some(&last)) if year.values.iter().copied().eq(first..=last) => {
                (first, format!(";UNTIL={last}1231"))
            }
            _ => return Err("with a weekday and a day of the month, the years must be one range".to_owned()),
        };
        let names = weekday.values.iter().map(|day| ["SU", "MO", "TU", "WE", "TH", "FR", "SA"][*day as usize]);
        let months = if month.text == "*" { String::new() } else { format!(";BYMONTH={}", month.list()) };
        let days = format!("BYDAY={};BYMONTHDAY={}{months}", names.collect::<Vec<_>>().join(","), day.list());
        let times = format!("BYHOUR={};BYMINUTE={};BYSECOND={}", hour.list(), minute.list(), second.list());
        Ok(Translation::of(format!("DTSTART:{first}0101T000000 RRULE:FREQ=MONTHLY;{days};{times}{until}")))
    }
}
