//! Which commands a host may run, and as whom.

use std::path::{Path, PathBuf};

use super::launch::{DEFAULT_PATH, DEFAULT_SHELL, account};
use super::{Command, CommandLine};

/// The default allows nothing. An empty list does not restrict.
#[derive(Clone, Debug, Default)]
pub struct ExecPolicy {
    pub is_allowed: bool,
    pub users: Vec<String>,
    /// Programs, and directories of them.
    pub paths: Vec<PathBuf>,
}

impl ExecPolicy {
    /// What can be told before an attempt. The error names the flag to add.
    pub fn check(&self, command: &Command, env: &[(String, String)]) -> Result<(), String> {
        if !self.is_allowed {
            return Err("a command runs outside the sandbox, so the host needs --allow-exec".to_owned());
        }
        if !self.users.is_empty() {
            let user = account(command.user.as_deref())?.name;
            if !self.users.contains(&user) {
                return Err(format!("commands may not run as {user} here; add --exec-user {user} to the host"));
            }
        }
        if let Some((name, _)) = env.iter().find(|(name, _)| !self.paths.is_empty() && loads_code(name)) {
            return Err(format!("with --exec-path a command may not set {name}, which would run other code"));
        }
        self.argv(command, env).map(drop)
    }

    /// The program and its arguments, and whether that program is the shell.
    pub(super) fn argv(&self, command: &Command, env: &[(String, String)]) -> Result<(Vec<String>, bool), String> {
        let variable = |wanted: &str| env.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.as_str());
        let shell = command.shell.as_deref().or(variable("SHELL")).unwrap_or(DEFAULT_SHELL);
        let find = |program: &str| self.find(program, variable("PATH").unwrap_or(DEFAULT_PATH), command);
        let (mut argv, is_shell) = match &command.line {
            CommandLine::Words(words) => (words.clone(), false),
            CommandLine::Text(text) if self.paths.is_empty() || find(shell).is_ok() => {
                (vec![shell.to_owned(), "-c".to_owned(), text.clone()], true)
            }
            CommandLine::Text(text) if text.chars().all(|c| c.is_alphanumeric() || " \t_-./,:@+=".contains(c)) => {
                (text.split_whitespace().map(str::to_owned).collect(), false)
            }
            CommandLine::Text(_) => {
                return Err(format!(
                    "this command needs {shell}, which --exec-path does not allow; write it as a list of a program \
                     and its arguments"
                ));
            }
        };
        if let Some(program) = argv.first_mut().filter(|_| !self.paths.is_empty()) {
            *program = find(program)?;
        }
        Ok((argv, is_shell))
    }

    /// Judges a program by where its links lead, and returns the path by which it was found.
    fn find(&self, program: &str, search: &str, command: &Command) -> Result<String, String> {
        let dirs = if program.contains('/') { "" } else { search };
        let base = command.workdir.as_deref().unwrap_or(Path::new("/"));
        let found = dirs.split(':').map(|dir| base.join(dir).join(program)).find(|path| path.is_file());
        let found = found.ok_or_else(|| format!("there is no program {program}; install it, or give its path"))?;
        let real = found.canonicalize().map_err(|error| format!("cannot find {program}: {error}"))?;
        if self.paths.iter().filter_map(|path| path.canonicalize().ok()).any(|allowed| real.starts_with(allowed)) {
            return Ok(found.display().to_string());
        }
        Err(format!("{0} may not run here; add --exec-path {0} to the host", real.display()))
    }
}

/// Keeps commands that run as the host's user from reading its environment and memory through `/proc`.
pub fn hide_from_own_user() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable);
}

fn loads_code(variable: &str) -> bool {
    ["LD_", "DYLD_", "BASH_FUNC_"].iter().any(|prefix| variable.starts_with(prefix))
        || ["BASH_ENV", "ENV", "GCONV_PATH"].contains(&variable)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn command(text: &str, workdir: &Path) -> Command {
        Command {
            line: CommandLine::Text(text.into()),
            shell: None,
            stdin: None,
            user: None,
            workdir: Some(workdir.into()),
        }
    }

    #[test]
    fn a_list_of_programs_cannot_be_left() {
        let dir = tempfile::tempdir().unwrap();
        let bin = dir.path().join("bin");
        std::fs::create_dir(&bin).unwrap();
        std::fs::write(bin.join("tool"), "").unwrap();
        std::fs::write(dir.path().join("other"), "").unwrap();
        std::os::unix::fs::symlink("/bin/sh", bin.join("link")).unwrap();
        let policy = ExecPolicy { is_allowed: true, users: vec![], paths: vec![bin.clone()] };
        let check = |text| policy.check(&command(text, dir.path()), &[]);

        let (argv, is_shell) = policy.argv(&command("bin/tool  --all", dir.path()), &[]).unwrap();
        assert_eq!((argv, is_shell), (vec![bin.join("tool").display().to_string(), "--all".into()], false));
        for text in ["bin/../other", "bin/link -c id", "id"] {
            assert!(check(text).unwrap_err().contains("add --exec-path"), "{text}");
        }
        for text in ["bin/tool; id", "bin/tool $(id)", "bin/tool\nid", "bin/tool | id"] {
            assert!(check(text).unwrap_err().contains("needs /bin/sh"), "{text}");
        }
        let preload = [("LD_PRELOAD".to_owned(), "x.so".to_owned())];
        assert!(policy.check(&command("bin/tool", dir.path()), &preload).unwrap_err().contains("LD_PRELOAD"));
    }
}
