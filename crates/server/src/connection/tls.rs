//! TLS over a non-blocking TCP socket, for either end of a connection.
//!
//! The handshake has no state of its own here: it advances inside [`TlsStream::receive`], which
//! yields no bytes until it is over.

use std::io::{self, BufRead, ErrorKind, IoSlice, Write};
use std::mem::MaybeUninit;
use std::sync::Once;

use mio::net::TcpStream;
use rustix::io::Errno;
use rustix::net::{RecvFlags, recv};

use super::Received;
use crate::certificates::{advice, explain};

/// Room for two full records.
const READ_BYTES: usize = 34 << 10;

pub struct TlsStream {
    pub socket: TcpStream,
    session: rustls::Connection,
}

impl TlsStream {
    pub fn new(socket: TcpStream, session: impl Into<rustls::Connection>) -> Self {
        Self { socket, session: session.into() }
    }

    /// Reads the socket once, and appends all that could be decrypted to `buffer`.
    pub fn receive(&mut self, buffer: &mut Vec<u8>) -> io::Result<Received> {
        let mut room = [MaybeUninit::uninit(); READ_BYTES];
        let (mut records, received) = match recv(&self.socket, &mut room, RecvFlags::empty()) {
            Ok((_, 0)) => return Ok(Received::End),
            Ok(((records, []), _)) => (&*records, Received::Some),
            Ok(((records, _), _)) => (&*records, Received::All),
            Err(Errno::AGAIN) => return Ok(Received::All),
            Err(Errno::INTR) => return Ok(Received::Some),
            Err(errno) => return Err(errno.into()),
        };
        while !records.is_empty() {
            self.session.read_tls(&mut records)?;
            let state = self.session.process_new_packets().map_err(|error| self.fail(error))?;
            let mut plaintext = self.session.reader();
            while let Ok(chunk @ [_, ..]) = plaintext.fill_buf() {
                let len = chunk.len();
                buffer.extend_from_slice(chunk);
                plaintext.consume(len);
            }
            if state.peer_has_closed() {
                return Ok(Received::End);
            }
        }
        self.flush()?;
        Ok(received)
    }

    /// Tells the peer why, if its socket has room for that.
    #[cold]
    fn fail(&mut self, error: rustls::Error) -> io::Error {
        // Anyone can fail a handshake, and must not fill the log by that.
        static ADVISED: Once = Once::new();
        if let Some(advice) = advice(&error) {
            ADVISED.call_once(|| tracing::warn!("Refusing a TLS peer: {advice}"));
        }
        tracing::debug!("Closing a TLS connection: {error}");
        let _ = self.flush();
        io::Error::new(ErrorKind::InvalidData, explain(&error))
    }

    /// Encrypts a part of `pieces`, unless earlier records are still waiting for the socket.
    pub fn write(&mut self, pieces: &[IoSlice]) -> io::Result<usize> {
        self.flush()?;
        if self.has_unsent() || self.session.is_handshaking() {
            return Err(ErrorKind::WouldBlock.into());
        }
        match self.session.writer().write_vectored(pieces)? {
            0 => Err(ErrorKind::WriteZero.into()),
            taken => Ok(taken),
        }
    }

    /// Writes as many of the waiting records as the socket takes.
    pub fn flush(&mut self) -> io::Result<()> {
        while self.has_unsent() {
            match self.session.write_tls(&mut self.socket) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    pub fn is_handshaking(&self) -> bool {
        self.session.is_handshaking()
    }

    pub fn has_unsent(&self) -> bool {
        self.session.wants_write()
    }

    /// Tells the peer that the stream was not cut short.
    pub fn finish(&mut self) {
        self.session.send_close_notify();
        let _ = self.flush();
    }
}
