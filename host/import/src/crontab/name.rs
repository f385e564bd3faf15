//! What to call the job that runs a command line.

/// They only prepare for, or test for, the program that does the work.
const PRELUDES: [&str; 11] = ["cd", "test", "[", "sleep", "export", "umask", ".", "source", "command", "set", "exit"];
/// They run the program that follows.
const WRAPPERS: [&str; 20] = [
    "sudo",
    "nice",
    "ionice",
    "nohup",
    "timeout",
    "flock",
    "env",
    "exec",
    "chronic",
    "time",
    "sh",
    "bash",
    "python",
    "python3",
    "perl",
    "php",
    "node",
    "ruby",
    "bundle",
    "run-parts",
];

/// The program, without its directory and extension, and its subcommand if it has one.
pub fn wish(command: &str) -> String {
    let programs = command.split(['&', '|', ';', '(', ')', '{', '}']).filter_map(program);
    programs.take(1).collect()
}

fn program(simple: &str) -> Option<String> {
    let words = words(simple);
    let words = words.iter().take_while(|word| !word.contains(['<', '>'])).map(|word| word.trim_matches(['"', '\'']));
    let is_noise = |word: &&str| {
        word.contains('=') || word.starts_with(|c: char| c == '-' || c.is_ascii_digit()) || word.ends_with(".lock")
    };
    let mut words = words.skip_while(|word| is_noise(word) || WRAPPERS.contains(&base(word)));
    let name = words.next().map(base).filter(|name| !PRELUDES.contains(name))?;
    let extensions = [".sh", ".py", ".pl", ".rb", ".php", ".js"];
    let name = extensions.iter().find_map(|end| name.strip_suffix(end)).unwrap_or(name);
    let is_verb = |word: &&str| {
        word.starts_with(char::is_lowercase) && word.chars().all(|c| c.is_lowercase() || "-_:".contains(c))
    };
    let verb = words.next().filter(is_verb).filter(|_| name != "tar");
    Some(format!("{name} {}", verb.unwrap_or_default()))
}

/// Cuts words as a shell does, so that a path may have blanks. What follows `-c` is a command line itself.
fn words(simple: &str) -> Vec<String> {
    let quoted = shlex::split(simple).filter(|words| words.iter().all(|word| word != "-c"));
    quoted.unwrap_or_else(|| simple.split_whitespace().map(str::to_owned).collect())
}

fn base(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or(path)
}
