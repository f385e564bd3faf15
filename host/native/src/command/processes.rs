//! The machine's processes, as `/proc` shows them.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;
use std::{fs, io};

use rustix::process::{Pid, Signal, getpid, kill_process};

const MAX_NAMED: usize = 10;

/// A process, with the ids of the PID namespace in which `/proc` was mounted.
pub struct Process {
    id: i32,
    parent: i32,
    pub group: i32,
    pub session: i32,
    pub name: String,
    /// When it started, on the [`uptime`](wasmcron_attempt::uptime) clock, rounded down to 10 ms.
    pub started: Duration,
}

impl Process {
    pub fn this() -> Option<Process> {
        Process::read("self")
    }

    /// `None` once it has ended.
    pub fn read_again(&self) -> Option<Process> {
        Process::read(&self.id.to_string())
    }

    fn read(entry: &str) -> Option<Process> {
        Process::parse(&String::from_utf8_lossy(&fs::read(format!("/proc/{entry}/stat")).ok()?))
    }

    /// The fields are those of proc_pid_stat(5).
    fn parse(stat: &str) -> Option<Process> {
        let (id, rest) = stat.split_once(" (")?;
        let (name, rest) = rest.rsplit_once(") ")?;
        let fields: Vec<&str> = rest.split(' ').take(20).collect();
        let [state, parent, group, session, .., threads, _, ticks] = <[&str; 20]>::try_from(fields).ok()?;
        // A process whose first thread has ended shows as a zombie, though its other threads work on.
        if matches!(state, "Z" | "X") && threads.parse::<u32>().ok()? <= 1 {
            return None;
        }
        let millis = ticks.parse::<u64>().ok()?.saturating_mul(1_000) / rustix::param::clock_ticks_per_second();
        Some(Process {
            id: id.parse().ok()?,
            parent: parent.parse().ok()?,
            group: group.parse().ok()?,
            session: session.parse().ok()?,
            name: name.to_owned(),
            started: Duration::from_millis(millis),
        })
    }

    pub fn signal(&self, signal: Signal) {
        // In a PID namespace that has no `/proc` of its own, the id would name another process.
        #[cfg(target_os = "linux")]
        if fs::read_link("/proc/self").is_ok_and(|own| own.as_os_str() != &*getpid().as_raw_nonzero().to_string()) {
            let directory = fs::File::open(format!("/proc/{}", self.id));
            return drop(directory.map(|directory| rustix::process::pidfd_send_signal(directory, signal)));
        }
        let _ = Pid::from_raw(self.id).map(|pid| kill_process(pid, signal));
    }
}

/// Makes this process the parent of each descendant whose own parent ends. It takes no privileges.
pub fn become_subreaper() -> io::Result<()> {
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(getpid()))?;
    Ok(())
}

pub fn ids() -> impl Iterator<Item = i32> {
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// The children of this process that `is_wanted` picks, and then all their descendants.
pub fn descendants(is_wanted: impl Fn(&Process) -> bool) -> Vec<Process> {
    let mut by_parent = HashMap::<i32, Vec<Process>>::new();
    for process in ids().filter_map(|id| Process::read(&id.to_string())) {
        by_parent.entry(process.parent).or_default().push(process);
    }
    let mut found = Process::this().and_then(|this| by_parent.remove(&this.id)).unwrap_or_default();
    found.retain(is_wanted);
    let mut next = 0;
    while let Some(parent) = found.get(next).map(|process| process.id) {
        found.extend(by_parent.remove(&parent).unwrap_or_default());
        next += 1;
    }
    found
}

/// Lists the processes for a message.
pub fn names(processes: &[Process]) -> String {
    let names = BTreeSet::from_iter(processes.iter().map(|process| process.name.as_str()));
    let more = (names.len() > MAX_NAMED).then_some("...");
    Vec::from_iter(names.into_iter().take(MAX_NAMED).chain(more)).join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(name: &str, state: char, threads: u32) -> Option<Process> {
        Process::parse(&format!("7 ({name}) {state} 4 5 6 0 -1 0 0 0 0 0 0 0 0 0 20 0 {threads} 0 250 1 2\n"))
    }

    #[test]
    fn a_name_cannot_pass_for_other_fields() {
        let process = parse("a) Z 1 (b", 'S', 1).unwrap();
        assert_eq!((process.id, process.parent, process.group, process.session), (7, 4, 5, 6));
        assert_eq!((process.name.as_str(), process.started), ("a) Z 1 (b", Duration::from_millis(2_500)));
    }

    #[test]
    fn a_zombie_counts_while_it_has_other_threads() {
        assert_eq!([1, 2].map(|threads| parse("a", 'Z', threads).is_some()), [false, true]);
    }
}
