//! What a job file grants.

use std::path::PathBuf;
use std::time::Duration;

use wasmcron_http::{AllowList, Origin};
use wasmcron_net::Endpoint;

use crate::bounds::DATABASE_NAME_BYTES;

/// All that a handler can reach. The default is nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Grants {
    /// They follow the job's name, which stands for the program's.
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    pub dirs: Vec<Dir>,
    /// If set, `dirs` must lead into one of these when an attempt starts.
    pub dirs_within: Option<Vec<PathBuf>>,
    pub http: AllowList,
    pub tcp: wasmcron_net::AllowList<Endpoint>,
    /// The names of the secrets. Their values are read as each attempt starts.
    pub secrets: Vec<String>,
    pub secret_headers: Vec<BoundSecret>,
    pub databases: Vec<Database>,
    /// How long those keep the markers of a run's steps.
    pub keep_steps: Duration,
}

impl Grants {
    /// Every secret that an attempt reads: the handler's own, then its databases', then those bound to headers.
    pub fn secret_names(&self) -> impl Iterator<Item = &String> {
        let urls = self.databases.iter().map(|database| &database.secret);
        self.secrets.iter().chain(urls).chain(self.secret_headers.iter().map(|bound| &bound.secret))
    }
}

/// A directory of the host, which the handler sees at the path `guest`.
#[derive(Clone, Debug, PartialEq)]
pub struct Dir {
    pub host: PathBuf,
    pub guest: String,
    pub writable: bool,
}

/// A secret that the host adds to each request to `origin`, and that the handler does not get.
#[derive(Clone, Debug, PartialEq)]
pub struct BoundSecret {
    pub origin: Origin,
    pub header: String,
    /// What comes before the secret in the header's value, such as `Bearer `.
    pub prefix: String,
    /// The secret's name.
    pub secret: String,
}

/// A database that the handler knows by `name`.
#[derive(Clone, Debug, PartialEq)]
pub struct Database {
    pub name: String,
    /// The name of the secret that holds its URL.
    pub secret: String,
}

impl Database {
    /// A name can stand in a job file without quotes. It is not quoted here, in case it is a URL.
    pub fn check_name(name: &str) -> Result<(), String> {
        let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
        if (1..=DATABASE_NAME_BYTES).contains(&name.len()) && name.bytes().all(allowed) {
            return Ok(());
        }
        Err(format!("a database's name is 1 to {DATABASE_NAME_BYTES} letters, digits, _ and -, as in \"billing\""))
    }
}
