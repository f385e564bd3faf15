//! The client, against a socket that each test scripts.

use std::convert::Infallible;
use std::io::ErrorKind;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http_body_util::{BodyExt, StreamBody};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::task::JoinHandle;
use wasmcron_http::{
    AllowList, Body, Client, Download, Error, Frame, Pattern, Request, Response, Session, SigningKeys, Terms, Timeouts,
    WebhookRequest,
};
use wasmcron_net::{Descriptors, Gate, Quota};
use wasmcron_test_kit::{cap, limit, mangled};

const MOMENT: Duration = Duration::from_millis(100);

struct Server {
    listener: TcpListener,
    url: String,
    timeouts: Timeouts,
    gate: Arc<AtomicBool>,
    session: Session,
}

impl Server {
    async fn new(scheme: &str) -> Server {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("{scheme}://{}", listener.local_addr().unwrap());
        Server {
            listener,
            url,
            timeouts: Timeouts::default(),
            gate: Arc::new(true.into()),
            session: Session::default(),
        }
    }

    fn send<B>(&self, request: Request<B>) -> JoinHandle<Result<Response<Download>, Error>>
    where
        B: Body<Data = Bytes, Error = Infallible> + Send + Unpin + 'static,
    {
        let allow = AllowList::from_iter([self.url.parse().unwrap()]);
        let (timeouts, gate, session) = (self.timeouts, self.gate.clone(), self.session.clone());
        let gate = Arc::new(move || gate.load(SeqCst));
        tokio::spawn(async move {
            Client::default()
                .send(request, Terms { allow: &allow, timeouts, gate, session: Some(&session), secret_headers: &[] })
                .await
        })
    }

    fn get(&self) -> JoinHandle<Result<Response<Download>, Error>> {
        self.send(Request::get(&self.url).body(String::new()).unwrap())
    }

    /// A request whose body is what is sent to the channel.
    fn post(&self) -> (mpsc::Sender<Bytes>, JoinHandle<Result<Response<Download>, Error>>) {
        let (pieces, mut receiver) = mpsc::channel(1);
        let frames = futures_util::stream::poll_fn(move |cx| {
            receiver.poll_recv(cx).map(|piece| piece.map(|piece| Ok(Frame::data(piece))))
        });
        (pieces, self.send(Request::post(&self.url).body(StreamBody::new(frames)).unwrap()))
    }

    async fn accept(&self) -> (TcpStream, String) {
        let mut socket = self.listener.accept().await.unwrap().0;
        let head = read_until(&mut socket, "\r\n\r\n").await;
        (socket, head)
    }
}

async fn read_until(socket: &mut TcpStream, end: &str) -> String {
    let mut text = String::new();
    while !text.ends_with(end) {
        text.push(socket.read_u8().await.unwrap().into());
    }
    text
}

async fn failure(request: JoinHandle<Result<Response<Download>, Error>>) -> String {
    request.await.unwrap().err().expect("the request fails").to_string()
}

#[tokio::test]
async fn a_request_names_only_the_origin_that_was_dialled() {
    let server = Server::new("http").await;
    let request = Request::get(format!("{}?a=b", server.url)).header("host", "other.test");
    let response = server.send(request.body(String::new()).unwrap());
    let (mut socket, head) = server.accept().await;
    let authority = server.listener.local_addr().unwrap();
    assert!(head.starts_with(&format!("GET /?a=b HTTP/1.1\r\nhost: {authority}\r\n")), "{head}");
    assert!(!head.contains("other.test"));
    socket.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").await.unwrap();
    assert_eq!(response.await.unwrap().unwrap().status(), 204);

    let tunnel = Request::connect(&server.url).body(String::new()).unwrap();
    assert_eq!(failure(server.send(tunnel)).await, "the method CONNECT is not supported");
}

#[tokio::test]
async fn a_silent_server_times_out_at_each_stage() {
    let mut server = Server::new("https").await;
    server.timeouts.connect = MOMENT * 5;
    assert_eq!(failure(server.get()).await, "no TLS handshake within 500ms");

    let mut server = Server::new("http").await;
    server.timeouts.between_bytes = MOMENT;
    let response = server.get();
    let (mut socket, _) = server.accept().await;
    socket.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nhalf").await.unwrap();
    let error = response.await.unwrap().unwrap().into_body().collect().await.unwrap_err();
    assert_eq!(error.to_string(), "the response stalled for 100ms");

    let (pieces, response) = server.post();
    while pieces.send(vec![0; 1 << 16].into()).await.is_ok() {}
    assert_eq!(failure(response).await, "the connection broke: the server took nothing for 100ms");

    server.timeouts.first_byte = MOMENT;
    assert_eq!(failure(server.get()).await, "no response within 100ms");
}

#[tokio::test]
async fn time_that_the_sender_takes_is_not_held_against_the_server() {
    let mut server = Server::new("http").await;
    server.timeouts.first_byte = MOMENT;
    let (pieces, response) = server.post();
    let (mut socket, _) = server.accept().await;
    tokio::time::sleep(MOMENT * 3).await;
    pieces.send("late".into()).await.unwrap();
    read_until(&mut socket, "late\r\n").await;
    drop(pieces);
    assert_eq!(failure(response).await, "no response within 100ms");
}

#[tokio::test]
async fn nothing_passes_a_closed_gate_not_even_the_end_of_a_body() {
    let server = Server::new("http").await;
    let (pieces, response) = server.post();
    let (mut socket, _) = server.accept().await;
    pieces.send("first".into()).await.unwrap();
    read_until(&mut socket, "first\r\n").await;

    server.gate.store(false, SeqCst);
    drop(pieces);

    assert_eq!(failure(response).await, "the connection broke: the sender was stopped");
    assert!(socket.read_u8().await.is_err());
    assert_eq!(failure(server.get()).await, "cannot connect: the sender was stopped");
}

#[tokio::test]
async fn dropping_a_request_resets_its_connection() {
    let server = Server::new("http").await;
    let response = server.get();
    let (mut socket, _) = server.accept().await;
    response.abort();
    assert_eq!(socket.read_u8().await.unwrap_err().kind(), ErrorKind::ConnectionReset);
}

#[tokio::test]
async fn a_bad_response_is_an_error() {
    cap!();
    let server = Server::new("http").await;
    let endless_head = format!("HTTP/1.1 200 OK\r\nx: {}", "x".repeat(2 * limit("a response's head")));
    for (answer, cause) in [
        ("220 mail is served here\r\n", "the response is not valid HTTP"),
        (&endless_head, "the response is not valid HTTP: message head is too large"),
        ("HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nhalf", "the connection broke"),
        ("", "the connection broke"),
    ] {
        let response = server.get();
        let _ = server.accept().await.0.write_all(answer.as_bytes()).await;
        let error = async { response.await.unwrap()?.into_body().collect().await }.await.unwrap_err();
        assert!(error.to_string().starts_with(cause), "{error}");
    }
}

#[tokio::test]
async fn a_response_has_only_so_many_headers() {
    cap!();
    let (server, most) = (Server::new("http").await, limit("a response's headers"));
    for count in [most, most + 1] {
        let response = server.get();
        let head = format!("HTTP/1.1 204 No Content\r\n{}\r\n", "x: y\r\n".repeat(count));
        server.accept().await.0.write_all(head.as_bytes()).await.unwrap();
        assert_eq!(response.await.unwrap().is_ok(), count == most);
    }
}

const OK: &[u8] = b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok";

async fn text(request: JoinHandle<Result<Response<Download>, Error>>) -> Bytes {
    request.await.unwrap().unwrap().into_body().collect().await.unwrap().to_bytes()
}

/// A connection that has served one request.
async fn used(server: &Server) -> TcpStream {
    let response = server.get();
    let (mut socket, _) = server.accept().await;
    socket.write_all(OK).await.unwrap();
    assert_eq!(text(response).await, "ok");
    socket
}

#[tokio::test]
async fn a_connection_serves_one_request_after_another_until_the_session_closes() {
    let server = Server::new("http").await;
    let mut socket = used(&server).await;
    let chunked = b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n";
    for (answer, body) in [(&chunked[..], "ok"), (b"HTTP/1.1 204 No Content\r\n\r\n", ""), (OK, "ok")] {
        let response = server.get();
        read_until(&mut socket, "\r\n\r\n").await;
        socket.write_all(answer).await.unwrap();
        assert_eq!(text(response).await, body);
    }
    server.session.close();
    assert_eq!(socket.read(&mut [0]).await.unwrap(), 0);
}

#[tokio::test]
async fn only_a_get_is_repeated_when_the_server_closes_a_used_connection() {
    let server = Server::new("http").await;
    let mut socket = used(&server).await;
    let response = server.get();
    read_until(&mut socket, "\r\n\r\n").await;
    drop(socket);
    let (mut socket, _) = server.accept().await;
    socket.write_all(OK).await.unwrap();
    assert_eq!(text(response).await, "ok");

    let response = server.send(Request::post(&server.url).body("pay".to_owned()).unwrap());
    // On a slow machine the connection is too old for a POST by now.
    tokio::select! {
        Ok(_) = socket.read_u8() => drop(socket),
        _ = server.accept() => {}
    }
    assert!(failure(response).await.starts_with("the connection broke"));
}

#[tokio::test]
async fn a_post_avoids_a_connection_that_its_server_may_be_about_to_close() {
    let server = Server::new("http").await;
    let mut old = used(&server).await;
    tokio::time::sleep(MOMENT * 11).await;
    let _response = server.send(Request::post(&server.url).body("pay".to_owned()).unwrap());
    assert_eq!(old.read(&mut [0]).await.unwrap(), 0);
    assert!(server.accept().await.1.starts_with("POST"));
}

#[tokio::test]
async fn a_request_beyond_the_limit_waits_for_a_response_to_end() {
    let (mut server, most) = (Server::new("http").await, limit("an attempt's open requests"));
    let mut open = Vec::new();
    for _ in 0..most {
        open.push((server.get(), server.accept().await.0));
    }
    let waiting = server.get();
    server.timeouts.first_byte = MOMENT * 2;
    assert!(failure(server.get()).await.starts_with(&format!("{most} requests are open, and none ended within 200ms")));

    // Nobody has read the response that makes room.
    let (first, mut socket) = open.remove(0);
    socket.write_all(OK).await.unwrap();
    read_until(&mut socket, "\r\n\r\n").await;
    socket.write_all(OK).await.unwrap();
    assert_eq!([text(waiting).await, text(first).await], ["ok", "ok"]);
}

#[tokio::test]
async fn a_connection_that_is_made_ahead_carries_the_next_request() {
    let server = Server::new("http").await;
    let (client, allow) = (Client::default(), AllowList::from_iter([server.url.parse().unwrap()]));
    let preconnect = async |allow| {
        let (timeouts, session) = (server.timeouts, Some(&server.session));
        let terms = Terms { allow, timeouts, gate: Arc::new(|| true), session, secret_headers: &[] };
        client.preconnect(&server.url.parse().unwrap(), terms).await
    };
    let nothing = AllowList::default();
    assert!(matches!(preconnect(&nothing).await, Err(Error::Denied(_))));

    preconnect(&allow).await.unwrap();
    let response = server.get();
    let (mut socket, head) = server.accept().await;
    assert!(head.starts_with("GET / "), "{head}");
    socket.write_all(OK).await.unwrap();
    assert_eq!(text(response).await, "ok");
}

#[tokio::test]
async fn only_so_many_connections_lie_idle() {
    let (server, most) = (Server::new("http").await, limit("an attempt's idle connections"));
    let (mut open, mut sockets) = (Vec::new(), Vec::new());
    for _ in 0..=most {
        open.push((server.get(), server.accept().await.0));
    }
    for (response, mut socket) in open {
        socket.write_all(OK).await.unwrap();
        text(response).await;
        sockets.push(socket);
    }
    assert_eq!(sockets[0].read(&mut [0]).await.unwrap(), 0);
    assert!(tokio::time::timeout(MOMENT, sockets[1].read(&mut [0])).await.is_err());
}

#[tokio::test]
async fn a_response_counts_until_it_is_read() {
    let mut server = Server::new("http").await;
    server.session = Session::new(Quota::default(), 25_000);
    let answer = format!("HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: 10000\r\n\r\n{}", "x".repeat(10_000));
    #[expect(clippy::async_yields_async, reason = "the test decides when a response is read")]
    let get = async || {
        let (response, (mut socket, _)) = (server.get(), server.accept().await);
        socket.write_all(answer.as_bytes()).await.unwrap();
        // The client closes the connection once it has taken or refused the whole body.
        let _ = socket.read_u8().await;
        response
    };
    for _ in 0..3 {
        assert_eq!(text(get().await).await.len(), 10_000);
    }
    assert!((10_000..12_000).contains(&server.session.peak_unread()));

    let _unread = [get().await, get().await];
    while server.session.peak_unread() < 20_000 {
        tokio::task::yield_now().await;
    }
    let error = get().await.await.unwrap().unwrap().into_body().collect().await.unwrap_err();
    assert_eq!(error.to_string(), "responses that are not yet read take too much memory");
    assert!(server.session.peak_unread() > 25_000);
}

#[tokio::test]
async fn slow_lookups_of_one_session_leave_turns_for_another() {
    let mut server = Server::new("http").await;
    server.url = server.url.replace("127.0.0.1", "localhost");
    // The gate is asked on the thread of each lookup, so one that blocks stands for a name server that is slow.
    let ((_release, released), (begins, mut begun)) = (std::sync::mpsc::channel::<()>(), mpsc::unbounded_channel());
    let released = std::sync::Mutex::new(released);
    let gate: Gate = Arc::new(move || begins.send(()).is_ok() && released.lock().unwrap().recv().is_ok());
    let slow = Session::default();
    for _ in 0..100 {
        let (url, gate, slow) = (server.url.clone(), gate.clone(), slow.clone());
        tokio::spawn(async move {
            let (allow, timeouts) = (AllowList::from_iter([url.parse().unwrap()]), Timeouts::default());
            let terms = Terms { allow: &allow, timeouts, gate, session: Some(&slow), secret_headers: &[] };
            Client::default().send(Request::get(&url).body(String::new()).unwrap(), terms).await.map(drop)
        });
    }
    for _ in 0..limit("an attempt's lookups at once") {
        begun.recv().await;
    }

    tokio::time::timeout(Duration::from_secs(20), used(&server)).await.expect("the other session gets a turn");

    assert!(begun.try_recv().is_err());
}

struct Counted(Arc<Semaphore>);

impl Descriptors for Counted {
    fn take(&self) -> BoxFuture<'_, OwnedSemaphorePermit> {
        Box::pin(async { self.0.clone().acquire_owned().await.unwrap() })
    }
}

#[tokio::test]
async fn a_connection_holds_a_descriptor_and_an_idle_one_gives_it_up() {
    let (mut first, mut second, free) =
        (Server::new("http").await, Server::new("http").await, Arc::new(Semaphore::new(1)));
    first.session = Session::new(Quota::new(Arc::new(Counted(free.clone()))), usize::MAX);
    second.session = first.session.clone();
    let mut idle = used(&first).await;
    assert_eq!(free.available_permits(), 0);

    used(&second).await;

    assert_eq!(idle.read(&mut [0]).await.unwrap(), 0);
}

#[test]
fn arbitrary_text_is_an_origin_that_survives_its_spelling_or_is_refused() {
    cap!();
    let samples = ["https://*.Example.com.:8443", "http://[::ffff:127.0.0.1]:80/", "http://0x7f.1", "whsec_AAECAwQF"];
    let mut accepted = 0;
    for text in mangled(&samples, 10_000) {
        let _ = (WebhookRequest::parse_url(&text), SigningKeys::parse(&text));
        if let Ok(pattern) = text.parse::<Pattern>() {
            assert_eq!(pattern.to_string().parse::<Pattern>().unwrap().to_string(), pattern.to_string(), "{text:?}");
            accepted += 1;
        }
    }
    assert!(accepted > 50, "{accepted}");
}
