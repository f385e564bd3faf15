//! A crontab becomes one file of `[[job]]` tables, in its order and with its comments.

mod line;
mod name;

use std::collections::BTreeMap;

use wasmcron_schedule::{Options, Schedule, check_timezone};

use crate::names::slug;
use crate::toml_writer::{TomlWriter, reserved};
use crate::{File, Import, Names, Remark};
use line::{Entry, Line};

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
    /// As in `/etc/crontab` and `cron.d`, each line names its user.
    pub has_users: bool,
    /// Whose crontab it is, if its lines do not say.
    pub owner: Option<&'a str>,
    /// That of the machine that cron ran on.
    pub timezone: &'a str,
}

#[derive(Default)]
struct Importer {
    writer: TomlWriter,
    import: Import,
    variables: BTreeMap<String, String>,
    timezone: Option<String>,
    addresses: Vec<String>,
    jitter: Option<u32>,
    number: usize,
}

/// Like cron, it takes nothing from a file that has a bad line. The error lists them all.
pub fn import(source: &Source, names: &mut Names) -> Result<Import, Vec<Remark>> {
    let mut importer = Importer { writer: TomlWriter(format!("{PREFACE}\n")), ..Importer::default() };
    if !source.has_users && source.owner.is_none() {
        importer
            .note("the commands run as the host's user; to keep the crontab's owner, import it with --user".to_owned());
        importer.writer.blank();
    }
    let mut errors = Vec::new();
    for (text, number) in source.text.lines().zip(1..) {
        importer.number = number;
        let done = line::parse(text, source.has_users).and_then(|line| importer.take(line, source, names));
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

impl Importer {
    fn take(&mut self, line: Line, source: &Source, names: &mut Names) -> Result<(), String> {
        match line {
            Line::Blank => self.writer.blank(),
            Line::Comment(comment) => self.writer.comment(comment),
            Line::Variable("LOGNAME", _) => {
                self.note("LOGNAME is left out, since it is always the user's name".to_owned())
            }
            Line::Variable(name, value) => self.assign(name, value)?,
            Line::Entry(entry) => {
                self.add(Entry { user: entry.user.or(source.owner), ..entry }, source.timezone, names)?
            }
        }
        Ok(())
    }

    fn note(&mut self, message: String) {
        self.writer.comment(&format!("Note: {message}"));
        self.import.notes.push(Remark::new(self.number.max(1), message));
    }

    fn assign(&mut self, name: &str, value: &str) -> Result<(), String> {
        match name {
            "CRON_TZ" => {
                let zone = Some(value).filter(|zone| !zone.is_empty()).map(check_timezone);
                self.timezone = zone.transpose().map_err(|error| error.to_string())?;
                return Ok(());
            }
            "MAILTO" => self.mail_to(value),
            "RANDOM_DELAY" => self.jitter = value.parse().ok().filter(|minutes| (1..=1_440).contains(minutes)),
            "MAILFROM" => self.note("MAILFROM sets no sender; give the hosts --mail-from".to_owned()),
            "TZ" => self.note("as in cron, TZ is only for the commands; `timezone` is for the schedule".to_owned()),
            _ => {}
        }
        match reserved(name) {
            Some(why) => self.note(why),
            None if self.variables.len() >= MAX_VARIABLES => {
                return Err(format!("a job may have {MAX_VARIABLES} variables"));
            }
            None => drop(self.variables.insert(name.to_owned(), value.to_owned())),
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
        self.addresses = addresses.iter().map(|address| format!("mailto:{address}")).collect();
        if !addresses.is_empty() {
            self.note(
                "MAILTO hears when a job fails and recovers, if a host has --smtp; output goes to `wasmcron logs`"
                    .to_owned(),
            );
        }
        if !users.is_empty() {
            self.note(format!("in MAILTO, {} is no address and gets no mail; put one in alert.to", users.join(", ")));
        }
    }

    fn add(
        &mut self,
        Entry { schedule, user, command, stdin }: Entry,
        machine_zone: &str,
        names: &mut Names,
    ) -> Result<(), String> {
        let schedule = Some(schedule).filter(|schedule| !schedule.eq_ignore_ascii_case("@reboot"));
        if let Some(schedule) = &schedule {
            let options =
                Options { timezone: Some(self.timezone.as_deref().unwrap_or(machine_zone)), ..Options::default() };
            Schedule::parse(schedule, options).map_err(|error| error.to_string())?;
        }
        if user.is_none() && command.split_whitespace().next() == Some("root") {
            return Err("the command starts with root, as in a system crontab; add --system".to_owned());
        }
        let name = names.claim(&name::wish(&command));
        if schedule.is_none() {
            self.note(format!("@reboot has no meaning for a fleet, so {name} has no schedule; run `wasmcron trigger {name}` at start-up"));
        }
        let command = match command.strip_prefix("-n ") {
            Some(command) => command.trim_start().to_owned(),
            None => command,
        };

        let writer = &mut self.writer;
        writer.line("[[job]]");
        writer.set("name", name.as_str());
        schedule.into_iter().for_each(|schedule| writer.set("schedule", schedule));
        match &self.timezone {
            Some(zone) => writer.set("timezone", zone.as_str()),
            None => writer.set_because("timezone", machine_zone, "cron runs in the machine's zone"),
        }
        writer.set("command", command);
        let shell = self.variables.get("SHELL").map(String::as_str).filter(|shell| !shell.is_empty());
        for (key, value) in [("stdin", stdin.as_deref()), ("user", user), ("shell", shell)] {
            value.into_iter().for_each(|value| writer.set(key, value));
        }
        writer.set_because("workdir", "~", "cron starts in the user's home");
        writer.set_because("overlap", "allow", "cron lets runs overlap");
        writer.set_because("timeout", "none", "cron has no timeout");
        writer.set_because("missed", "skip", "cron makes up no missed slot");
        self.jitter.into_iter().for_each(|minutes| writer.set_because("jitter", format!("{minutes}m"), "RANDOM_DELAY"));
        if !self.addresses.is_empty() {
            writer.set("alert.to", self.addresses.clone());
        }
        writer.set_variables(&self.variables);
        writer.blank();
        self.import.jobs.push(name);
        Ok(())
    }
}
