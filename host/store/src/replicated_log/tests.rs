//! Orders of messages that a real server seldom produces.

use wasmcron_model::{Item, Kind, LOG_DROPPED, Record, Run, RunId, Status, Time, Write};

use super::codec;
use super::frame::{Entry, Frame, HEADER_BYTES, Header};
use super::loader::Loader;
use super::replica::Replica;
use super::wire::Message;
use crate::FORMAT;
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
        let first = Header { format: FORMAT, epoch: self.replica.epoch, is_last: false, ..Header::of_newcomer(entry) };
        let (head, tail) = body.split_at(body.len() / 2);
        [first.encode(head), Header { piece: 1, is_last: true, ..first }.encode(tail)]
    }

    fn whole(&self, entry: Entry, body: &[u8]) -> Vec<u8> {
        Header { format: FORMAT, epoch: self.replica.epoch, ..Header::of_newcomer(entry) }.encode(body)
    }

    fn create(&mut self, key: &str) {
        assert_eq!(self.append(&self.whole(Entry::Commit, &body(put(None, record(key, 1))))), Some(vec![true]));
    }

    /// Returns the snapshot for the new epoch.
    fn start_epoch(&mut self) -> [Vec<u8>; 2] {
        assert!(self.append(&self.whole(Entry::SnapshotBarrier, &[])).is_some());
        self.halves(Entry::Snapshot, &codec::encode_snapshot(&self.replica.state.lock().ops()).unwrap())
    }

    fn load_from(&self, position: usize) -> Option<Replica> {
        let mut loader = Loader::default();
        (position..self.messages.len()).find_map(|position| loader.take(self.message(position)).unwrap())
    }
}

fn body(write: Write) -> Vec<u8> {
    let mut body = vec![];
    codec::encode_write(&mut body, &write).unwrap();
    body
}

fn held(replica: &Replica) -> String {
    keys(&super::copies(replica.state.lock().records.scan(&prefix(Kind::Job, "", None, 9)))).join(" ")
}

#[test]
fn a_duplicate_lands_nothing_before_or_after_a_snapshot_barrier() {
    let mut stream = Stream::default();
    let [head, tail] = stream.halves(Entry::Commit, &body(with(delete(None, "guard"), [set(record("a", 1))])));
    let verdicts = [&tail, &head, &head, &tail].map(|piece| stream.append(piece));
    assert_eq!(verdicts, [None, None, None, Some(vec![true])]);
    assert_eq!(stream.append(&stream.whole(Entry::Commit, &body(delete(Some(1), "a")))), Some(vec![true]));
    for _ in 0..2 {
        assert_eq!([&head, &tail].map(|piece| stream.append(piece)), [None, None]);
        stream.start_epoch();
    }
    assert_eq!(held(&stream.replica), "");
}

#[test]
fn a_newcomer_agrees_on_all_that_surrounds_a_snapshot() {
    let mut stream = Stream::default();
    stream.create("before");
    let [head, tail] = stream.halves(Entry::Commit, &body(put(None, record("across", 1))));
    let rival_barrier = stream.whole(Entry::SnapshotBarrier, &[]);
    stream.append(&head);
    let [abandoned, _] = stream.start_epoch();
    stream.append(&abandoned);
    stream.create("between");
    let (base, [first, last]) = (stream.messages.len(), stream.start_epoch());
    assert_eq!([&rival_barrier, &tail, &first, &first].map(|piece| stream.append(piece)), [None, None, None, None]);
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
fn an_entry_of_the_older_format_is_void_once_the_stream_has_the_newer() {
    let mut stream = Stream::default();
    stream.create("a");
    for entry in [Entry::Commit, Entry::Prune, Entry::SnapshotBarrier] {
        assert_eq!(stream.append(&Header::of_newcomer(entry).encode(&[])), None);
    }
    assert_eq!((stream.replica.format(), stream.replica.epoch), (FORMAT, 0));
}

#[test]
fn a_snapshot_and_a_prune_of_format_1_are_read() {
    let text = |text: &str| [&(text.len() as u32).to_le_bytes(), text.as_bytes()].concat();
    let [one, two] = [1i64, 2].map(|number| number.to_le_bytes().to_vec());
    let record = [vec![0], text("job"), text("a"), one.clone(), vec![0, 0], text("a at 1")];
    let row =
        |id, end: &[u8]| [vec![2], text(id), text("j"), text("skipped"), one.clone(), vec![1], end.into(), text("{}")];
    let log = [vec![4], text("x"), text("log/0"), text("line")];
    let snapshot = [record.concat(), row("x", &one).concat(), row("y", &two).concat(), log.concat()].concat();
    let barrier = Header::of_newcomer(Entry::SnapshotBarrier);
    let mut stream = Stream { replica: Replica::restore(0, barrier, &snapshot).unwrap(), messages: vec![] };
    assert_eq!((held(&stream.replica), stream.replica.format()), ("a".into(), 1));

    let (state, x) = (stream.replica.state.clone(), RunId("x".into()));
    state.lock().history.prune(&log_limit("j", 3));
    assert_eq!(state.lock().history.attachments(&x, "", None)[0].name, LOG_DROPPED);
    let prune = Header { epoch: barrier.id, ..Header::of_newcomer(Entry::Prune) };
    stream.append(&prune.encode(&[text("j"), vec![1, 0, 0, 0], vec![0; 8]].concat()));
    assert_eq!([x, RunId("y".into())].map(|id| state.lock().history.row(&id).is_some()), [false, true]);
}

#[test]
fn the_size_of_a_snapshot_is_known_beforehand() {
    let mut stream = Stream::default();
    let keyed = Run { key: Some("k".repeat(256)), ..run(1, "j", i64::MAX, Status::Cancelled) };
    let held = Record { due: Some(Time::MAX), holder: Some("h".repeat(200)), ..record("a", i64::MIN) };
    let items = [Item::History(keyed), attach(1, "log/1", vec![0; 9_000]), set(held)];
    for _ in 0..2 {
        stream.append(&stream.whole(Entry::Commit, &body(with(delete(None, "guard"), items.clone()))));
    }
    let known = stream.replica.state.lock().snapshot_bytes();
    let taken = codec::encode_snapshot(&stream.replica.state.lock().ops()).unwrap().len() as u64;
    assert!((taken..taken + 200).contains(&known), "{known} for {taken}");
    stream.append(&stream.whole(Entry::Commit, &body(with(delete(Some(i64::MIN), "a"), [forget(1, "j")]))));
    assert_eq!(stream.replica.state.lock().snapshot_bytes(), 0);
}

#[test]
fn a_message_that_is_cut_short_is_an_error() {
    let whole = body(with(put(Some(1), record("a", 2)), [attach(1, "log", "text"), forget(2, "j"), unset("b")]));
    assert!(codec::decode_writes(FORMAT, &whole).is_ok());
    assert!((1..whole.len()).all(|length| codec::decode_writes(FORMAT, &whole[..length]).is_err()));
    let barrier = Header::of_newcomer(Entry::ReadBarrier).encode(&[]);
    assert_eq!(barrier.len(), HEADER_BYTES);
    assert!((8..HEADER_BYTES).all(|length| Frame::decode(barrier[..length].to_vec()).is_err()));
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
        causes.push(super::ReplicatedLog::open::<Away>(&options).await.err().unwrap().to_string());
        causes.dedup();
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    assert_eq!(causes, ["1", "2", "3", "4", "5", "6", "7"]);
    // The six pauses double from 50 ms, and each lasts at least half as long as that.
    assert!(began.elapsed() >= Duration::from_millis(1_575), "{:?}", began.elapsed());
}
