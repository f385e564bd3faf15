//! Random cron expressions, each built together with its meaning, so that the oracle parses nothing.

use fastrand::Rng;
use jiff::ToSpan;
use jiff::civil::{Date, DateTime};
use wasmcron_schedule::Dialect;

const MONTHS: &[&str] = &["jan", "FEB", "March", "apr", "may", "jun", "JUL", "aug", "sep", "oct", "nov", "december"];
const WEEKDAYS: &[&str] = &["sun", "MON", "Tuesday", "WED", "thu", "fri", "sat"];

pub struct Expression {
    pub text: String,
    pub dialect: Dialect,
    pub fixed_time: bool,
    second: Field<i16>,
    minute: Field<i16>,
    hour: Field<i16>,
    day: Field<Date>,
    month: Field<i16>,
    weekday: Field<Date>,
    year: Field<i16>,
}

impl Expression {
    /// Any times of day, on most days.
    pub fn random_times(rng: &mut Rng) -> Expression {
        let dialect = *rng.choice(Dialect::ALL).unwrap();
        let mut clock = |max| list(rng, |rng| Wheel { min: 0, max, period: max + 1, names: &[] }.item(rng));
        let (second, minute, hour) = (clock(59), clock(59), clock(23));
        let second = if rng.bool() { second } else { only(0) };
        let day = if rng.u8(..4) == 0 { list(rng, day_of_month) } else { any() };
        let weekday = if rng.u8(..4) == 0 { list(rng, |rng| day_of_week(rng, dialect)) } else { any() };
        Expression::new(dialect, [second, minute, hour, any(), any()], day, weekday)
    }

    /// Noon, on any days.
    pub fn random_days(rng: &mut Rng) -> Expression {
        let dialect = *rng.choice(Dialect::ALL).unwrap();
        let day = if rng.u8(..4) == 0 { any() } else { list(rng, day_of_month) };
        let weekday = if rng.bool() { any() } else { list(rng, |rng| day_of_week(rng, dialect)) };
        let months = Wheel { min: 1, max: 12, period: 12, names: MONTHS };
        let month = if rng.bool() { any() } else { list(rng, |rng| months.item(rng)) };
        let year = if dialect == Dialect::Quartz && rng.bool() { list(rng, years) } else { any() };
        Expression::new(dialect, [only(0), only(0), only(12), month, year], day, weekday)
    }

    fn new(dialect: Dialect, numbers: [Field<i16>; 5], day: Field<Date>, weekday: Field<Date>) -> Expression {
        // A `?` is only for the day fields, and beside seconds only for the quartz dialect.
        let [second, minute, hour, month, year] = numbers.map(Field::with_stars);
        let day = if dialect == Dialect::Unix && second.text != "0" { day.with_stars() } else { day };
        let mut fields = vec![&*second.text, &minute.text, &hour.text, &day.text, &month.text, &weekday.text];
        if dialect == Dialect::Unix && second.text == "0" {
            fields.remove(0);
        } else if year.text != "*" {
            fields.push(&year.text);
        }
        let fixed_time = minute.is_restricted() && hour.is_restricted();
        Expression { text: fields.join(" "), dialect, fixed_time, second, minute, hour, day, month, weekday, year }
    }

    pub fn seconds(&self) -> impl Iterator<Item = u32> {
        (0..60).filter(|&second| (self.second.has)(second as i16))
    }

    pub fn has_minute(&self, time: DateTime) -> bool {
        let has_day = || {
            let (by_month, by_week) = ((self.day.has)(time.date()), (self.weekday.has)(time.date()));
            if self.day.is_restricted() && self.weekday.is_restricted() {
                by_month || by_week
            } else {
                by_month && by_week
            }
        };
        (self.minute.has)(time.minute().into())
            && (self.hour.has)(time.hour().into())
            && (self.month.has)(time.month().into())
            && (self.year.has)(time.year())
            && has_day()
    }
}

struct Field<T> {
    text: String,
    has: Box<dyn Fn(T) -> bool>,
}

impl<T> Field<T> {
    fn with_stars(self) -> Field<T> {
        Field { text: self.text.replace('?', "*"), ..self }
    }

    fn is_restricted(&self) -> bool {
        !self.text.starts_with(['*', '?'])
    }
}

fn field<T>(text: String, has: impl Fn(T) -> bool + 'static) -> Field<T> {
    Field { text, has: Box::new(has) }
}

fn any<T>() -> Field<T> {
    field("*".to_owned(), |_| true)
}

fn only(value: i16) -> Field<i16> {
    field(value.to_string(), move |other| other == value)
}

fn list<T: Copy + 'static>(rng: &mut Rng, item: impl Fn(&mut Rng) -> Field<T>) -> Field<T> {
    let items: Vec<_> = (0..rng.choice([1, 1, 2, 3]).unwrap()).map(|_| item(rng)).collect();
    let text = items.iter().map(|item| &*item.text).collect::<Vec<_>>().join(",");
    field(text, move |value| items.iter().any(|item| (item.has)(value)))
}

/// The values of a field, which come round again after `period`.
struct Wheel {
    min: i16,
    max: i16,
    period: i16,
    names: &'static [&'static str],
}

impl Wheel {
    fn value(&self, rng: &mut Rng) -> (i16, String) {
        let value = rng.i16(self.min..=self.max);
        let name = self.names.get((value - self.min) as usize).filter(|_| rng.bool());
        (value, name.map_or(value.to_string(), |name| name.to_string()))
    }

    fn item(&self, rng: &mut Rng) -> Field<i16> {
        let ((a, a_text), (b, b_text)) = (self.value(rng), self.value(rng));
        let step = if rng.u8(..8) == 0 { rng.i16(1..100) } else { rng.i16(1..5) };
        let (text, first, last, step) = match rng.u8(..8) {
            0 => (rng.choice(["*", "?"]).unwrap().to_owned(), self.min, self.max, 1),
            1 => (format!("*/{step}"), self.min, self.max, step),
            2 => (format!("{a_text}/{step}"), a, self.max, step),
            3 | 4 => (format!("{a_text}-{b_text}"), a, b, 1),
            5 => (format!("{a_text}-{b_text}/{step}"), a, b, step),
            _ => (a_text, a, a, 1),
        };
        let period = self.period;
        let length = if first <= last { last - first } else { last - first + period };
        field(text, move |value: i16| {
            let distance = (value - first).rem_euclid(period);
            [distance, distance + period].iter().any(|&distance| distance <= length && distance % step == 0)
        })
    }
}

fn years(rng: &mut Rng) -> Field<i16> {
    let (first, step) = (rng.choice([1970, 2020, 2026, 2095]).unwrap() + rng.i16(0..6), rng.i16(1..4));
    let (text, last) = match rng.u8(..3) {
        0 => return only(first),
        1 => (format!("{first}/{step}"), 2199),
        _ => (format!("{first}-{}/{step}", first + 7), first + 7),
    };
    field(text, move |year| (first..=last).contains(&year) && (year - first) % step == 0)
}

fn day_of_month(rng: &mut Rng) -> Field<Date> {
    let edge = rng.choice([1, 2, 15, 27, 28, 29, 30]).unwrap();
    let day = edge + rng.i8(0..2);
    match rng.u8(..10) {
        0 => field("L".to_owned(), |date: Date| date == date.last_of_month()),
        1 => field(format!("L-{edge}"), move |date: Date| date.day() + edge == date.days_in_month()),
        2 => field("lw".to_owned(), |date: Date| is_workday_nearest(date, date.days_in_month())),
        3 => field(format!("L-{edge}W"), move |date: Date| is_workday_nearest(date, date.days_in_month() - edge)),
        4 | 5 => field(format!("{day}W"), move |date| is_workday_nearest(date, day)),
        _ => {
            let Field { text, has } = Wheel { min: 1, max: 31, period: 31, names: &[] }.item(rng);
            field(text, move |date: Date| has(date.day().into()))
        }
    }
}

fn is_workday_nearest(date: Date, day: i8) -> bool {
    let is_workday = |other: &i8| {
        Date::new(date.year(), date.month(), *other).is_ok_and(|other| other.weekday().to_monday_one_offset() <= 5)
    };
    (1..=date.days_in_month()).contains(&day)
        && (date.day() - day).abs() <= 3
        && (day - 3..=day + 3).filter(is_workday).min_by_key(|other| (other - day).abs()) == Some(date.day())
}

fn day_of_week(rng: &mut Rng, dialect: Dialect) -> Field<Date> {
    let sunday = if dialect == Dialect::Unix { 0 } else { 1 };
    let wheel = Wheel { min: sunday, max: 7, period: 7, names: WEEKDAYS };
    let number = move |date: Date| sunday + i16::from(date.weekday().to_sunday_zero_offset());
    let ((weekday, name), nth) = (wheel.value(rng), rng.i8(1..=5));
    let is_weekday = move |date| number(date) % 7 == weekday % 7;
    match rng.u8(..7) {
        0 => field(format!("{name}L"), move |date: Date| is_weekday(date) && (date + 7.days()).month() != date.month()),
        1 => field(format!("{name}#{nth}"), move |date: Date| is_weekday(date) && (date.day() + 6) / 7 == nth),
        2 if dialect == Dialect::Quartz => field("L".to_owned(), move |date| number(date) == 7),
        _ => {
            let Field { text, has } = wheel.item(rng);
            field(text, move |date| has(number(date)))
        }
    }
}
