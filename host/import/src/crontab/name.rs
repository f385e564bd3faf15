//! What to call the job that runs a command line.

use super::shell::{Command, base, is_in, is_prelude};

/// The program, without its directory and extension, and its subcommand if it has one.
pub fn wish(commands: &[Command]) -> String {
    let at_work = commands.iter().filter(|command| !command.is_condition).find_map(program);
    at_work.or_else(|| commands.iter().find_map(program)).unwrap_or_default()
}

fn program(command: &Command) -> Option<String> {
    let (wrappers, words) = command.split();
    // With these options an interpreter takes code, and `command` only looks a program up.
    if let Some([wrapper, .., option]) = wrappers.last()
        && (is_in("-e -c -r", option) && !is_in("sh bash ionice flock", base(wrapper))
            || (wrapper == "command" && is_in("-v -V", option)))
    {
        return None;
    }
    let name = words.first().map(|word| base(word)).filter(|name| !is_prelude(name) && !name.starts_with('-'))?;
    let extensions = [".sh", ".py", ".pl", ".rb", ".php", ".js", ".jar"];
    let name = extensions.iter().find_map(|end| name.strip_suffix(end)).unwrap_or(name);
    let is_verb = |word: &&str| {
        word.starts_with(char::is_lowercase) && word.chars().all(|c| c.is_lowercase() || "-_:".contains(c))
    };
    let verb = words.get(1).map(String::as_str).filter(is_verb).filter(|_| name != "tar");
    Some(format!("{name} {}", verb.unwrap_or_default()))
}
