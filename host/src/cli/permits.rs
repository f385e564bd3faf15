//! The flags that say what a host allows commands and deployed jobs to do.

use std::path::PathBuf;

use clap::builder::FalseyValueParser;
use wasmcron_attempt::Secrets;
use wasmcron_catalog::Permits;
use wasmcron_http::Pattern;
use wasmcron_native::ExecPolicy;
use wasmcron_net::Endpoint;

#[derive(clap::Args)]
#[command(next_help_heading = "Commands")]
pub struct Exec {
    /// Run jobs that have a command, which no sandbox holds
    #[arg(long, env = "WASMCRON_ALLOW_EXEC", value_parser = FalseyValueParser::new())]
    allow_exec: bool,

    /// Only as these users; repeat it, or separate with commas
    #[arg(long, env = "WASMCRON_EXEC_USER", value_name = "NAME", value_delimiter = ',', requires = "allow_exec")]
    exec_user: Vec<String>,

    /// Only these programs, or those in these directories
    #[arg(long, env = "WASMCRON_EXEC_PATH", value_name = "PATH", value_delimiter = ',', requires = "allow_exec", value_parser = existing)]
    exec_path: Vec<PathBuf>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Deployed jobs")]
pub struct Deployed {
    /// Also run the jobs that `wasmcron deploy` sends through the store
    #[arg(long, env = "WASMCRON_DEPLOYED", value_parser = FalseyValueParser::new())]
    pub deployed: bool,

    /// An origin that they may call, as in https://*.example.com; repeat it, or separate with commas
    #[arg(long, env = "WASMCRON_ALLOW_HTTP", value_name = "ORIGIN", value_delimiter = ',')]
    allow_http: Vec<Pattern>,

    /// A host and port that they may open sockets to, as in *.example.com:5432
    #[arg(long, env = "WASMCRON_ALLOW_TCP", value_name = "HOST:PORT", value_delimiter = ',')]
    allow_tcp: Vec<wasmcron_net::Pattern<Endpoint>>,

    /// A directory that they may be granted, with all below it
    #[arg(long, env = "WASMCRON_ALLOW_DIR", value_name = "DIR", value_delimiter = ',', value_parser = existing)]
    allow_dir: Vec<PathBuf>,

    /// A secret that they may use, also as a database's URL
    #[arg(long, env = "WASMCRON_ALLOW_SECRET", value_name = "NAME", value_delimiter = ',', value_parser = secret)]
    allow_secret: Vec<String>,
}

impl Exec {
    pub fn policy(self) -> ExecPolicy {
        ExecPolicy { is_allowed: self.allow_exec, users: self.exec_user, paths: self.exec_path }
    }
}

impl Deployed {
    pub fn permits(self, exec: ExecPolicy) -> Permits {
        let (http, tcp) = (self.allow_http.into_iter().collect(), self.allow_tcp.into_iter().collect());
        Permits { exec, http, tcp, dirs: self.allow_dir, secrets: self.allow_secret }
    }
}

fn existing(path: &str) -> Result<PathBuf, String> {
    std::fs::canonicalize(path).map_err(|error| error.to_string())
}

fn secret(name: &str) -> Result<String, String> {
    Secrets::check_name(name).map(|()| name.to_owned())
}
