//! One line of a crontab, as Debian's cron reads it.

pub enum Line<'a> {
    Blank,
    Comment(&'a str),
    Variable(&'a str, &'a str),
    Entry(Entry<'a>),
}

pub struct Entry<'a> {
    pub schedule: String,
    pub user: Option<&'a str>,
    pub command: String,
    pub stdin: Option<String>,
}

/// Web pages and word processors leave the last one.
const BLANKS: [char; 3] = [' ', '\t', '\u{a0}'];

pub fn parse(line: &str, has_users: bool) -> Result<Line<'_>, String> {
    // Files that were joined have a byte order mark in the middle.
    let line = line.trim_start_matches('\u{feff}').trim_start_matches(BLANKS);
    if line.contains('\0') {
        return Err("this line has a NUL character; is the file text?".to_owned());
    }
    match line.chars().next() {
        None => Ok(Line::Blank),
        Some('#') => Ok(Line::Comment(line)),
        // In a system crontab, cronie takes a dash to mean that the run is not logged.
        Some('0'..='9' | '*' | '@' | '-' | '~') => entry(line.trim_start_matches('-'), has_users).map(Line::Entry),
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

fn entry(mut rest: &str, has_users: bool) -> Result<Entry<'_>, String> {
    let schedule = schedule(&mut rest);
    if is_time_field(take_word(&mut { rest })) && !schedule.starts_with('@') {
        return Err("this line has more than five time fields; a crontab has neither seconds nor years".to_owned());
    }
    let user = has_users.then(|| take_word(&mut rest));
    let (command, stdin) = split_at_percent(rest);
    if command.trim().is_empty() {
        let user = if has_users { ", a user" } else { "" };
        return Err(format!("this line has no command; write five time fields{user} and then the command"));
    }
    Ok(Entry { schedule, user, command, stdin })
}

fn schedule(rest: &mut &str) -> String {
    let first = take_word(rest);
    let further = match first.to_ascii_lowercase().as_str() {
        // A bare number has its unit in the next word.
        "@every" if take_word(&mut { *rest }).ends_with(|c: char| c.is_ascii_digit()) => 2,
        "@every" => 1,
        _ if first.starts_with('@') => 0,
        _ => 4,
    };
    std::iter::once(first).chain((0..further).map(|_| take_word(rest))).collect::<Vec<_>>().join(" ")
}

fn take_word<'a>(rest: &mut &'a str) -> &'a str {
    let (word, after) = rest.split_once(BLANKS).unwrap_or((rest, ""));
    *rest = after.trim_start_matches(BLANKS);
    word
}

fn is_time_field(word: &str) -> bool {
    let is_value = |c: char| c.is_ascii_digit() || c == '*' || c == '?';
    word.starts_with(is_value) && word.chars().all(|c| is_value(c) || ",-/".contains(c))
}

/// The first bare `%` ends the command. Before it, a backslash is dropped from `\%` and from `\\`.
fn split_at_percent(text: &str) -> (String, Option<String>) {
    let (mut command, mut rest) = (String::new(), text.chars());
    while let Some(c) = rest.next() {
        match (c, rest.clone().next()) {
            ('%', _) => return (command, Some(input(rest.as_str())).filter(|input| !input.is_empty())),
            ('\\', Some('%' | '\\')) => command.extend(rest.next()),
            _ => command.push(c),
        }
    }
    let trimmed = command.trim_end_matches(BLANKS);
    (if trimmed.ends_with('\\') { command } else { trimmed.to_owned() }, None)
}

/// Here only `\%` is special, and each other `%` ends a line, as does the end of the text.
fn input(text: &str) -> String {
    let input = text.split("\\%").map(|part| part.replace('%', "\n")).collect::<Vec<_>>().join("%");
    if input.is_empty() || input.ends_with('\n') { input } else { input + "\n" }
}
