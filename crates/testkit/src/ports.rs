//! Loopback ports that stay free until a server wants them, and while it restarts.
//!
//! Each is held by a socket that is bound with `SO_REUSEADDR` but never listens. Linux then gives
//! the port to nobody who asks for any, yet lets a server that names it listen there. A port that
//! was merely free a moment ago could go to a parallel test.

use std::collections::VecDeque;
use std::io;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::os::fd::OwnedFd;
use std::sync::Mutex;

use rustix::net::{self, AddressFamily, SocketFlags, SocketType};

/// Only the latest ports are held, as each takes a descriptor.
const MAX_HELD: usize = 256;

/// Holds `port`, or any for 0, and returns it.
pub fn reserve_port(port: u16) -> io::Result<u16> {
    static HELD: Mutex<VecDeque<OwnedFd>> = Mutex::new(VecDeque::new());
    let socket =
        net::socket_with(AddressFamily::INET, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
    net::sockopt::set_socket_reuseaddr(&socket, true)?;
    net::bind(&socket, &SocketAddrV4::new(Ipv4Addr::LOCALHOST, port))?;
    let bound = SocketAddrV4::try_from(net::getsockname(&socket)?)?;
    let mut held = HELD.lock().expect("nothing panics under this lock");
    held.push_front(socket);
    held.truncate(MAX_HELD);
    Ok(bound.port())
}

pub fn free_port() -> u16 {
    reserve_port(0).expect("loopback has a free port")
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn a_held_port_goes_only_to_a_server_that_names_it() {
        let ports = [(); 100].map(|()| free_port());
        let listen = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).unwrap();
        assert!((0..2000).all(|_| !ports.contains(&listen(0).local_addr().unwrap().port())));
        let _server = listen(ports[0]);
        assert!(reserve_port(ports[0]).is_err());
    }
}
