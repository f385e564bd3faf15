//! Looks up the names that `allow.tcp` has. No other name reaches a name server.

use std::net::IpAddr;
use std::sync::Arc;
use std::vec;

use async_trait::async_trait;
use wasmcron_net::{Gate, Host, look_up};
use wasmtime::component::Resource;
use wasmtime_wasi::p2::bindings::sockets::ip_name_lookup::{self as wasi, ResolveAddressStream};
use wasmtime_wasi::p2::bindings::sockets::network::{ErrorCode, IpAddress, Network};
use wasmtime_wasi::p2::{DynPollable, Pollable, SocketResult, subscribe};

use super::Pending;
use crate::interfaces::{Guest, retyped};

struct Lookup {
    host: Host,
    pending: Pending<Vec<IpAddr>>,
    addresses: Result<vec::IntoIter<IpAddr>, ErrorCode>,
}

#[async_trait]
impl Pollable for Lookup {
    async fn ready(&mut self) {
        self.pending.ready().await;
    }
}

impl wasi::Host for Guest {
    fn resolve_addresses(
        &mut self,
        _: Resource<Network>,
        name: String,
    ) -> SocketResult<Resource<ResolveAddressStream>> {
        let host: Host = name.parse().map_err(|_| ErrorCode::InvalidArgument)?;
        let pending = match &host {
            Host::Address(address) => Pending::Done(Some(Ok(vec![*address]))),
            Host::Name(_) if self.sockets.grants.tcp.at(&host).is_empty() => {
                return Err(self.sockets.deny(&host, "it is not allowed", format_args!("{host}:PORT")).into());
            }
            Host::Name(_) => {
                let (host, deadlines, quota) =
                    (host.clone(), self.sockets.deadlines.clone(), self.sockets.quota.clone());
                let gate: Gate = Arc::new(move || deadlines.hold());
                Pending::start(move || {
                    let (host, gate, quota) = (host.clone(), gate.clone(), quota.clone());
                    async move { look_up(&host, &gate, &quota).await }
                })
            }
        };
        Ok(retyped(&self.resources.push(Lookup { host, pending, addresses: Err(ErrorCode::WouldBlock) })?))
    }
}

impl wasi::HostResolveAddressStream for Guest {
    fn resolve_next_address(&mut self, lookup: Resource<ResolveAddressStream>) -> SocketResult<Option<IpAddress>> {
        let Lookup { host, pending, addresses } = self.resources.get_mut(&retyped(&lookup))?;
        if let Some(found) = pending.take() {
            *addresses = found.map(Vec::into_iter).map_err(|_| ErrorCode::NameUnresolvable);
        }
        let address = addresses.as_mut().map_err(|code| *code)?.next();
        if let (Host::Name(_), Some(address)) = (&*host, address) {
            self.sockets.note(host, address)?;
        }
        Ok(address.map(Into::into))
    }

    fn subscribe(&mut self, lookup: Resource<ResolveAddressStream>) -> wasmtime::Result<Resource<DynPollable>> {
        subscribe::<Lookup>(&mut self.resources, retyped(&lookup))
    }

    fn drop(&mut self, lookup: Resource<ResolveAddressStream>) -> wasmtime::Result<()> {
        Ok(self.resources.delete::<Lookup>(retyped(&lookup)).map(drop)?)
    }
}
