//! A proxy on loopback that makes a server seem far away.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

/// The proxy's address. It serves until this program ends.
pub fn proxy(server: String, round_trip: Duration) -> io::Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?.to_string();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            // A client whose link fails sees its connection close, and says so itself.
            let _ = TcpStream::connect(&server).and_then(|server| {
                carry(&client, &server, round_trip / 2)?;
                carry(&server, &client, round_trip / 2)
            });
        }
    });
    Ok(address)
}

/// One thread reads on while the other waits, so that the delays of many pieces do not add up.
fn carry(from: &TcpStream, to: &TcpStream, delay: Duration) -> io::Result<()> {
    let (mut from, mut to, (sender, pieces)) = (from.try_clone()?, to.try_clone()?, mpsc::channel());
    to.set_nodelay(true)?;
    thread::spawn(move || {
        let mut buffer = vec![0; 256 << 10];
        while let Ok(length @ 1..) = from.read(&mut buffer)
            && sender.send((Instant::now(), buffer[..length].to_vec())).is_ok()
        {}
    });
    thread::spawn(move || {
        let _ = pieces.into_iter().try_for_each(|(read, bytes): (Instant, Vec<u8>)| {
            thread::sleep(delay.saturating_sub(read.elapsed()));
            to.write_all(&bytes)
        });
        let _ = to.shutdown(Shutdown::Both);
    });
    Ok(())
}
