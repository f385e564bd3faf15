//! One line of a crontab or an anacrontab.

use std::borrow::Cow;

use super::shell::is_in;

pub enum Line<'a> {
    Blank,
    Comment(&'a str),
    Variable(&'a str, &'a str),
    Entry(Entry<'a>),
}

pub struct Entry<'a> {
    pub when: When<'a>,
    /// The command, and in a system crontab the user before it.
    pub rest: &'a str,
}

pub enum When<'a> {
    /// As in `@daily` or `@every 90s`.
    Macro(String),
    /// Five time fields, or six or seven.
    Fields(Vec<&'a str>),
    /// A period in days or as a macro, a delay in minutes, and the job's name.
    Anacron { period: &'a str, delay: u32, name: &'a str },
}

/// Web pages and word processors leave the last one.
pub const BLANKS: [char; 3] = [' ', '\t', '\u{a0}'];

/// Each line with its number. If `continues`, a line that ends in a backslash takes in the next.
pub fn lines(text: &str, continues: bool) -> impl Iterator<Item = (usize, Cow<'_, str>)> {
    let mut lines = (1..).zip(text.lines());
    std::iter::from_fn(move || {
        let (number, mut line) = lines.next().map(|(number, line)| (number, Cow::from(line)))?;
        while continues
            && line.ends_with('\\')
            && let Some((_, next)) = lines.next()
        {
            line.to_mut().pop();
            line.to_mut().push_str(next);
        }
        Some((number, line))
    })
}

pub fn parse(line: &str) -> Result<Line<'_>, String> {
    // Files that were joined have a byte order mark in the middle.
    let line = line.trim_start_matches('\u{feff}').trim_start_matches(BLANKS);
    if line.contains('\0') {
        return Err("this line has a NUL character; is the file text?".to_owned());
    }
    match line.chars().next() {
        None => Ok(Line::Blank),
        Some('#') => Ok(Line::Comment(line)),
        // In a system crontab, cronie takes a dash to mean that the run is not logged.
        Some('0'..='9' | '*' | '@' | '-' | '~') => Ok(Line::Entry(entry(line.trim_start_matches('-')))),
        Some('H') if line[1..].starts_with([' ', '\t', '/', '(']) && variable(line).is_none() => {
            Ok(Line::Entry(entry(line)))
        }
        Some(_) => variable(line).ok_or_else(|| match line.starts_with("export ") {
            true => "cron exports every variable; remove the word export".to_owned(),
            false => "this is neither NAME=value nor a schedule with a command; put # before a comment".to_owned(),
        }),
    }
}

fn variable(line: &str) -> Option<Line<'_>> {
    let (name, value) = line.split_once('=')?;
    let name = name.trim_end_matches(BLANKS);
    (!name.is_empty() && (unquoted(name) != name || !name.contains(BLANKS)))
        .then(|| Line::Variable(unquoted(name), unquoted(value.trim_matches(BLANKS))))
}

fn unquoted(text: &str) -> &str {
    ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(text)
}

fn entry(mut rest: &str) -> Entry<'_> {
    if let Some(entry) = anacron_entry(rest) {
        return entry;
    }
    let mut words = vec![take_word(&mut rest)];
    let further = match words[0].to_ascii_lowercase().as_str() {
        // A bare number has its unit in the next word.
        "@every" if take_word(&mut { rest }).ends_with(|c: char| c.is_ascii_digit()) => 2,
        "@every" => 1,
        first if first.starts_with('@') => 0,
        _ => 4,
    };
    words.extend((0..further).map(|_| take_word(&mut rest)));
    if words[0].starts_with('@') {
        return Entry { when: When::Macro(words.join(" ")), rest };
    }
    while words.len() < 7 && is_time_field(take_word(&mut { rest })) {
        words.push(take_word(&mut rest));
    }
    Entry { when: When::Fields(words), rest }
}

fn anacron_entry(mut rest: &str) -> Option<Entry<'_>> {
    let (period, delay, name) = (take_word(&mut rest), take_word(&mut rest).parse().ok()?, take_word(&mut rest));
    let is_period = period.parse::<u32>().is_ok() || is_in("@daily @weekly @monthly @yearly @annually", period);
    let is_command = !rest.is_empty() && !rest.starts_with('-') && !is_time_field(take_word(&mut { rest }));
    let is_name = !is_time_field(name) && !name.contains('/') && !is_in("L LW H", name);
    (is_period && is_name && is_command).then_some(Entry { when: When::Anacron { period, delay, name }, rest })
}

pub fn take_word<'a>(rest: &mut &'a str) -> &'a str {
    let (word, after) = rest.split_once(BLANKS).unwrap_or((rest, ""));
    *rest = after.trim_start_matches(BLANKS);
    word
}

fn is_time_field(word: &str) -> bool {
    let is_value = |value: &str| {
        let value = value.strip_suffix('L').unwrap_or(value);
        !value.is_empty() && value.chars().all(|c| c.is_ascii_digit() || c == '*' || c == '?')
            || is_in("sun mon tue wed thu fri sat", &value.to_ascii_lowercase())
    };
    word.split([',', '-', '/', '#']).all(is_value)
}

/// The first bare `%` ends the command. Before it, a backslash is dropped from `\%` and from `\\`.
pub fn split_at_percent(text: &str) -> (String, Option<String>) {
    let (mut command, mut rest) = (String::new(), text.chars());
    while let Some(c) = rest.next() {
        match (c, rest.clone().next()) {
            ('%', _) => return (command, Some(input(rest.as_str()))),
            ('\\', Some('%' | '\\')) => command.extend(rest.next()),
            _ => command.push(c),
        }
    }
    (trim_end(&command).to_owned(), None)
}

/// A backslash keeps the blank after it.
pub fn trim_end(command: &str) -> &str {
    Some(command.trim_end_matches(BLANKS)).filter(|trimmed| !trimmed.ends_with('\\')).unwrap_or(command)
}

/// Here only `\%` is special, and each other `%` ends a line, as does the end of the text.
fn input(text: &str) -> String {
    let input = text.split("\\%").map(|part| part.replace('%', "\n")).collect::<Vec<_>>().join("%");
    if input.is_empty() || input.ends_with('\n') { input } else { input + "\n" }
}
