//! A crontab becomes one file of `[[job]]` tables, in its order and with its comments.

mod dialect;
mod job;
mod line;
mod lock;
mod name;
mod shell;
mod users;

use std::collections::{BTreeMap, HashMap};

use wasmcron_schedule::check_timezone;

use crate::names::slug;
use crate::toml_writer::{TomlWriter, reserved};
use crate::{File, Import, Names, Remark};
pub use dialect::Dialect;
use line::{Entry, Line};
use users::Word;

/// Each job repeats the variables above it, so the file can outgrow the crontab by far.
const MAX_OUTPUT_BYTES: usize = 64 << 20;
const MAX_VARIABLES: usize = 1_024;

const PREFACE: &str = "\
# Imported from a crontab. The hosts need --allow-exec.
# Each job behaves as it did in cron: a run whose host dies or stops is not started again.
# For a command that is safe to repeat, add: takeovers = 2
";

pub struct Source<'a> {
    /// The name of the crontab's file.
    pub name: &'a str,
    pub text: &'a str,
    /// Without one, the lines decide.
    pub dialect: Option<Dialect>,
    pub users: Users<'a>,
    /// That of the machine that cron ran on.
    pub timezone: &'a str,
}

/// What is known of whom the commands run as.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Users<'a> {
    /// Each line names its user.
    InLines,
    /// The file is where system crontabs are. Images also keep users' crontabs there, to install them from.
    LikelyInLines,
    /// It is this user's own crontab.
    Owner(&'a str),
    Unknown,
}

struct Importer<'a> {
    source: &'a Source<'a>,
    dialect: Dialect,
    names: &'a mut Names,
    has_users: bool,
    /// No line starts with a program, so the first words may all be users.
    may_have_users: bool,
    writer: TomlWriter,
    import: Import,
    settings: Settings,
    /// The first job that takes each lock file.
    locks: HashMap<String, String>,
    number: usize,
}

/// What the variables so far mean for a job.
#[derive(Default)]
struct Settings {
    variables: BTreeMap<String, String>,
    timezone: Option<String>,
    addresses: Vec<String>,
    jitter: Option<u32>,
    start_hour: u32,
}

/// Like cron, it takes nothing from a file that has a bad line. The error lists them all.
pub fn import(source: &Source, names: &mut Names) -> Result<Import, Vec<Remark>> {
    let mut importer = Importer::new(source, names);
    let continues = matches!(importer.dialect, Dialect::BusyBox | Dialect::Anacron);
    let mut lines: Vec<_> = line::lines(source.text, continues).collect();
    if importer.dialect == Dialect::Supercronic {
        // Its variables hold for the lines above them too.
        lines.sort_by_cached_key(|(_, text)| !matches!(line::parse(text), Ok(Line::Variable(..))));
    }
    let mut errors = Vec::new();
    for (number, text) in lines {
        importer.number = number;
        let done = line::parse(&text).and_then(|line| importer.take(line));
        errors.extend(done.err().map(|message| Remark::new(number, message)));
        if importer.writer.0.len() > MAX_OUTPUT_BYTES {
            return Err(vec![Remark::new(number, "by here the job file has over 64 MiB; split the crontab")]);
        }
    }
    let Importer { writer, mut import, .. } = importer;
    let stem = slug(source.name.trim_end_matches(".crontab").trim_end_matches(".txt")).unwrap_or("crontab".into());
    let file = File { name: format!("{stem}.toml"), text: format!("{}\n", writer.0.trim_end()) };
    import.files.extend((!import.jobs.is_empty()).then_some(file));
    if errors.is_empty() { Ok(import) } else { Err(errors) }
}

impl<'a> Importer<'a> {
    /// Looks at the whole file for its dialect, and for whether its lines name users.
    fn new(source: &'a Source<'a>, names: &'a mut Names) -> Importer<'a> {
        let lines = source.text.lines().filter_map(|text| line::parse(text).ok());
        let entries = Vec::from_iter(lines.filter_map(|line| if let Line::Entry(it) = line { Some(it) } else { None }));
        let detected = Dialect::detect(&entries).filter(|_| source.dialect.is_none());
        let dialect = source.dialect.or(detected.map(|(dialect, _)| dialect)).unwrap_or(Dialect::Vixie);
        let mut words = entries.iter().map(|entry| users::first_word(entry.rest));
        let may_have_users = dialect == Dialect::Vixie && words.clone().all(|word| word != Word::Program);
        let has_users = match source.users {
            Users::InLines => dialect != Dialect::Anacron,
            Users::LikelyInLines => may_have_users || words.any(|word| word == Word::Account),
            Users::Owner(_) | Users::Unknown => false,
        };
        let (import, settings, locks) = Default::default();
        let writer = TomlWriter(format!("{PREFACE}\n"));
        let mut importer =
            Importer { source, dialect, names, has_users, may_have_users, writer, import, settings, locks, number: 1 };
        if let Some((dialect, why)) = detected {
            importer
                .note(format!("this is read as {}'s file, since {why}; --dialect overrides that", dialect.program()));
        }
        if matches!(dialect, Dialect::BusyBox | Dialect::Supercronic) {
            let program = dialect.program();
            importer.note(format!("{program} passes its own variables on, and a host does not; add those that the commands need to `env`, and check `workdir`"));
        }
        if !has_users && !matches!(source.users, Users::Owner(_)) {
            importer.note("the commands run as the host's user; to keep the crontab's owner, import it with --user");
        }
        importer.writer.blank();
        importer
    }

    fn take(&mut self, line: Line) -> Result<(), String> {
        match line {
            Line::Blank => self.writer.blank(),
            Line::Comment(comment) => self.writer.comment(comment),
            Line::Variable("LOGNAME", _) => self.note("LOGNAME is left out, since it is always the user's name"),
            Line::Variable(name, _) if self.dialect == Dialect::BusyBox && !shell::is_in("MAILTO SHELL PATH", name) => {
                self.note(format!("{name} is left out, since BusyBox ignores it; if the jobs need it, add it to `env`"))
            }
            Line::Variable(name, value) => self.assign(name, value)?,
            Line::Entry(Entry { when, rest }) => self.add(&when, rest)?,
        }
        Ok(())
    }

    fn note(&mut self, message: impl Into<String>) {
        let note = Remark::new(self.number, message);
        self.writer.comment(&format!("Note: {}", note.message));
        self.import.notes.push(note);
    }

    fn assign(&mut self, name: &str, value: &str) -> Result<(), String> {
        match name {
            "CRON_TZ" => {
                let zone = Some(value).filter(|zone| !zone.is_empty()).map(check_timezone);
                self.settings.timezone = zone.transpose().map_err(|error| error.to_string())?;
                return Ok(());
            }
            "START_HOURS_RANGE" if self.dialect == Dialect::Anacron => {
                let first = value.split('-').next().and_then(|hour| hour.trim().parse().ok());
                self.settings.start_hour = first.ok_or("write START_HOURS_RANGE as two hours, as in 3-22")?;
                self.note("START_HOURS_RANGE sets the hour of the slots; a missed one is made up at any hour");
            }
            "MAILTO" => self.mail_to(value),
            "RANDOM_DELAY" => {
                self.settings.jitter = value.parse().ok().filter(|minutes| (1..=1_440).contains(minutes));
                if self.settings.jitter.is_none() && value != "0" {
                    self.note("RANDOM_DELAY sets no `jitter`, since it is no number of minutes up to 1440");
                }
            }
            "MAILFROM" => self.note("MAILFROM sets no sender; give the hosts --mail-from"),
            "TZ" => self.note("as in cron, TZ is only for the commands; `timezone` is for the schedule"),
            _ => {}
        }
        match reserved(name) {
            Some(why) => self.note(why),
            None if self.settings.variables.len() >= MAX_VARIABLES => {
                return Err(format!("a job may have {MAX_VARIABLES} variables"));
            }
            None => drop(self.settings.variables.insert(name.to_owned(), value.to_owned())),
        }
        Ok(())
    }

    fn mail_to(&mut self, value: &str) {
        let is_address = |word: &&str| {
            let is_plain =
                |part: &str| !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || "._-+=%'".contains(c));
            word.split_once('@').is_some_and(|(user, domain)| is_plain(user) && is_plain(domain))
        };
        let words = value.split([',', ';', ' ', '<', '>']).filter(|word| !word.is_empty());
        let (addresses, users): (Vec<&str>, Vec<&str>) = words.partition(is_address);
        self.settings.addresses = addresses.iter().map(|address| format!("mailto:{address}")).collect();
        if !addresses.is_empty() {
            self.note(
                "MAILTO hears when a job fails and recovers, if a host has --smtp; output goes to `wasmcron logs`",
            );
        }
        if !users.is_empty() {
            self.note(format!("in MAILTO, {} is no address and gets no mail; put one in alert.to", users.join(", ")));
        }
    }
}
