//! A child process that ends with its owner, and what Linux knows about it.

use std::fs;
use std::process::{Child, Command};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::Result;

pub struct Process {
    pub child: Child,
    /// What ends it, and all that it started, at once.
    pub last_signal: Signal,
}

impl Process {
    pub fn start(command: &mut Command) -> Result<Process> {
        let child = command.spawn().map_err(|error| format!("{}: {error}", command.get_program().display()))?;
        Ok(Process { child, last_signal: Signal::KILL })
    }

    pub fn end(&mut self, signal: Signal) {
        if matches!(self.child.try_wait(), Ok(None)) {
            let _ = kill_process(Pid::from_child(&self.child), signal);
            let _ = self.child.wait();
        }
    }

    /// In millions of bytes. `field` is one of `/proc/PID/status`.
    pub fn memory(&self, field: &str) -> Result<f64> {
        Ok(number(&fs::read_to_string(self.path("status"))?, field)? * 1_024.0 / 1e6)
    }

    pub fn descriptors(&self) -> Result<usize> {
        Ok(fs::read_dir(self.path("fd"))?.count())
    }

    pub fn cpu_time(&self) -> Result<Duration> {
        let nanos = self.of_threads("", "schedstat", "")?;
        Ok(Duration::from_nanos(nanos as u64))
    }

    pub fn bytes_read_by(&self, thread: &str) -> Result<f64> {
        self.of_threads(thread, "io", "rchar:")
    }

    /// Adds up a field over the threads whose name starts with `name`.
    fn of_threads(&self, name: &str, file: &str, field: &str) -> Result<f64> {
        let threads = fs::read_dir(self.path("task"))?.flatten().map(|entry| entry.path());
        let named = threads.filter(|path| fs::read_to_string(path.join("comm")).is_ok_and(|its| its.starts_with(name)));
        named.filter_map(|path| fs::read_to_string(path.join(file)).ok()).map(|text| number(&text, field)).sum()
    }

    fn path(&self, name: &str) -> String {
        format!("/proc/{}/{name}", self.child.id())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end(self.last_signal);
    }
}

fn number(text: &str, field: &str) -> Result<f64> {
    let value = text.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next());
    Ok(value.ok_or("the process has ended")?.parse()?)
}
