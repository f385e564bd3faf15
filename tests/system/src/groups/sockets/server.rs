//! A loopback server that echoes each line, and then does what some lines ask for.
//!
//! | line | then |
//! |---|---|
//! | `starttls` | turns to TLS |
//! | `smuggle` | the same, but a line of plain text follows the echo |
//! | `sink` | reads to the end, notes `sank`, and notes how it ended |
//! | `hold` | the same, once the test has noted `go` |
//! | `pour=N` | sends that many bytes |
//! | `wait` | nothing, but its echo waits until the test has noted `go` |
//! | `bye` | closes, without `close_notify` if it has TLS |

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread::spawn;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig, ServerConnection, StreamOwned};

use crate::harness::{Certificates, wait_for, wait_until};

pub struct Server {
    pub port: u16,
    pub address: String,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    events: Mutex<Vec<String>>,
    tls: Option<Arc<ServerConfig>>,
}

impl Server {
    pub fn start() -> Server {
        Server::listen(State::default())
    }

    /// It shows the certificate `name`, and offers the protocol `echo`. It notes `known client` for one that `ca` signed.
    #[expect(deprecated, reason = "their successors need a provider, and the one for ring is deprecated too")]
    pub fn start_tls(certificates: &Certificates, name: &str) -> Server {
        let certificate =
            |name: &str| CertificateDer::from_pem_file(certificates.file(&format!("{name}.pem"))).unwrap();
        let key = PrivateKeyDer::from_pem_file(certificates.file(&format!("{name}.key"))).unwrap();
        let mut roots = RootCertStore::empty();
        roots.add(certificate("ca")).unwrap();
        let clients = WebPkiClientVerifier::builder(roots.into()).allow_unauthenticated().build().unwrap();
        let config = ServerConfig::builder().with_client_cert_verifier(clients);
        let mut config = config.with_single_cert(vec![certificate(name)], key).unwrap();
        config.alpn_protocols = vec![b"echo".to_vec()];
        Server::listen(State { tls: Some(Arc::new(config)), ..State::default() })
    }

    fn listen(state: State) -> Server {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, state) = (listener.local_addr().unwrap(), Arc::new(state));
        let server = Server { port: address.port(), address: address.to_string(), state: state.clone() };
        spawn(move || {
            for socket in listener.incoming().flatten().take_while(|_| state.count("stop") == 0) {
                state.note("connected");
                let state = state.clone();
                spawn(move || state.note(serve(socket, &state).map_or("broken", |()| "ended")));
            }
        });
        server
    }

    pub fn connect(&self) -> String {
        format!("connect {}", self.address)
    }

    /// How often this happened: `connected`, a line, and `ended` or `broken` for the end of a connection.
    pub fn count(&self, event: &str) -> usize {
        self.state.count(event)
    }

    pub fn note(&self, event: &str) {
        self.state.note(event);
    }

    /// Waits for a sink's end, and returns how many bytes it had.
    pub fn sunk(&self, sink: usize) -> u64 {
        let events = || self.state.events.lock().unwrap().clone();
        wait_for("a sink's end", || {
            events().iter().filter_map(|event| event.strip_prefix("sank ")?.parse().ok()).nth(sink)
        })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.note("stop");
        // Wakes the thread that accepts.
        let _ = TcpStream::connect(&self.address);
    }
}

impl State {
    fn note(&self, event: &str) {
        self.events.lock().unwrap().push(event.to_owned());
    }

    fn count(&self, event: &str) -> usize {
        self.events.lock().unwrap().iter().filter(|seen| *seen == event).count()
    }
}

fn serve(mut socket: TcpStream, state: &State) -> io::Result<()> {
    if !echo(&mut socket, state)? {
        return Ok(());
    }
    let mut secured = StreamOwned::new(ServerConnection::new(state.tls.clone().unwrap()).unwrap(), socket);
    secured.conn.complete_io(&mut secured.sock)?;
    if secured.conn.peer_certificates().is_some() {
        state.note("known client");
    }
    echo(&mut secured, state)?;
    if state.count("bye") == 0 {
        secured.conn.send_close_notify();
        // The client may be gone by now.
        let _ = secured.flush();
    }
    Ok(())
}

/// Returns whether to turn to TLS.
fn echo(socket: impl Read + Write, state: &State) -> io::Result<bool> {
    let mut socket = BufReader::with_capacity(64 << 10, socket);
    while let Some(line) = (&mut socket).lines().next().transpose()? {
        state.note(&line);
        wait_until("the test to say go", || line != "wait" || state.count("go") > 0);
        let smuggled = if line == "smuggle" { "smuggled\n" } else { "" };
        socket.get_mut().write_all(format!("{line}\n{smuggled}").as_bytes())?;
        match line.split_once('=').unwrap_or((&line, "")) {
            ("starttls" | "smuggle", _) => return Ok(true),
            ("pour", bytes) => socket.get_mut().write_all(&vec![b'x'; bytes.parse().unwrap()])?,
            ("bye", _) => break,
            ("sink" | "hold", _) => {
                wait_until("the test to say go", || line == "sink" || state.count("go") > 0);
                let mut bytes = Vec::new();
                let ending = socket.read_to_end(&mut bytes);
                state.note(&format!("sank {}", bytes.len()));
                return ending.map(|_| false);
            }
            _ => {}
        }
    }
    Ok(false)
}
