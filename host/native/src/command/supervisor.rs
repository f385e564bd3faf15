//! The process between a host and a command. It leads the command's session and holds the host's deadline, so the
//! command ends even if the host is dead or frozen.
//!
//! Its standard input is a socket. The host sends a [`StartRequest`], and then [`Instruction`]s. The supervisor answers with
//! an [`ExitReport`], once all of the command's processes have ended.

use std::ffi::CStr;
use std::io;
use std::os::fd::AsFd;
use std::time::Duration;

use rustix::process::{Signal, WaitStatus, kill_current_process_group, setsid};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::UnixStream;
use tokio::net::unix::OwnedReadHalf;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;
use wasmcron_attempt::uptime;

use super::descendants::Descendants;
use super::launch::Program;
use super::processes::names;

pub(super) const ARGUMENT: &str = "--supervise-command";
/// The name that `ps` shows. It does not hold the host's, so that killing hosts by name spares their supervisors.
pub(super) const NAME: &CStr = c"job-supervisor";
/// Timers stand still while the machine is suspended, and the deadline does not.
const LONGEST_SLEEP: Duration = Duration::from_millis(250);

#[derive(Serialize, Deserialize)]
pub(super) struct StartRequest {
    pub program: Program,
    /// When the lease ends, on the [`uptime`] clock.
    pub deadline: Duration,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Instruction {
    Deadline(Duration),
    /// Ends the command, with time for it to clean up.
    Stop,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct ExitReport {
    /// `None` if the command was ended before its work was done.
    pub exit: Option<Exit>,
    /// These warnings go to the attempt's log.
    pub warnings: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Exit {
    Status(i32),
    Signal(i32),
    Unstarted(String),
}

impl From<WaitStatus> for Exit {
    fn from(status: WaitStatus) -> Exit {
        status.exit_status().map_or_else(|| Exit::Signal(status.terminating_signal().unwrap_or_default()), Exit::Status)
    }
}

/// Call it first in `main`. In a process that a host started as a supervisor, it does not return.
pub fn supervise_if_asked() {
    if std::env::args_os().nth(1).is_none_or(|argument| argument != ARGUMENT) {
        return;
    }
    #[cfg(target_os = "linux")]
    {
        let _ = rustix::thread::set_name(NAME);
        // The host may have turned huge pages off for its process, and the command would inherit that.
        let _ = rustix::thread::disable_transparent_huge_pages(false);
    }
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build();
    match setsid().map_err(io::Error::from).and_then(|_| runtime()?.block_on(supervise())) {
        // Where there is no `/proc`, the process group is all that can be found of the command.
        Ok(()) => drop(kill_current_process_group(Signal::KILL)),
        Err(error) => eprintln!("cannot supervise a command: {error}"),
    }
    std::process::exit(2);
}

/// Fails only before anything has started.
async fn supervise() -> io::Result<()> {
    // Signals to the process group are meant for the command.
    let kinds = [Signal::TERM, Signal::INT, Signal::HUP, Signal::QUIT, Signal::USR1, Signal::USR2];
    let _ignored = kinds.map(|kind| signal(SignalKind::from_raw(kind.as_raw())));
    let mut descendants = Descendants::adopt()?;
    let socket = std::os::unix::net::UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    socket.set_nonblocking(true)?;
    let (reader, mut writer) = UnixStream::from_std(socket)?.into_split();
    let mut lines = BufReader::new(reader).lines();
    let StartRequest { program, deadline } = serde_json::from_str(&lines.next_line().await?.unwrap_or_default())?;

    let (stop, mut report) = (Notify::new(), ExitReport::default());
    tokio::select! {
        biased;
        () = follow_host(&mut lines, deadline, &stop) => {}
        () = run(program, &mut descendants, &stop, &mut report) => {}
    }
    if let survivors @ [_, ..] = &descendants.kill().await[..] {
        report.warnings.push(format!("these processes could not be killed: {}", names(survivors)));
    }
    let _ = writer.write_all(&serde_json::to_vec(&report).unwrap_or_default()).await;
    Ok(())
}

/// Returns when the host is gone, or its deadline has passed.
async fn follow_host(lines: &mut Lines<BufReader<OwnedReadHalf>>, mut deadline: Duration, stop: &Notify) {
    while let Some(left) = deadline.checked_sub(uptime()) {
        let Ok(line) = tokio::time::timeout(left.min(LONGEST_SLEEP), lines.next_line()).await else { continue };
        match line.ok().flatten().and_then(|line| serde_json::from_str(&line).ok()) {
            Some(Instruction::Deadline(renewed)) => deadline = renewed,
            Some(Instruction::Stop) => stop.notify_one(),
            None => return,
        }
    }
}

/// Waits for the program and for all else in its session, and then asks what is left to end.
async fn run(program: Program, descendants: &mut Descendants, stop: &Notify, report: &mut ExitReport) {
    let pid = match program.start() {
        Ok(pid) => pid,
        Err(why) => return report.exit = Some(Exit::Unstarted(why)),
    };
    let mut has_exited = false;
    let work = async {
        let status = descendants.wait_for(pid).await;
        has_exited = true;
        descendants.wait_for_session().await;
        Exit::from(status)
    };
    report.exit = tokio::select! {
        exit = work => Some(exit),
        () = stop.notified() => None,
    };
    if has_exited && let left @ [_, ..] = &descendants.list()[..] {
        report.warnings.push(match report.exit {
            Some(_) => format!("the command is done, so the daemons that it started are ended: {}", names(left)),
            None => format!("the command had exited, but these still ran in the background: {}", names(left)),
        });
    }
    descendants.terminate().await;
}
