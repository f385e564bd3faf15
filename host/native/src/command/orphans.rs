//! The host's own children: its supervisors, and the orphans that it inherits as a subreaper or as PID 1.

use std::sync::Once;
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, test_kill_process};
use tokio::signal::unix::{SignalKind, signal};

use super::descendants::reap;
use super::processes::{self, Process};
use super::supervisor::NAME;

/// The precision of [`Process::started`].
const TICK: Duration = Duration::from_millis(10);
const MAX_ROUNDS: u32 = 200;

/// From now on a task on the current runtime reaps every child of this process.
///
/// That takes no exit status away from the host, since a supervisor reports through its socket. Nothing else in the
/// process may wait for a child after this call.
pub fn reap_children() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        let Ok(mut child_ended) = signal(SignalKind::child()) else { return };
        tokio::spawn(async move {
            loop {
                reap();
                let Some(()) = child_ended.recv().await else { return };
            }
        });
    });
}

/// Makes the host inherit the processes of a supervisor that is killed.
pub(super) fn adopt() {
    reap_children();
    let _ = processes::become_subreaper();
}

/// Kills the processes that the host has inherited from a supervisor, which started at `since`.
///
/// The host may have other children, such as those of a container's entry script. They are older than the supervisor, or
/// in the host's own session.
pub(super) async fn kill_those_of(supervisor: Pid, since: Duration) {
    let kill = move || {
        let Some(host) = Process::this() else { return };
        let is_orphan = |child: &Process| {
            child.started + TICK >= since && child.session != host.session && child.name.as_bytes() != NAME.to_bytes()
        };
        for _ in 0..MAX_ROUNDS {
            // The supervisor's socket closes a moment before its children become the host's.
            let is_gone = test_kill_process(supervisor).is_err();
            let orphans = processes::descendants(is_orphan);
            if is_gone && orphans.is_empty() {
                return;
            }
            orphans.iter().for_each(|orphan| orphan.signal(Signal::KILL));
            thread::sleep(TICK);
        }
    };
    let _ = tokio::task::spawn_blocking(kill).await;
}
