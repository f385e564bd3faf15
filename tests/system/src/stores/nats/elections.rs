//! What a cluster does while it elects a leader: it drops requests without a reply. A proxy does the same to one server.

use std::collections::HashSet;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use wasmcron_model::Kind;
use wasmcron_store::StoreError;
use wasmcron_store::conformance::Site;
use wasmcron_store::conformance::samples::{delete, id, put, record, set, with};

use super::{JETSTREAM, nats};
use crate::stores::replicated_log::filled;

/// It is given the first line of each message, in either direction, and says whether to drop that message.
type Rule = Box<dyn FnMut(&str) -> bool + Send>;

struct Sieve {
    url: String,
    rule: Arc<Mutex<Rule>>,
}

impl Sieve {
    fn before(server: SocketAddr) -> Sieve {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("nats://{}", listener.local_addr().unwrap());
        let rule: Arc<Mutex<Rule>> = Arc::new(Mutex::new(Box::new(|_| false)));
        let shared = rule.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(server) else { return };
                for (from, to) in [(&client, &server), (&server, &client)] {
                    let (from, to, rule) = (from.try_clone().unwrap(), to.try_clone().unwrap(), shared.clone());
                    thread::spawn(move || (relay(&from, &to, &rule), to.shutdown(Shutdown::Both)));
                }
            }
        });
        Sieve { url, rule }
    }

    fn drop_if(&self, rule: impl FnMut(&str) -> bool + Send + 'static) {
        *self.rule.lock().unwrap() = Box::new(rule);
    }

    /// Drops the appends with these numbers, counted from now.
    fn drop_appends(&self, numbers: &'static [u32]) {
        let mut counted = 0..;
        self.drop_if(move |line| line.starts_with("PUB wasmcron.") && numbers.contains(&counted.next().unwrap()));
    }
}

/// A line that announces a message ends with the length of what follows it.
fn relay(from: &TcpStream, mut to: &TcpStream, rule: &Mutex<Rule>) -> io::Result<()> {
    let (mut from, mut line) = (BufReader::new(from), String::new());
    to.set_nodelay(true)?;
    while from.read_line(&mut line)? > 0 {
        let mut rest = vec![];
        if ["PUB ", "HPUB ", "MSG ", "HMSG "].iter().any(|verb| line.starts_with(verb)) {
            rest.resize(line.split_whitespace().last().unwrap().parse::<usize>().unwrap() + 2, 0);
            from.read_exact(&mut rest)?;
        }
        if !rule.lock().unwrap()(&line) {
            to.write_all(&[line.as_bytes(), &rest].concat())?;
        }
        line.clear();
    }
    Ok(())
}

#[tokio::test]
async fn a_store_opens_although_the_first_request_of_each_kind_is_dropped() {
    let (_dir, node) = nats(JETSTREAM);
    let (sieve, mut seen) = (Sieve::before(node.address()), HashSet::new());
    sieve.drop_if(move |line| line.starts_with("PUB ") && seen.insert(line.split(' ').nth(1).unwrap().to_owned()));
    assert_eq!(Site::new(&sieve.url).open().await.commit(&[put(None, record("a", 1))]).await, Ok(vec![true]));
}

#[tokio::test]
async fn a_call_that_is_dropped_is_sent_again_and_lands_once() {
    let (_dir, node) = nats(JETSTREAM);
    let sieve = Sieve::before(node.address());
    let store = Site::new(&sieve.url).open().await;

    sieve.drop_appends(&[0, 1]);
    assert_eq!(store.commit(&[put(None, record("lease", 1))]).await, Ok(vec![true]));
    sieve.drop_appends(&[0]);
    assert_eq!(store.count(Kind::Job, "").await, Ok(1));

    let large = filled("large", 1, 1_200_000);
    sieve.drop_appends(&[0, 3, 4, 8]);
    assert_eq!(store.commit(&[with(delete(Some(1), "lease"), [set(large.clone())])]).await, Ok(vec![true]));
    assert!(store.get(&[id("lease"), id("large")]).await == Ok(vec![None, Some(large)]));
}

#[tokio::test]
async fn a_consumer_that_dies_in_silence_is_replaced_before_the_call_times_out() {
    let (_dir, node) = nats(JETSTREAM);
    let sieve = Sieve::before(node.address());
    let store = Site::new(&sieve.url).open().await;

    let mut dead = None;
    sieve.drop_if(move |line| {
        let consumer = line.split_once(" $JS.ACK.").and_then(|(_, rest)| rest.split('.').nth(1));
        consumer.is_some_and(|consumer| dead.get_or_insert(consumer.to_owned()) == consumer)
    });
    let unheard = store.commit(&[put(None, record("a", 1))]).await;
    assert!(matches!(&unheard, Err(StoreError::Unavailable(why)) if why.contains("delivered")), "{unheard:?}");
    assert_eq!(store.count(Kind::Job, "").await, Ok(1));
}
