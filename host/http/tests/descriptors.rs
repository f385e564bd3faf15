//! A process that has run out of file descriptors. The limit is the whole process's, so this test has its own.

use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio::time::timeout;
use wasmcron_http::{Call, Client, Method, Timeouts};

#[tokio::test]
async fn a_call_waits_for_a_descriptor() {
    let (listener, client) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Client::default());
    // With a name, it is the lookup that finds none.
    for host in ["127.0.0.1", "localhost"] {
        let url = format!("http://{host}:{}", listener.local_addr().unwrap().port()).parse().unwrap();
        let call = Call { method: Method::GET, url, headers: Default::default(), body: Default::default() };
        let mut call = Box::pin(client.call(call, Timeouts::default(), None));

        let usual = getrlimit(Resource::Nofile);
        setrlimit(Resource::Nofile, Rlimit { current: Some(0), ..usual }).unwrap();
        let early = timeout(Duration::from_millis(300), &mut call).await;
        setrlimit(Resource::Nofile, usual).unwrap();
        assert!(early.is_err(), "{host}: {:?}", early.unwrap().err());

        let serve = async {
            let mut lines = BufReader::new(listener.accept().await.unwrap().0).lines();
            while lines.next_line().await.unwrap().is_some_and(|line| !line.is_empty()) {}
            lines.get_mut().write_all(b"HTTP/1.1 204 No Content\r\n\r\n").await.unwrap();
        };
        assert_eq!(tokio::join!(call, serve).0.unwrap().status, 204);
    }
}
