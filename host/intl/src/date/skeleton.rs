//! Finds the locale's pattern for a set of fields, by the matching rules of UTS 35, part 4.
//!
//! Where those rules leave a choice, this makes the one that shows in Node's output.

use super::pattern::{self, Field, Item, Pattern, UNITS, Unit};
use crate::data::Facts;
use crate::{Error, Result};

const EXTRA_FIELD: u32 = 0x10000;
const MISSING_FIELD: u32 = 0x1000;

/// Fields with no order and no punctuation.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Skeleton([Option<Field>; UNITS]);

impl Skeleton {
    pub fn new(fields: impl IntoIterator<Item = Field>) -> Skeleton {
        let mut skeleton = Skeleton::default();
        fields.into_iter().for_each(|field| skeleton.0[field.unit() as usize] = Some(field));
        // A clock of 12 hours implies AM and PM, and one of 24 hours has no use for them.
        let (hour, period) = (skeleton.get(Unit::Hour), &mut skeleton.0[Unit::DayPeriod as usize]);
        match hour.map(|hour| hour.letter) {
            Some('h' | 'K') => *period = period.or(Some(Field { letter: 'a', length: 1 })),
            Some(_) => *period = None,
            None => {}
        }
        skeleton
    }

    fn get(&self, unit: Unit) -> Option<Field> {
        self.0[unit as usize]
    }

    fn fields(&self) -> impl DoubleEndedIterator<Item = Field> {
        self.0.into_iter().flatten()
    }

    fn only(&self, keep: impl Fn(Unit) -> bool) -> Skeleton {
        Skeleton(self.0.map(|field| field.filter(|field| keep(field.unit()))))
    }

    /// Two skeletons with the same base differ only in how numbers are padded.
    fn base(&self) -> Skeleton {
        let unpadded =
            |field: Field| Field { length: if field.is_numeric() { 1 } else { field.length.max(3) }, ..field };
        Skeleton(self.0.map(|field| field.map(unpadded)))
    }

    fn distance(&self, offered: &Skeleton) -> u32 {
        let each = |pair| match pair {
            (None, None) => 0,
            (None, Some(_)) => EXTRA_FIELD,
            (Some(_), None) => MISSING_FIELD,
            (Some(wanted), Some(offered)) => position(wanted).abs_diff(position(offered)),
        };
        self.0.into_iter().zip(offered.0).map(each).sum()
    }
}

/// Places a field on a line, on which widths are close, letters further apart, and numbers far from names.
fn position(field: Field) -> i32 {
    let variant = match field.letter {
        'L' | 'K' | 'O' | 'b' | 'e' | 'Y' => 1,
        'c' | 'v' => 2,
        'B' => 3,
        'H' => 10,
        'k' => 11,
        _ => 0,
    };
    let width = match field.length {
        length if field.is_numeric() => return 0x100 + 0x10 * variant + length as i32,
        5 => 1,
        6 => 2,
        4 => 4,
        _ => 3,
    };
    -(0x100 + 0x10 * variant + width)
}

struct Candidate {
    skeleton: Skeleton,
    pattern: Pattern,
    /// Whether the locale lists the pattern under this skeleton, which may have other lengths than the pattern.
    is_listed: bool,
}

pub struct Matcher<'a> {
    candidates: Vec<Candidate>,
    facts: &'a Facts,
    decimal: &'a str,
}

impl<'a> Matcher<'a> {
    pub fn new(facts: &'a Facts, decimal: &'a str) -> Matcher<'a> {
        let mut candidates: Vec<Candidate> = Vec::new();
        let styles =
            ["full", "long", "medium", "short"].map(|style| [format!("date/{style}"), format!("time/{style}")]);
        let single_fields = ["G", "y", "M", "E", "d", "a", "H", "m", "s", "S", "v"];
        for text in single_fields.into_iter().chain(styles.as_flattened().iter().map(|key| facts.text(key))) {
            let pattern = pattern::parse(text);
            let skeleton = Skeleton::new(pattern::fields(&pattern));
            if !candidates.iter().any(|known| known.skeleton.base() == skeleton.base()) {
                candidates.push(Candidate { skeleton, pattern, is_listed: false });
            }
        }
        for (skeleton, text) in facts.skeletons() {
            let skeleton = Skeleton::new(pattern::fields(&pattern::parse(skeleton)));
            let listed = Candidate { skeleton, pattern: pattern::parse(text), is_listed: true };
            match candidates.iter_mut().find(|known| known.skeleton == skeleton) {
                Some(known) => *known = listed,
                None => candidates.push(listed),
            }
        }
        candidates.sort_by_key(|candidate| candidate.skeleton.fields().next().map(|field| field.letter));
        Matcher { candidates, facts, decimal }
    }

    pub fn pattern(&self, wanted: &Skeleton) -> Result<Pattern> {
        let (date, time) = (wanted.only(|unit| unit <= Unit::Day), wanted.only(|unit| unit > Unit::Day));
        let (whole, missing) = self.nearest(wanted);
        if missing == Skeleton::default() {
            return Ok(whole);
        }
        if date == Skeleton::default() || time == Skeleton::default() {
            return self.pieced_together(wanted);
        }
        let style = match (date.get(Unit::Month).map(|month| month.length), date.get(Unit::Weekday)) {
            (Some(4), Some(_)) => "both/full",
            (Some(4), None) => "both/long",
            (Some(3), _) => "both/medium",
            _ => "both/short",
        };
        Ok(pattern::join(self.facts.text(style), &self.pieced_together(&time)?, &self.pieced_together(&date)?))
    }

    fn pieced_together(&self, wanted: &Skeleton) -> Result<Pattern> {
        let (mut whole, mut missing) = self.nearest(wanted);
        let second = whole.iter().position(|item| matches!(item, Item::Field(field) if field.unit() == Unit::Second));
        if let Some((second, fraction)) = second.zip(missing.get(Unit::Fraction)) {
            let after = self.decimal.chars().map(Item::Literal).chain([Item::Field(fraction)]);
            whole.splice(second + 1..second + 1, after);
            missing = missing.only(|unit| unit != Unit::Fraction);
        }
        while missing != Skeleton::default() {
            let (piece, rest) = self.nearest(&missing);
            let template = match missing.fields().map(Field::unit).rfind(|unit| rest.get(*unit).is_none()) {
                Some(Unit::Era) => "append/Era",
                Some(Unit::Year) => "append/Year",
                Some(Unit::Weekday) => "append/Day-Of-Week",
                Some(Unit::Zone) => "append/Timezone",
                _ => {
                    let instead = "ask for those in between too, or format each by itself";
                    return Err(Error::unsupported("this combination of date and time fields", instead));
                }
            };
            (whole, missing) = (pattern::join(self.facts.text(template), &whole, &piece), rest);
        }
        Ok(whole)
    }

    /// The nearest pattern, with the widths that are wanted, and the fields that it lacks.
    fn nearest(&self, wanted: &Skeleton) -> (Pattern, Skeleton) {
        let missing = |candidate: &Candidate| wanted.only(|unit| candidate.skeleton.get(unit).is_none());
        let best = self.candidates.iter().min_by_key(|candidate| {
            // Of two that are as near, the one that lacks the smaller units wins.
            let lacks: u32 = missing(candidate).fields().map(|field| 1 << field.unit() as u32).sum();
            (wanted.distance(&candidate.skeleton), std::cmp::Reverse(lacks))
        });
        let Some(best) = best else { return (Pattern::new(), *wanted) };
        let adjusted = |item: &Item| match *item {
            Item::Field(field) => Item::Field(wanted.get(field.unit()).map_or(field, |want| adjust(field, want, best))),
            Item::Literal(_) => item.clone(),
        };
        (best.pattern.iter().map(adjusted).collect(), missing(best))
    }
}

fn adjust(field: Field, wanted: Field, candidate: &Candidate) -> Field {
    let unit = field.unit();
    let listed = candidate.skeleton.get(unit).filter(|_| candidate.is_listed);
    // A locale that lists `MM` for a skeleton with `M`, or a number for one with a name, means it.
    let is_meant =
        listed.is_some_and(|listed| listed.length == wanted.length || listed.is_numeric() != field.is_numeric());
    Field {
        letter: if matches!(unit, Unit::Year | Unit::Month | Unit::Weekday) { field.letter } else { wanted.letter },
        length: if is_meant || matches!(unit, Unit::Minute | Unit::Second) { field.length } else { wanted.length },
    }
}
