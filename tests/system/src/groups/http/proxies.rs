//! Requests through the proxy that the host's environment names.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread::spawn;

use super::{Server, case, check, put_job};
use crate::harness::{Certificates, Fleet, Host};

/// `me:hunter2`.
const CREDENTIALS: &str = "proxy-authorization: Basic bWU6aHVudGVyMg==";

/// Joins each connection to the server that its first request names, if that has the password.
struct Proxy {
    port: u16,
    /// The head of each connection's first request.
    heads: Arc<Mutex<Vec<Vec<String>>>>,
}

impl Proxy {
    fn start() -> Proxy {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Proxy { port: listener.local_addr().unwrap().port(), heads: Arc::default() };
        let heads = proxy.heads.clone();
        spawn(move || {
            for client in listener.incoming().flatten() {
                let heads = heads.clone();
                spawn(move || join(client, &heads));
            }
        });
        proxy
    }

    fn use_in(&self, fleet: &mut Fleet, password: &str) {
        for name in ["HTTPS_PROXY", "http_proxy"] {
            fleet.set_env(name, format!("http://me:{password}@127.0.0.1:{}", self.port));
        }
    }

    fn first_lines(&self) -> Vec<String> {
        self.heads.lock().unwrap().iter().map(|head| head[0].replace(" HTTP/1.1", "")).collect()
    }
}

fn join(mut client: TcpStream, heads: &Mutex<Vec<Vec<String>>>) -> io::Result<()> {
    let mut reader = BufReader::new(client.try_clone()?);
    let head = Vec::from_iter((&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()));
    heads.lock().unwrap().push(head.clone());
    if !head.iter().any(|line| line == CREDENTIALS) {
        return client.write_all(b"HTTP/1.1 407 Who\r\ncontent-length: 0\r\n\r\n");
    }
    let authority = head.iter().find_map(|line| line.strip_prefix("host: ")).unwrap();
    let mut server = TcpStream::connect(("127.0.0.1", authority.rsplit_once(':').unwrap().1.parse().unwrap()))?;
    match head[0].starts_with("CONNECT ") {
        true => client.write_all(b"HTTP/1.1 200 Joined\r\n\r\n")?,
        false => write!(server, "{}\r\n\r\n", head.join("\r\n").replace(&format!(" http://{authority}/"), " /"))?,
    }
    let mut replies = server.try_clone()?;
    spawn(move || io::copy(&mut replies, &mut client));
    io::copy(&mut reader, &mut server).and_then(|_| server.shutdown(Shutdown::Both))
}

#[test]
fn a_proxy_carries_what_the_allow_list_lets_out() {
    case(|fleet| {
        let (certificates, proxy) = (Certificates::make(), Proxy::start());
        let (secure, plain, unlisted) = (Server::start_tls(&certificates), Server::start(), Server::start());
        let [near, misnamed] = [("http", "near", plain.port), ("https", "far", secure.port)]
            .map(|(scheme, name, port)| format!("{scheme}://{name}.localhost:{port}"));
        put_job(fleet, &[&secure.origin(), &plain.origin(), &near, &misnamed], "");
        proxy.use_in(fleet, "hunter2");
        fleet.set_env("NO_PROXY", "example.com, near.localhost");
        fleet.start_host(Host { flags: &["--ca-file", &certificates.file("ca.pem")], ..Host::named("a") });

        let steps = [
            (format!("GET {}/echo", secure.origin()), " - -"),
            (format!("GET {}/header/proxy-authorization", secure.origin()), "200 -"),
            (format!("POST {}/echo?a body=hi", plain.origin()), &*format!("200 POST 127.0.0.1:{} - hi", plain.port)),
            (format!("TRACE {}/echo", plain.origin()), "this method would show the proxy's password"),
            (format!("GET {near}/header/proxy-authorization"), "200 -"),
            (format!("GET {misnamed}/echo"), "the server's certificate is not trusted; see the log"),
            (format!("GET {}/echo", unlisted.origin()), "in the job file"),
        ];
        check(fleet, &steps);

        let tunnels = ["127.0.0.1", "far.localhost"].map(|host| format!("CONNECT {host}:{}", secure.port));
        let [first, last] = tunnels;
        assert_eq!(proxy.first_lines(), [first, format!("POST {}/echo?a", plain.origin()), last]);
        assert_eq!(unlisted.count("connected"), 0);
    });
}

#[test]
fn a_proxy_that_refuses_is_named_without_its_password() {
    case(|fleet| {
        let (server, proxy) = (Server::start_tls(&Certificates::make()), Proxy::start());
        put_job(fleet, &[&server.origin()], "");
        proxy.use_in(fleet, "swordfish");
        fleet.start(&["a"]);

        let log = check(fleet, &[(format!("GET {}/echo", server.origin()), "")]) + &fleet.log("a");

        let named = format!("the proxy http://127.0.0.1:{}: it refused a tunnel with 407", proxy.port);
        assert!(log.contains(&named) && !log.contains("swordfish"), "{log}");
        assert_eq!(server.count("connected"), 0);
    });
}

#[test]
fn a_proxy_never_sees_a_secret_header() {
    case(|fleet| {
        let (certificates, proxy) = (Certificates::make(), Proxy::start());
        let (secure, plain) = (Server::start_tls(&certificates), Server::start());
        let origins = [secure.origin(), plain.origin()];
        let bound = origins.each_ref().map(|origin| format!("secret_headers.'{origin}'.x-key = 'secret:key'\n"));
        put_job(fleet, &[&origins[0], &origins[1]], &bound.concat());
        proxy.use_in(fleet, "hunter2");
        fleet.set_env("WASMCRON_SECRET_KEY", "correct-horse");
        fleet.start_host(Host { flags: &["--ca-file", &certificates.file("ca.pem")], ..Host::named("a") });

        let [tunnelled, readable] = origins.map(|origin| format!("GET {origin}/header/x-key"));
        check(fleet, &[(tunnelled, "200 ***"), (readable, "use https, or add the server to NO_PROXY")]);

        let seen = proxy.heads.lock().unwrap().concat().concat();
        assert!(seen.contains("CONNECT") && !seen.contains("correct-horse"), "{seen}");
    });
}
