//! What a failure of the server or the connection means, and what to do about it.

use redis::{ErrorKind, RedisError};
use wasmcron_connect::tls::unusable_certificate;

use crate::StoreError::{self, Full, Refused, Unavailable};

const LOG_IN: &str = "put the right ones in the URL, as USER:PASSWORD@HOST or :PASSWORD@HOST";
const GRANT: &str = "grant the user the keys and commands that docs/stores.md lists";

pub fn explain(error: &RedisError) -> StoreError {
    if error.is_io_error() {
        return explain_connection(&error.to_string());
    }
    let (code, detail) = (error.code().unwrap_or_default(), error.detail().unwrap_or_default());
    let says = |words: &str| detail.contains(words);
    // The server may quote a script's arguments, which are users' data, or even the password.
    let said: String = detail.split(", with args").next().unwrap_or_default().chars().take(200).collect();
    let said = said.trim_end_matches('.');
    match code {
        "LOADING" => Unavailable("the server is still loading its data".into()),
        "ASK" | "TRYAGAIN" => Unavailable("the namespace's slot is being moved; let the resharding finish".into()),
        "BUSY" | "CLUSTERDOWN" | "MASTERDOWN" | "NOREPLICAS" | "UNBLOCKED" => {
            Unavailable(format!("the server cannot serve now ({code} {said})"))
        }
        _ if says("max number of clients") => Unavailable("the server has too many clients; raise maxclients".into()),
        "DENIED" => Refused("the server is in protected mode; give it a password, and put that in the URL".into()),
        _ if says("without any password configured") => {
            Refused("the server has no password; take it out of the URL".into())
        }
        _ if error.kind() == ErrorKind::AuthenticationFailed => {
            Refused(format!("the server refuses the user name or password; {LOG_IN}"))
        }
        _ if code == "NOAUTH" || says("Authentication required") || says("unauthenticated") => {
            Refused(format!("the server wants a password, and perhaps a user name; {LOG_IN}"))
        }
        _ if code == "NOPERM" || says("no permissions") || says("ACL failure") || says("user executing the script") => {
            Refused(format!("a permission is missing ({said}); {GRANT}"))
        }
        _ if says("DB index") || says("SELECT is not allowed") => {
            Refused("the server has no database with that number; use a lower one, or none".into())
        }
        "READONLY" => Refused("the server is a read-only replica; name its primary in the URL".into()),
        "MOVED" => Refused("the server is a node of a cluster; use redis+cluster:// or rediss+cluster://".into()),
        "OUTDATED" => StoreError::outdated(),
        "OOM" => Full("the server is at its maxmemory; raise that, or keep less history".into()),
        "MISCONF" => Refused("the server cannot write to its disk, so it refuses writes; see its log".into()),
        "WRONGTYPE" => StoreError::corrupt("a key of the wrong type"),
        _ if says("near '#'") => Refused("the server is too old; use Redis 7.0 or later, or Valkey".into()),
        _ if says("unknown command") => Refused(format!("the server lacks a command ({said}); enable it")),
        _ if says("user_script") => StoreError::corrupt(said),
        "" => Refused("the reply is not that of a Redis server; check the port, and whether it expects TLS".into()),
        _ => Refused(format!("the server replied {code} {said}; see its log")),
    }
}

/// The TLS library's errors arrive as text.
fn explain_connection(text: &str) -> StoreError {
    let says = |words: &str| text.contains(words);
    if let Some(fix) = unusable_certificate(text) {
        Refused(format!("{text}: {fix}"))
    } else if says("invalid peer certificate") {
        let fix = "use a host name that it lists, and name a private CA with ?ca=FILE";
        Refused(format!("the server's certificate is not trusted ({text}); {fix}"))
    } else if says("fatal alert") && (says("Certificate") || says("UnknownCA") || says("DecryptError")) {
        Refused(format!("the server wants a client certificate that it trusts ({text}); add ?cert=FILE&key=FILE"))
    } else if says("corrupt message") || says("fatal alert") || says("peer is incompatible") {
        Refused(format!("TLS failed ({text}); check that this port speaks TLS 1.2 or 1.3"))
    } else if says(" at '") {
        Refused(format!("cannot read the system's CA certificates ({text}); check SSL_CERT_FILE and SSL_CERT_DIR"))
    } else {
        Unavailable(format!("{text}; check that the server is up, and whether it expects TLS or a client certificate"))
    }
}
