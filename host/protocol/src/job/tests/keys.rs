//! Keys that move, and requests in batches.

use wasmcron_model::{Outcome, Status};

use super::{Bench, at, secs};
use crate::Policy;
use crate::client::{Caller, NewRun, When};
use crate::job::{Claimant, Inbox, PageSizes, Refusal, Transaction, Wanted};
use crate::stored::{Cursor, INPUT, Input, Pauses, Queue};

fn keyed(delay: u64, input: Option<&str>) -> NewRun {
    let (when, input, key) = (When::In(secs(delay)), input.map(str::to_owned), Some("key".to_owned()));
    NewRun { when, input, key, ..NewRun::new(Caller::Application) }
}

fn replacing(delay: u64, input: Option<&str>) -> NewRun {
    NewRun { replace: true, ..keyed(delay, input) }
}

#[test]
fn the_same_request_is_a_success_and_another_a_conflict() {
    let mut bench = Bench::new(Policy::default());
    let first = bench.request(1.0, keyed(60, Some("a"))).unwrap();
    let again = bench.request(2.0, keyed(60, Some("a"))).unwrap();
    assert_eq!((&again.id, again.duplicate), (&first.id, true));
    let in_a_group = NewRun { group: Some("g".into()), ..keyed(60, Some("a")) };
    for other in [keyed(61, Some("a")), keyed(60, Some("b")), keyed(60, None), in_a_group] {
        assert_eq!(bench.request(3.0, other), Err(Refusal::KeyTaken { key: "key".into(), run: first.id.clone() }));
    }
    bench.cancel(4.0, &first.row.unwrap());
    assert_eq!(
        bench.request(5.0, keyed(60, Some("a"))),
        Err(Refusal::KeyCancelled { key: "key".into(), run: first.id })
    );
}

#[test]
fn replace_moves_a_waiting_run_and_follows_any_other_with_a_new_one() {
    let mut bench = Bench::new(Policy::default());
    let first = bench.request(1.0, replacing(100, Some("a"))).unwrap();
    bench.tick(2.0);
    let moved = bench.request(3.0, replacing(7, None)).unwrap();
    assert_eq!((first.replaced, moved.replaced, &moved.id), (false, true, &first.id));
    assert_eq!(bench.store.attachments(&first.id, INPUT, None), []);
    bench.tick(10.0);
    assert_eq!((bench.history(), bench.cursor().pending.entries), ("10 running".into(), 0));

    let second = bench.request(11.0, replacing(9, None)).unwrap();
    assert!(!second.replaced && second.id != first.id);
    let second = bench.request(12.0, replacing(18, None)).unwrap().row.unwrap();
    bench.cancel(13.0, &second);
    bench.request(14.0, replacing(26, None)).unwrap();
    bench.end(15.0, Outcome::Succeeded);
    assert_eq!((bench.history(), bench.cursor().pending.entries), ("10 succeeded, 30 cancelled, 40 waiting".into(), 1));
}

#[test]
fn a_claim_that_rests_on_a_replaced_input_loses() {
    let mut bench = Bench::new(Policy::default());
    let at_ten = |input| NewRun { when: When::At(at(10.0)), ..replacing(0, Some(input)) };
    bench.request(1.0, at_ten("a")).unwrap();
    bench.request(2.0, at_ten("b")).unwrap();
    bench.tick(3.0);
    let (job, cursor, pauses) = (bench.job().1, bench.cursor(), Pauses::default());
    let wanted = Wanted { queue: Some(Queue::Pending), ..Wanted::default() };
    let mut inbox = Inbox::new(job.clone(), wanted, PageSizes::default());
    while let Some(read) = inbox.next_read() {
        inbox.learn(read.from(&bench.store)).unwrap();
    }
    let mut transaction = Transaction::new(&job, &cursor, &pauses, at(10.0));
    transaction.read_inbox(inbox);
    transaction.claim(Claimant { host: &bench.fleet[0].host, room: 1, fleet: &|| None });
    let claim = transaction.propose(bench.store.get(&Cursor::id("job")).unwrap().version, &mut bench.tokens).write;

    assert!(bench.request(9.0, at_ten("c")).unwrap().replaced);
    assert!(!bench.store.commit(&claim));
    bench.tick(10.0);
    assert_eq!(bench.cursor().run.unwrap().input, Input::Inline("c".into()));
}

#[test]
fn a_handler_that_cancels_and_replaces_again_changes_nothing() {
    let mut bench = Bench::new(Policy::default());
    let job = bench.job().1;
    bench.request(1.0, keyed(9, None)).unwrap();
    for seconds in [2.0, 3.0] {
        bench.ask(seconds, async |client| client.withdraw(&job, "key", Some("one".into()), at(seconds)).await).unwrap();
        let run = NewRun { once: Some("two".into()), caller: Caller::Handler, ..replacing(18, None) };
        bench.request(seconds, run).unwrap();
    }
    bench.tick(4.0);
    assert_eq!(bench.history(), "10 cancelled, 20 waiting");
}

#[test]
fn a_batch_takes_effect_in_order_and_as_far_as_there_is_room() {
    let mut bench = Bench::new(Policy::default());
    let (job, plain) = (bench.job().1, NewRun::new(Caller::Application));
    let runs = vec![keyed(5, None), plain.clone(), keyed(6, None), replacing(7, None), plain.clone()];
    let answers = bench.ask(1.0, async |client| client.enqueue_all(&job, runs, 3, at(1.0)).await);
    assert!(matches!(&answers[..], [Ok(_), Ok(_), Err(Refusal::KeyTaken { .. }), Ok(moved), Ok(_)] if moved.replaced));
    let answers =
        bench.ask(1.0, async |client| client.enqueue_all(&job, vec![plain, keyed(7, None)], 0, at(1.0)).await);
    assert!(matches!(&answers[..], [Err(Refusal::QueueFull), Ok(same)] if same.duplicate));
    bench.tick(2.0);
    assert_eq!(bench.rows().len(), 3);
    assert_eq!((bench.rows()[2].slot, bench.rows()[2].status), (at(8.0), Status::Waiting));
}
