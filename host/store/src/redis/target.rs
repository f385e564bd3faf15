//! Which servers a URL names, and how to log in to them.

use redis::io::tcp::TcpSettings;
use redis::{Client, ClientTlsConfig, ConnectionAddr, ConnectionInfo, IntoConnectionInfo, TlsCertificates};

use crate::{Result, StoreError, data_loss};

pub struct Target {
    /// One server, or any nodes of a cluster.
    pub seeds: Vec<Client>,
    pub is_cluster: bool,
    pub allows_data_loss: bool,
}

impl Target {
    /// No error quotes the URL: in a malformed one, any part may be a piece of the password.
    pub fn parse(url: &str) -> Result<Target> {
        let (scheme, rest) = url.split_once("://").ok_or_else(malformed)?;
        let (is_tls, is_cluster) = (scheme.starts_with("rediss"), scheme.ends_with("+cluster"));
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, database) = rest.split_once('/').unwrap_or((rest, ""));
        let (login, hosts) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
        if url.contains('#') || database.starts_with('-') {
            return Err(malformed());
        } else if !login.is_empty() && (!login.contains(':') || login.ends_with(":@")) {
            return Err(invalid("write the login as USER:PASSWORD@, or as :PASSWORD@ for the default user"));
        } else if hosts.contains(',') && !is_cluster {
            return Err(invalid("only a cluster has several hosts; name one, or use redis+cluster://"));
        }

        // In a path, a plus is a plus.
        let query = query.replace('+', "%2B");
        let options = url::form_urlencoded::parse(query.as_bytes()).into_owned();
        let (loss, files): (Vec<_>, _) = options.partition(|(name, _)| name.eq_ignore_ascii_case(data_loss::OPTION));
        let allows_data_loss = data_loss::is_allowed(loss.last().map(|(_, value)| value.as_str()))?;
        let certificates = certificates(files, is_tls)?;
        let seed = |host: &str| {
            let url = format!("{}://{login}{}/{database}", if is_tls { "rediss" } else { "redis" }, host.trim());
            let info = tuned(url.into_connection_info().map_err(|_| malformed())?);
            let client = if is_tls { Client::build_with_tls(info, certificates.clone()) } else { Client::open(info) };
            client.map_err(|error| invalid(format!("a file in its options is not valid PEM ({error})")))
        };
        Ok(Target { seeds: hosts.split(',').map(seed).collect::<Result<_>>()?, is_cluster, allows_data_loss })
    }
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

fn certificates(files: Vec<(String, String)>, is_tls: bool) -> Result<TlsCertificates> {
    let (mut ca, mut cert, mut key) = (None, None, None);
    for (name, path) in files {
        let (name, label, file) = match name.to_ascii_lowercase().as_str() {
            "ca" => ("ca", "CERTIFICATE", &mut ca),
            "cert" => ("cert", "CERTIFICATE", &mut cert),
            "key" => ("key", "PRIVATE KEY", &mut key),
            _ => {
                let known = "its only options are ca, cert, key and allow_data_loss";
                return Err(invalid(format!("{known}; a ? in a password is written %3F")));
            }
        };
        if !is_tls {
            return Err(invalid(format!("the option {name} needs TLS; use rediss:// or rediss+cluster://")));
        }
        *file = Some(crate::pem::read(name, &path, label).map_err(invalid)?.into_bytes());
    }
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
