//! What a Postgres URL says, in libpq's words.

#[cfg(feature = "postgres")]
mod sqlx_options;

use std::net::IpAddr;

use crate::parts::Parts;
use crate::tls::{self, Mode};

const OPTIONS: &str = "sslmode, sslrootcert, sslcert, sslkey, channel_binding, schema, target_session_attrs, host, \
                       hostaddr, port, dbname, user, password, application_name, options";
/// Consoles print these to tune other clients. A host has its own timeouts and pools, and suits any pooler as it is.
const IGNORED: &str = "connect_timeout keepalives keepalives_idle keepalives_interval keepalives_count \
                       tcp_user_timeout client_encoding pgbouncer supa connection_limit pool_timeout \
                       statement_cache_size";
const MAX_SCHEMA_BYTES: usize = 63;

/// What the URL leaves out is `None`, or empty.
#[derive(Clone, Default)]
pub struct Settings {
    /// There is at least one.
    pub servers: Vec<Server>,
    pub role: Role,
    pub user: String,
    pub password: Option<String>,
    pub database: String,
    /// It is in double quotes, and holds no quote, blank or `$`.
    pub schema: Option<String>,
    pub application: Option<String>,
    /// Settings for the session, as the server's command line spells them.
    pub options: Option<String>,
    pub tls: tls::Settings,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Server {
    /// A name, an address, or the directory of a socket.
    pub host: String,
    /// What is dialled in place of the host.
    pub address: Option<IpAddr>,
    pub port: Option<u16>,
}

/// Which of the servers will do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Any,
    Primary,
    /// A primary on which the user's transactions may write.
    ReadWrite,
}

impl Role {
    /// A statement that fails with SQLSTATE 25006 on a server that has another role. It returns no row.
    pub fn check(self) -> Option<String> {
        let is_unfit = match self {
            Role::Any => return None,
            Role::Primary => "pg_is_in_recovery()",
            Role::ReadWrite => "current_setting('transaction_read_only')::boolean",
        };
        let raise = "RAISE read_only_sql_transaction USING MESSAGE = 'the server is a replica or read-only'";
        Some(format!("DO $$ BEGIN IF {is_unfit} THEN {raise}; END IF; END $$;"))
    }
}

impl Settings {
    pub fn parse(text: &str) -> Result<Settings, String> {
        let parts = Parts::parse(text)?;
        let (user, password, database) = (parts.user.clone(), parts.password.clone(), parts.database.clone());
        let mut settings = Settings { user, password, database, ..Settings::default() };
        let (mut hosts, mut ports): (Vec<String>, Vec<Option<u16>>) = parts.hosts.iter().cloned().unzip();
        let (mut addresses, mut role) = (Vec::new(), None);
        for (name, value) in &parts.options {
            let (list, text) = (value.split(',').map(str::trim), Some(value.clone()));
            let bad = |takes: &str| format!("its URL has a bad value; {name} takes {takes}");
            match (name.as_str(), value.as_str()) {
                ("host", _) => hosts = list.map(|host| host.trim_matches(['[', ']']).to_owned()).collect(),
                ("port", _) => {
                    ports = list
                        .map(|port| port.parse().ok().map(Some))
                        .collect::<Option<_>>()
                        .ok_or_else(|| bad("a number"))?;
                }
                ("hostaddr", _) => {
                    addresses = list
                        .map(|it| it.parse().ok().map(Some))
                        .collect::<Option<_>>()
                        .ok_or_else(|| bad("an IP address"))?;
                }
                ("user", _) => settings.user.clone_from(value),
                ("password", _) => settings.password = text,
                ("dbname", _) => settings.database.clone_from(value),
                ("application_name", _) => settings.application = text,
                ("options", _) => settings.options = settings.options.take().map(|it| format!("{it} {value}")).or(text),
                ("schema", _) if is_plain_name(value) => settings.schema = Some(format!("\"{value}\"")),
                ("schema", _) => return Err(bad(&format!("1 to {MAX_SCHEMA_BYTES} ASCII letters, digits, _ or -"))),
                ("target_session_attrs", "any") => role = Some(Role::Any),
                ("target_session_attrs", "primary") => role = Some(Role::Primary),
                ("target_session_attrs", "read-write") => role = Some(Role::ReadWrite),
                ("target_session_attrs", _) => return Err(bad("read-write, primary or any")),
                ("sslmode", _) => {
                    let chosen = mode(value).ok_or_else(|| bad("disable, prefer, require, verify-ca or verify-full"));
                    settings.tls.chosen = Some(chosen?);
                }
                ("sslrootcert", _) => settings.tls.trust(value),
                ("sslcert", _) => settings.tls.certificate = text,
                ("sslkey", _) => settings.tls.key = text,
                // A verified certificate defeats the same impostor as channel binding does.
                ("channel_binding", "require") | ("ssl", "true") => settings.tls.demand(Mode::VerifyFull),
                ("channel_binding" | "gssencmode", "prefer" | "disable") | ("sslnegotiation", "postgres") => {}
                ("channel_binding", _) => return Err(bad("require, prefer or disable")),
                // That only saves a round trip, and servers take the usual start of TLS too.
                ("sslnegotiation", "direct") => settings.tls.demand(Mode::Require),
                _ if IGNORED.split(' ').any(|ignored| ignored == name) => {}
                _ => return Err(parts.unknown(name, OPTIONS)),
            }
        }
        settings.servers = servers(hosts, &ports, &addresses)?;
        settings.role = role.unwrap_or(if settings.servers.len() > 1 { Role::ReadWrite } else { Role::Any });
        Ok(settings)
    }
}

impl Server {
    pub fn is_this_machine(&self) -> bool {
        self.address.map_or_else(|| tls::is_this_machine(&self.host), |address| address.to_canonical().is_loopback())
    }
}

/// One port serves for all hosts.
fn servers(hosts: Vec<String>, ports: &[Option<u16>], addresses: &[Option<IpAddr>]) -> Result<Vec<Server>, String> {
    let count = hosts.len();
    if ![1, count].contains(&ports.len()) || ![0, count].contains(&addresses.len()) {
        return Err("its URL's lists differ in length; give each host its own port and hostaddr".to_owned());
    } else if count > 1 && hosts.iter().any(String::is_empty) {
        return Err("its URL has an empty host; write several as HOST:PORT,HOST:PORT".to_owned());
    }
    let server = |(at, host): (usize, String)| Server {
        host,
        address: addresses.get(at).copied().flatten(),
        port: ports[at % ports.len()],
    };
    Ok(hosts.into_iter().enumerate().map(server).collect())
}

fn is_plain_name(name: &str) -> bool {
    (1..=MAX_SCHEMA_BYTES).contains(&name.len())
        && name.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-".contains(&it))
}

fn mode(text: &str) -> Option<Mode> {
    Some(match text.to_ascii_lowercase().as_str() {
        "disable" => Mode::Disable,
        "allow" | "prefer" => Mode::Prefer,
        "require" => Mode::Require,
        "verify-ca" => Mode::VerifyCa,
        "verify-full" => Mode::VerifyFull,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_are_read_as_consoles_print_them() {
        for (rest, servers, mode) in [
            ("db.example/d?sslmode=require&channel_binding=require", "db.example:0", Mode::VerifyFull),
            ("db.example:6543/d?sslmode=require&pgbouncer=true&connect_timeout=15", "db.example:6543", Mode::Require),
            ("localhost/d?sslrootcert=system&sslnegotiation=direct", "localhost:0", Mode::VerifyFull),
            ("/d?host=/cloudsql/shop:eu:main", "/cloudsql/shop:eu:main:0", Mode::Prefer),
            ("%2Frun%2Fpostgresql:5433/d", "/run/postgresql:5433", Mode::Prefer),
            ("a:1,[::1]:2,c/d?target_session_attrs=read-write", "a:1 ::1:2 c:0", Mode::VerifyFull),
            ("/d?host=a,b&port=7", "a:7 b:7", Mode::VerifyFull),
        ] {
            let read = Settings::parse(&format!("postgresql://ann.x:p%2F+@w@{rest}")).expect(rest);
            assert_eq!((&*read.user, read.password.as_deref(), &*read.database), ("ann.x", Some("p/+@w"), "d"));
            let found = Vec::from_iter(read.servers.iter().map(|it| format!("{}:{}", it.host, it.port.unwrap_or(0))));
            assert_eq!((&*found.join(" "), read.tls.mode(read.servers[0].is_this_machine())), (servers, mode));
        }
    }

    #[test]
    fn a_bad_url_is_told_its_fix_and_not_repeated() {
        for (rest, fix) in [
            ("ann:12/hunter2@db/cron", "percent-encode"),
            ("ann:12#hunter2@db/cron", "percent-encode"),
            ("ann:12?hunter2=x@db/cron", "percent-encode"),
            ("ann:hunter2", "percent-encode"),
            ("ann:a@b?hunter2=x@db/cron", "an unknown option"),
            ("db/cron?password=a&hunter2=b", "an unknown option"),
            ("db/cron?hunter2", "an unknown option"),
            ("db/cron?sslmod=hunter2", "unknown option sslmod; take that out, or use one of sslmode"),
            ("db/cron?gssencmode=require", "unknown option gssencmode"),
            ("db/cron?sslmode=hunter2", "verify-full"),
            ("db/cron?schema=hunter2%22", "schema takes"),
            ("a,b/cron?target_session_attrs=standby", "read-write, primary or any"),
            ("a,b/cron?port=1,2,3", "differ in length"),
            ("a,/cron", "an empty host"),
        ] {
            let line = Settings::parse(&format!("postgres://{rest}")).err().expect(rest);
            assert!(line.contains(fix) && !line.contains("hunter2"), "{rest}: {line}");
        }
    }
}
