//! Where a request may go, and whom the host trusts. Every name below `localhost` is this machine.

use super::{Server, case, check, put_job};
use crate::harness::{Certificates, Host, wait_until, wasmcron};

const DENIED: &str = "to `http` under [allow] in the job file";

#[test]
fn scheme_host_and_port_must_match_on_every_request() {
    case(|fleet| {
        let (server, other) = (Server::start(), Server::start());
        let (origin, port) = (server.origin(), server.port);
        put_job(fleet, &[&origin, &format!("http://*.api.localhost:{port}")], "");
        fleet.start(&["a"]);

        let steps = [
            (format!("POST {origin}/echo body=hello"), &*format!("200 POST 127.0.0.1:{port} - hello")),
            (format!("GET http://EU.Api.localhost:{port}/echo"), &format!("200 GET eu.api.localhost:{port} - -")),
            (format!("DELETE http://a.b.api.localhost:{port}/echo"), &format!("DELETE a.b.api.localhost:{port} - -")),
            (format!("GET https://127.0.0.1:{port}/echo"), DENIED),
            (format!("GET {}/echo", other.origin()), DENIED),
            (format!("GET http://api.localhost:{port}/echo"), DENIED),
            (format!("GET http://myapi.localhost:{port}/echo"), DENIED),
            (format!("GET http://eu.api.localhost:{}/echo", other.port), DENIED),
            (format!("GET {origin}/echo header=Host:other.localhost"), "only the host may set the header \"host\""),
            (format!("GET {origin}/echo header=x-note:a\rb"), "is not valid"),
        ];
        check(fleet, &steps);
        assert_eq!((server.count("connected"), other.count("connected")), (3, 0));
    });
}

#[test]
fn each_hop_of_a_redirect_is_checked() {
    case(|fleet| {
        let servers = [(); 3].map(|()| Server::start());
        let [first, second, unlisted] = servers.each_ref().map(Server::origin);
        put_job(fleet, &[&first, &second], "");
        fleet.start(&["a"]);

        let [one, two] = [0, 1].map(|index| format!("127.0.0.1:{}", servers[index].port));
        let steps = [
            (format!("GET {first}/to/302//echo header=authorization:key"), &*format!("200 GET {one} key -")),
            (format!("PUT {first}/to/307/{second}/echo header=authorization:key body=hi"), &format!("PUT {two} - hi")),
            (format!("GET {first}/to/302/{second}/to/301/{unlisted}/echo"), &format!("add \"{unlisted}\" {DENIED}")),
        ];
        check(fleet, &steps);
        assert_eq!(servers[2].count("connected"), 0);
    });
}

#[test]
fn the_line_that_a_refusal_names_allows_the_request() {
    case(|fleet| {
        let server = Server::start();
        put_job(fleet, &[], "");
        fleet.start(&["a"]);
        let step = format!("GET {}/echo?token=private", server.origin());

        let log = check(fleet, &[(step.clone(), DENIED)]);
        assert!(!log.contains("private") && server.count("connected") == 0, "{log}");

        let (_, line) = log.split_once("put this under [allow] in the job file: ").expect(&log);
        let before = fleet.cli.wait_for_job("fetch", |_| true)["revision"].clone();
        fleet.jobs.put("fetch.toml", format!("[allow]\n{}", line.lines().next().unwrap()));
        wait_until("the new revision", || fleet.cli.wait_for_job("fetch", |_| true)["revision"] != before);
        check(fleet, &[(step, " - -")]);
    });
}

#[test]
fn https_needs_a_trusted_authority_and_the_right_name() {
    case(|fleet| {
        let certificates = Certificates::make();
        let server = Server::start_tls(&certificates);
        let (origin, misnamed) = (server.origin(), format!("https://other.localhost:{}", server.port));
        put_job(fleet, &[&origin, &misnamed], "");
        let (post, echo) = (format!("POST {origin}/echo body=hi"), format!("200 POST 127.0.0.1:{} - hi", server.port));
        let untrusted = "the server's certificate is not trusted; see the log";
        let [ca, other] = ["ca.pem", "other.pem"].map(|name| certificates.file(name));

        fleet.start(&["a"]);
        let log = check(fleet, &[(post.clone(), untrusted)]);
        assert!(log.contains("unknown authority") && log.contains("--ca-file"), "{log}");
        fleet.stop("a");

        fleet.start_host(Host { flags: &["--ca-file", &ca], ..Host::named("b") });
        let log = check(fleet, &[(post.clone(), &echo), (format!("GET {misnamed}/echo"), untrusted)]);
        assert!(log.contains("not valid for name"), "{log}");
        fleet.stop("b");

        // A private authority adds to the system's.
        fleet.set_env("SSL_CERT_FILE", &ca);
        fleet.start_host(Host { flags: &["--ca-file", &other], ..Host::named("c") });
        check(fleet, &[(post, &echo)]);
        assert_eq!((server.count("POST /echo"), server.count("GET /echo")), (2, 0));

        let (job, key) = (fleet.jobs.path().join("fetch.toml"), certificates.file("ca.key"));
        let output = wasmcron().arg("try").arg(job).args(["--ca-file", &key]).output().unwrap();
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(2) && error.contains("ca.key has no certificate"), "{error}");
    });
}
