//! A command. The host starts a supervisor for each attempt, which starts the program and ends all that it leaves.
//!
//! | module | runs in | job |
//! |---|---|---|
//! | this one | the host | instructs the supervisor, and copies the output to the log |
//! | `policy` | the host | decides what may run |
//! | `orphans` | the host | reaps its children, and ends what a killed supervisor left |
//! | `supervisor` | the supervisor | holds the lease's deadline, and reports how the command ended |
//! | `launch` | the supervisor | starts the program as its user |
//! | `descendants` | the supervisor | waits for the command's processes, and ends them |
//! | `processes` | both | reads `/proc` |

mod descendants;
mod launch;
mod orphans;
mod policy;
mod processes;
mod supervisor;

use std::convert::Infallible;
use std::future::pending;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::pin::pin;
use std::process::Stdio;
use std::time::Duration;

use async_trait::async_trait;
use rustix::process::{Pid, Signal, kill_process};
use serde::Serialize;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::net::unix::{WriteHalf, pipe};
use tokio::sync::Notify;
use tokio::time::timeout;
use wasmcron_attempt::{
    Attempt, Execution, Lease, Level, Log, Needs, Report, Runnable, Stop, Stream, WorkResult, environment, uptime,
};

pub use orphans::reap_children;
pub use policy::{ExecPolicy, hide_from_own_user};
pub use supervisor::supervise_if_asked;

use launch::Program;
use supervisor::{ARGUMENT, Exit, ExitReport, Instruction, StartRequest};

/// A supervisor that takes longer than this to end its command is itself killed.
const STOP_WITHIN: Duration = Duration::from_secs(6);
/// A command holds a socket to its supervisor, and the two pipes of its output.
const DESCRIPTORS: u64 = 3;
const READ_BYTES: usize = 8 << 10;
/// The most that Linux lets a pipe hold.
const PIPE_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq)]
pub enum CommandLine {
    /// A line for the shell.
    Text(String),
    /// A program and its arguments, which no shell sees.
    Words(Vec<String>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Command {
    pub line: CommandLine,
    /// The default shell is `SHELL` in the job's environment, or `/bin/sh`.
    pub shell: Option<String>,
    /// The standard input of runs that have no input.
    pub stdin: Option<String>,
    pub user: Option<String>,
    /// `None` is the user's home.
    pub workdir: Option<PathBuf>,
}

/// A command, with the policy of the host that runs it.
pub struct Supervised<'a> {
    pub command: &'a Command,
    pub policy: &'a ExecPolicy,
}

/// The host's end of a supervisor. Dropping it makes the supervisor kill the command.
struct Supervisor {
    pid: Pid,
    /// When the supervisor started, on the [`uptime`] clock.
    started: Duration,
    socket: UnixStream,
    stdout: pipe::Receiver,
    stderr: pipe::Receiver,
}

#[async_trait]
impl Runnable for Supervised<'_> {
    fn needs(&self, _: &Attempt) -> Needs<'_> {
        Needs { descriptors: DESCRIPTORS, ..Needs::default() }
    }

    async fn run(&self, mut execution: Execution<'_>) -> Report {
        let ended = run(&mut execution, self.command, self.policy).await;
        execution.finish(ended)
    }
}

async fn run(execution: &mut Execution<'_>, command: &Command, policy: &ExecPolicy) -> WorkResult {
    let Execution { context, grants, guard, log, secrets, .. } = execution;
    let lease = guard.lease();
    policy.check(command, &grants.env).map_err(Stop::failed)?;
    let (mut argv, is_shell) = policy.argv(command, &grants.env).map_err(Stop::failed)?;
    argv.extend(is_shell.then(|| context.job.to_string()).into_iter().chain(grants.args.iter().cloned()));
    let mut env = environment(context, grants, secrets);
    env.extend(command.shell.clone().map(|shell| ("SHELL".to_owned(), shell)));
    let stdin = context.input.clone().or_else(|| command.stdin.clone()).unwrap_or_default();
    let program = Program { argv, env, stdin, user: command.user.clone(), workdir: command.workdir.clone() };

    let mut supervisor =
        Supervisor::start().map_err(|error| Stop::failed(format!("cannot start the command's supervisor: {error}")))?;
    let (pid, stop, mut answer) = (supervisor.pid, Notify::new(), None);
    let watched = {
        let mut exchange = pin!(supervisor.exchange(program, &lease, &stop, log));
        let watched = guard.watch(async { answer = Some(exchange.as_mut().await) }).await;
        if answer.is_none() {
            stop.notify_one();
            // The command may have stopped its whole process group.
            let _ = kill_process(pid, Signal::CONT);
            answer = timeout(STOP_WITHIN, exchange).await.ok();
        }
        watched
    };
    if answer.is_none() {
        let _ = kill_process(pid, Signal::KILL);
    }
    let report = answer.flatten();
    if report.is_none() {
        orphans::kill_those_of(pid, supervisor.started).await;
    }
    drain(&supervisor.stdout, log, Stream::Stdout);
    drain(&supervisor.stderr, log, Stream::Stderr);
    let crash_message = log.finish();
    report.iter().flat_map(|report| &report.warnings).for_each(|warning| log.message(Level::Warn, warning));
    watched?;
    verdict(report, crash_message.last_line())
}

impl Supervisor {
    fn start() -> io::Result<Supervisor> {
        orphans::adopt();
        // This name still works after an upgrade has replaced the file.
        let this_program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        let mut supervisor = std::process::Command::new(this_program);
        supervisor.arg0("supervisor").arg(ARGUMENT).env_clear();
        let started = uptime();
        let child = supervisor.stdin(OwnedFd::from(theirs)).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let receiver = |end: Option<OwnedFd>| pipe::Receiver::from_owned_fd(end.ok_or(io::ErrorKind::NotFound)?);
        Ok(Supervisor {
            pid: Pid::from_child(&child),
            started,
            socket: UnixStream::from_std(ours)?,
            stdout: receiver(child.stdout.map(OwnedFd::from))?,
            stderr: receiver(child.stderr.map(OwnedFd::from))?,
        })
    }

    /// Returns when the supervisor exits. One that was killed has no report.
    async fn exchange(&mut self, program: Program, lease: &Lease, stop: &Notify, log: &Log) -> Option<ExitReport> {
        let ((mut reader, writer), mut answer) = (self.socket.split(), Vec::new());
        let output = async {
            tokio::join!(copy(&mut self.stdout, log, Stream::Stdout), copy(&mut self.stderr, log, Stream::Stderr));
            pending::<Infallible>().await
        };
        tokio::select! {
            biased;
            never = instruct(writer, program, lease, stop) => match never {},
            _ = reader.read_to_end(&mut answer) => serde_json::from_slice(&answer).ok(),
            never = output => match never {},
        }
    }
}

async fn copy(pipe: &mut pipe::Receiver, log: &Log, stream: Stream) {
    let mut buffer = vec![0; READ_BYTES];
    while let Ok(length @ 1..) = pipe.read(&mut buffer).await {
        log.output(stream, &buffer[..length]);
        // One read can hold thousands of lines, so a pipe that is never empty would hold up renewals and other attempts.
        tokio::task::yield_now().await;
    }
}

/// Takes what is left in a pipe. It does not wait for the end, since the command may have passed the pipe to a server.
fn drain(pipe: &pipe::Receiver, log: &Log, stream: Stream) {
    let mut buffer = [0; READ_BYTES];
    for _ in 0..PIPE_BYTES / READ_BYTES {
        let Ok(length @ 1..) = rustix::io::read(pipe, &mut buffer[..]) else { return };
        log.output(stream, &buffer[..length]);
    }
}

/// Sends the request, and then passes each renewal on well before the last deadline comes.
async fn instruct(mut writer: WriteHalf<'_>, program: Program, lease: &Lease, stop: &Notify) -> Infallible {
    let mut deadline = lease.deadline();
    send(&mut writer, StartRequest { program, deadline }).await;
    loop {
        let pause = (deadline.saturating_sub(uptime()) / 8).clamp(Duration::from_millis(10), Duration::from_secs(60));
        let must_stop = timeout(pause, stop.notified()).await.is_ok();
        if lease.deadline() != deadline {
            deadline = lease.deadline();
            send(&mut writer, Instruction::Deadline(deadline)).await;
        }
        if must_stop {
            send(&mut writer, Instruction::Stop).await;
        }
    }
}

/// If the supervisor is gone, reading tells.
async fn send(writer: &mut WriteHalf<'_>, message: impl Serialize) {
    let line = serde_json::to_string(&message).unwrap_or_default() + "\n";
    drop(message);
    let _ = writer.write_all(line.as_bytes()).await;
}

fn verdict(report: Option<ExitReport>, last_line: Option<&str>) -> WorkResult {
    let said = last_line.map(|line| format!(": {line}")).unwrap_or_default();
    Err(Stop::failed(match report.map(|report| report.exit) {
        Some(Some(Exit::Status(0))) => return Ok(None),
        Some(Some(Exit::Status(status))) => format!("exited with status {status}{said}"),
        Some(Some(Exit::Signal(signal))) => format!("ended by signal {signal}{said}"),
        Some(Some(Exit::Unstarted(why))) => why,
        Some(None) => format!("the command was killed, because its host fell silent for a whole lease{said}"),
        None => format!("the command's supervisor was killed, and the command with it{said}"),
    }))
}
