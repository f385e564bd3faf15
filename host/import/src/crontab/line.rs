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

const BLANKS: [char; 2] = [' ', '\t'];

pub fn parse(line: &str, has_users: bool) -> Result<Line<'_>, String> {
    let line = line.trim_start_matches(BLANKS);
    if line.contains('\0') {
        return Err("this line has a NUL character; is the file text?".to_owned());
    }
    match line.chars().next() {
        None => Ok(Line::Blank),
        Some('#') => Ok(Line::Comment(line)),
        // In a system crontab, cronie takes a dash to mean that the run is not logged.
        Some('0'..='9' | '*' | '@' | '-' | '~') => entry(line.trim_start_matches('-'), has_users).map(Line::Entry),
        Some(_) => variable(line).ok_or_else(|| {
            "this is neither NAME=value nor a schedule with a command; put # before a comment".to_owned()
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
    let fields = if rest.starts_with('@') { 1 } else { 5 };
    let mut word = || {
        let (word, after) = rest.split_once(BLANKS).unwrap_or((rest, ""));
        rest = after.trim_start_matches(BLANKS);
        word
    };
    let schedule = (0..fields).map(|_| word()).collect::<Vec<_>>().join(" ");
    let user = has_users.then(word);
    let (command, stdin) = split_at_percent(rest);
    if command.trim().is_empty() {
        let user = if has_users { ", a user" } else { "" };
        return Err(format!("this line has no command; write five time fields{user} and then the command"));
    }
    Ok(Entry { schedule, user, command, stdin })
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
