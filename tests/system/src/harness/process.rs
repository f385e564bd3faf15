//! Child processes that never outlive their test.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process, set_parent_process_death_signal, setrlimit};

use super::{wait_for, wait_until};

/// Killed when dropped, and also when the thread that started it ends, however that comes about.
pub struct Process(Child);

impl Process {
    /// Appends its output to `log`.
    pub fn start(command: &mut Command, log: &Path) -> Process {
        let log = File::options().create(true).append(true).open(log).unwrap();
        bind_to_this_thread(command);
        let child = command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log).spawn();
        Process(child.unwrap_or_else(|error| panic!("cannot start {:?}: {error}", command.get_program())))
    }

    #[track_caller]
    pub fn signal(&mut self, signal: Signal) {
        assert_eq!(self.status(), None, "the process has ended by itself");
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }

    /// Returns once every thread has stopped.
    pub fn freeze(&mut self) {
        self.signal(Signal::STOP);
        let is_running = |stat: String| stat.rsplit_once(") ").is_some_and(|(_, state)| !state.starts_with('T'));
        wait_until("the process to freeze", || {
            let mut threads = fs::read_dir(format!("/proc/{}/task", self.0.id())).unwrap().flatten();
            !threads.any(|thread| fs::read_to_string(thread.path().join("stat")).is_ok_and(is_running))
        });
    }

    /// The most that it has had resident, in bytes.
    pub fn peak_memory(&self) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id())).unwrap();
        let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")).unwrap();
        kib.trim().parse::<u64>().unwrap() << 10
    }

    pub fn id(&self) -> u32 {
        self.0.id()
    }

    /// `None` while it runs.
    pub fn status(&mut self) -> Option<ExitStatus> {
        self.0.try_wait().unwrap()
    }

    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        wait_for("the process to end", || self.status())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[expect(unsafe_code, reason = "the standard library cannot set a parent-death signal")]
pub(super) fn bind_to_this_thread(command: &mut Command) {
    // SAFETY: between fork and exec this makes one system call, and neither allocates nor locks.
    unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?)) };
}

#[expect(unsafe_code, reason = "the standard library cannot set a child's limits")]
pub(super) fn limit_open_files(command: &mut Command, limit: u64) {
    let limit = Rlimit { current: Some(limit), maximum: Some(limit) };
    // SAFETY: between fork and exec this makes one system call, and neither allocates nor locks.
    unsafe { command.pre_exec(move || Ok(setrlimit(Resource::Nofile, limit)?)) };
}

/// A loopback port that was free a moment ago, for a server that cannot pick its own.
pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}
