//! A loopback HTTP server with a thread for each connection.
//!
//! | path | answer |
//! |---|---|
//! | `/echo` | the method, the `Host` and `Authorization` headers, and the body; `-` for what is absent |
//! | `/header/NAME` | that header, or `-` |
//! | `/to/STATUS/URL` | a redirect |
//! | `/bytes/N` | that many bytes |
//! | `/sink` | the length of the body, which it is slow to begin reading |
//! | `/refuse` | 413, before it reads the body |
//! | `/silent`, `/stall`, `/drip`, `/short` | nothing; half a body; a body without end; half a body, then the end |

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::{sleep, spawn};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::harness::{Certificates, MILLISECOND};

pub struct Server {
    pub port: u16,
    is_tls: bool,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    events: Mutex<Vec<String>>,
    is_stopped: AtomicBool,
}

impl Server {
    pub fn start() -> Server {
        Server::listen(None)
    }

    #[expect(deprecated, reason = "its successor needs a provider, and the one for ring is deprecated too")]
    pub fn start_tls(certificates: &Certificates) -> Server {
        let certificate = CertificateDer::from_pem_file(certificates.file("node.pem")).unwrap();
        let key = PrivateKeyDer::from_pem_file(certificates.file("node.key")).unwrap();
        let config = ServerConfig::builder().with_no_client_auth().with_single_cert(vec![certificate], key);
        Server::listen(Some(Arc::new(config.unwrap())))
    }

    fn listen(tls: Option<Arc<ServerConfig>>) -> Server {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server =
            Server { port: listener.local_addr().unwrap().port(), is_tls: tls.is_some(), state: Arc::default() };
        let state = server.state.clone();
        spawn(move || {
            for socket in listener.incoming().flatten().take_while(|_| !state.is_stopped.load(SeqCst)) {
                state.note("connected");
                let (state, tls) = (state.clone(), tls.clone());
                spawn(move || match tls {
                    Some(tls) => serve(StreamOwned::new(ServerConnection::new(tls).unwrap(), socket), &state),
                    None => serve(socket, &state),
                });
            }
        });
        server
    }

    pub fn origin(&self) -> String {
        format!("{}://127.0.0.1:{}", if self.is_tls { "https" } else { "http" }, self.port)
    }

    /// How often this happened: `connected`, a request such as `GET /echo`, or `cut off` for a body that never ended.
    pub fn count(&self, event: &str) -> usize {
        self.state.events.lock().unwrap().iter().filter(|seen| *seen == event).count()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.state.is_stopped.store(true, SeqCst);
        // Wakes the thread that accepts.
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

impl State {
    fn note(&self, event: &str) {
        self.events.lock().unwrap().push(event.to_owned());
    }
}

fn serve(socket: impl Read + Write, state: &State) -> io::Result<()> {
    let mut socket = BufReader::with_capacity(64 << 10, socket);
    while answer(&mut socket, state)? {}
    Ok(())
}

/// Returns whether the connection can take another request.
fn answer(socket: &mut BufReader<impl Read + Write>, state: &State) -> io::Result<bool> {
    let head: Vec<_> = socket.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let Some((request, _version)) = head.first().and_then(|line| line.rsplit_once(' ')) else { return Ok(false) };
    state.note(request);
    let (method, path) = request.split_once(' ').unwrap();
    let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
    let length =
        header("transfer-encoding").is_none().then(|| header("content-length").unwrap_or("0").parse().unwrap());

    match Vec::from_iter(path[1..].splitn(3, '/'))[..] {
        ["to", status, location] => {
            read_body(socket, length, &mut io::sink())?;
            write!(socket.get_mut(), "HTTP/1.1 {status} Moved\r\nLocation: {location}\r\nContent-Length: 0\r\n\r\n")?;
        }
        ["header", name] => reply(socket.get_mut(), 200, header(name).unwrap_or("-"))?,
        ["bytes", count] => {
            begin(socket.get_mut(), 200, count.parse().unwrap())?;
            let chunk = vec![b'x'; 1 << 20];
            (0..count.parse::<usize>().unwrap() >> 20).try_for_each(|_| socket.get_mut().write_all(&chunk))?;
        }
        ["sink"] => {
            sleep(MILLISECOND * 500);
            let read = read_body(socket, length, &mut io::sink()).inspect_err(|_| state.note("cut off"))?;
            reply(socket.get_mut(), 200, &read.to_string())?;
        }
        ["refuse"] => {
            reply(socket.get_mut(), 413, "too large")?;
            while !state.is_stopped.load(SeqCst) {
                sleep(MILLISECOND * 50);
            }
        }
        ["silent"] => return io::copy(socket, &mut io::sink()).map(|_| false),
        ["stall"] => write!(socket.get_mut(), "HTTP/1.1 200 OK\r\nContent-Length: 8\r\n\r\nhalf")?,
        ["short"] => {
            return write!(socket.get_mut(), "HTTP/1.1 200 OK\r\nContent-Length: 8\r\n\r\nhalf").map(|()| false);
        }
        ["drip"] => {
            begin(socket.get_mut(), 200, 1 << 40)?;
            loop {
                socket.get_mut().write_all(b"x")?;
                sleep(MILLISECOND * 20);
            }
        }
        _ => {
            let mut body = Vec::new();
            read_body(socket, length, &mut body)?;
            let body = Some(str::from_utf8(&body).unwrap()).filter(|body| !body.is_empty());
            let parts = [Some(method), header("host"), header("authorization"), body].map(|part| part.unwrap_or("-"));
            reply(socket.get_mut(), 200, &parts.join(" "))?;
        }
    }
    socket.get_mut().flush().map(|()| true)
}

fn begin(socket: &mut impl Write, status: u16, length: u64) -> io::Result<()> {
    write!(socket, "HTTP/1.1 {status} Status\r\nContent-Length: {length}\r\n\r\n")
}

fn reply(socket: &mut impl Write, status: u16, body: &str) -> io::Result<()> {
    begin(socket, status, body.len() as u64)?;
    socket.write_all(body.as_bytes())
}

/// With no `length`, the body is chunked.
fn read_body(socket: &mut impl BufRead, length: Option<u64>, body: &mut impl Write) -> io::Result<u64> {
    if let Some(length) = length {
        let is_whole = io::copy(&mut socket.take(length), body)? == length;
        return if is_whole { Ok(length) } else { Err(io::ErrorKind::UnexpectedEof.into()) };
    }
    let mut total = 0;
    loop {
        let mut line = String::new();
        socket.read_line(&mut line)?;
        let size = u64::from_str_radix(line.trim(), 16).map_err(io::Error::other)?;
        total += read_body(socket, Some(size), body)?;
        socket.read_exact(&mut [0; 2])?;
        if size == 0 {
            return Ok(total);
        }
    }
}
