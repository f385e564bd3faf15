//! Make-up working days. Where a holiday is bridged to a weekend, calendars of holidays also list the Saturday or
//! Sunday that is worked in return.

use super::event::Event;

/// Each of these says that the day is worked, unless the title also has one of the next.
const WORKED: [&str; 9] = [
    "补班",
    "補班",
    "上班",
    "make-up work",
    "makeup work",
    "make up work",
    "compensatory work",
    "special working day",
    "alternate work",
];
const DOUBTS: [&str; 9] = ["放假", "不", "无需", "無需", "停", "免", "取消", "提醒", "holiday for"];
/// Each of these may or may not mean it.
const HINTS: [&str; 10] =
    ["班", "调休", "調休", "工作日", "working day", "workday", "work day", "рабоч", "робоч", "munkanap"];
/// These say that the day is free, whatever hint they hold.
const FREE: [&str; 8] = ["假", "(休)", "（休）", "non-work", "non work", "нерабоч", "неробоч", "pihenőnap"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Day {
    Free,
    Worked,
    /// It is excepted like any event, but its title leaves room for doubt.
    Doubtful,
}

impl Event {
    pub fn day(&self) -> Day {
        let title = self.title.to_lowercase();
        let has = |words: &[&str]| words.iter().any(|word| title.contains(word));
        let says_worked = has(&WORKED) || title.split(|c: char| !c.is_alphabetic()).any(|word| word == "班");
        match self.special_day.as_deref() {
            Some("ALTERNATE-WORKDAY") if self.recurrence.is_none() => Day::Worked,
            Some("WORK-HOLIDAY") => Day::Free,
            _ if says_worked && !has(&DOUBTS) && self.recurrence.is_none() => Day::Worked,
            _ if says_worked || (has(&HINTS) && !has(&FREE)) => Day::Doubtful,
            _ => Day::Free,
        }
    }
}
