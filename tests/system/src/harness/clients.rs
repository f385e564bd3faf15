//! Other people's programs, to judge what a host serves and sends.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use serde_json::Value;

use super::process::bind_to_this_thread;
use super::repository;
use super::web::Request;

pub struct Answer {
    pub status: u16,
    pub head: String,
    pub body: String,
}

impl Answer {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.body);
        serde_json::from_str(&self.body).unwrap()
    }
}

#[track_caller]
pub fn curl(url: &str, options: &[&str]) -> Answer {
    curl_with(&mut Command::new("curl"), url, options)
}

#[track_caller]
pub fn curl_with(program: &mut Command, url: &str, options: &[&str]) -> Answer {
    let text = succeed(program.args(["-qsSi", "--noproxy", "*", "-m", "30"]).args(options).arg(url), "");
    let (head, body) = text.trim_start_matches("HTTP/1.1 100 Continue\r\n\r\n").split_once("\r\n\r\n").unwrap();
    Answer { status: head[9..12].parse().unwrap(), head: head.to_owned(), body: body.to_owned() }
}

/// A script in `tests/clients`.
pub fn node(script: &str) -> Command {
    let clients = repository().join("tests/clients");
    assert!(clients.join("node_modules").exists(), "the clients are not installed; ./tests/run installs them");
    let mut node = Command::new("node");
    bind_to_this_thread(node.arg(clients.join(script)));
    node
}

/// Its standard output.
#[track_caller]
pub fn succeed(command: &mut Command, input: &str) -> String {
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = child.unwrap_or_else(|error| panic!("{command:?}: {error}; ./tests/run installs it"));
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(output.status.success(), "{command:?}: {}\n{stdout}\n{stderr}", output.status);
    stdout
}

/// Runs a program that asks for things to be done: each line that it prints goes to `serve`, and is then acknowledged.
#[track_caller]
pub fn converse(command: &mut Command, mut serve: impl FnMut(&str)) {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    for line in BufReader::new(child.stdout.take().unwrap()).lines() {
        serve(&line.unwrap());
        // A program that has failed meanwhile says so with its status.
        let _ = writeln!(input, "done");
    }
    assert!(child.wait().unwrap().success(), "{command:?} failed");
}

pub const SIGNING_SECRET: &str = "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYX";

/// The payload, if the Standard Webhooks library finds it signed with [`SIGNING_SECRET`].
#[track_caller]
pub fn verified(request: &Request) -> Value {
    let headers = ["webhook-id", "webhook-timestamp", "webhook-signature"].map(|name| request.header(name).unwrap());
    serde_json::from_str(&succeed(node("verify-webhook.js").args([SIGNING_SECRET, &request.body]).args(headers), ""))
        .unwrap()
}
