//! As much of a shell's syntax as it takes to see which programs a command line runs.

/// Lines within lines, as in `sh -c '…'`, are followed this deep.
const MAX_DEPTH: usize = 4;

/// The words of the shell that stand before a command.
const KEYWORDS: [&str; 12] = ["if", "elif", "while", "until", "then", "else", "do", "!", "{", "}", "fi", "done"];
/// These only prepare for, or test for, the program that does the work.
const PRELUDES: &str = "cd test [ [[ sleep export umask ulimit . source set exit true false : which type hash for \
    case esac pgrep pidof mountpoint on_ac_power";
/// These run the program that follows them.
const WRAPPERS: &str = "sudo su runuser gosu su-exec doas setuidgid s6-setuidgid chpst nice ionice chrt taskset nohup \
    setsid stdbuf timeout flock lockf setlock lockrun run-one env exec eval command chronic cronic time systemd-cat \
    with-contenv nocache xvfb-run busybox sh ash bash dash ksh zsh python perl php php-cli php-cgi node nodejs ruby \
    Rscript lua java bundle run-parts";
/// The options of wrappers that take the next word as their value.
const VALUED_OPTIONS: [(&str, &str); 6] = [
    ("sudo", "-u -g --user --group"),
    ("su", "-s --shell"),
    ("runuser", "-u -s"),
    ("timeout", "-s --signal"),
    ("systemd-cat", "-t -p"),
    ("chpst", "-u -U -l -L -e"),
];
/// The first operand of these wrappers is a lock or a user.
const WITH_OPERAND: &str = "flock lockf setlock su gosu su-exec setuidgid s6-setuidgid";
const WITH_SCRIPT: &str = "sh ash bash dash ksh zsh su runuser flock";

/// A simple command, without its keywords, quotes and redirections.
pub struct Command {
    pub words: Vec<String>,
    /// It stands between `if` and `then`, or the like.
    pub is_condition: bool,
}

impl Command {
    /// The wrappers, each with its own arguments, and then the program with its arguments.
    pub fn split(&self) -> (Vec<&[String]>, &[String]) {
        let (mut wrappers, mut rest) = (Vec::new(), &self.words[..]);
        loop {
            rest = &rest[rest.iter().take_while(|word| word.contains('=')).count()..];
            match rest.first().map(|word| base(word)).filter(|name| is_wrapper(name)) {
                Some(name) => {
                    let (wrapper, after) = rest.split_at(1 + own_arguments(name, &rest[1..]));
                    wrappers.push(wrapper);
                    rest = after;
                }
                None => return (wrappers, rest),
            }
        }
    }

    /// The line that follows `-c`.
    fn script(&self) -> Option<&str> {
        let (wrappers, rest) = self.split();
        let [name, .., option] = wrappers.last()? else { return None };
        let is_script = option == "--command" || (!option.starts_with("--") && option.ends_with('c'));
        rest.first().map(String::as_str).filter(|_| is_script && is_in(WITH_SCRIPT, base(name)))
    }
}

/// How many of the words after a wrapper are its own.
fn own_arguments(wrapper: &str, words: &[String]) -> usize {
    let valued = VALUED_OPTIONS.iter().find(|(name, _)| *name == wrapper).map_or("", |(_, options)| options);
    let (mut wants_operand, mut wants_value) = (is_in(WITH_OPERAND, wrapper), false);
    let is_own = |word: &&String| {
        let is_value = std::mem::replace(&mut wants_value, is_in(valued, word));
        let is_number = word.starts_with(|c: char| c.is_ascii_digit()) && !word.contains(['/', '_', '-']);
        is_value || is_number || word.starts_with('-') || std::mem::take(&mut wants_operand)
    };
    words.iter().take_while(is_own).count()
}

pub fn is_in(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|item| item == word)
}

pub fn base(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or(path)
}

/// A version is no part of the name, as in `php8.2`.
pub fn is_wrapper(name: &str) -> bool {
    is_in(WRAPPERS, name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'))
}

pub fn is_prelude(name: &str) -> bool {
    is_in(PRELUDES, name) || KEYWORDS.contains(&name)
}

/// The simple commands of a line, in order. One that hands a line to a shell is followed by that line's commands.
pub fn commands(line: &str) -> Vec<Command> {
    commands_within(line, MAX_DEPTH)
}

fn commands_within(line: &str, depth: usize) -> Vec<Command> {
    let (mut commands, mut is_condition) = (Vec::new(), false);
    for mut words in Scanner::scan(line).commands {
        let keywords = words.iter().take_while(|word| KEYWORDS.contains(&word.as_str())).count();
        for keyword in words.drain(..keywords) {
            is_condition = is_in("if elif while until", &keyword) || (is_condition && !is_in("then do", &keyword));
        }
        let mut command = Command { words, is_condition };
        let inner = command.script().filter(|_| depth > 0).map(|script| commands_within(script, depth - 1));
        if inner.is_some() {
            command.words.truncate(command.words.len() - command.split().1.len());
        }
        commands.push(command);
        commands.extend(inner.into_iter().flatten());
    }
    commands
}

/// Whether the line ends inside quotes or a substitution, which no shell would run.
pub fn is_unfinished(line: &str) -> bool {
    !Scanner::scan(line).closers.is_empty()
}

#[derive(Default)]
struct Scanner {
    commands: Vec<Vec<String>>,
    words: Vec<String>,
    word: String,
    /// What ends each quote and substitution that is open, innermost last.
    closers: Vec<char>,
    /// The word is the target of a redirection.
    is_target: bool,
}

impl Scanner {
    fn scan(line: &str) -> Scanner {
        let (mut scanner, mut rest) = (Scanner::default(), line.chars().peekable());
        while let Some(c) = rest.next() {
            match (c, scanner.closers.last().copied()) {
                (c, Some(closer)) if c == closer => scanner.close(c),
                (c, Some('\'')) => scanner.word.push(c),
                ('\\', _) => scanner.word.extend(rest.next()),
                ('$', _) if rest.next_if_eq(&'(').is_some() => scanner.open("$(", ')'),
                ('$', _) if rest.next_if_eq(&'{').is_some() => scanner.open("${", '}'),
                ('`', _) => scanner.open("`", '`'),
                (c, Some('"')) => scanner.word.push(c),
                ('\'' | '"', None) => scanner.open("", c),
                ('\'' | '"', Some(_)) => scanner.open(c.encode_utf8(&mut [0; 4]), c),
                ('(', Some(')')) => scanner.open("(", ')'),
                (c, Some(_)) => scanner.word.push(c),
                ('#', None) if scanner.word.is_empty() => break,
                ('<' | '>', None) => {
                    if scanner.word.bytes().all(|byte| byte.is_ascii_digit()) {
                        scanner.word.clear();
                    }
                    scanner.end_word();
                    scanner.is_target = true;
                    rest.next_if_eq(&'&');
                }
                ('&' | '|' | ';' | '(' | ')', None) => scanner.end_command(),
                (' ' | '\t', None) => scanner.end_word(),
                (c, None) => scanner.word.push(c),
            }
        }
        scanner.end_command();
        scanner
    }

    fn open(&mut self, text: &str, closer: char) {
        self.word.push_str(text);
        self.closers.push(closer);
    }

    fn close(&mut self, closer: char) {
        self.closers.pop();
        if !self.closers.is_empty() || !matches!(closer, '\'' | '"') {
            self.word.push(closer);
        }
    }

    fn end_word(&mut self) {
        let word = std::mem::take(&mut self.word);
        if !word.is_empty() && !std::mem::take(&mut self.is_target) {
            self.words.push(word);
        }
    }

    fn end_command(&mut self) {
        self.end_word();
        self.is_target = false;
        if !self.words.is_empty() {
            self.commands.push(std::mem::take(&mut self.words));
        }
    }
}
