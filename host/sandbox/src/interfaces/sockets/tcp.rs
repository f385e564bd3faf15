//! A TCP socket, which can only connect. It takes a descriptor of the host once it does.

use std::io::ErrorKind;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::time::timeout;
use wasmcron_attempt::Level;
use wasmcron_net::{CONNECT_TIMEOUT, Connection, Gate, SocketOptions, dial};
use wasmtime::component::Resource;
use wasmtime_wasi::p2::bindings::sockets::network::{ErrorCode, IpAddressFamily, IpSocketAddress, Network};
use wasmtime_wasi::p2::bindings::sockets::tcp::{self, ShutdownType, TcpSocket};
use wasmtime_wasi::p2::bindings::sockets::tcp_create_socket;
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, DynPollable, Pollable, SocketResult, subscribe};

use super::Pending;
use super::streams::streams;
use crate::bounds::{OPEN_SOCKETS, SOCKET_WRITE_BYTES};
use crate::interfaces::{Guest, retyped};

type Handle = Resource<TcpSocket>;
type Streams = (Resource<DynInputStream>, Resource<DynOutputStream>);

struct Socket {
    family: IpAddressFamily,
    options: SocketOptions,
    /// The gate also holds the socket's permit among the attempt's, for as long as the connection lasts.
    gate: Gate,
    stage: Stage,
}

enum Stage {
    New,
    Connecting { pending: Pending<Arc<Connection>>, remote: SocketAddr },
    Connected { connection: Arc<Connection>, local: SocketAddr, remote: SocketAddr },
    Failed,
}

#[async_trait]
impl Pollable for Socket {
    async fn ready(&mut self) {
        if let Stage::Connecting { pending, .. } = &mut self.stage {
            pending.ready().await;
        }
    }
}

impl Guest {
    fn socket(&mut self, handle: &Handle) -> SocketResult<&mut Socket> {
        Ok(self.resources.get_mut(&retyped(handle))?)
    }

    /// The connection, and its local and remote addresses.
    fn connected(&mut self, handle: &Handle) -> SocketResult<(&Arc<Connection>, SocketAddr, SocketAddr)> {
        match &self.socket(handle)?.stage {
            Stage::Connected { connection, local, remote } => Ok((connection, *local, *remote)),
            _ => Err(ErrorCode::InvalidState.into()),
        }
    }

    fn set_option(&mut self, handle: &Handle, set: impl FnOnce(&mut SocketOptions)) -> SocketResult<()> {
        let Socket { options, stage, .. } = self.socket(handle)?;
        set(options);
        let Stage::Connected { connection, .. } = stage else { return Ok(()) };
        Ok(connection.configure(*options)?)
    }

    fn refuse_to_listen(&self) -> SocketResult<()> {
        self.log.message(Level::Warn, "a handler cannot bind a socket or listen; it can only connect");
        Err(ErrorCode::AccessDenied.into())
    }
}

/// WASI refuses zero for every option.
fn positive<T: Default + PartialEq>(value: T) -> Result<T, ErrorCode> {
    if value == T::default() { Err(ErrorCode::InvalidArgument) } else { Ok(value) }
}

impl tcp_create_socket::Host for Guest {
    fn create_tcp_socket(&mut self, family: IpAddressFamily) -> SocketResult<Handle> {
        let Ok(permit) = self.sockets.permits.clone().try_acquire_owned() else {
            self.log.message(Level::Warn, &format!("{OPEN_SOCKETS} sockets are open; close some first"));
            return Err(ErrorCode::NewSocketLimit.into());
        };
        let deadlines = self.sockets.deadlines.clone();
        let gate = Arc::new(move || {
            let _until_the_connection_ends = &permit;
            deadlines.hold()
        });
        let socket = Socket { family, options: SocketOptions::default(), gate, stage: Stage::New };
        Ok(retyped(&self.resources.push(socket)?))
    }
}

impl tcp::Host for Guest {}

impl tcp::HostTcpSocket for Guest {
    fn start_connect(&mut self, handle: Handle, _: Resource<Network>, remote: IpSocketAddress) -> SocketResult<()> {
        let socket: &mut Socket = self.resources.get_mut(&retyped(&handle))?;
        let remote = SocketAddr::from(remote);
        if !matches!(socket.stage, Stage::New) {
            return Err(ErrorCode::InvalidState.into());
        }
        if remote.port() == 0 || remote.is_ipv4() != (socket.family == IpAddressFamily::Ipv4) {
            return Err(ErrorCode::InvalidArgument.into());
        }
        self.sockets.check(remote)?;
        let (gate, quota) = (socket.gate.clone(), self.sockets.quota.clone());
        let pending = Pending::start(move || {
            let (gate, quota) = (gate.clone(), quota.clone());
            async move {
                let descriptor = quota.descriptor().await;
                let gate: Gate = Arc::new(move || {
                    let _until_the_connection_ends = &descriptor;
                    gate()
                });
                let dialled = timeout(CONNECT_TIMEOUT, dial(vec![remote.ip().to_canonical()], remote.port(), &gate));
                let stream = dialled.await.unwrap_or(Err(ErrorKind::TimedOut.into()))?;
                Ok(Connection::new(stream, gate))
            }
        });
        socket.stage = Stage::Connecting { pending, remote };
        Ok(())
    }

    fn finish_connect(&mut self, handle: Handle) -> SocketResult<Streams> {
        let socket: &mut Socket = self.resources.get_mut(&retyped(&handle))?;
        let Stage::Connecting { ref mut pending, remote } = socket.stage else {
            return Err(ErrorCode::NotInProgress.into());
        };
        let dialled = pending.take().ok_or(ErrorCode::WouldBlock)?;
        socket.stage = Stage::Failed;
        let connection = dialled?;
        if socket.options != SocketOptions::default() {
            connection.configure(socket.options)?;
        }
        let mut local = connection.local_address()?;
        local.set_port(self.sockets.register(&connection, local.port()));
        socket.stage = Stage::Connected { connection: connection.clone(), local, remote };

        let (input, output) = streams(connection, remote, &self.log);
        Ok((self.resources.push(input)?, self.resources.push(output)?))
    }

    fn subscribe(&mut self, handle: Handle) -> wasmtime::Result<Resource<DynPollable>> {
        subscribe::<Socket>(&mut self.resources, retyped(&handle))
    }

    fn shutdown(&mut self, handle: Handle, what: ShutdownType) -> SocketResult<()> {
        let (connection, ..) = self.connected(&handle)?;
        if what != ShutdownType::Receive {
            connection.end_output();
        }
        if what != ShutdownType::Send {
            connection.end_input();
        }
        Ok(())
    }

    fn drop(&mut self, handle: Handle) -> wasmtime::Result<()> {
        if let Stage::Connected { connection, .. } = self.resources.delete::<Socket>(retyped(&handle))?.stage {
            connection.close();
        }
        Ok(())
    }

    fn local_address(&mut self, handle: Handle) -> SocketResult<IpSocketAddress> {
        self.connected(&handle).map(|(_, local, _)| local.into())
    }

    fn remote_address(&mut self, handle: Handle) -> SocketResult<IpSocketAddress> {
        self.connected(&handle).map(|(_, _, remote)| remote.into())
    }

    fn address_family(&mut self, handle: Handle) -> wasmtime::Result<IpAddressFamily> {
        Ok(self.resources.get::<Socket>(&retyped(&handle))?.family)
    }

    async fn start_bind(&mut self, _: Handle, _: Resource<Network>, _: IpSocketAddress) -> SocketResult<()> {
        self.refuse_to_listen()
    }

    fn finish_bind(&mut self, _: Handle) -> SocketResult<()> {
        Err(ErrorCode::NotInProgress.into())
    }

    async fn start_listen(&mut self, _: Handle) -> SocketResult<()> {
        self.refuse_to_listen()
    }

    fn finish_listen(&mut self, _: Handle) -> SocketResult<()> {
        Err(ErrorCode::NotInProgress.into())
    }

    fn accept(&mut self, _: Handle) -> SocketResult<(Handle, Resource<DynInputStream>, Resource<DynOutputStream>)> {
        Err(ErrorCode::InvalidState.into())
    }

    fn is_listening(&mut self, _: Handle) -> wasmtime::Result<bool> {
        Ok(false)
    }

    fn set_listen_backlog_size(&mut self, _: Handle, _: u64) -> SocketResult<()> {
        self.refuse_to_listen()
    }

    fn keep_alive_enabled(&mut self, handle: Handle) -> SocketResult<bool> {
        Ok(self.socket(&handle)?.options.keep_alive)
    }

    fn set_keep_alive_enabled(&mut self, handle: Handle, is_on: bool) -> SocketResult<()> {
        self.set_option(&handle, |options| options.keep_alive = is_on)
    }

    fn keep_alive_idle_time(&mut self, handle: Handle) -> SocketResult<u64> {
        Ok(self.socket(&handle)?.options.keep_alive_idle.as_nanos() as u64)
    }

    fn set_keep_alive_idle_time(&mut self, handle: Handle, nanos: u64) -> SocketResult<()> {
        let time = Duration::from_nanos(positive(nanos)?);
        self.set_option(&handle, |options| options.keep_alive_idle = time)
    }

    fn keep_alive_interval(&mut self, handle: Handle) -> SocketResult<u64> {
        Ok(self.socket(&handle)?.options.keep_alive_interval.as_nanos() as u64)
    }

    fn set_keep_alive_interval(&mut self, handle: Handle, nanos: u64) -> SocketResult<()> {
        let time = Duration::from_nanos(positive(nanos)?);
        self.set_option(&handle, |options| options.keep_alive_interval = time)
    }

    fn keep_alive_count(&mut self, handle: Handle) -> SocketResult<u32> {
        Ok(self.socket(&handle)?.options.keep_alive_count)
    }

    fn set_keep_alive_count(&mut self, handle: Handle, count: u32) -> SocketResult<()> {
        positive(count)?;
        self.set_option(&handle, |options| options.keep_alive_count = count)
    }

    fn hop_limit(&mut self, handle: Handle) -> SocketResult<u8> {
        Ok(self.socket(&handle)?.options.hop_limit)
    }

    fn set_hop_limit(&mut self, handle: Handle, hops: u8) -> SocketResult<()> {
        positive(hops)?;
        self.set_option(&handle, |options| options.hop_limit = hops)
    }

    // WASI lets a host round the sizes of buffers as it likes. The kernel's are left to tune themselves.

    fn receive_buffer_size(&mut self, _: Handle) -> SocketResult<u64> {
        Ok(SOCKET_WRITE_BYTES as u64)
    }

    fn set_receive_buffer_size(&mut self, _: Handle, bytes: u64) -> SocketResult<()> {
        Ok(positive(bytes).map(drop)?)
    }

    fn send_buffer_size(&mut self, _: Handle) -> SocketResult<u64> {
        Ok(SOCKET_WRITE_BYTES as u64)
    }

    fn set_send_buffer_size(&mut self, _: Handle, bytes: u64) -> SocketResult<()> {
        Ok(positive(bytes).map(drop)?)
    }
}
