//! A cap that turns a hang or a blow-up into one failed test. It is far above what any test needs.

use std::io::Read;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::mpsc;
use std::time::Duration;
use std::{env, io, thread};

use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process_group, setrlimit};

/// Of writable memory, for each process. Address space that is only reserved does not count.
const MEMORY_BYTES: u64 = 2 << 30;
const TIME: Duration = Duration::from_secs(180);
const INSIDE: &str = "TEST_IS_CAPPED";

/// As a test's first line, makes the rest of it run in a capped process of its own. What it starts inherits the cap.
#[macro_export]
macro_rules! cap {
    () => {
        if $crate::cap::passed_in_a_child() {
            return;
        }
    };
}

/// False in that child, which goes on to do the work.
pub fn passed_in_a_child() -> bool {
    if env::var_os(INSIDE).is_some() {
        setrlimit(Resource::Data, Rlimit { current: Some(MEMORY_BYTES), maximum: Some(MEMORY_BYTES) }).unwrap();
        return false;
    }
    let test = thread::current().name().expect("a test's thread has the test's name").to_owned();
    let (mut reader, writer) = io::pipe().unwrap();
    let mut child = Command::new(env::current_exe().unwrap())
        .args(["--exact", &test, "--nocapture"])
        .env(INSIDE, "1")
        .stdout(writer.try_clone().unwrap())
        .stderr(writer)
        .process_group(0)
        .spawn()
        .unwrap();
    let (sender, closed) = mpsc::channel::<()>();
    let output = thread::spawn(move || {
        let (_closes, mut bytes) = (sender, Vec::new());
        reader.read_to_end(&mut bytes).map(|_| String::from_utf8_lossy(&bytes).into_owned())
    });
    let is_late = closed.recv_timeout(TIME) == Err(mpsc::RecvTimeoutError::Timeout);
    if is_late {
        kill_process_group(Pid::from_child(&child), Signal::KILL).unwrap();
    }
    let (status, output) = (child.wait().unwrap(), output.join().unwrap().unwrap());
    assert!(!is_late, "it was still running after {TIME:?}:\n{output}");
    assert!(
        status.success() && output.contains(" 1 passed;"),
        "{status}, with {MEMORY_BYTES} bytes at most:\n{output}"
    );
    true
}
