//! The syntax of an iCalendar file: `NAME;PARAMETER=x:value`, folded over lines.

const BLANKS: [char; 2] = [' ', '\t'];

/// Each with the number of its first line. Blank lines are dropped, and so are the marks of files that were joined.
pub(super) fn unfold(text: &str) -> impl Iterator<Item = (usize, String)> {
    let lines = (1..).zip(text.lines().map(|line| line.trim_start_matches('\u{feff}')));
    let mut lines = lines.filter(|(_, line)| !line.is_empty()).peekable();
    let is_indented = is_indented(lines.clone().map(|(_, line)| line));
    let continues = move |line: &str| line.starts_with(BLANKS) && !(is_indented && starts_a_property(line));
    let unfolded = std::iter::from_fn(move || {
        let (number, first) = lines.next()?;
        let mut whole = first.to_owned();
        while let Some((_, more)) = lines.next_if(|(_, line)| continues(line)) {
            whole.push_str(if is_indented { more.trim_start_matches(BLANKS) } else { &more[1..] });
        }
        Some((number, whole))
    });
    unfolded.filter(|(_, line)| !line.trim().is_empty())
}

/// No program folds a line as short as `BEGIN:VEVENT`, so a blank before the next property is a person's indentation.
fn is_indented<'a>(lines: impl Iterator<Item = &'a str> + Clone) -> bool {
    lines.clone().zip(lines.skip(1)).any(|(line, next)| {
        next.starts_with(BLANKS) && starts_a_property(next) && line.trim().eq_ignore_ascii_case("BEGIN:VEVENT")
    })
}

fn starts_a_property(line: &str) -> bool {
    let line = line.trim_start_matches(BLANKS);
    line.starts_with(|c: char| c.is_ascii_alphabetic())
        && line.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '-').starts_with([':', ';'])
}

pub(super) struct Property<'a> {
    /// In upper case.
    pub name: String,
    parameters: Vec<(&'a str, &'a str)>,
    pub value: &'a str,
}

impl<'a> Property<'a> {
    pub fn parse(line: &'a str) -> Option<Property<'a>> {
        let (mut head, mut value) = line.split_once(unquoted(':'))?;
        // Some programs put no quotes around a zone such as `(UTC+09:00) Osaka`.
        if head.contains("TZID=") && value.contains(':') && value.get(..4).is_none_or(|it| it.parse::<u16>().is_err()) {
            (head, value) = line.rsplit_once(':')?;
        }
        let mut parts = head.split(unquoted(';'));
        let name = parts.next()?.trim().to_ascii_uppercase();
        Some(Property {
            name,
            parameters: parts.filter_map(|part| part.split_once('=')).collect(),
            value: value.trim(),
        })
    }

    pub fn parameter(&self, name: &str) -> Option<&'a str> {
        let found = self.parameters.iter().find(|(other, _)| other.trim().eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.trim().trim_matches('"'))
    }

    pub fn is(&self, value: &str) -> bool {
        self.value.eq_ignore_ascii_case(value)
    }
}

/// A text as it reads, on one line.
pub(super) fn unescape(text: &str) -> String {
    let unescaped = |part: &str| part.replace("\\n", " ").replace("\\N", " ").replace('\\', "");
    text.split("\\\\").map(unescaped).collect::<Vec<_>>().join("\\")
}

/// Matches `wanted` outside of double quotes, reading forwards.
fn unquoted(wanted: char) -> impl FnMut(char) -> bool {
    let mut quoted = false;
    move |c| {
        quoted ^= c == '"';
        c == wanted && !quoted
    }
}
