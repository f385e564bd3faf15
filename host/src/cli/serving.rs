//! The flags of `run` that say where a host serves HTTP, and to whom.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::path::PathBuf;

use axum::http::HeaderName;
use encoding_rs::UTF_8;
use url::Url;

use super::Failure;
use crate::web::{Access, Application, Listener, Token};

const DEFAULT_ADDRESS: &str = "127.0.0.1:7766";

#[derive(clap::Args)]
#[command(next_help_heading = "Dashboard and API")]
pub struct Serving {
    /// Where to serve, or off. Any address but loopback needs a token [default: 127.0.0.1:7766]
    #[arg(long, env = "WASMCRON_LISTEN", value_name = "ADDR|off")]
    listen: Option<String>,

    /// The token that lets a request look and act. Without one, only this user and root are served
    #[arg(long, env = "WASMCRON_TOKEN", hide_env_values = true)]
    token: Option<String>,

    /// A file that holds it, which keeps it out of the list of processes
    #[arg(long, env = "WASMCRON_TOKEN_FILE", value_name = "FILE", conflicts_with = "token")]
    token_file: Option<PathBuf>,

    /// A second token, which may only look
    #[arg(long, env = "WASMCRON_READ_TOKEN", value_name = "TOKEN", hide_env_values = true)]
    read_token: Option<String>,

    /// A file that holds it
    #[arg(long, env = "WASMCRON_READ_TOKEN_FILE", value_name = "FILE", conflicts_with = "read_token")]
    read_token_file: Option<PathBuf>,

    /// A token that may only enqueue, schedule and look at these jobs; repeat it, or put each on a line
    #[arg(long = "app-token", env = "WASMCRON_APP_TOKEN", value_name = "TOKEN:JOB,JOB", hide_env_values = true)]
    app_tokens: Vec<String>,

    /// A file that holds them
    #[arg(long, env = "WASMCRON_APP_TOKEN_FILE", value_name = "FILE", conflicts_with = "app_tokens")]
    app_token_file: Option<PathBuf>,

    /// Lets monitors ping at /ping/KEY/JOB without a token
    #[arg(long, env = "WASMCRON_PING_KEY", value_name = "KEY", hide_env_values = true)]
    ping_key: Option<String>,

    /// The header in which a login proxy names the user, for `actions`; as in X-Forwarded-User
    #[arg(long, env = "WASMCRON_USER_HEADER", value_name = "NAME")]
    user_header: Option<HeaderName>,

    /// The address at which people reach this host by name or through a proxy; alerts link to the first
    #[arg(long = "public-url", env = "WASMCRON_PUBLIC_URL", value_name = "URL", value_delimiter = ',', value_parser = public_url)]
    pub public_urls: Vec<Url>,
}

impl Serving {
    pub fn listener(self, warnings: &mut Vec<String>) -> Result<Option<Listener>, Failure> {
        let text = self.listen.as_deref().unwrap_or(DEFAULT_ADDRESS).trim();
        if text.eq_ignore_ascii_case("off") {
            return Ok(None);
        }
        let address = address(text).ok_or_else(|| {
            Failure::Usage(format!(
                "--listen: {text:?} is no address; write HOST:PORT, as in {DEFAULT_ADDRESS}, or off"
            ))
        })?;
        let access = Access {
            token: token("--token", self.token, self.token_file)?,
            read_token: token("--read-token", self.read_token, self.read_token_file)?,
            app_tokens: app_tokens(self.app_tokens, self.app_token_file)?,
            ping_key: self.ping_key.map(|key| checked("--ping-key", &key).map(str::to_owned)).transpose()?,
            public_urls: self.public_urls,
            user_header: self.user_header,
            is_loopback: address.ip().to_canonical().is_loopback(),
        };
        let others = [&access.token, &access.read_token].map(Option::as_ref);
        if access.app_tokens.iter().any(|(token, _)| others.contains(&Some(token))) {
            return Err(Failure::Usage("--app-token must differ from --token and --read-token".to_owned()));
        }
        if access.token.is_none() {
            let exposure = [
                (!access.is_loopback, format!("--listen {text} is open to other machines, so it")),
                (!access.public_urls.is_empty(), "--public-url opens the host to other machines, so it".to_owned()),
                (access.read_token.is_some(), "--read-token".to_owned()),
                (!access.app_tokens.is_empty(), "--app-token".to_owned()),
            ];
            if let Some((_, cause)) = exposure.into_iter().find(|(applies, _)| *applies) {
                let fix = "set --token, --token-file or WASMCRON_TOKEN, for example to `openssl rand -hex 24`";
                return Err(Failure::Usage(format!("{cause} needs a token; {fix}")));
            }
        }
        match TcpListener::bind(address) {
            Ok(socket) => Ok(Some(Listener { socket, access })),
            Err(error) if self.listen.is_none() => {
                warnings.push(format!(
                    "cannot listen on {address} ({error}), so this host serves no dashboard; pick another with --listen"
                ));
                Ok(None)
            }
            Err(error) => {
                Err(Failure::Failed(format!("cannot listen on {address}: {error}; pick another --listen address")))
            }
        }
    }
}

/// A port alone is on loopback.
fn address(text: &str) -> Option<SocketAddr> {
    match text.strip_prefix(':').unwrap_or(text).parse() {
        Ok(port) => Some(SocketAddr::from(([127, 0, 0, 1], port))),
        Err(_) => text.trim_start_matches("http://").trim_end_matches('/').to_socket_addrs().ok()?.next(),
    }
}

fn token(flag: &str, given: Option<String>, file: Option<PathBuf>) -> Result<Option<Token>, Failure> {
    given.or(read(flag, file)?).map(|text| parse_token(flag, &text)).transpose()
}

/// No message quotes a line, since any part of a malformed one may be the token.
fn app_tokens(given: Vec<String>, file: Option<PathBuf>) -> Result<Vec<(Token, Application)>, Failure> {
    const FLAG: &str = "--app-token";
    let texts = Vec::from_iter(given.into_iter().chain(read(FLAG, file)?));
    let mut jobs_of = BTreeMap::<&str, BTreeSet<String>>::new();
    for line in texts.iter().flat_map(|text| text.lines()).filter(|line| !line.trim().is_empty()) {
        let (token, jobs) = line.split_once(':').unwrap_or_default();
        for job in jobs.split(',').map(str::trim) {
            let fix = "write each as TOKEN:JOB,JOB, with the jobs that it may use";
            wasmcron_catalog::check_name(job).map_err(|why| Failure::Usage(format!("{FLAG}: {why}; {fix}")))?;
            jobs_of.entry(token.trim()).or_default().insert(job.to_owned());
        }
    }
    jobs_of.into_iter().map(|(token, jobs)| Ok((parse_token(FLAG, token)?, Application::new(jobs)))).collect()
}

fn read(flag: &str, file: Option<PathBuf>) -> Result<Option<String>, Failure> {
    let read = |file: PathBuf| {
        std::fs::read(&file)
            .map(|bytes| UTF_8.decode(&bytes).0.into_owned())
            .map_err(|error| Failure::Usage(format!("{flag}-file: cannot read {}: {error}", file.display())))
    };
    file.map(read).transpose()
}

fn parse_token(flag: &str, text: &str) -> Result<Token, Failure> {
    checked(flag, text).map(|text| Token::new(text.as_bytes()))
}

fn checked<'a>(flag: &str, text: &'a str) -> Result<&'a str, Failure> {
    match text.trim() {
        "" => Err(Failure::Usage(format!("{flag} is empty; give it a value, or leave it out"))),
        text if !text.bytes().all(|byte| matches!(byte, b' '..=b'~')) => {
            Err(Failure::Usage(format!("{flag} must be one line of ASCII, since it is sent in a header")))
        }
        text => Ok(text),
    }
}

fn public_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https") && url.path() == "/");
    url.ok_or_else(|| "write it as https://cron.example.com, with no path".to_owned())
}
