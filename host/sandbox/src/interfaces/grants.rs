use wasmcron_http::Origin;
use wasmcron_net::{Endpoint, Host};

use super::{Guest, wit};

impl wit::grants::Host for Guest {
    fn allows(&mut self, scheme: String, host: String, port: u16) -> bool {
        let Ok(host) = host.parse::<Host>() else { return false };
        if scheme == "tcp" {
            return self.grants.tcp.at(&host).iter().any(|granted| port == 0 || granted.port == port);
        }
        let uri = format!("{scheme}://{}", Endpoint { host, port }).parse().ok();
        uri.and_then(|uri| Origin::of(&uri).ok()).is_some_and(|origin| self.grants.http.allows(&origin))
    }
}
