//! The kinds of socket that a client may be on, behind one non-blocking interface.

use std::ffi::c_int;
use std::io::{self, ErrorKind, IoSlice};
use std::net::Shutdown;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::time::Duration;

use mio::event::Source;
use mio::net::{TcpStream, UnixStream};
use mooli_engine::client::Endpoints;
use rustix::buffer::spare_capacity;
use rustix::io::{Errno, writev};
use rustix::net::{RecvFlags, SendFlags, recv, send};
use socket2::{SockRef, TcpKeepalive};

use super::TlsStream;

pub enum Transport {
    Tcp(TcpStream),
    Tls(Box<TlsStream>),
    Unix(UnixStream),
}

/// How a read went.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Received {
    /// The socket had no more. New bytes will raise a new event.
    All,
    /// The buffer is full, and there may be more.
    Some,
    /// The peer has closed its side.
    End,
}

impl Transport {
    fn socket(&self) -> BorrowedFd<'_> {
        match self {
            Self::Tcp(stream) => stream.as_fd(),
            Self::Tls(tls) => tls.socket.as_fd(),
            Self::Unix(stream) => stream.as_fd(),
        }
    }

    pub fn source(&mut self) -> &mut dyn Source {
        match self {
            Self::Tcp(stream) => stream,
            Self::Tls(tls) => &mut tls.socket,
            Self::Unix(stream) => stream,
        }
    }

    pub fn endpoints(&self) -> io::Result<Endpoints> {
        let of_tcp = |stream: &TcpStream| -> io::Result<_> {
            let (peer, local) = (stream.peer_addr()?, stream.local_addr()?);
            Ok((peer.to_string(), local.to_string(), peer.ip().to_canonical().is_loopback()))
        };
        let (peer, local, is_local) = match self {
            Self::Tcp(stream) => of_tcp(stream)?,
            Self::Tls(tls) => of_tcp(&tls.socket)?,
            Self::Unix(stream) => {
                let name = format!(
                    "{}:0",
                    stream.local_addr()?.as_pathname().unwrap_or("".as_ref()).display()
                );
                (name.clone(), name, true)
            }
        };
        let (descriptor, is_unix) = (self.socket().as_raw_fd(), matches!(self, Self::Unix(_)));
        Ok(Endpoints { peer: peer.into(), local: local.into(), descriptor, is_local, is_unix })
    }

    /// Probes a silent peer after `idle`, and gives up after twice that. Zero turns it off.
    pub fn keep_alive(&self, idle: Duration) -> io::Result<()> {
        /// The longest that Linux accepts.
        const MAX_IDLE: Duration = Duration::from_secs(32_767);
        if idle.is_zero() || matches!(self, Self::Unix(_)) {
            return Ok(());
        }
        let idle = idle.min(MAX_IDLE);
        let probes = TcpKeepalive::new()
            .with_time(idle)
            .with_interval((idle / 3).max(Duration::from_secs(1)));
        SockRef::from(&self.socket()).set_tcp_keepalive(&probes.with_retries(3))
    }

    /// Asks not to be told of input until this much is there, or the peer has closed its side.
    /// Linux tells at once if that much has already come, and sooner if it has no room for more.
    #[allow(unsafe_code)]
    pub fn set_low_water(&self, bytes: c_int) -> io::Result<()> {
        let (socket, len) = (self.socket().as_raw_fd(), size_of_val(&bytes) as libc::socklen_t);
        let value = (&raw const bytes).cast();
        // SAFETY: the socket is open, and the option takes an `int`, which outlives the call.
        match unsafe { libc::setsockopt(socket, libc::SOL_SOCKET, libc::SO_RCVLOWAT, value, len) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// Reads once into the spare capacity of `buffer`, which has some.
    ///
    /// On a stream socket a short read proves that nothing is left (see epoll(7)), which
    /// saves the second call that would only say `WouldBlock`.
    #[inline]
    pub fn receive(&mut self, buffer: &mut Vec<u8>) -> io::Result<Received> {
        if let Self::Tls(tls) = self {
            return tls.receive(buffer);
        }
        match recv(self.socket(), spare_capacity(buffer), RecvFlags::empty()) {
            Ok((0, _)) => Ok(Received::End),
            Ok(_) if buffer.len() == buffer.capacity() => Ok(Received::Some),
            Ok(_) | Err(Errno::AGAIN) => Ok(Received::All),
            Err(Errno::INTR) => Ok(Received::Some),
            Err(errno) => Err(errno.into()),
        }
    }

    /// Writes as much as the socket takes, and returns how much that was.
    pub fn send(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.send_pieces(&mut [IoSlice::new(bytes)])
    }

    /// Like [`send`](Self::send), for bytes that lie in several places.
    #[inline]
    pub fn send_pieces(&mut self, mut pieces: &mut [IoSlice]) -> io::Result<usize> {
        let mut sent = 0;
        IoSlice::advance_slices(&mut pieces, 0);
        while !pieces.is_empty() {
            let outcome = match (&mut *self, &*pieces) {
                (Self::Tls(tls), _) => tls.write(pieces),
                (_, [only]) => send(self.socket(), only, SendFlags::empty()).map_err(Into::into),
                _ => writev(self.socket(), pieces).map_err(Into::into),
            };
            match outcome {
                Ok(count) => {
                    sent += count;
                    IoSlice::advance_slices(&mut pieces, count);
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        if let Self::Tls(tls) = self {
            tls.flush()?;
        }
        Ok(sent)
    }

    /// Whether bytes that [`send`](Self::send) has taken still wait for room in the socket.
    #[inline]
    pub fn has_unsent(&self) -> bool {
        matches!(self, Self::Tls(tls) if tls.has_unsent())
    }

    pub fn is_handshaking(&self) -> bool {
        matches!(self, Self::Tls(tls) if tls.is_handshaking())
    }

    /// Ends the stream cleanly. Closing with input unread would instead reset it, and the
    /// peer could lose the last reply.
    pub fn finish(&mut self) {
        if let Self::Tls(tls) = self {
            tls.finish();
        }
        let _ = SockRef::from(&self.socket()).shutdown(Shutdown::Write);
        let mut unread = Vec::with_capacity(16 << 10);
        for _ in 0..64 {
            unread.clear();
            if !matches!(self.receive(&mut unread), Ok(Received::Some)) {
                break;
            }
        }
    }
}
