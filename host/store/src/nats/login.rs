//! How a process proves to a NATS server who it is.

use async_nats::ConnectOptions;
use encoding_rs::UTF_8;

use crate::Result;
use crate::replicated_log::address::{Address, invalid};

pub enum Login {
    None,
    Token(String),
    Password(String, String),
    /// The path of a file with a user's JWT and seed.
    Credentials(String),
    /// The path of a file with a user's seed.
    NKey(String),
}

impl Login {
    pub fn of(address: &Address) -> Result<Login> {
        let login = match (address.login.clone(), address.text("creds"), address.text("nkey")) {
            (None, None, None) => Login::None,
            (Some((token, None)), None, None) => Login::Token(token),
            (Some((user, Some(password))), None, None) => Login::Password(user, password),
            (None, Some(path), None) => Login::Credentials(path.to_owned()),
            (None, None, Some(path)) => Login::NKey(path.to_owned()),
            _ => {
                return Err(invalid("it has two logins; keep one of USER:PASSWORD@, TOKEN@, creds=FILE and nkey=FILE"));
            }
        };
        login.options().map(|_| login)
    }

    /// Files are read for each connection, since a JWT expires and its file is then replaced.
    pub fn options(&self) -> Result<ConnectOptions> {
        let options = ConnectOptions::new();
        match self {
            Login::None => Ok(options),
            Login::Token(token) => Ok(options.token(token.clone())),
            Login::Password(user, password) => Ok(options.user_and_password(user.clone(), password.clone())),
            Login::Credentials(path) => options.credentials(&read("creds", path)?).map_err(|_| {
                invalid("the file in the option creds holds no JWT and seed; name one that `nsc generate creds` wrote")
            }),
            Login::NKey(path) => {
                let text = read("nkey", path)?;
                let seed = text.lines().map(str::trim).find(|line| line.starts_with("SU"));
                let no_seed = || invalid("the file in the option nkey holds no user's seed; a seed starts with SU");
                Ok(options.nkey(seed.ok_or_else(no_seed)?.to_owned()))
            }
        }
    }
}

fn read(option: &str, path: &str) -> Result<String> {
    let unreadable = |error| invalid(format!("cannot read the file in the option {option}: {error}; check its path"));
    Ok(UTF_8.decode(&std::fs::read(path).map_err(unreadable)?).0.into_owned())
}
