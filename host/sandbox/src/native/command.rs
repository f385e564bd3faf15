//! A command, under its supervisor.

use std::convert::Infallible;
use std::io;
use std::os::fd::OwnedFd;
use std::pin::pin;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use serde::Serialize;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::net::unix::OwnedWriteHalf;
use tokio::process::Child;
use tokio::time::timeout;

use super::failed;
use super::supervisor::{ARGUMENT, Exit, Order};
use crate::run::{Ending, Log, Scene, Stop, Stream, environment};
use crate::{Command, Lease, uptime};

/// Between SIGTERM and SIGKILL. Without the lease there is no such wait.
const LAST_WORDS: Duration = Duration::from_secs(2);
/// A process that left the group may keep the pipes open for ever.
const DRAIN: Duration = Duration::from_millis(200);

/// Killed when dropped. Its leader is not reaped before that, so its id cannot have been given to another.
struct Group {
    id: Pid,
    _supervisor: Child,
}

impl Group {
    fn signal(&self, signal: Signal) {
        let _ = kill_process_group(self.id, signal);
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
    }
}

pub(crate) async fn run(scene: &mut Scene<'_>, command: &Command) -> Ending {
    let Scene { shared, context, grants, guard, log, secrets, .. } = scene;
    let lease = guard.lease();
    shared.exec.check(command, &grants.env).map_err(failed)?;
    let (mut argv, is_shell) = shared.exec.argv(command, &grants.env).map_err(failed)?;
    argv.extend(is_shell.then(|| context.job.to_string()).into_iter().chain(grants.args.iter().cloned()));
    let mut env = environment(context, grants, secrets);
    env.extend(command.shell.clone().map(|shell| ("SHELL".to_owned(), shell)));
    let stdin = context.input.clone().or_else(|| command.stdin.clone()).unwrap_or_default();
    let (user, workdir) = (command.user.clone(), command.workdir.clone());
    let order = Order { argv, env, stdin, user, workdir, deadline: lease.deadline() };

    let started = start(log).map_err(|error| failed(format!("cannot start the command's supervisor: {error}")));
    let (group, socket, output) = started?;
    let mut output = pin!(tokio::spawn(output));
    let (mut reader, writer) = socket.into_split();
    let mut exit = pin!(async {
        let mut answer = Vec::new();
        tokio::select! {
            _ = reader.read_to_end(&mut answer) => serde_json::from_slice::<Exit>(&answer).ok(),
            never = instruct(writer, &order, &lease) => match never {},
        }
    });
    let mut has_exited = false;
    let watched = guard.watch(async { (exit.as_mut().await, has_exited = true).0 }).await;
    if !has_exited && lease.is_held() {
        group.signal(Signal::TERM);
        let _ = timeout(LAST_WORDS, exit).await;
    }
    drop(group);
    let _ = timeout(DRAIN, output.as_mut()).await;
    output.abort();
    verdict(watched?, log)
}

/// Also returns the task that copies the output to the log.
fn start(log: &Log) -> io::Result<(Group, UnixStream, impl Future<Output = ((), ())> + use<>)> {
    // This name still works after an upgrade has replaced the file.
    let this_program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    ours.set_nonblocking(true)?;
    let mut supervisor = tokio::process::Command::new(this_program);
    supervisor.arg0("supervisor").arg(ARGUMENT).env_clear().process_group(0);
    let mut child = supervisor.stdin(OwnedFd::from(theirs)).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let id = child.id().and_then(|id| Pid::from_raw(id.cast_signed())).ok_or(io::ErrorKind::NotFound)?;
    let stdout = copy(child.stdout.take(), log.clone(), Stream::Stdout);
    let stderr = copy(child.stderr.take(), log.clone(), Stream::Stderr);
    Ok((Group { id, _supervisor: child }, UnixStream::from_std(ours)?, async { tokio::join!(stdout, stderr) }))
}

async fn copy(pipe: Option<impl AsyncRead + Unpin>, log: Log, stream: Stream) {
    let (Some(mut pipe), mut buffer) = (pipe, vec![0; 8 << 10]) else { return };
    while let Ok(length @ 1..) = pipe.read(&mut buffer).await {
        log.output(stream, &buffer[..length]);
    }
}

/// Sends the order, and then passes each renewal on well before the last deadline comes.
async fn instruct(mut writer: OwnedWriteHalf, order: &Order, lease: &Lease) -> Infallible {
    let mut deadline = order.deadline;
    send(&mut writer, order).await;
    loop {
        let pause = deadline.saturating_sub(uptime()) / 8;
        tokio::time::sleep(pause.clamp(Duration::from_millis(10), Duration::from_secs(60))).await;
        if lease.deadline() != deadline {
            deadline = lease.deadline();
            send(&mut writer, &deadline).await;
        }
    }
}

/// If the supervisor is gone, reading tells.
async fn send(writer: &mut OwnedWriteHalf, message: &impl Serialize) {
    let line = serde_json::to_string(message).unwrap_or_default() + "\n";
    let _ = writer.write_all(line.as_bytes()).await;
}

fn verdict(exit: Option<Exit>, log: &Log) -> Ending {
    let said = log.finish().last_line().map(|line| format!(": {line}")).unwrap_or_default();
    Err::<_, Stop>(match exit {
        Some(Exit::Status(0)) => return Ok(None),
        Some(Exit::Status(status)) => failed(format!("exited with status {status}{said}")),
        Some(Exit::Signal(signal)) => failed(format!("ended by signal {signal}{said}")),
        Some(Exit::Unstarted(why)) => failed(why),
        None => failed(format!("the command's process group was killed{said}")),
    })
}
