//! The SDK as a handler's own tests use it.

use std::time::{Duration, SystemTime};

use wasmcron_sdk::testing::{Reply, TestHost};
use wasmcron_sdk::{Context, Error, NewRun, Result, Retry, http, info, warn};

fn failure<T>(result: Result<T>) -> String {
    result.err().expect("it fails").to_string()
}

#[test]
fn the_context_is_what_the_test_says() {
    let host = TestHost::new().with_job("report").with_slot("2028-03-01T09:00:05Z").with_input("in");
    let host = host.with_args(&["--full"]).with_shard(1, 3).with_parameter("eu").with_stopping(true);
    host.with_secret("key", "value")
        .run(|ctx| {
            assert_eq!((ctx.job(), ctx.slot()), ("report".into(), "2028-03-01T09:00:05Z".into()));
            assert_eq!(ctx.slot_time(), SystemTime::UNIX_EPOCH + Duration::from_secs(1_835_514_005));
            assert_eq!((ctx.input(), ctx.parameter()), (Some("in".into()), Some("eu".into())));
            assert_eq!((ctx.args(), ctx.shard(), ctx.shards(), ctx.stopping()), (vec!["--full".into()], 1, 3, true));
            assert_eq!(ctx.secret("key")?, "value");
            assert!(failure(ctx.secret("other")).contains("with_secret"));
            Ok(())
        })
        .unwrap();
}

#[test]
#[should_panic = "a slot is written as"]
fn a_day_that_does_not_exist_is_no_slot() {
    TestHost::new().with_slot("2027-02-29T09:00:00Z");
}

#[test]
fn a_checkpoint_lasts_for_its_run_and_state_for_the_job() {
    fn count(ctx: Context) -> Result<(String, u32)> {
        let step = ctx.checkpoint().parse::<u64>()?.unwrap_or(0) + 1;
        ctx.checkpoint().set(step.to_string())?;
        ctx.state().set("calls", (ctx.state().parse::<u64>("calls")?.unwrap_or(0) + 1).to_string())?;
        ctx.progress().report(step, 0, Some(3));
        info!("step {step}");
        match step {
            1 => return Err(Error::new("not yet")),
            2 => ctx.progress().more(),
            _ => warn!("done"),
        }
        Ok((ctx.run(), ctx.attempt()))
    }
    let host = TestHost::new().with_state("calls", "10");

    assert_eq!(host.run(count).unwrap_err().retry(), Retry::ByPolicy);
    let (run, attempt) = host.run(count).unwrap();
    assert!(attempt == 2 && host.wants_more());
    assert_eq!(host.run(count).unwrap(), (run.clone(), 3));
    assert_eq!(host.log(), ["info: step 3", "warn: done"]);
    assert_eq!((host.checkpoint().unwrap(), host.progress()), (b"3".to_vec(), Some((3, 0, Some(3)))));

    assert_eq!(failure(host.run(count)), "not yet");
    assert_ne!(host.run(count).unwrap().0, run);
    assert_eq!(host.state("calls").unwrap(), b"15");
}

#[test]
fn a_checkpoint_names_the_revision_that_saved_it() {
    let host = TestHost::new().with_revision("old").with_checkpoint("7").with_revision("new");
    let seen =
        host.run(|ctx| Ok((ctx.attempt(), ctx.checkpoint().parse()?, ctx.checkpoint().revision()?, ctx.revision())));
    assert_eq!(seen.unwrap(), (2, Some(7), Some("old".into()), "new".into()));
}

#[test]
fn the_limits_of_a_real_host_hold() {
    let host = TestHost::new();
    assert!(failure(host.run(|ctx| ctx.checkpoint().set(vec![0; (256 << 10) + 1]))).contains("256KiB"));
    assert!(failure(host.run(|ctx| ctx.state().set("a\nb", ""))).contains("control character"));
}

#[test]
fn a_retry_enqueues_nothing_twice() {
    let at = SystemTime::UNIX_EPOCH + Duration::from_secs(2_000_000_000);
    let (mail, reminder) = (NewRun::of("mail").input("7"), NewRun::of("remind").key("7").at(at));
    let handler = |ctx: Context| -> Result<()> {
        ctx.runs().enqueue(mail.clone())?;
        ctx.runs().enqueue(reminder.clone())?;
        if ctx.attempt() == 1 { Err("once".into()) } else { Ok(()) }
    };
    let host = TestHost::new();
    assert!(host.run(handler).is_err() && host.run(handler).is_ok());
    assert_eq!(host.enqueued(), [mail.clone(), reminder.clone()]);

    assert!(host.run(handler).is_err());
    host.run(|ctx| ctx.runs().cancel("remind", "7")).unwrap();
    assert_eq!(host.enqueued(), [mail.clone(), mail]);
}

fn redirecting() -> TestHost {
    TestHost::new().with_http(|request| {
        Ok(match request.url.split_once("/to/").and_then(|(_, rest)| rest.split_once('/')) {
            Some((status, location)) => Reply::new(status.parse()?).header("Location", location),
            None if request.url.ends_with("/loop") => Reply::new(302).header("location", "loop"),
            None => Reply::new(200).body("\u{feff}end"),
        })
    })
}

#[test]
fn a_redirect_takes_credentials_to_no_other_origin() {
    for (location, is_kept) in [("https://A.test:443/", true), ("http://a.test/", false), ("//b.test", false)] {
        let host = redirecting();
        let request = http::get(format!("https://a.test/to/302/{location}")).bearer("t").header("X-Key", "k");
        assert_eq!(host.run(|_| request.header("accept", "*/*").send()?.text()).unwrap(), "end");
        let last = host.requests().remove(1);
        assert_eq!((last.header("accept"), last.headers.len()), (Some("*/*"), if is_kept { 3 } else { 1 }));
    }
}

#[test]
fn the_status_decides_whether_a_body_is_sent_again() {
    for (status, method, body) in [(302, "GET", ""), (303, "GET", ""), (307, "POST", "hi"), (308, "POST", "hi")] {
        let host = redirecting();
        host.run(|_| http::post(format!("https://a.test/to/{status}//end")).body("hi").send()).unwrap();
        let last = host.requests().remove(1);
        assert_eq!((last.method.as_str(), &last.body[..]), (method, body.as_bytes()));
        assert_eq!(last.header("content-length"), (method == "POST").then_some("2"));
    }
    let status = |request: http::Request| redirecting().run(|_| Ok(request.send()?.status()));
    assert_eq!(status(http::put("https://a.test/to/307//end").body_from(&b"hi"[..])).unwrap(), 307);
    assert_eq!(status(http::get("https://a.test/to/301//end").no_redirects()).unwrap(), 301);
    assert!(failure(status(http::get("https://a.test/loop"))).ends_with("more than 10 times"));
}

#[test]
fn an_error_names_the_origin_and_no_more_of_the_url() {
    let fetch = |reply: Option<Reply>| {
        let host = TestHost::new().with_http(move |_| reply.clone().ok_or("no route".into()));
        host.run(|_| http::get("https://a.test/private?token=t").send()?.error_for_status()).unwrap_err()
    };
    assert_eq!(fetch(None).to_string(), "GET https://a.test failed: no route");
    assert_eq!(fetch(Some(Reply::new(500).body(vec![b'x'; 5000]))).to_string(), "GET https://a.test answered 500");
    for (header, seconds) in [("7", 7), ("999999", 3600)] {
        let error = fetch(Some(Reply::new(429).header("Retry-After", header).body("slow down\n")));
        assert_eq!(error.to_string(), "GET https://a.test answered 429: slow down");
        assert_eq!(error.retry(), Retry::After(Duration::from_secs(seconds)));
    }
}

#[test]
fn a_key_moves_its_run_and_a_schedule_keeps_its_pause() {
    let host = TestHost::new().with_key("acme").with_group("eu");
    host.run(|ctx| {
        let (key, reports) = (ctx.key().unwrap(), ctx.schedules("report"));
        let reminder = NewRun::of("remind").key(&key).replace().group(ctx.group().unwrap());
        let first = ctx.runs().enqueue(reminder.clone().input("1"))?;
        assert_eq!(ctx.runs().enqueue(reminder.input("2"))?, first);
        reports.set(wasmcron_sdk::NewSchedule::new(&key, "@daily"))?;
        assert!(reports.pause(&key)? && !reports.delete("other")?);
        reports.set(wasmcron_sdk::NewSchedule::new(&key, "@weekly"))
    })
    .unwrap();

    assert_eq!(host.enqueued(), [NewRun::of("remind").key("acme").replace().group("eu").input("2")]);
    let schedules = Vec::from_iter(host.schedules("report").into_iter().map(|it| (it.key, it.schedule, it.paused)));
    assert_eq!(schedules, [("acme".to_owned(), "@weekly".to_owned(), true)]);
}
