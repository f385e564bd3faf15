//! One entry of a crontab becomes one `[[job]]` table.

use wasmcron_schedule::{Options, Schedule};

use super::dialect::{Dialect, Timing};
use super::line::{self, When, take_word};
use super::lock::{self, Wait};
use super::shell::{self, Command};
use super::users::{self, Word};
use super::{Importer, Settings, Users, name};

impl Importer<'_> {
    /// `rest` is the line after its schedule.
    pub(super) fn add(&mut self, when: &When, mut rest: &str) -> Result<(), String> {
        let mut timing = self.dialect.timing(when, self.settings.start_hour)?;
        let user = match self.source.users {
            Users::Owner(owner) => Some(owner),
            _ => self.has_users.then(|| take_word(&mut rest)),
        };
        let (command, stdin) = self.command(rest)?;
        if let Some(schedule) = &timing.schedule {
            let timezone = Some(self.settings.timezone.as_deref().unwrap_or(self.source.timezone));
            let dialect = if timing.is_quartz { wasmcron_schedule::Dialect::Quartz } else { Default::default() };
            let options = Options { timezone, dialect, ..Options::default() };
            Schedule::parse(schedule, options).map_err(|error| error.to_string())?;
        }
        self.check_user(user, rest)?;

        let commands = shell::commands(&command);
        let name = match when {
            When::Anacron { name, .. } => self.names.claim(name),
            _ => self.names.claim(&name::wish(&commands)),
        };
        if timing.schedule.is_none() {
            self.note(format!("@reboot has no meaning for a fleet, so {name} has no schedule; run `wasmcron trigger {name}` at start-up"));
        }
        timing.note.take().into_iter().for_each(|note| self.note(note));
        if command.contains("/proc/1/fd/") {
            self.note("what goes to /proc/1/fd is not in `wasmcron logs`; remove that redirection");
        }
        let (overlap, why) = self.overlap(&name, &commands);

        self.writer.line("[[job]]");
        self.writer.set("name", name.as_str());
        self.write_timing(timing);
        self.writer.set("command", command);
        let shell = self.settings.variables.get("SHELL").map(String::as_str).filter(|shell| !shell.is_empty());
        for (key, value) in [("stdin", stdin.as_deref()), ("user", user), ("shell", shell)] {
            value.into_iter().for_each(|value| self.writer.set(key, value));
        }
        self.writer.set_because("workdir", "~", "cron starts in the user's home");
        self.writer.set_because("overlap", overlap, &why);
        self.write_policies();
        self.import.jobs.push(name);
        Ok(())
    }

    /// The command and its standard input.
    fn command(&mut self, text: &str) -> Result<(String, Option<String>), String> {
        let (command, stdin) = match self.dialect {
            Dialect::Vixie => line::split_at_percent(text.strip_prefix("-n ").map_or(text, str::trim_start)),
            _ => (line::trim_end(text).to_owned(), None),
        };
        if command.trim().is_empty() {
            let user = if self.has_users { ", a user" } else { "" };
            return Err(format!("this line has no command; write five time fields{user} and then the command"));
        }
        const WHOLE: &str = "to keep the line whole, write \\% for each %, or add --dialect busybox or --dialect \
            supercronic if it ran there";
        if stdin.is_some() && shell::is_unfinished(&command) {
            return Err(format!("cron ends the command at its first %, which leaves a quote or $( open; {WHOLE}"));
        } else if stdin.is_some() {
            self.note(format!("as in cron, the command ends at its first %, and the rest is its input; {WHOLE}"));
        }
        Ok((command, stdin.filter(|input| !input.is_empty())))
    }

    /// Refuses a user that would become the program, and a program that would become the user.
    fn check_user(&mut self, user: Option<&str>, command: &str) -> Result<(), String> {
        let first = take_word(&mut { command });
        match (user, users::first_word(command)) {
            (Some(user), _) if self.has_users && !users::is_name(user) => Err(format!(
                "{user} stands where a system crontab has the user; add one, or import the file with --user and without --system"
            )),
            (Some(user), _) if self.has_users && users::is_known(user) => {
                self.note(format!("{user} is taken as the user; if it is the program, put a user before it"));
                Ok(())
            }
            (None, word) if word == Word::Account || (word == Word::LikelyUser && self.may_have_users) => Err(format!(
                "the command starts with {first}, which looks like the user of a system crontab; add --system, or if it is a program, name the crontab's owner with --user"
            )),
            (None, Word::Unclear) if self.may_have_users => {
                self.note(format!("{first} is taken as the program; if it is a user, add --system"));
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// The policy that keeps runs as far apart in the fleet as they were on one machine, and the reason for it.
    fn overlap(&mut self, job: &str, commands: &[Command]) -> (&'static str, String) {
        let (lock, program) = (lock::find(commands), self.dialect.program());
        if let Some(file) = lock.as_ref().and_then(|lock| lock.file.clone()) {
            let first = self.locks.entry(file.clone()).or_insert(job.to_owned()).clone();
            if first != job {
                self.note(format!("{job} and {first} share the lock {file}, which keeps them apart only on one host; give both the `labels` of one host"));
            }
        }
        match lock {
            _ if self.dialect != Dialect::Vixie => ("skip", format!("{program} starts no job that still runs")),
            None => ("allow", "cron lets runs overlap".to_owned()),
            Some(lock) => {
                if lock.wait == Wait::Briefly {
                    self.note("flock waited a while for the last run, but now the slot is skipped; to have it wait, set overlap = \"queue\"");
                }
                let overlap = if lock.wait == Wait::Forever { "queue" } else { "skip" };
                (overlap, format!("as {} does, but for the whole fleet", lock.program))
            }
        }
    }

    fn write_timing(&mut self, Timing { schedule, is_quartz, offset_minutes, .. }: Timing) {
        let writer = &mut self.writer;
        schedule.into_iter().for_each(|schedule| writer.set("schedule", schedule));
        if is_quartz {
            writer.set_because("dialect", "quartz", "it has a field for the year");
        }
        offset_minutes.into_iter().for_each(|minutes| writer.set("offset", format!("{minutes}m")));
        match &self.settings.timezone {
            Some(zone) => writer.set("timezone", zone.as_str()),
            None => writer.set_because("timezone", self.source.timezone, "cron runs in the machine's zone"),
        }
    }

    fn write_policies(&mut self) {
        let (writer, Settings { variables, addresses, jitter, .. }) = (&mut self.writer, &self.settings);
        writer.set_because("timeout", "none", "cron has no timeout");
        if self.dialect == Dialect::Anacron {
            writer.set_because("missed", "latest", "anacron makes up a missed run");
            writer.set("catch_up", "365d");
        } else {
            writer.set_because("missed", "skip", "cron makes up no missed slot");
        }
        jitter.iter().for_each(|minutes| writer.set_because("jitter", format!("{minutes}m"), "RANDOM_DELAY"));
        if !addresses.is_empty() {
            writer.set("alert.to", addresses.clone());
        }
        writer.set_variables(variables);
        writer.blank();
    }
}
