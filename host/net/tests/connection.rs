//! A connection whose server is slow to read, so that a task is left to send the rest.

use std::io::ErrorKind;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use tokio::io::AsyncReadExt;
use tokio::net::{TcpListener, TcpStream};
use wasmcron_net::{Connection, SocketOptions};

/// More than the kernel buffers.
const MUCH: usize = 48 << 20;

async fn backed_up() -> (Arc<Connection>, TcpStream, Arc<AtomicBool>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let stream = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    let is_open = Arc::new(AtomicBool::new(true));
    let gate = is_open.clone();
    let connection = Connection::new(stream, Arc::new(move || gate.load(SeqCst)));
    connection.configure(SocketOptions { keep_alive: true, keep_alive_count: 999, ..Default::default() }).unwrap();
    connection.write(&vec![0; MUCH]);
    assert_eq!(connection.is_flushed().unwrap(), Some(false));
    (connection, listener.accept().await.unwrap().0, is_open)
}

#[tokio::test]
async fn the_rest_is_sent_after_a_close() {
    let (connection, mut server, _) = backed_up().await;
    connection.close();
    drop(connection);
    assert_eq!(server.read_to_end(&mut Vec::new()).await.unwrap(), MUCH);
}

/// This is a host that thaws: the task finds room in the socket before anything has ended the attempt.
#[tokio::test]
async fn the_rest_does_not_pass_a_closed_gate() {
    let (connection, mut server, is_open) = backed_up().await;
    connection.close();
    drop(connection);
    is_open.store(false, SeqCst);

    let mut received = Vec::new();
    assert_eq!(server.read_to_end(&mut received).await.unwrap_err().kind(), ErrorKind::ConnectionReset);
    assert!(received.len() < MUCH);
}

#[tokio::test]
async fn an_abort_resets_the_connection_and_ends_its_task() {
    let (connection, mut server, is_open) = backed_up().await;
    connection.abort();
    drop(connection);

    assert_eq!(server.read_to_end(&mut Vec::new()).await.unwrap_err().kind(), ErrorKind::ConnectionReset);
    assert_eq!(Arc::strong_count(&is_open), 1);
}
