//! The syntax of an iCalendar file: `NAME;PARAMETER=x:value`, folded over lines.

/// Each with the number of its first line. Blank lines are dropped.
pub(super) fn unfold(text: &str) -> impl Iterator<Item = (usize, String)> {
    let mut lines = (1..).zip(text.lines()).filter(|(_, line)| !line.is_empty()).peekable();
    let unfolded = std::iter::from_fn(move || {
        let (number, first) = lines.next()?;
        let mut whole = first.to_owned();
        while let Some((_, more)) = lines.next_if(|(_, line)| line.starts_with([' ', '\t'])) {
            whole.push_str(&more[1..]);
        }
        Some((number, whole))
    });
    unfolded.filter(|(_, line)| !line.trim().is_empty())
}

pub(super) struct Property<'a> {
    /// In upper case.
    pub name: String,
    parameters: Vec<(&'a str, &'a str)>,
    pub value: &'a str,
}

impl<'a> Property<'a> {
    pub fn parse(line: &'a str) -> Option<Property<'a>> {
        let (head, value) = line.split_once(unquoted(':'))?;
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

/// Matches `wanted` outside of double quotes, reading forwards.
fn unquoted(wanted: char) -> impl FnMut(char) -> bool {
    let mut quoted = false;
    move |c| {
        quoted ^= c == '"';
        c == wanted && !quoted
    }
}
