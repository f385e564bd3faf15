//! Runs a case natively and in a host.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use super::servers::SERVERS;
use crate::groups::languages::projects;
use crate::harness::{Company, repository, wasmcron};

/// The variables through which native programs learn of an authority.
const CA_VARIABLES: [&str; 4] = ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "AWS_CA_BUNDLE"];

pub struct Language {
    /// From the repository's root.
    pub project: &'static str,
    /// Runs the case that its next argument names, and prints the result as JSON.
    pub native: fn() -> Command,
}

/// What a case's job is granted.
#[derive(Clone, Copy, PartialEq)]
pub enum Allow {
    Http,
    HttpAndTcp,
}

impl Language {
    pub fn compare(&self, case: &str, allow: Allow) {
        let _turn = Company::Shared.wait_for_turn();
        let native = self.natively(case);
        let hosted = self.in_host(case, allow).unwrap_or_else(|failure| panic!("{case} fails in a host: {failure}"));
        assert!(!native.is_null(), "{case} returns nothing to compare");
        let mut differences = Vec::new();
        differ(case, &native, &hosted, &mut differences);
        assert!(differences.is_empty(), "{}", differences.join("\n"));
    }

    pub fn natively(&self, case: &str) -> Value {
        let mut command = (self.native)();
        command.current_dir(repository().join(self.project)).arg(case).env("TZ", "UTC").env("LC_ALL", "C.UTF-8");
        let printed = projects::succeed(command.envs(env()).envs(CA_VARIABLES.map(|name| (name, &SERVERS.ca_file))));
        serde_json::from_str(&printed).unwrap_or_else(|error| panic!("{case} prints no JSON: {error}: {printed}"))
    }

    /// The case's result, or else the attempt's error and log.
    pub fn in_host(&self, case: &str, allow: Allow) -> Result<Value, String> {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("case.wasm"), projects::handler(self.project)).unwrap();
        let mut job =
            format!("timeout = \"5m\"\n[limits]\nmemory = \"512MiB\"\n[allow]\nhttp = {:?}\n", SERVERS.origins);
        if allow == Allow::HttpAndTcp {
            job += &format!("tcp = {:?}\n", SERVERS.addresses);
        }
        job += "[env]\n";
        job.extend(env().iter().map(|(name, value)| format!("{name} = {}\n", json!(value))));
        fs::write(dir.path().join("case.toml"), job).unwrap();

        let arguments = ["try", "case.toml", "--json", "--input", case, "--ca-file", &SERVERS.ca_file];
        let output = wasmcron().current_dir(dir.path()).args(arguments).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        let tried: Value = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{said}"));
        match tried["result"].as_str() {
            Some(result) if output.status.success() => {
                Ok(serde_json::from_str(result).unwrap_or_else(|_| json!(result)))
            }
            _ => Err(format!("{tried:#}\n{said}")),
        }
    }
}

/// `SCRATCH` keeps the tables, buckets and mail of one execution apart from those of the others.
pub fn env() -> BTreeMap<String, String> {
    let mut env = SERVERS.env.clone();
    env.insert("SCRATCH".into(), format!("s{:012x}", fastrand::u64(..1 << 48)));
    env
}

/// Results are large, so a failure names only the places where they differ.
fn differ(place: &str, native: &Value, hosted: &Value, found: &mut Vec<String>) {
    match (native, hosted) {
        (Value::Object(native), Value::Object(hosted)) if native.keys().eq(hosted.keys()) => {
            native.iter().for_each(|(key, value)| differ(&format!("{place}.{key}"), value, &hosted[key], found));
        }
        (Value::Array(native), Value::Array(hosted)) if native.len() == hosted.len() => {
            (0..native.len()).for_each(|at| differ(&format!("{place}[{at}]"), &native[at], &hosted[at], found));
        }
        _ if native == hosted => {}
        _ => found.push(format!("{place}\n  natively:  {native}\n  in a host: {hosted}")),
    }
}

/// Makes a test of each case, and lists them in `CASES`. Only those after `tcp:` may open sockets.
macro_rules! cases {
    ($language:ident: $($case:ident),* $(,)? $(; tcp: $($socket_case:ident),+ $(,)?)?) => {
        pub const CASES: &[&str] = &[$(stringify!($case),)* $($(stringify!($socket_case),)+)?];
        $(
            #[test]
            fn $case() {
                $language.compare(stringify!($case), super::compare::Allow::Http);
            }
        )*
        $($(
            #[test]
            fn $socket_case() {
                $language.compare(stringify!($socket_case), super::compare::Allow::HttpAndTcp);
            }
        )+)?
    };
}

pub(super) use cases;
