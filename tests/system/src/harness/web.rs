//! A web server on loopback, for handlers and hosts to call.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// With its query.
    pub path: String,
    headers: Vec<(String, String)>,
    /// Bytes that are not UTF-8 are replaced.
    pub body: String,
    pub bytes: Vec<u8>,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(each, _)| each.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    fn read(stream: &TcpStream) -> io::Result<Request> {
        let mut reader = BufReader::new(stream);
        let start = line(&mut reader)?;
        let mut words = start.split(' ').map(str::to_owned);
        let (method, path) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
        let mut request = Request { method, path, headers: Vec::new(), body: String::new(), bytes: Vec::new() };
        while let Some((name, value)) = line(&mut reader)?.split_once(':') {
            request.headers.push((name.to_owned(), value.trim().to_owned()));
        }

        let mut body = Vec::new();
        if let Some(length) = request.header("content-length") {
            reader.take(length.parse().unwrap()).read_to_end(&mut body)?;
        } else if request.header("transfer-encoding").is_some() {
            while let Ok(length @ 1..) = u64::from_str_radix(&line(&mut reader)?, 16) {
                reader.by_ref().take(length).read_to_end(&mut body)?;
                line(&mut reader)?;
            }
            line(&mut reader)?;
        }
        Ok(Request { body: String::from_utf8_lossy(&body).into_owned(), bytes: body, ..request })
    }
}

fn line(reader: &mut impl BufRead) -> io::Result<String> {
    reader.lines().next().unwrap_or(Err(io::ErrorKind::UnexpectedEof.into()))
}

pub struct Reply {
    status: u16,
    headers: String,
    body: String,
}

impl Reply {
    pub fn new(status: u16, body: impl ToString) -> Reply {
        Reply { status, headers: String::new(), body: body.to_string() }
    }

    pub fn header(self, name: &str, value: &str) -> Reply {
        Reply { headers: format!("{}{name}: {value}\r\n", self.headers), ..self }
    }

    fn write(&self, mut stream: &TcpStream) -> io::Result<()> {
        let Reply { status, headers, body } = self;
        let length = body.len();
        write!(stream, "HTTP/1.1 {status} -\r\n{headers}content-length: {length}\r\nconnection: close\r\n\r\n{body}")
    }
}

/// It serves one request at a time, until the test program ends.
pub struct Web {
    address: SocketAddr,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Web {
    pub fn start(mut answer: impl FnMut(&Request) -> Reply + Send + 'static) -> Web {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let web = Web { address: listener.local_addr().unwrap(), requests: Arc::default() };
        let requests = web.requests.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let Ok(request) = Request::read(&stream) else { continue };
                let reply = answer(&request);
                requests.lock().unwrap().push(request);
                let _ = reply.write(&stream);
            }
        });
        web
    }

    /// As in `allow.http`.
    pub fn origin(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}
