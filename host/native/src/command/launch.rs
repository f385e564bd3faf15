//! Starts a command's program, with the user, variables and directory that cron would give it.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use nix::unistd::{self, Gid, Uid, User};
use rustix::process::Pid;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tokio::process::ChildStdin;

// These are cron's defaults.
pub(super) const DEFAULT_PATH: &str = "/usr/bin:/bin";
pub(super) const DEFAULT_SHELL: &str = "/bin/sh";

#[derive(Serialize, Deserialize)]
pub(super) struct Program {
    pub argv: Vec<String>,
    pub env: Vec<(String, String)>,
    pub stdin: String,
    pub user: Option<String>,
    pub workdir: Option<PathBuf>,
}

pub(super) struct Account {
    pub name: String,
    uid: Uid,
    gid: Gid,
    dir: PathBuf,
}

impl Program {
    /// A supervisor that is root stays root, so that it can kill what the command starts through `sudo`.
    pub fn start(self) -> Result<Pid, String> {
        let (account, own) = (account(self.user.as_deref())?, unistd::geteuid());
        let other = Some(account.uid).filter(|uid| *uid != own);
        share_output();
        if other.is_some() {
            act_as(&account).map_err(|error| {
                let fix = "start the host as root or as that user, or remove `user`";
                format!("cannot run as {}: {error}; {fix}", account.name)
            })?;
        }
        let started = self.spawn(&account, other);
        if own.is_root() {
            let _ = unistd::seteuid(own);
        }
        started
    }

    fn spawn(self, account: &Account, other_user: Option<Uid>) -> Result<Pid, String> {
        let Program { argv, env, stdin, workdir, .. } = self;
        let home = account.dir.display().to_string();
        let usual = [("HOME", &*home), ("LOGNAME", &account.name), ("PATH", DEFAULT_PATH), ("SHELL", DEFAULT_SHELL)];
        let env: BTreeMap<_, _> =
            usual.into_iter().chain(env.iter().map(|(name, value)| (&**name, &**value))).collect();
        // As in cron, a home that is missing stops nothing.
        let home = env.get("HOME").map(PathBuf::from).filter(|home| home.is_dir());
        let workdir = workdir.or(home).unwrap_or_else(|| "/".into());
        std::env::set_current_dir(&workdir).map_err(|error| {
            format!("cannot work in {}: {error}; create it, or change `workdir`", workdir.display())
        })?;

        let (program, arguments) = argv.split_first().ok_or("the command is empty")?;
        let mut command = Command::new(program);
        command.args(arguments).env_clear().envs(env).stdin(Stdio::piped());
        prepare_child(&mut command, other_user);
        let cannot_start = |error| format!("cannot start {program}: {error}");
        let mut child = command.spawn().map_err(cannot_start)?;
        if let Some(mut pipe) = child.stdin.take().map(ChildStdin::from_std).transpose().map_err(cannot_start)? {
            tokio::spawn(async move { pipe.write_all(stdin.as_bytes()).await });
        }
        Ok(Pid::from_child(&child))
    }
}

/// Without a name it is this process's own, which in a container may have no entry.
pub(super) fn account(name: Option<&str>) -> Result<Account, String> {
    let (uid, gid) = (unistd::geteuid(), unistd::getegid());
    match (name.map_or_else(|| User::from_uid(uid), User::from_name), name) {
        (Ok(Some(User { name, uid, gid, dir, .. })), _) => Ok(Account { name, uid, gid, dir }),
        (_, None) => Ok(Account { name: uid.to_string(), uid, gid, dir: "/".into() }),
        (_, Some(name)) => Err(format!("this machine has no user {name}; create it, or change `user`")),
    }
}

/// On Linux, to open `/dev/stdout` is to open the pipe anew, which only its maker may. Nothing leads to the pipes but
/// the descriptors of the command and its host, so this lets in no other process.
fn share_output() {
    for pipe in [io::stdout().as_fd(), io::stderr().as_fd()] {
        // Other systems refuse this, and do not need it.
        let _ = rustix::fs::fchmod(pipe, rustix::fs::Mode::from_raw_mode(0o622));
    }
}

/// Takes the account's groups for good, and its user as the effective one.
fn act_as(account: &Account) -> io::Result<()> {
    #[cfg(not(target_vendor = "apple"))]
    unistd::initgroups(&std::ffi::CString::new(account.name.as_str())?, account.gid)?;
    unistd::setgid(account.gid)?;
    Ok(unistd::seteuid(account.uid)?)
}

/// Makes the program give up the supervisor's user for good, and die with the supervisor.
#[allow(unsafe_code)]
fn prepare_child(command: &mut Command, other_user: Option<Uid>) {
    #[cfg(target_os = "linux")]
    let prepare = move || {
        other_user.map(|uid| unistd::setresuid(uid, uid, uid)).transpose()?;
        Ok(rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?)
    };
    #[cfg(not(target_os = "linux"))]
    let prepare = move || {
        let for_good = |uid| unistd::seteuid(unistd::getuid()).and_then(|()| unistd::setuid(uid));
        Ok(other_user.map_or(Ok(()), for_good)?)
    };
    // SAFETY: between fork and exec this only makes system calls, and the supervisor has no other thread.
    unsafe { command.pre_exec(prepare) };
}
