//! A temporary directory to run commands and hosts in.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

const PATIENCE: Duration = Duration::from_secs(90);

pub struct Site(tempfile::TempDir);

#[derive(Debug)]
pub struct Output {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Site {
    pub fn new() -> Site {
        Site(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Site {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn job(&self, name: &str, handler: Vec<u8>, settings: &str) -> &Site {
        self.write(&format!("jobs/{name}.toml"), settings).write(&format!("jobs/{name}.wasm"), handler)
    }

    pub fn command(&self, args: &[&str]) -> Command {
        self.program(env!("CARGO_BIN_EXE_wasmcron"), args)
    }

    /// Any program, with the directory and the variables that `wasmcron` gets.
    pub fn program(&self, program: &str, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        // One cache for all tests, which spares each of them the compilation.
        let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("cli-cache");
        command
            .args(args)
            .current_dir(self.0.path())
            .env_clear()
            .env("WASMCRON_LISTEN", "off")
            .env("XDG_CACHE_HOME", cache)
            .stdin(Stdio::null());
        command
    }

    pub fn run(&self, args: &[&str]) -> Output {
        finish(&mut self.command(args))
    }

    /// Standard output of a command that must succeed.
    #[track_caller]
    pub fn text(&self, args: &[&str]) -> String {
        let output = self.run(args);
        assert_eq!(output.status, 0, "{args:?}: {output:?}");
        output.stdout
    }

    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.text(&[args, &["--json"]].concat())).unwrap()
    }

    #[track_caller]
    pub fn fails(&self, args: &[&str], status: i32, message: &str) {
        let output = self.run(args);
        assert_eq!(output.status, status, "{args:?}: {output:?}");
        assert_has(&output.stderr, message);
    }

    /// Repeats a command until its JSON meets the condition.
    #[track_caller]
    pub fn until(&self, args: &[&str], condition: impl Fn(&Value) -> bool) -> Value {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let output = self.run(&[args, &["--json"]].concat());
            match serde_json::from_str(&output.stdout) {
                Ok(value) if condition(&value) => return value,
                _ => assert!(Instant::now() < deadline, "{args:?} never met the condition: {output:?}"),
            }
            thread::sleep(Duration::from_millis(50));
        }
    }

    /// Starts a host on `jobs`, and waits until the fleet knows that it holds these jobs.
    #[track_caller]
    pub fn host(&self, name: &str, flags: &[&str], jobs: &[&str]) -> Process {
        let host = self.spawn(&[&["run", "--name", name, "--grace", "0", "--listen", "off"], flags].concat());
        let holds = |job: &Value| list(&job["hosts"]).iter().any(|host| host == name);
        let is_held = |all: &Value, job: &str| list(all).iter().any(|view| view["name"] == job && holds(view));
        self.until(&["jobs"], |all| jobs.iter().all(|job| is_held(all, job)));
        host
    }

    /// Triggers a run, and returns its id.
    #[track_caller]
    pub fn trigger(&self, args: &[&str]) -> String {
        self.text(&[&["trigger"], args].concat()).trim().to_owned()
    }

    #[track_caller]
    pub fn until_status(&self, run: &str, status: &str) -> Value {
        let find = |runs: &Value| list(runs).iter().find(|row| row["id"] == run && row["status"] == status).cloned();
        find(&self.until(&["runs", "--limit", "1000"], |runs| find(runs).is_some())).unwrap()
    }

    /// Starts a host that serves HTTP on a free port, and returns that address too.
    pub fn server(&self, flags: &[&str]) -> (Process, String) {
        let host = self.spawn(&[&["run", "--grace", "0", "--listen", "127.0.0.1:0"], flags].concat());
        let line = host.line_with("listening");
        let address = line.split_once("http://").unwrap().1.split(['"', ' ']).next().unwrap().to_owned();
        let store = flags.iter().position(|flag| *flag == "--store").map_or(&[][..], |at| &flags[at..=at + 1]);
        self.until(&[&["jobs"], store].concat(), |all| {
            !list(all).is_empty() && list(all).iter().all(|job| job["hosts"][0].is_string())
        });
        (host, address)
    }

    pub fn spawn(&self, args: &[&str]) -> Process {
        let mut child = self.command(args).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (sender, lines) = mpsc::channel();
        forward(child.stdout.take().unwrap(), sender.clone());
        forward(child.stderr.take().unwrap(), sender);
        Process { child, lines }
    }
}

pub fn finish(command: &mut Command) -> Output {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Output { status: output.status.code().unwrap_or(-1), stdout: text(output.stdout), stderr: text(output.stderr) }
}

fn forward(pipe: impl Read + Send + 'static, lines: mpsc::Sender<String>) {
    thread::spawn(move || BufReader::new(pipe).lines().map_while(Result::ok).try_for_each(|line| lines.send(line)));
}

/// Killed when dropped.
pub struct Process {
    child: Child,
    lines: mpsc::Receiver<String>,
}

impl Process {
    /// The next line of either stream that holds this text.
    #[track_caller]
    pub fn line_with(&self, text: &str) -> String {
        let deadline = Instant::now() + PATIENCE;
        let next = || self.lines.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok();
        let Some(line) = std::iter::from_fn(next).find(|line| line.contains(text)) else {
            panic!("no line has {text:?}")
        };
        line
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn exit_status(mut self) -> Option<i32> {
        self.child.wait().unwrap().code()
    }

    pub fn stop(self) {
        self.signal(Signal::TERM);
        assert_eq!(self.exit_status(), Some(0));
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

#[track_caller]
pub fn string(value: &Value) -> &str {
    value.as_str().unwrap()
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
