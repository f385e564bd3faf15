//! The server's threads: one that accepts, and one for each connection.

use std::io::{BufReader, ErrorKind, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::sqlite::Database;
use crate::streams::Streams;
use crate::{Counts, Settings, endpoints, http};

/// Listens on a free loopback port until it is dropped.
pub struct Server {
    listener: TcpListener,
    running: Option<Running>,
}

struct Running {
    state: Arc<State>,
    acceptor: JoinHandle<()>,
}

pub struct State {
    pub settings: Settings,
    pub streams: Streams,
    /// Keeps the write-ahead log in place between streams.
    anchor: Mutex<Database>,
    connections: AtomicUsize,
    requests: AtomicUsize,
    stopping: AtomicBool,
}

impl Server {
    pub fn start(settings: Settings) -> Server {
        let mut server = Server { listener: TcpListener::bind("127.0.0.1:0").unwrap(), running: None };
        server.resume(settings);
        server
    }

    pub fn address(&self) -> SocketAddr {
        self.listener.local_addr().unwrap()
    }

    /// Cuts every connection and forgets every stream, then starts again on the same port with what `change` left.
    pub fn restart(&mut self, change: impl FnOnce(&mut Settings)) {
        let mut settings = self.state().settings.clone();
        self.stop();
        change(&mut settings);
        self.resume(settings);
    }

    pub fn counts(&self) -> Counts {
        let State { connections, requests, streams, .. } = self.state();
        Counts { connections: connections.load(SeqCst), requests: requests.load(SeqCst), open_streams: streams.open() }
    }

    /// Runs a statement directly on the database, as its administrator might.
    pub fn execute(&self, sql: &str) {
        self.state().anchor.lock().unwrap().execute(sql).unwrap();
    }

    fn state(&self) -> &State {
        &self.running.as_ref().unwrap().state
    }

    fn resume(&mut self, settings: Settings) {
        let state = Arc::new(State {
            anchor: Mutex::new(Database::open(&settings)),
            streams: Streams::default(),
            connections: AtomicUsize::new(0),
            requests: AtomicUsize::new(0),
            stopping: AtomicBool::new(false),
            settings,
        });
        let (listener, shared) = (self.listener.try_clone().unwrap(), Arc::clone(&state));
        self.running = Some(Running { state, acceptor: thread::spawn(move || accept(&listener, &shared)) });
    }

    /// Returns once the database is closed.
    fn stop(&mut self) {
        let Some(Running { state, acceptor }) = self.running.take() else { return };
        state.stopping.store(true, SeqCst);
        // Wakes the thread that accepts.
        let _ = TcpStream::connect(self.address());
        let _ = acceptor.join();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}

fn accept(listener: &TcpListener, state: &State) {
    let tls = state.settings.tls.as_ref().map(|(certificate, key)| tls_config(certificate, key));
    thread::scope(|scope| {
        let mut sockets = vec![];
        for socket in listener.incoming().flatten().take_while(|_| !state.stopping.load(SeqCst)).map(Arc::new) {
            state.connections.fetch_add(1, SeqCst);
            let _ = socket.set_nodelay(true);
            sockets.push(Arc::downgrade(&socket));
            sockets.retain(|socket| socket.strong_count() > 0);
            let tls = tls.clone();
            scope.spawn(move || match tls {
                Some(tls) => serve(StreamOwned::new(ServerConnection::new(tls).unwrap(), &*socket), state),
                None => serve(&*socket, state),
            });
        }
        sockets.iter().filter_map(|socket| socket.upgrade()).for_each(|socket| drop(socket.shutdown(Shutdown::Both)));
    });
}

fn serve(socket: impl Read + Write, state: &State) {
    let mut socket = BufReader::new(socket);
    loop {
        let request = match http::read_request(&mut socket) {
            Ok(request) => request,
            Err(error) if error.kind() == ErrorKind::Other => return drop(http::reply(socket.get_mut(), 400, "")),
            Err(_) => return,
        };
        state.requests.fetch_add(1, SeqCst);
        if endpoints::answer(state, &request, socket.get_mut()).is_err() {
            return;
        }
    }
}

#[expect(deprecated, reason = "its successor needs a provider, and the one for ring is deprecated too")]
fn tls_config(certificate: &Path, key: &Path) -> Arc<ServerConfig> {
    let (certificate, key) = (CertificateDer::from_pem_file(certificate), PrivateKeyDer::from_pem_file(key));
    let config =
        ServerConfig::builder().with_no_client_auth().with_single_cert(vec![certificate.unwrap()], key.unwrap());
    Arc::new(config.unwrap())
}
