//! A private CA, for servers that speak TLS.

use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

/// It leads to a server on loopback, but in a URL it does not count as this machine.
pub const ELSEWHERE: &str = "0.0.0.0";

const KEY: &str = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";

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

    /// Has `ca.pem` sign `NAME.pem`, with these lines as its extensions. With none it is of X.509 version 1.
    pub fn sign(&self, name: &str, extensions: &str) {
        let dir = self.0.path();
        std::fs::write(dir.join("extensions"), extensions).unwrap();
        let extensions = if extensions.is_empty() { "" } else { "-extfile extensions" };
        openssl(dir, &format!("req -new {KEY} -subj /CN=localhost -keyout {name}.key -out {name}.csr"));
        openssl(
            dir,
            &format!("x509 -req -days 2 -in {name}.csr -CA ca.pem -CAkey ca.key {extensions} -out {name}.pem"),
        );
    }

    pub fn is_version_1(&self, name: &str) -> bool {
        openssl(self.0.path(), &format!("x509 -in {name}.pem -noout -text")).contains("Version: 1 ")
    }

    pub fn file(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }
}

fn issue(dir: &Path, name: &str, options: &str) {
    openssl(dir, &format!("req -x509 -days 2 {KEY} -subj /CN={name} -keyout {name}.key -out {name}.pem {options}"));
}

fn openssl(dir: &Path, arguments: &str) -> String {
    let output = Command::new("openssl").args(arguments.split_whitespace()).current_dir(dir).output();
    let output = output.expect("openssl is missing; ./tests/run installs it");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}
