//! A private CA, for servers that speak TLS.

use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

/// It leads to a server on loopback, but in a URL it does not count as this machine.
pub const ELSEWHERE: &str = "0.0.0.0";

/// `ca.pem` signs `node.pem`, which is for 127.0.0.1 and [`ELSEWHERE`]. `other.pem` is a CA that signs nothing.
pub struct Certificates(TempDir);

impl Certificates {
    pub fn make() -> Certificates {
        let dir = tempfile::tempdir().unwrap();
        issue(dir.path(), "ca", "");
        issue(dir.path(), "other", "");
        let leaf = "-addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1,IP:0.0.0.0";
        issue(dir.path(), "node", &format!("-CA ca.pem -CAkey ca.key {leaf}"));
        Certificates(dir)
    }

    pub fn file(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }
}

fn issue(dir: &Path, name: &str, options: &str) {
    let key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
    let arguments = format!("req -x509 -days 2 {key} -subj /CN={name} -keyout {name}.key -out {name}.pem {options}");
    let output = Command::new("openssl").args(arguments.split_whitespace()).current_dir(dir).output();
    let output = output.expect("openssl is missing; ./tests/run installs it");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
