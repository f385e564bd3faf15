//! Which servers a URL names, and how to log in to them.

use std::collections::BTreeMap;

use redis::io::tcp::TcpSettings;
use redis::{Client, ClientTlsConfig, ConnectionAddr, ConnectionInfo, IntoConnectionInfo, TlsCertificates};
use wasmcron_connect::parts::unknown_option;

use crate::{Result, StoreError, data_loss};

const OPTIONS: [&str; 6] = ["ca", "cert", "key", data_loss::OPTION, "sentinel_user", "sentinel_password"];

pub struct Target {
    /// One server, or any nodes of a cluster. With Sentinel they only lend their login to the primary.
    pub seeds: Vec<Client>,
    pub is_cluster: bool,
    pub sentinel: Option<SentinelTarget>,
    pub allows_data_loss: bool,
}

pub struct SentinelTarget {
    pub sentinels: Vec<Client>,
    /// What they call the primary.
    pub name: String,
}

impl Target {
    /// No error quotes a value: in a malformed URL, any part may be a piece of the password.
    pub fn parse(url: &str) -> Result<Target> {
        let (scheme, rest) = url.split_once("://").ok_or_else(malformed)?;
        let is_tls = scheme.starts_with("rediss");
        let (is_cluster, is_sentinel) = (scheme.ends_with("+cluster"), scheme.ends_with("+sentinel"));
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        let (name, database) = if is_sentinel { path.split_once('/').unwrap_or((path, "")) } else { ("", path) };
        let (login, hosts) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
        if url.contains('#') || database.starts_with('-') || name.contains('@') {
            return Err(malformed());
        } else if !login.is_empty() && (!login.contains(':') || login.ends_with(":@")) {
            return Err(invalid("write the login as USER:PASSWORD@, or as :PASSWORD@ for the default user"));
        } else if hosts.contains(',') && !is_cluster && !is_sentinel {
            return Err(invalid("a server has one host; for several, use redis+cluster:// or redis+sentinel://"));
        } else if is_sentinel && name.is_empty() {
            return Err(invalid("put the primary's name after the Sentinels, as in redis+sentinel://a,b,c/mymaster"));
        }

        let options = options(query)?;
        let allows_data_loss = data_loss::is_allowed(options.get(data_loss::OPTION).map(String::as_str))?;
        let certificates = certificates(&options, is_tls)?;
        let client = |login: &str, host: &str, database: &str| {
            let (scheme, host) = (if is_tls { "rediss" } else { "redis" }, host.trim());
            let port = if is_sentinel && (host.ends_with(']') || !host.contains(':')) { ":26379" } else { "" };
            let url = format!("{scheme}://{login}{host}{port}/{database}");
            let info = tuned(url.into_connection_info().map_err(|_| malformed())?);
            let client = if is_tls { Client::build_with_tls(info, certificates.clone()) } else { Client::open(info) };
            client.map_err(|error| invalid(format!("a file in its options is not valid PEM ({error})")))
        };
        let clients = |login: &str, database: &str| -> Result<Vec<Client>> {
            hosts.split(',').map(|host| client(login, host, database)).collect()
        };
        let sentinel = match sentinel_login(&options) {
            login if is_sentinel => Some(SentinelTarget { sentinels: clients(&login, "")?, name: name.to_owned() }),
            login if login.is_empty() => None,
            _ => return Err(invalid("only redis+sentinel:// takes a login for Sentinels")),
        };
        Ok(Target { seeds: clients(login, database)?, is_cluster, sentinel, allows_data_loss })
    }
}

fn options(query: &str) -> Result<BTreeMap<String, String>> {
    let mut options = BTreeMap::new();
    // In a path or a password, a plus is a plus.
    for (name, value) in url::form_urlencoded::parse(query.replace('+', "%2B").as_bytes()).into_owned() {
        if !OPTIONS.contains(&name.to_ascii_lowercase().as_str()) {
            return Err(invalid(unknown_option(query, &name, &OPTIONS.join(", "))));
        }
        options.insert(name.to_ascii_lowercase(), value);
    }
    Ok(options)
}

/// The start of the Sentinels' own URLs.
fn sentinel_login(options: &BTreeMap<String, String>) -> String {
    let [user, password] = ["sentinel_user", "sentinel_password"].map(|name| {
        let value = options.get(name).map_or("", String::as_str);
        String::from_iter(url::form_urlencoded::byte_serialize(value.as_bytes())).replace('+', "%20")
    });
    if user.is_empty() && password.is_empty() { String::new() } else { format!("{user}:{password}@") }
}

/// The node that `client`'s node redirects to. An empty host means the same one.
pub fn redirected(client: &Client, address: &str) -> Option<Client> {
    let (new_host, new_port) = address.rsplit_once(':')?;
    let info = client.get_connection_info();
    let mut address = info.addr().clone();
    let (ConnectionAddr::Tcp(host, port) | ConnectionAddr::TcpTls { host, port, .. }) = &mut address else {
        return None;
    };
    *port = new_port.parse().ok()?;
    if !new_host.is_empty() {
        *host = new_host.trim_matches(['[', ']']).to_owned();
    }
    Client::open(info.clone().set_addr(address)).ok()
}

fn tuned(info: ConnectionInfo) -> ConnectionInfo {
    let settings = info.redis_settings().clone().set_skip_set_lib_name();
    info.set_redis_settings(settings).set_tcp_settings(TcpSettings::default().set_nodelay(true))
}

fn certificates(options: &BTreeMap<String, String>, is_tls: bool) -> Result<TlsCertificates> {
    let file = |name: &str, label: &str| -> Result<Option<Vec<u8>>> {
        let Some(path) = options.get(name) else { return Ok(None) };
        if !is_tls {
            return Err(invalid(format!("the option {name} needs TLS; use rediss:// or rediss+cluster://")));
        }
        Ok(Some(crate::pem::read(name, path, label).map_err(invalid)?.into_bytes()))
    };
    let (ca, cert, key) = (file("ca", "CERTIFICATE")?, file("cert", "CERTIFICATE")?, file("key", "PRIVATE KEY")?);
    if cert.is_some() != key.is_some() {
        return Err(invalid("the options cert and key go together; give both or neither"));
    }
    let client_tls = cert.zip(key).map(|(client_cert, client_key)| ClientTlsConfig { client_cert, client_key });
    Ok(TlsCertificates { client_tls, root_cert: ca })
}

fn malformed() -> StoreError {
    invalid("write it as redis://[USER:PASSWORD@]HOST[:PORT][/NUMBER], and percent-encode / ? # in a password")
}

fn invalid(text: impl Into<String>) -> StoreError {
    StoreError::Invalid(text.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(client: &Client) -> String {
        match client.get_connection_info().addr() {
            ConnectionAddr::Tcp(host, port) => format!("{host} {port}"),
            ConnectionAddr::TcpTls { host, port, insecure: false, .. } => format!("{host} {port} TLS"),
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn every_node_gets_the_login_and_the_database() {
        let target = Target::parse("rediss+cluster://ann:p%2Fa,s@s+@a:7000, [::1]:7001,c/3").unwrap();
        let moved = ["d:1", ":2", "::2:3"].map(|to| redirected(&target.seeds[0], to).unwrap());
        let nodes = [&target.seeds[..], &moved].concat();
        let expected = ["a 7000 TLS", "::1 7001 TLS", "c 6379 TLS", "d 1 TLS", "a 2 TLS", "::2 3 TLS"];
        assert_eq!(nodes.iter().map(address).collect::<Vec<_>>(), expected);
        for node in &nodes {
            let login = node.get_connection_info().redis_settings();
            assert_eq!((login.username(), login.password(), login.db()), (Some("ann"), Some("p/a,s@s+"), 3));
        }
    }

    #[test]
    fn a_bad_url_is_told_the_fix_and_not_quoted() {
        for (url, fix) in [
            ("redis://", "HOST[:PORT]"),
            ("redis://a/hunter2", "/NUMBER"),
            ("redis://a/-1", "/NUMBER"),
            ("redis://ann:hunter2/x@a", "percent-encode"),
            ("rediss://a#insecure", "percent-encode"),
            ("redis://ann:1?hunter2@a", "%3F"),
            ("redis://hunter2@a", ":PASSWORD@"),
            ("redis://a?allow_data_loss=hunter2", "true or false"),
            ("redis://a?family=6", "unknown option family"),
            ("redis+sentinel://a,b", "/mymaster"),
            ("redis+sentinel://ann:1/hunter2@a/main", "percent-encode"),
            ("redis://a?sentinel_password=hunter2", "only redis+sentinel://"),
            ("redis://a,b", "redis+cluster://"),
            ("redis+cluster://a,", "HOST[:PORT]"),
            ("redis://a?ca=ca.pem", "rediss://"),
            ("rediss://a?ca=missing.pem", "No such file"),
            ("rediss://a?CA=Cargo.toml", "holds no certificate"),
        ] {
            let Err(StoreError::Invalid(line)) = Target::parse(url) else { panic!("{url} was accepted") };
            assert!(line.contains(fix) && !line.contains("hunter2"), "{url}: {line}");
        }
    }
}
