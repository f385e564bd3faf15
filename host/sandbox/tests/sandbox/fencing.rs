use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;
use wasmcron_attempt::{Attempt, Dir, Grants, Lease, Level, ServiceError, uptime};
use wasmcron_model::Outcome;

use crate::guests::{forever, handler};
use crate::harness::*;

#[tokio::test]
async fn no_host_call_follows_the_end_of_the_lease() {
    let dir = tempfile::tempdir().unwrap();
    let dirs = vec![Dir { host: dir.path().to_owned(), guest: "/out".to_owned(), writable: true }];
    let grants = Arc::new(Grants { dirs, ..Grants::default() });
    for late in [
        "(call $log.info 'late')",
        "(call $write (i32.const 1) 'late\n')",
        "(call $write (local.get $i) 'late')",
        "(call $checkpoint.set 'late' (i32.const 0))",
        "(call $spin)",
        "(return (call $ok 'late'))",
    ] {
        let lease = Lease::endless();
        let recorder = Arc::new(Recorder { lease_to_end: Some(lease.clone()), ..Recorder::default() });
        let body = format!("(local.set $i (call $open 'file' (i32.const 1))) (call $log.info 'last') {late}");
        let attempt = Attempt { lease, grants: grants.clone(), ..attempt(&recorder) };

        let report = MACHINE.run(&*load(&handler(&body)), attempt).await;
        assert_eq!((report.outcome, report.result), (Outcome::LeaseLost, None), "{late}");
        assert_eq!(recorder.log.lock().unwrap().len(), 1, "{late}");
        assert_eq!(*recorder.checkpoint.lock().unwrap(), None);
        assert_eq!(std::fs::read(dir.path().join("file")).unwrap(), b"");
    }
}

#[tokio::test]
async fn an_attempt_ends_at_its_deadline_whatever_it_is_doing() {
    for body in ["(call $spin)", "(call $sleep_an_hour)", &forever("(call $read_clock)")] {
        let expire_soon = |attempt: &mut Attempt| attempt.lease = Lease::until(uptime() + Duration::from_millis(50));
        assert_ended(&run_with(&handler(body), expire_soon).await.0, Outcome::LeaseLost, "lost its lease");
    }
}

#[tokio::test]
async fn a_parked_attempt_follows_its_lease_as_it_is_extended_and_ended() {
    let (recorder, sleeper) = (Arc::default(), load(&handler("(call $log.info 'up') (call $sleep_an_hour)")));
    let first_deadline = uptime() + Duration::from_secs(2);
    let lease = Lease::until(first_deadline);
    let running = start(&sleeper, Attempt { lease: lease.clone(), ..attempt(&recorder) }, &recorder).await;

    lease.extend(first_deadline + Duration::from_secs(3600));
    Lease::until(first_deadline + Duration::from_millis(50)).lost().await;
    assert!(!running.is_finished());

    lease.end();
    assert_eq!(running.await.unwrap().outcome, Outcome::LeaseLost);
}

#[tokio::test]
async fn a_superseded_write_cannot_be_caught() {
    for write in [
        "(call $checkpoint.set 'value' (i32.const 0))",
        "(call $state.set 'key' 'value' (i32.const 0))",
        "(call $state.delete 'key' (i32.const 0))",
    ] {
        let recorder = Arc::new(Recorder { refusal: Some(ServiceError::Superseded), ..Recorder::default() });
        let handler = load(&handler(&format!("{write} (call $log.info 'went on')")));
        assert_ended(&MACHINE.run(&*handler, attempt(&recorder)).await, Outcome::LeaseLost, "superseded");
        assert!(recorder.lines(Level::Info).is_empty());
    }
}

#[tokio::test]
async fn an_abort_delivers_its_outcome() {
    for (body, outcome) in [("(call $spin)", Outcome::Replaced), ("(call $sleep_an_hour)", Outcome::Cancelled)] {
        let (recorder, (sender, abort)) = (Arc::default(), oneshot::channel());
        let handler = load(&handler(&format!("(call $write (i32.const 1) 'up\nunfinished') {body}")));
        let running = start(&handler, Attempt { abort, ..attempt(&recorder) }, &recorder).await;
        sender.send(outcome).unwrap();
        let report = running.await.unwrap();
        assert_eq!((report.outcome, report.error), (outcome, None));
        assert_eq!(recorder.lines(Level::Stdout), ["up", "unfinished"]);
    }
}

#[tokio::test]
async fn an_attempt_that_is_already_stopped_never_starts() {
    let wasm = handler("(call $log.info 'started')");
    let (sender, abort) = oneshot::channel();
    sender.send(Outcome::Cancelled).unwrap();
    let aborted = run_with(&wasm, |attempt| attempt.abort = abort).await;
    let unleased = run_with(&wasm, |attempt| attempt.lease.end()).await;
    for ((report, recorder), outcome) in [(aborted, Outcome::Cancelled), (unleased, Outcome::LeaseLost)] {
        assert_eq!((report.outcome, report.fuel), (outcome, 0));
        assert!(recorder.lines(Level::Info).is_empty());
    }
}
