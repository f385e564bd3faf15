//! A process that has run out of file descriptors. The limit is the whole process's, so this test has its own.

use std::sync::Arc;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use wasmcron_http::{AllowList, Client, Method, Request, Session, Terms, Timeouts, WebhookRequest};

async fn serve(listener: &TcpListener) -> TcpStream {
    let mut lines = BufReader::new(listener.accept().await.unwrap().0).lines();
    while lines.next_line().await.unwrap().is_some_and(|line| !line.is_empty()) {}
    lines.get_mut().write_all(b"HTTP/1.1 204 No Content\r\n\r\n").await.unwrap();
    lines.into_inner().into_inner()
}

async fn without_descriptors<T>(work: impl Future<Output = T>) -> T {
    let usual = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: Some(0), ..usual }).unwrap();
    let output = work.await;
    setrlimit(Resource::Nofile, usual).unwrap();
    output
}

#[tokio::test]
async fn a_call_waits_for_a_descriptor() {
    let (listener, client) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Client::default());
    // With a name, it is the lookup that finds none.
    for host in ["127.0.0.1", "localhost"] {
        let url = format!("http://{host}:{}", listener.local_addr().unwrap().port()).parse().unwrap();
        let call = WebhookRequest { method: Method::GET, url, headers: Default::default(), body: Default::default() };
        let mut call = Box::pin(client.call(call, Timeouts::default(), None));

        let early = without_descriptors(timeout(Duration::from_millis(300), &mut call)).await;
        assert!(early.is_err(), "{host}: {:?}", early.unwrap().err());
        assert_eq!(tokio::join!(call, serve(&listener)).0.unwrap().status, 204);
    }

    // A session gives up its idle connections while it waits.
    let urls =
        ["127.0.0.1", "a.localhost"].map(|host| format!("http://{host}:{}", listener.local_addr().unwrap().port()));
    let (allow, session) = (AllowList::from_iter(urls.iter().map(|url| url.parse().unwrap())), Session::default());
    let [first, second] = urls.map(|url| {
        let (timeouts, gate, session) = (Timeouts::default(), Arc::new(|| true), Some(&session));
        let terms = Terms { allow: &allow, timeouts, gate, session, secret_headers: &[] };
        client.send(Request::get(url).body(String::new()).unwrap(), terms)
    });
    let (_, mut idle) = tokio::join!(first, serve(&listener));
    let closed = async {
        tokio::select! {
            sent = second => panic!("it did not wait: {:?}", sent.err()),
            read = timeout(Duration::from_secs(30), idle.read_u8()) => read.expect("the idle connection is closed"),
        }
    };
    assert!(without_descriptors(closed).await.is_err());
}
