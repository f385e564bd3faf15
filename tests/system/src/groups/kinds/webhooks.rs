use super::{case, start};
use crate::harness::SECOND;
use crate::harness::clients::{SIGNING_SECRET, verified};
use crate::harness::web::{Reply, Web};

#[test]
fn a_call_is_signed_and_repeated_under_one_id_when_the_receiver_says() {
    case(|fleet| {
        let mut replies = [Reply::new(500, "boom"), Reply::new(429, "").header("retry-after", "2")].into_iter();
        let web = Web::start(move |_| replies.next().unwrap_or(Reply::new(202, "thanks, abcdef")));
        fleet.set_env("WASMCRON_SECRET_SIGNING", SIGNING_SECRET);
        fleet.set_env("WASMCRON_SECRET_AUTH", "Bearer abcdef");
        let webhook =
            format!("url = '{}/run'\nsecret = 'signing'\nheaders.Authorization = 'secret:auth'", web.origin());
        fleet.jobs.put("job.toml", format!("retries = 2\nbackoff = '10ms'\n[webhook]\n{webhook}"));
        start(fleet, "a", &[]);
        fleet.cli.trigger("job", &[]);

        let run = fleet.cli.wait_for_end("job");
        assert_eq!(
            (run.outcomes(), run.result.as_deref()),
            (vec!["failed", "failed", "succeeded"], Some("202 Accepted"))
        );
        assert!(run.attempts[2].ended >= run.attempts[1].ended.map(|ended| ended + SECOND * 2), "{run:#?}");
        assert_eq!(web.requests().len(), 3);
        for (call, attempt) in web.requests().iter().zip(&run.attempts) {
            assert_eq!((call.method.as_str(), &verified(call)["data"]["run"]), ("POST", &run.id.as_str().into()));
            let headers = ["webhook-id", "wasmcron-slot", "wasmcron-fence", "authorization"]
                .map(|name| call.header(name).unwrap());
            assert_eq!(headers, [&run.id, &run.slot.to_string(), &attempt.fence.to_string(), "Bearer abcdef"]);
        }
        let log = fleet.cli.text(&["logs", "job"]);
        assert!(["500 Internal Server Error", "boom", "thanks, ***"].iter().all(|text| log.contains(text)), "{log}");
    });
}

#[test]
fn the_method_and_the_body_are_the_jobs_and_gone_is_final() {
    case(|fleet| {
        let web = Web::start(|_| Reply::new(410, ""));
        fleet.jobs.put(
            "jöb.toml",
            format!("retries = 5\n[webhook]\nurl = '{}'\nmethod = 'put'\nbody = 'usual'", web.origin()),
        );
        start(fleet, "a", &[]);
        fleet.cli.trigger("jöb", &[]);
        fleet.cli.trigger("jöb", &["--input", "[1]", "--key", "Zoë 100%", "--group", "eu"]);

        assert!(fleet.cli.wait_for_ends("jöb", 2).iter().all(|run| run.outcomes() == ["failed"]));
        let calls = web.requests();
        let labels = [0, 1].map(|call| ["wasmcron-key", "wasmcron-group"].map(|name| calls[call].header(name)));
        assert_eq!(labels, [[None, None], [Some("Zo%C3%AB 100%25"), Some("eu")]]);
        assert_eq!(calls[0].header("wasmcron-job"), Some("j%C3%B6b"));
        let calls =
            Vec::from_iter(calls.iter().map(|call| [&call.method, &call.body, call.header("content-type").unwrap()]));
        assert_eq!(calls, [["PUT", "usual", "text/plain; charset=utf-8"], ["PUT", "[1]", "application/json"]]);
    });
}

#[test]
fn an_echoed_token_is_masked_wherever_the_reply_is_cut() {
    case(|fleet| {
        const TOKEN: &str = "tok_0123456789abcdefghij";
        let mut paddings = [1_000, 1_001, 1_012, 1_020].into_iter();
        let web = Web::start(move |_| Reply::new(500, ".".repeat(paddings.next().unwrap()) + TOKEN + " is wrong"));
        fleet.set_env("WASMCRON_SECRET_URL", format!("{}/run?v=1&token={TOKEN}", web.origin()));
        fleet.jobs.put("job.toml", "retries = 3\nbackoff = '10ms'\nwebhook.url = 'secret:url'");
        start(fleet, "a", &[]);
        fleet.cli.trigger("job", &[]);
        fleet.cli.wait_for_end("job");

        let log = fleet.cli.text(&["logs", "job"]);
        assert_eq!(log.matches(".***\n").count(), 4, "{log}");
        assert!(!(log + &fleet.log("a")).contains("tok_"));
    });
}
