//! Other schedulers' expressions. One that says whose it is gets translated. One that only looks like another's is
//! refused, with the expression to write in its place.

mod aws;
mod jenkins;
mod question_mark;
mod systemd;

use std::fmt;

use crate::Dialect;

/// An expression of ours.
pub struct Translation {
    pub expression: String,
    pub dialect: Dialect,
    /// The zone that the foreign expression names.
    pub timezone: Option<String>,
}

/// `None` if the expression is ours, as far as can be told.
pub fn translate(text: &str, dialect: Dialect) -> Result<Option<Translation>, String> {
    if let Some(translation) = aws::translate(text).or_else(|| systemd::translate(text)) {
        return translation.map(Some);
    }
    systemd::refuse(text)?;
    jenkins::refuse(text)?;
    question_mark::refuse(text, dialect).map(|()| None)
}

impl Translation {
    fn of(expression: String) -> Translation {
        Translation { expression, dialect: Dialect::Unix, timezone: None }
    }

    /// The shortest expression with these fields, from second to year. Weekdays have names, which both dialects share.
    fn of_fields(fields: [&str; 7]) -> Translation {
        match fields {
            ["0", .., "*"] => Translation::of(fields[1..6].join(" ")),
            [.., "*"] => Translation::of(fields[..6].join(" ")),
            _ => Translation { dialect: Dialect::Quartz, ..Translation::of(fields.join(" ")) },
        }
    }
}

/// What to write.
impl fmt::Display for Translation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = self.timezone.as_ref().map(|zone| format!("CRON_TZ={zone} ")).unwrap_or_default();
        write!(f, "{:?}", prefix + &self.expression)?;
        f.write_str(if self.dialect == Dialect::Quartz { " in the quartz dialect" } else { "" })
    }
}
