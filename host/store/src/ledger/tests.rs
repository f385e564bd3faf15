//! Orders of messages that a real server seldom produces.

use wasmcron_model::{Kind, Write};

use super::codec::{self, Reader};
use super::frame::{Entry, Frame, HEADER_BYTES, Header};
use super::loader::Loader;
use super::replica::Replica;
use super::wire::Message;
use crate::conformance::samples::*;

/// A stream, and a replica that has read all of it.
#[derive(Default)]
struct Stream {
    messages: Vec<Vec<u8>>,
    replica: Replica,
}

impl Stream {
    fn append(&mut self, bytes: &[u8]) -> Option<Vec<bool>> {
        self.messages.push(bytes.to_vec());
        self.replica.apply(&self.message(self.messages.len() - 1)).unwrap()
    }

    fn message(&self, position: usize) -> Message {
        let frame = Frame::decode(self.messages[position].clone()).unwrap();
        Message { position: position as u64, time: None, frame, follows_gap: false }
    }

    fn halves(&self, entry: Entry, body: &[u8]) -> [Vec<u8>; 2] {
        let first = Header { epoch: self.replica.epoch, is_last: false, ..Header::of_stranger(entry) };
        let (head, tail) = body.split_at(body.len() / 2);
        [first.encode(head), Header { piece: 1, is_last: true, ..first }.encode(tail)]
    }

    fn whole(&self, entry: Entry, body: &[u8]) -> Vec<u8> {
        Header { epoch: self.replica.epoch, ..Header::of_stranger(entry) }.encode(body)
    }

    fn create(&mut self, key: &str) {
        assert_eq!(self.append(&self.whole(Entry::Commit, &body(put(None, record(key, 1))))), Some(vec![true]));
    }

    /// Returns the snapshot for the cut.
    fn cut(&mut self) -> [Vec<u8>; 2] {
        assert!(self.append(&self.whole(Entry::Cut, &[])).is_some());
        self.halves(Entry::Snapshot, &codec::snapshot(&self.replica.state.lock().ops()))
    }

    fn load_from(&self, position: usize) -> Option<Replica> {
        let mut loader = Loader::default();
        (position..self.messages.len()).find_map(|position| loader.take(self.message(position)).unwrap())
    }
}

fn body(write: Write) -> Vec<u8> {
    let mut body = vec![];
    codec::put_write(&mut body, &write).unwrap();
    body
}

fn held(replica: &Replica) -> String {
    keys(&super::copies(replica.state.lock().records.scan(&prefix(Kind::Job, "", None, 9)))).join(" ")
}

#[test]
fn a_duplicate_lands_nothing_before_or_after_a_cut() {
    let mut stream = Stream::default();
    let [head, tail] = stream.halves(Entry::Commit, &body(with(delete(None, "guard"), [set(record("a", 1))])));
    let verdicts = [&tail, &head, &head, &tail].map(|piece| stream.append(piece));
    assert_eq!(verdicts, [None, None, None, Some(vec![true])]);
    assert_eq!(stream.append(&stream.whole(Entry::Commit, &body(delete(Some(1), "a")))), Some(vec![true]));
    for _ in 0..2 {
        assert_eq!([&head, &tail].map(|piece| stream.append(piece)), [None, None]);
        stream.cut();
    }
    assert_eq!(held(&stream.replica), "");
}

#[test]
fn a_newcomer_agrees_on_all_that_surrounds_a_snapshot() {
    let mut stream = Stream::default();
    stream.create("before");
    let [head, tail] = stream.halves(Entry::Commit, &body(put(None, record("across", 1))));
    let rival_cut = stream.whole(Entry::Cut, &[]);
    stream.append(&head);
    let [abandoned, _] = stream.cut();
    stream.append(&abandoned);
    stream.create("between");
    let (base, [first, last]) = (stream.messages.len(), stream.cut());
    assert_eq!([&rival_cut, &tail, &first, &first].map(|piece| stream.append(piece)), [None, None, None, None]);
    stream.create("during");
    assert!(stream.load_from(1).is_none());
    stream.append(&last);

    for replica in [&stream.replica, &stream.load_from(1).unwrap(), &stream.load_from(base).unwrap()] {
        assert_eq!(held(replica), "before between during");
        assert_eq!((replica.epoch, replica.backlog.base), (stream.replica.epoch, base as u64));
    }
    assert!(stream.load_from(base + 1).is_none());
}

#[test]
fn a_message_that_is_cut_short_is_an_error() {
    let whole = body(with(put(Some(1), record("a", 2)), [attach(1, "log", "text"), forget(2, "j"), unset("b")]));
    assert!(Reader(&whole).all(Reader::write).is_ok());
    assert!((1..whole.len()).all(|length| Reader(&whole[..length]).all(Reader::write).is_err()));
    let mark = Header::of_stranger(Entry::Mark).encode(&[]);
    assert_eq!(mark.len(), HEADER_BYTES);
    assert!((8..HEADER_BYTES).all(|length| Frame::decode(mark[..length].to_vec()).is_err()));
}

#[cfg(all(feature = "nats", feature = "rabbitmq"))]
#[test]
fn a_bad_url_is_told_the_fix_and_not_quoted() {
    use super::wire::Server;
    for (url, fix) in [
        ("nats://", "HOST[:PORT]"),
        ("nats://a,", "HOST[:PORT]"),
        ("nats://ann:hunter2", "HOST[:PORT]"),
        ("nats://a/stream", "HOST[:PORT]"),
        ("nats://ann:1?hunter2@a", "%3F"),
        ("nats://a?replicas=0", "from 1 to 5"),
        ("nats://a?trim_after=hunter2", "a duration"),
        ("nats://a?ca=ca.pem", "nats+tls://"),
        ("amqp://ann:1/hunter2@a", "percent-encode"),
        ("amqp://ann:1#hunter2@a", "percent-encode"),
        ("amqp://hunter2@a", "USER:PASSWORD@"),
        ("amqps://a?ca=missing.pem", "No such file"),
        ("amqps://a?CA=Cargo.toml", "holds no certificate"),
    ] {
        let error = match url.starts_with("nats") {
            true => crate::nats::Target::new(url, "default").err(),
            false => crate::rabbitmq::Target::new(url, "default").err(),
        };
        let Some(crate::StoreError::Invalid(line)) = error else { panic!("{url} was accepted") };
        assert!(line.contains(fix) && !line.contains("hunter2"), "{url}: {line}");
    }
}

/// The pace at which callers ask must not be the pace at which the server is asked.
#[tokio::test]
async fn a_server_that_is_away_is_tried_ever_more_rarely_and_callers_hear_the_latest_cause() {
    use std::time::{Duration, Instant};

    use super::wire::{Server, Wire};
    use crate::{Options, Result, StoreError};

    struct Away(u32);

    #[async_trait::async_trait]
    impl Server for Away {
        fn new(_: &str, _: &str) -> Result<Away> {
            Ok(Away(0))
        }

        async fn connect(&mut self, _: bool) -> Result<Box<dyn Wire>> {
            self.0 += 1;
            Err(StoreError::Unavailable(self.0.to_string()))
        }
    }

    let (options, began, mut causes) = (Options::default(), Instant::now(), vec![]);
    while causes.len() < 7 {
        causes.push(super::Ledger::open::<Away>(&options).await.err().unwrap().to_string());
        causes.dedup();
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    assert_eq!(causes, ["1", "2", "3", "4", "5", "6", "7"]);
    // At least half of each of the six pauses, which double from 50 ms.
    assert!(began.elapsed() >= Duration::from_millis(1_575), "{:?}", began.elapsed());
}
