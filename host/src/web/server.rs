//! Connections. They have a thread and a way to the store of their own, so that no flood delays a slot.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::ConnectInfo;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tracing::error;

use super::site::{Host, Shared};
use super::{Access, router};
use crate::control::Control;

const MAX_CONNECTIONS: usize = 512;
const MAX_HEAD_BYTES: usize = 32 << 10;
/// It also ends connections that are idle.
const HEAD_WITHIN: Duration = Duration::from_secs(10);

#[cfg(target_os = "linux")]
const TAKE_ANSWER_WITHIN_MILLIS: u32 = 30_000;

pub struct Listener {
    pub socket: std::net::TcpListener,
    pub access: Access,
}

/// Serves until the process ends, at the address that it returns.
pub fn serve(listener: Listener, store: wasmcron_store::Options, host: Host) -> io::Result<SocketAddr> {
    let (address, store) = (listener.socket.local_addr()?, wasmcron_store::Options { create: false, ..store });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    listener.socket.set_nonblocking(true)?;
    std::thread::Builder::new().name("web".to_owned()).spawn(move || {
        // Only Linux has a priority per thread.
        #[cfg(target_os = "linux")]
        let _ = rustix::process::nice(5);
        if let Err(error) = runtime.block_on(accept(listener, store, host)) {
            error!(%error, "the HTTP server has stopped");
        }
    })?;
    Ok(address)
}

async fn accept(Listener { socket, access }: Listener, store: wasmcron_store::Options, host: Host) -> io::Result<()> {
    let socket = TcpListener::from_std(socket)?;
    let control = Control::new(wasmcron_store::open_lazily(store.clone()), store.namespace);
    let (access, permits) = (Arc::new(access), Arc::new(Semaphore::new(MAX_CONNECTIONS)));
    let router = router(Shared::new(control, access.clone(), host), access.clone());
    while let Ok(permit) = permits.clone().acquire_owned().await {
        let Ok((stream, address)) = socket.accept().await else {
            // Out of descriptors, most likely.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        #[cfg(target_os = "linux")]
        let _ = rustix::net::sockopt::set_tcp_user_timeout(&stream, TAKE_ANSWER_WITHIN_MILLIS);
        let service = tower_layer::Layer::layer(&Extension(ConnectInfo(access.peer(&stream, address))), router.clone());
        tokio::spawn(async move {
            let mut http = http1::Builder::new();
            http.timer(TokioTimer::new()).header_read_timeout(HEAD_WITHIN).max_buf_size(MAX_HEAD_BYTES);
            let _ = http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(service)).await;
            drop(permit);
        });
    }
    Ok(())
}
