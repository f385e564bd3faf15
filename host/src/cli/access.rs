//! The flags, shared by `run` and `try`, that say where the things that jobs are granted come from.

use std::path::PathBuf;

use wasmcron_attempt::{MachineSettings, Secrets};
use wasmcron_http::{Client, Proxies};
use wasmcron_net::tls::Trust;

use super::Failure;

#[derive(clap::Args)]
pub struct Access {
    /// A directory with a file for each secret; WASMCRON_SECRET_<NAME> variables are read too
    #[arg(long, env = "WASMCRON_SECRETS_DIR", value_name = "DIR")]
    secrets_dir: Option<PathBuf>,

    /// PEM certificates of authorities that HTTPS requests and mail trust, besides the system's
    #[arg(long, env = "WASMCRON_CA_FILE", value_name = "FILE")]
    pub ca_file: Option<PathBuf>,
}

impl Access {
    /// The machine's settings, with the default for all that these flags do not cover.
    pub fn settings(self) -> Result<MachineSettings, Failure> {
        if let Some(dir) = self.secrets_dir.as_ref().filter(|dir| !dir.is_dir()) {
            let dir = dir.display();
            return Err(Failure::Usage(format!(
                "--secrets-dir: {dir} is not a directory; make one, with a file per secret"
            )));
        }
        let trust = self.ca_file.as_deref().map(Trust::with_ca_file).transpose();
        let trust = trust.map_err(|why| Failure::Usage(format!("--ca-file: {why}")))?.unwrap_or_default();
        let proxies = Proxies::from_variables(|name| std::env::var(name).ok()).map_err(Failure::Usage)?;
        let http = Client::new(trust, proxies);
        Ok(MachineSettings { http, secrets: Secrets::new(self.secrets_dir), ..MachineSettings::default() })
    }
}
