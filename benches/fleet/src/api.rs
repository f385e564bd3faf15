//! Clients of a host's API, each with a connection that stays open, as an application's does.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use crate::Result;
use crate::site::Host;

pub struct Client(BufReader<TcpStream>);

impl Client {
    pub fn of(host: &Host) -> Result<Client> {
        let stream = TcpStream::connect(("127.0.0.1", host.port))?;
        stream.set_nodelay(true)?;
        Ok(Client(BufReader::new(stream)))
    }

    /// `path` is below `/api/v1`. Any status but 200 is an error.
    pub fn post(&mut self, path: &str, body: &str) -> Result<()> {
        let head = format!("POST /api/v1{path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n", body.len());
        self.0.get_mut().write_all((head + body).as_bytes())?;
        let lines = self.0.by_ref().lines().take_while(|line| !line.as_ref().is_ok_and(String::is_empty));
        let head = lines.collect::<std::io::Result<Vec<String>>>()?;
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: "));
        let mut reply = vec![0; length.ok_or(format!("POST {path}: no answer"))?.parse()?];
        self.0.read_exact(&mut reply)?;
        if head[0].ends_with("200 OK") {
            return Ok(());
        }
        Err(format!("POST {path}: {}: {}", head[0], String::from_utf8_lossy(&reply)).into())
    }
}

/// Many items, posted by several clients at once.
pub struct Flood {
    pub clients: u32,
    /// The items in a request. One goes as an object, and more as an array.
    pub batch: u32,
}

impl Flood {
    /// Posts an item for each number, and tells how long that took.
    pub fn post(
        &self,
        host: &Host,
        path: &str,
        numbers: Range<u32>,
        item: impl Fn(u32) -> String + Sync,
    ) -> Result<Duration> {
        let (next, began) = (AtomicU32::new(numbers.start), Instant::now());
        let client = || -> Result<()> {
            let mut client = Client::of(host)?;
            loop {
                let first = next.fetch_add(self.batch, Ordering::Relaxed);
                if first >= numbers.end {
                    return Ok(());
                }
                let items = Vec::from_iter((first..numbers.end.min(first + self.batch)).map(&item)).join(",");
                client.post(path, &if self.batch == 1 { items } else { format!("[{items}]") })?;
            }
        };
        std::thread::scope(|scope| {
            let spawn = |_| scope.spawn(|| client().map_err(|error| error.to_string()));
            let clients = Vec::from_iter((0..self.clients).map(spawn));
            clients.into_iter().try_for_each(|client| client.join().map_err(|_| "a client has panicked")?)
        })?;
        Ok(began.elapsed())
    }
}
