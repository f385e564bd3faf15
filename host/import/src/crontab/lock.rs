//! The locks with which a command line keeps its runs apart.

use super::shell::{Command, base};

pub struct Lock {
    pub program: &'static str,
    pub wait: Wait,
    /// The lock's file, if the line names it to `flock`.
    pub file: Option<String>,
}

/// What a run does that finds the lock taken.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wait {
    Never,
    Briefly,
    Forever,
}

/// The first exclusive lock that the commands take.
pub fn find(commands: &[Command]) -> Option<Lock> {
    commands.iter().flat_map(|command| command.split().0).find_map(|wrapper| match base(&wrapper[0]) {
        "flock" => flock(&wrapper[1..]),
        "run-one" => Some(Lock { program: "run-one", wait: Wait::Never, file: None }),
        _ => None,
    })
}

/// Short options may be joined, long ones may be cut short, and a value may be part of its option's word.
fn flock(arguments: &[String]) -> Option<Lock> {
    let (mut wait, mut file, mut words) = (Wait::Forever, None, arguments.iter().map(String::as_str));
    while let Some(word) = words.next() {
        let (letters, value) = match word.strip_prefix("--") {
            Some(long) => long.split_once('=').map_or((short(long), ""), |(name, value)| (short(name), value)),
            None if word.starts_with('-') => word.split_at(word.find(['w', 'E']).map_or(word.len(), |at| at + 1)),
            None => {
                file = Some(word.to_owned()).filter(|_| word.parse::<u32>().is_err());
                break;
            }
        };
        let value = if value.is_empty() && letters.ends_with(['w', 'E']) { words.next()? } else { value };
        if letters.contains(['s', 'u']) {
            return None;
        } else if letters.contains('n') || (letters.ends_with('w') && value.parse() == Ok(0.0)) {
            wait = Wait::Never;
        } else if letters.ends_with('w') && wait == Wait::Forever {
            wait = Wait::Briefly;
        }
    }
    Some(Lock { program: "flock", wait, file })
}

fn short(long: &str) -> &'static str {
    let options = [
        ("nonblocking", "n"),
        ("nb", "n"),
        ("wait", "w"),
        ("timeout", "w"),
        ("conflict-exit-code", "E"),
        ("shared", "s"),
        ("unlock", "u"),
    ];
    options.into_iter().find(|(name, _)| !long.is_empty() && name.starts_with(long)).map_or("", |(_, letter)| letter)
}
