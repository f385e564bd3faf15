//! A loopback TCP proxy that can be slow and fail as networks do.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Weak, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use super::Cut;

pub struct Proxy {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    cut: Option<Cut>,
    links: Vec<Weak<Link>>,
    dropped: bool,
}

struct Link {
    client: TcpStream,
    server: TcpStream,
    one_way: Duration,
    /// A link that hangs does so for good, as when a firewall has forgotten it. The client must give it up.
    hangs: AtomicBool,
}

impl Proxy {
    pub fn to(server: SocketAddr) -> Proxy {
        Proxy::with_delay(server, Duration::ZERO)
    }

    pub fn with_delay(server: SocketAddr, round_trip: Duration) -> Proxy {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Proxy { address: listener.local_addr().unwrap(), state: Arc::default() };
        let state = Arc::clone(&proxy.state);
        thread::spawn(move || accept(&listener, server, round_trip / 2, &state));
        proxy
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Applies to open connections as well as to new ones.
    pub fn cut(&self, how: Cut) {
        let mut state = self.state.lock().unwrap();
        state.cut = Some(how);
        state.links.iter().filter_map(Weak::upgrade).for_each(|link| link.suffer(how));
    }

    pub fn restore(&self) {
        self.state.lock().unwrap().cut = None;
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.cut(Cut::Refuse);
        self.state.lock().unwrap().dropped = true;
        // Wakes the thread that accepts.
        let _ = TcpStream::connect(self.address);
    }
}

fn accept(listener: &TcpListener, server: SocketAddr, one_way: Duration, shared: &Arc<Mutex<State>>) {
    for client in listener.incoming().flatten() {
        let mut state = shared.lock().unwrap();
        if state.dropped {
            return;
        } else if state.cut == Some(Cut::Refuse) {
            continue;
        }
        let Ok(server) = TcpStream::connect(server) else { continue };
        let _ = (client.set_nodelay(true), server.set_nodelay(true));
        let link = Arc::new(Link { client, server, one_way, hangs: AtomicBool::new(state.cut == Some(Cut::Hang)) });
        state.links.retain(|link| link.strong_count() > 0);
        state.links.push(Arc::downgrade(&link));

        let (requests, shared) = (Arc::clone(&link), Arc::clone(shared));
        thread::spawn(move || requests.carry_requests());
        thread::spawn(move || link.carry_replies(&shared));
    }
}

fn read_while(mut from: &TcpStream, mut pass: impl FnMut(&[u8]) -> bool) {
    let mut buffer = [0; 16 << 10];
    while matches!(from.read(&mut buffer), Ok(length @ 1..) if pass(&buffer[..length])) {}
}

impl Link {
    fn carry_requests(&self) {
        self.carry(&self.client, &self.server, || true);
        self.close();
    }

    fn carry_replies(&self, state: &Mutex<State>) {
        self.carry(&self.server, &self.client, || state.lock().unwrap().cut != Some(Cut::LoseReplies));
        if !self.hangs.load(SeqCst) {
            self.close();
        }
    }

    fn carry(&self, from: &TcpStream, mut to: &TcpStream, may_pass: impl Fn() -> bool) {
        let pass = |bytes: &[u8]| self.hangs.load(SeqCst) || (may_pass() && to.write_all(bytes).is_ok());
        if self.one_way.is_zero() { read_while(from, pass) } else { self.read_late(from, pass) }
    }

    /// Another thread reads on meanwhile, so that the delays of many pieces do not add up.
    fn read_late(&self, from: &TcpStream, mut pass: impl FnMut(&[u8]) -> bool) {
        let (from, (sender, pieces)) = (from.try_clone().unwrap(), mpsc::channel());
        thread::spawn(move || read_while(&from, |bytes| sender.send((Instant::now(), bytes.to_vec())).is_ok()));
        for (read, bytes) in pieces {
            thread::sleep(self.one_way.saturating_sub(read.elapsed()));
            if !pass(&bytes) {
                return;
            }
        }
    }

    fn suffer(&self, cut: Cut) {
        match cut {
            Cut::Refuse => self.close(),
            Cut::Hang => self.hangs.store(true, SeqCst),
            Cut::LoseReplies => {}
        }
    }

    fn close(&self) {
        let _ = (self.client.shutdown(Shutdown::Both), self.server.shutdown(Shutdown::Both));
    }
}

#[cfg(test)]
mod tests {
    use std::io::ErrorKind;
    use std::sync::mpsc::{self, Receiver};

    use super::*;
    use crate::harness::{MILLISECOND, SECOND};

    #[derive(Debug, PartialEq)]
    enum Answer {
        Echo,
        Closed,
        Silence,
    }

    /// A proxy to an echo server, and the bytes that reach that server.
    fn proxy(round_trip: Duration) -> (Proxy, Receiver<u8>) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (proxy, (arrived, arrivals)) =
            (Proxy::with_delay(listener.local_addr().unwrap(), round_trip), mpsc::channel());
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let (arrived, mut byte) = (arrived.clone(), [0]);
                thread::spawn(move || {
                    while stream.read_exact(&mut byte).is_ok() && arrived.send(byte[0]).is_ok() {
                        let _ = stream.write_all(&byte);
                    }
                });
            }
        });
        (proxy, arrivals)
    }

    fn connect(proxy: &Proxy) -> TcpStream {
        TcpStream::connect(proxy.address()).unwrap()
    }

    #[track_caller]
    fn expect(mut stream: &TcpStream, byte: u8, expected: Answer) {
        let patience = if expected == Answer::Silence { MILLISECOND * 200 } else { SECOND * 30 };
        stream.set_read_timeout(Some(patience)).unwrap();
        let mut echo = [0];
        let answer = match stream.write_all(&[byte]).and_then(|()| stream.read_exact(&mut echo)) {
            Ok(()) if echo == [byte] => Answer::Echo,
            Ok(()) => panic!("{byte} came back as {echo:?}"),
            Err(error) if error.kind() == ErrorKind::WouldBlock => Answer::Silence,
            Err(_) => Answer::Closed,
        };
        assert_eq!(answer, expected);
    }

    /// Returns the bytes that reached the server: 2 is sent on an old connection during the cut, 3 on a new one, and
    /// 4 on the old one afterwards.
    fn cut_and_restore(how: Cut, answer: fn() -> Answer) -> Vec<u8> {
        let (proxy, arrivals) = proxy(Duration::ZERO);
        let old = connect(&proxy);
        expect(&old, 1, Answer::Echo);
        proxy.cut(how);
        expect(&old, 2, answer());
        expect(&connect(&proxy), 3, answer());
        proxy.restore();
        expect(&old, 4, answer());
        expect(&connect(&proxy), 5, Answer::Echo);
        arrivals.try_iter().collect()
    }

    #[test]
    fn a_delay_holds_back_each_round_trip() {
        let (proxy, _arrivals) = proxy(MILLISECOND * 80);
        let (stream, began) = (connect(&proxy), Instant::now());
        (1..=3).for_each(|byte| expect(&stream, byte, Answer::Echo));
        assert!(began.elapsed() >= MILLISECOND * 240);
    }

    #[test]
    fn refusing_closes_every_connection() {
        assert_eq!(cut_and_restore(Cut::Refuse, || Answer::Closed), [1, 5]);
    }

    #[test]
    fn hanging_closes_nothing_and_carries_nothing() {
        assert_eq!(cut_and_restore(Cut::Hang, || Answer::Silence), [1, 5]);
    }

    #[test]
    fn a_request_lands_although_its_reply_is_lost() {
        assert_eq!(cut_and_restore(Cut::LoseReplies, || Answer::Closed), [1, 2, 3, 5]);
    }
}
