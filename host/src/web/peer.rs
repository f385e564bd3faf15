//! Which user of this machine is at the other end of a TCP connection. Only Linux tells.

use std::net::{IpAddr, SocketAddr};
use std::{fs, io};

use tokio::net::TcpStream;

/// What the kernel shows for a user who has no id in this process's user namespace.
const UNMAPPED: u32 = 65_534;

/// Whether the peer's socket belongs to root or to the host's own user. In doubt it does not.
pub fn is_own_user(stream: &TcpStream) -> bool {
    let (Ok(peer), Ok(own)) = (stream.peer_addr(), stream.local_addr()) else { return false };
    let user = owner(canonical(peer), canonical(own)).filter(|user| *user != UNMAPPED || maps_every_user());
    // Once a connection is reset, another user's socket can take its port. So it must have lasted through the lookup.
    user.is_some_and(|user| user == 0 || user == rustix::process::geteuid().as_raw()) && stream.peer_addr().is_ok()
}

/// The owner of the socket that is bound to `from` and connected to `to`.
fn owner(from: SocketAddr, to: SocketAddr) -> Option<u32> {
    // The table grows with every connection on the machine, so it is only for kernels that cannot look one up.
    let socket = look_up(from, to).ok().or_else(|| search_table(from, to))?;
    // A socket that was closed lingers with no inode, and is then listed as root's.
    (socket.inode != 0).then_some(socket.user)
}

#[derive(Debug, PartialEq)]
struct Socket {
    user: u32,
    inode: u32,
}

/// As sock_diag(7) describes: an `inet_diag_req_v2` is answered with an `inet_diag_msg`.
#[cfg(target_os = "linux")]
fn look_up(from: SocketAddr, to: SocketAddr) -> io::Result<Socket> {
    use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink, recv, send, socket_with};
    const SOCK_DIAG_BY_FAMILY: [u8; 2] = 20u16.to_ne_bytes();
    const NLM_F_REQUEST: [u8; 2] = 1u16.to_ne_bytes();
    const IPPROTO_TCP: u8 = 6;

    let family = if from.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
    let ports = [from.port().to_be_bytes(), to.port().to_be_bytes()].concat();
    let address = |end: SocketAddr| match end.ip() {
        IpAddr::V4(address) => [&address.octets()[..], &[0; 12]].concat(),
        IpAddr::V6(address) => address.octets().to_vec(),
    };
    let (every_state, any_interface, no_cookie) = ([0xff; 4], [0; 4], [0xff; 8]);
    let header = [&72u32.to_ne_bytes()[..], &SOCK_DIAG_BY_FAMILY, &NLM_F_REQUEST, &[0; 8]].concat();
    let id = [&ports[..], &address(from), &address(to), &any_interface, &no_cookie].concat();
    let request = [&header[..], &[family.as_raw() as u8, IPPROTO_TCP, 0, 0], &every_state, &id].concat();

    let kernel =
        socket_with(AddressFamily::NETLINK, SocketType::DGRAM, SocketFlags::CLOEXEC, Some(netlink::SOCK_DIAG))?;
    send(&kernel, &request, SendFlags::empty())?;
    let mut reply = [0; 88];
    recv(&kernel, &mut reply[..], RecvFlags::DONTWAIT)?;
    // If no connection matches, the kernel describes a socket that listens on that port.
    if reply[4..6] != SOCK_DIAG_BY_FAMILY || reply[20..24] != ports[..] {
        return Err(io::ErrorKind::NotFound.into());
    }
    let number = |at: usize| u32::from_ne_bytes(std::array::from_fn(|byte| reply[at + byte]));
    Ok(Socket { user: number(80), inode: number(84) })
}

#[cfg(not(target_os = "linux"))]
fn look_up(_: SocketAddr, _: SocketAddr) -> io::Result<Socket> {
    Err(io::ErrorKind::Unsupported.into())
}

fn search_table(from: SocketAddr, to: SocketAddr) -> Option<Socket> {
    let matching = |row: &str| {
        let cells: Vec<&str> = row.split_whitespace().collect();
        let [_, local, remote, _, _, _, _, user, _, inode, ..] = cells[..] else { return None };
        let socket = Socket { user: user.parse().ok()?, inode: inode.parse().ok()? };
        (parse_end(local)? == from && parse_end(remote)? == to).then_some(socket)
    };
    ["/proc/net/tcp", "/proc/net/tcp6"]
        .iter()
        .find_map(|table| fs::read_to_string(table).ok()?.lines().find_map(matching))
}

/// As in `0100007F:1E56`. An address is printed as 32-bit words in the machine's byte order.
fn parse_end(text: &str) -> Option<SocketAddr> {
    let (address, port) = text.split_once(':')?;
    let word = |at: usize| u32::from_str_radix(address.get(at..at + 8)?, 16).ok().map(u32::to_ne_bytes);
    let address = match address.len() {
        8 => IpAddr::from(word(0)?),
        _ => IpAddr::from(<[u8; 16]>::try_from([word(0)?, word(8)?, word(16)?, word(24)?].as_flattened()).ok()?),
    };
    Some(SocketAddr::new(address.to_canonical(), u16::from_str_radix(port, 16).ok()?))
}

/// Either end may see an IPv4 connection under an IPv6 address.
fn canonical(end: SocketAddr) -> SocketAddr {
    SocketAddr::new(end.ip().to_canonical(), end.port())
}

fn maps_every_user() -> bool {
    fs::read_to_string("/proc/self/uid_map").is_ok_and(|map| map.split_whitespace().eq(["0", "0", "4294967295"]))
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::net::{Shutdown, TcpListener, TcpStream};

    use super::*;

    #[test]
    fn a_socket_has_an_owner_only_while_it_is_open() {
        let own = rustix::process::geteuid().as_raw();
        let mut routes = vec![("127.0.0.1", "127.0.0.1"), ("127.0.0.2", "127.0.0.2")];
        if TcpListener::bind("[::1]:0").is_ok() {
            routes.extend([("::1", "::1"), ("127.0.0.1", "::ffff:127.0.0.1"), ("::ffff:127.0.0.1", "127.0.0.1")]);
        }
        for (bound, dialled) in routes {
            let listener = TcpListener::bind((bound, 0)).unwrap();
            let client = TcpStream::connect((dialled, listener.local_addr().unwrap().port())).unwrap();
            let (server, from) = listener.accept().unwrap();
            let (from, to) = (canonical(from), canonical(server.local_addr().unwrap()));

            let listed = search_table(from, to).unwrap();
            assert_eq!(listed.user, own, "{dialled}");
            assert!(look_up(from, to).ok().is_none_or(|found| found == listed), "{dialled}");
            assert_eq!(owner(to, SocketAddr::new(from.ip(), 1)), None, "a listener passed for a connection");
            client.shutdown(Shutdown::Write).unwrap();
            assert_eq!(owner(from, to), Some(own), "{dialled}");
            drop(client);
            assert_eq!(owner(from, to), None, "{dialled}");
        }
    }
}
