//! All the processes that a command starts. The supervisor is their subreaper: one whose parent ends becomes the
//! supervisor's child, so none can get away, and none is left once the supervisor has no child.

use std::io;
use std::time::Duration;

use nix::unistd;
use rustix::process::{Pid, Signal, WaitOptions, WaitStatus, kill_current_process_group, kill_process, wait};
use tokio::signal::unix::{self, SignalKind};
use tokio::time::{Instant, timeout};

use super::processes::{self, Process};

/// The time that a command has between SIGTERM and SIGKILL.
const CLEAN_UP_WITHIN: Duration = Duration::from_secs(2);
/// A process that outlasts SIGKILL for this long is stuck in the kernel, or belongs to a user whom we cannot signal.
const DIE_WITHIN: Duration = Duration::from_secs(2);
/// Most commands end within this time of a signal. That spares a search of all the machine's processes.
const MOMENT: Duration = Duration::from_millis(25);
/// Nothing announces that a process has left the session.
const LOOK_EVERY: Duration = Duration::from_millis(200);

pub struct Descendants {
    child_ended: unix::Signal,
}

impl Descendants {
    pub fn adopt() -> io::Result<Descendants> {
        processes::become_subreaper()?;
        Ok(Descendants { child_ended: unix::signal(SignalKind::child())? })
    }

    /// Parents come before their children.
    pub fn list(&self) -> Vec<Process> {
        if reap() { processes::descendants(|_| true) } else { Vec::new() }
    }

    pub async fn wait_for(&mut self, child: Pid) -> WaitStatus {
        loop {
            match wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid == child => return status,
                Ok(Some(_)) => {}
                _ => drop(self.child_ended.recv().await),
            }
        }
    }

    /// Returns when only daemons are left: processes that have started sessions of their own.
    pub async fn wait_for_session(&mut self) {
        let Some(supervisor) = Process::this() else { return };
        let is_member = |process: &Process| process.session == supervisor.session;
        let find = |all: &Descendants| all.list().into_iter().find(is_member);
        // A search can miss a process whose parent ends meanwhile, so only a second one proves that there is none.
        while let Some(member) = find(self).or_else(|| find(self)) {
            while reap() && member.read_again().as_ref().is_some_and(is_member) {
                let _ = timeout(LOOK_EVERY, self.child_ended.recv()).await;
            }
        }
    }

    /// Sends SIGTERM to each, and gives them time to clean up. A stopped process needs SIGCONT to do so.
    pub async fn terminate(&mut self) {
        for signal in [Signal::TERM, Signal::CONT] {
            let _ = kill_current_process_group(signal);
        }
        if self.end_within(MOMENT).await {
            return;
        }
        let signalled = Process::this().map(|supervisor| supervisor.group);
        for process in self.list().iter().filter(|process| Some(process.group) != signalled) {
            process.signal(Signal::TERM);
            process.signal(Signal::CONT);
        }
        self.end_within(CLEAN_UP_WITHIN).await;
    }

    /// Returns those that SIGKILL did not end.
    pub async fn kill(&mut self) -> Vec<Process> {
        if reap() {
            kill_session();
        }
        let give_up = Instant::now() + DIE_WITHIN;
        while !self.end_within(MOMENT).await {
            let (is_late, left) = (Instant::now() >= give_up, self.list());
            left.iter().for_each(|process| process.signal(Signal::KILL));
            if is_late {
                return left;
            }
        }
        Vec::new()
    }

    async fn end_within(&mut self, limit: Duration) -> bool {
        let all_ended = async {
            while reap() {
                self.child_ended.recv().await;
            }
        };
        timeout(limit, all_ended).await.is_ok()
    }
}

/// Reaps the children that have ended, and tells whether any other is left.
pub fn reap() -> bool {
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => {}
            left => return left.is_ok(),
        }
    }
}

/// Reads no process's files, so it stays quick when all the supervisors of a dead host do it at once.
fn kill_session() {
    let leader = unistd::getpid();
    let is_member = |pid: unistd::Pid| pid != leader && unistd::getsid(Some(pid)) == Ok(leader);
    for pid in processes::ids().filter(|id| is_member(unistd::Pid::from_raw(*id))).filter_map(Pid::from_raw) {
        let _ = kill_process(pid, Signal::KILL);
    }
}
