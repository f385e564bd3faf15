use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use wasmcron_test_kit::limit;

use super::{case, serve};
use crate::cases::EVERY_SECOND;
use crate::harness::clients::curl;
use crate::harness::{self, Company, MILLISECOND, SECOND, wasmcron};
use crate::stores::sqlite::Sqlite;

/// All that the host answers to these bytes, up to when it hangs up.
fn exchange(base: &str, request: &str) -> String {
    let mut socket = TcpStream::connect(base.trim_start_matches("http://")).unwrap();
    socket.set_read_timeout(Some(SECOND * 30)).unwrap();
    let _ = socket.write_all(request.as_bytes());
    let mut answer = Vec::new();
    let end = socket.read_to_end(&mut answer);
    assert!(!end.is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock), "the host never hung up");
    String::from_utf8_lossy(&answer).into_owned()
}

#[test]
fn only_loopback_goes_without_a_token() {
    for flags in [["--listen", "0.0.0.0:0"], ["--public-url", "https://cron.example.com"]] {
        let output = wasmcron().env_remove("WASMCRON_LISTEN").arg("run").args(flags).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(2) && said.contains("needs a token"), "{said}");
    }
}

#[test]
fn one_token_acts_and_the_other_only_looks() {
    case(|fleet| {
        fleet.jobs.probe("job", "", "");
        let file = fleet.jobs.path().with_file_name("token");
        std::fs::write(&file, "\u{feff}master\r\n").unwrap();
        let base = serve(fleet, "a", &["--token-file", file.to_str().unwrap(), "--read-token", "viewer"]);
        fleet.cli.wait_for_job("job", |_| true);

        for (token, look, act) in [("", 401, 401), ("maste", 401, 401), ("viewer", 200, 403), ("master", 200, 200)] {
            let bearer = format!("Authorization: Bearer {token}");
            for path in ["/", "/metrics", "/api/v1/jobs", "/api/v1/openapi.json"] {
                assert_eq!(curl(&format!("{base}{path}"), &["-H", &bearer]).status, look, "{path} with {token:?}");
            }
            assert_eq!(curl(&format!("{base}/api/v1/jobs/job/trigger"), &["-H", &bearer, "-XPOST"]).status, act);
        }
        assert_eq!(curl(&format!("{base}/jobs/job"), &["-u", ":viewer", "-d", "order=trigger"]).status, 403);
        assert_eq!(curl(&format!("{base}/api/v1/jobs/job/deployment"), &["-u", ":viewer"]).status, 403);
        assert_eq!(fleet.cli.runs("job").len(), 1);
    });
}

#[test]
fn a_login_proxy_names_the_user_of_an_action() {
    case(|fleet| {
        fleet.jobs.probe("job", "", "");
        let base = serve(fleet, "a", &["--user-header", "X-Forwarded-User"]);
        fleet.cli.wait_for_job("job", |_| true);
        curl(&format!("{base}/api/v1/jobs/job/pause"), &["-XPOST", "-H", "X-Forwarded-User: ann@example.com"]);
        curl(&format!("{base}/api/v1/jobs/job/resume"), &["-XPOST", "-H", "X-User: eve"]);

        let actions = curl(&format!("{base}/api/v1/actions"), &[]).body;
        let origins = [r#""api ann@example.com via 127.0.0.1""#, r#""api 127.0.0.1""#];
        assert!(origins.iter().all(|origin| actions.contains(origin)), "{actions}");
    });
}

#[test]
fn a_web_page_cannot_drive_a_local_host() {
    case(|fleet| {
        fleet.jobs.probe("job", "", "");
        let local = serve(fleet, "a", &[]);
        let proxied = serve(fleet, "b", &["--token", "t", "--public-url", "https://cron.example.com"]);
        let trigger = |base: &str, headers: &[&str]| {
            let headers = headers.iter().flat_map(|header| ["-H", header]);
            curl(&format!("{base}/api/v1/jobs/job/trigger"), &Vec::from_iter(headers.chain(["-XPOST", "-u", ":t"])))
                .status
        };
        fleet.cli.wait_for_job("job", |_| true);

        for header in
            ["Host: evil.example", "Origin: http://evil.example", "Origin: null", "Sec-Fetch-Site: cross-site"]
        {
            assert_eq!([trigger(&local, &[header]), trigger(&proxied, &[header])], [403, 403], "{header}");
        }
        assert!(fleet.cli.runs("job").is_empty());
        let public = ["Host: cron.example.com", "Origin: https://cron.example.com"];
        assert_eq!([trigger(&local, &public), trigger(&proxied, &public)], [403, 200]);
        assert_eq!(trigger(&local, &[&format!("Origin: {local}")]), 200);
    });
}

#[test]
fn large_and_slow_requests_are_cut_off() {
    case(|fleet| {
        fleet.jobs.probe("job", "", "");
        let base = serve(fleet, "a", &[]);
        let post = "POST /api/v1/jobs/job/trigger HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n";
        let (head, body) = (limit("a request's head"), limit("a request's body, besides a handler to deploy"));
        let cases = [
            (format!("{post}Content-Length: {}\r\n\r\n", body + 1), "HTTP/1.1 413"),
            (format!("{post}X: {}\r\n\r\n", "x".repeat(2 * head)), "HTTP/1.1 431"),
            (format!("{post}Content-Length: {body}\r\n\r\n{{"), "HTTP/1.1 408"),
            (post.to_owned(), ""),
        ];
        thread::scope(|scope| {
            for (request, expected) in &cases {
                scope.spawn(|| assert_eq!(exchange(&base, request).get(..12).unwrap_or_default(), *expected));
            }
        });
        assert!(fleet.cli.runs("job").is_empty());
    });
}

#[test]
fn a_flood_of_requests_delays_no_slot() {
    harness::run::<Sqlite>(Company::Alone, |fleet| {
        fleet.jobs.probe("job", "append:start", EVERY_SECOND);
        let (base, journal, is_over) = (serve(fleet, "a", &[]), fleet.journal("job"), AtomicBool::new(false));
        journal.wait_for_count(1, "start");
        let flood = |path: &str| {
            let request = format!("GET {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n");
            std::iter::repeat_with(|| exchange(&base, &request))
                .take_while(|_| !is_over.load(Relaxed))
                .filter(|answer| answer.starts_with("HTTP/1.1 200"))
                .count()
        };
        let served: usize = thread::scope(|scope| {
            let paths = ["/", "/timeline", "/jobs/job", "/metrics"].into_iter().cycle().take(32);
            let floods = Vec::from_iter(paths.map(|path| scope.spawn(move || flood(path))));
            let waited = std::panic::catch_unwind(|| journal.wait_for_more(5, "start"));
            is_over.store(true, Relaxed);
            waited.unwrap();
            floods.into_iter().map(|flood| flood.join().unwrap()).sum()
        });

        assert!(served > 100, "only {served} requests were served");
        journal.assert_each_slot_once();
        // Past this, another host would have taken the slot.
        assert!(journal.events("start")[1..].iter().all(|start| start.at().since(start.slot) < MILLISECOND * 500));
    });
}

#[test]
fn the_kubernetes_example_answers_under_each_name_of_its_service() {
    case(|fleet| {
        let manifest =
            std::fs::read_to_string(harness::repository().join("packaging/containers/kubernetes.yaml")).unwrap();
        let urls = manifest.split_once("WASMCRON_PUBLIC_URL").unwrap().1.split('"').nth(1).unwrap();
        fleet.jobs.probe("job", "append:start", "");
        fleet.set_env("WASMCRON_PUBLIC_URL", urls.replace("$(NAMESPACE)", "shop"));
        let base = serve(fleet, "a", &["--token", "t"]);
        for name in ["wasmcron", "wasmcron.shop", "wasmcron.shop.svc", "wasmcron.shop.svc.cluster.local"] {
            for path in ["metrics", "readyz"] {
                let status =
                    || curl(&format!("{base}/{path}"), &["-u", ":t", "-H", &format!("Host: {name}:7766")]).status;
                harness::wait_until(&format!("{name}/{path} to answer"), || status() == 200);
            }
        }
    });
}
