//! CLDR date patterns, such as `d. MMMM y 'um' HH:mm`.

#[derive(Clone, PartialEq)]
pub enum Item {
    Literal(char),
    Field(Field),
}

pub type Pattern = Vec<Item>;

/// A letter and how often it is repeated.
#[derive(Clone, Copy, PartialEq)]
pub struct Field {
    pub letter: char,
    pub length: usize,
}

/// From the largest to the smallest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unit {
    Era,
    Year,
    Month,
    Weekday,
    Day,
    DayPeriod,
    Hour,
    Minute,
    Second,
    Fraction,
    Zone,
}

pub const UNITS: usize = Unit::Zone as usize + 1;

impl Field {
    pub fn unit(self) -> Unit {
        match self.letter {
            'G' => Unit::Era,
            'y' | 'Y' => Unit::Year,
            'M' | 'L' => Unit::Month,
            'E' | 'c' | 'e' => Unit::Weekday,
            'd' => Unit::Day,
            'a' | 'b' | 'B' => Unit::DayPeriod,
            'h' | 'H' | 'k' | 'K' => Unit::Hour,
            'm' => Unit::Minute,
            's' => Unit::Second,
            'S' => Unit::Fraction,
            _ => Unit::Zone,
        }
    }

    pub fn is_numeric(self) -> bool {
        match self.unit() {
            Unit::Era | Unit::Weekday | Unit::DayPeriod | Unit::Zone => false,
            Unit::Month => self.length <= 2,
            _ => true,
        }
    }
}

pub fn parse(text: &str) -> Pattern {
    let (mut pattern, mut is_quoted, mut chars) = (Pattern::new(), false, text.chars().peekable());
    while let Some(c) = chars.next() {
        if c == '\'' && chars.next_if_eq(&'\'').is_none() {
            is_quoted = !is_quoted;
        } else if c.is_ascii_alphabetic() && !is_quoted {
            let length = 1 + std::iter::from_fn(|| chars.next_if_eq(&c)).count();
            pattern.push(Item::Field(Field { letter: c, length }));
        } else {
            pattern.push(Item::Literal(c));
        }
    }
    pattern
}

pub fn fields(pattern: &[Item]) -> impl Iterator<Item = Field> {
    pattern.iter().filter_map(|item| if let Item::Field(field) = item { Some(*field) } else { None })
}

/// Puts two patterns in the places of `{0}` and `{1}`.
pub fn join(template: &str, first: &[Item], second: &[Item]) -> Pattern {
    let template = parse(template);
    let (mut joined, mut rest) = (Pattern::new(), template.as_slice());
    loop {
        rest = match rest {
            [Item::Literal('{'), Item::Literal(place), Item::Literal('}'), rest @ ..] => {
                joined.extend_from_slice(if *place == '0' { first } else { second });
                rest
            }
            [item, rest @ ..] => {
                joined.push(item.clone());
                rest
            }
            [] => return joined,
        };
    }
}
