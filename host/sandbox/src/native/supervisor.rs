//! The process between a host and a command. It leads the command's process group and holds the host's deadline,
//! so the group ends even if the host is dead or frozen.
//!
//! Its standard input is a socket. The host sends an [`Order`], and then each new deadline. It answers with an [`Exit`].

use std::collections::BTreeMap;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use nix::unistd::{self, User};
use rustix::process::{Signal, getpgrp, getpid, kill_current_process_group};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::signal::unix::{SignalKind, signal};

use super::programs::{DEFAULT_PATH, DEFAULT_SHELL};
use crate::uptime;

pub(super) const ARGUMENT: &str = "--supervise-command";
/// Timers stand still while the machine is suspended, and the deadline does not.
const LONGEST_SLEEP: Duration = Duration::from_millis(250);

#[derive(Serialize, Deserialize)]
pub(super) struct Order {
    pub argv: Vec<String>,
    pub env: Vec<(String, String)>,
    pub stdin: String,
    pub user: Option<String>,
    pub workdir: Option<PathBuf>,
    /// On the [`uptime`] clock.
    pub deadline: Duration,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Exit {
    Status(i32),
    Signal(i32),
    Unstarted(String),
}

/// Call it first in `main`. In a process that a host started as a supervisor, it does not return.
pub fn supervise_if_asked() {
    if std::env::args_os().nth(1).is_none_or(|argument| argument != ARGUMENT) {
        return;
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let had_order = runtime.and_then(|runtime| runtime.block_on(supervise())).is_ok();
    if had_order && getpgrp() == getpid() {
        let _ = kill_current_process_group(Signal::KILL);
    }
    std::process::exit(2);
}

/// Fails only before anything has started.
async fn supervise() -> io::Result<()> {
    // Signals to the group are meant for the command.
    let kinds = [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup(), SignalKind::quit()];
    let _ignored = kinds.map(signal);
    let socket = std::os::unix::net::UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    socket.set_nonblocking(true)?;
    let (reader, mut writer) = UnixStream::from_std(socket)?.into_split();
    let mut lines = BufReader::new(reader).lines();
    let order: Order = serde_json::from_str(&lines.next_line().await?.unwrap_or_default())?;

    let mut deadline = order.deadline;
    let hold_deadline = async {
        while let Some(left) = deadline.checked_sub(uptime()) {
            match tokio::time::timeout(left.min(LONGEST_SLEEP), lines.next_line()).await {
                Ok(Ok(Some(line))) => deadline = serde_json::from_str(&line).unwrap_or_default(),
                Ok(_) => return,
                Err(_) => {}
            }
        }
    };
    let run = async {
        let exit = execute(order).await.unwrap_or_else(Exit::Unstarted);
        let _ = writer.write_all(&serde_json::to_vec(&exit).unwrap_or_default()).await;
    };
    tokio::select! {
        biased;
        () = hold_deadline => {}
        () = run => {}
    }
    Ok(())
}

async fn execute(Order { argv, env, stdin, user, workdir, .. }: Order) -> Result<Exit, String> {
    let account = account(user.as_deref())?;
    if account.uid != unistd::geteuid() {
        become_user(&account).map_err(|error| {
            format!("cannot run as {}: {error}; start the host as root or as that user, or remove `user`", account.name)
        })?;
    }
    let home = account.dir.display().to_string();
    let usual = [("HOME", home.as_str()), ("LOGNAME", &account.name), ("PATH", DEFAULT_PATH), ("SHELL", DEFAULT_SHELL)];
    let env: BTreeMap<_, _> = usual.into_iter().chain(env.iter().map(|(name, value)| (&**name, &**value))).collect();
    // As in cron, a home that is missing stops nothing.
    let home = env.get("HOME").map(PathBuf::from).filter(|home| home.is_dir());
    let workdir = workdir.or(home).unwrap_or_else(|| "/".into());
    std::env::set_current_dir(&workdir)
        .map_err(|error| format!("cannot work in {}: {error}; create it, or change `workdir`", workdir.display()))?;

    let (program, arguments) = argv.split_first().ok_or("the command is empty")?;
    let child =
        tokio::process::Command::new(program).args(arguments).env_clear().envs(env).stdin(Stdio::piped()).spawn();
    let mut child = child.map_err(|error| format!("cannot start {program}: {error}"))?;
    if let Some(mut pipe) = child.stdin.take() {
        tokio::spawn(async move { pipe.write_all(stdin.as_bytes()).await });
    }
    let status = child.wait().await.map_err(|error| format!("cannot wait for {program}: {error}"))?;
    Ok(status.code().map_or_else(|| Exit::Signal(status.signal().unwrap_or_default()), Exit::Status))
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

pub(super) struct Account {
    pub name: String,
    uid: unistd::Uid,
    gid: unistd::Gid,
    dir: PathBuf,
}

fn become_user(account: &Account) -> io::Result<()> {
    #[cfg(not(target_vendor = "apple"))]
    unistd::initgroups(&std::ffi::CString::new(account.name.as_str())?, account.gid)?;
    unistd::setgid(account.gid)?;
    Ok(unistd::setuid(account.uid)?)
}
