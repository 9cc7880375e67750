//! One connection of the bus, and how its two ends come to trust each other.
//!
//! Each end sends a random challenge and answers both with an HMAC under the shared secret, which
//! so never travels. The caller answers first, and a stranger who connects learns nothing.

use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use ring::hmac;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};

use super::Traffic;
use super::message::{JSON, PUBLICATION, SHIPMENT, malformed, take_frame};
use crate::topology::random_bytes;

/// The protocol and its version.
const GREETING: &[u8; 12] = b"mooli bus 1\n";
const MAX_JSON_BYTES: u32 = 32 << 20;
const BUFFER_BYTES: usize = 32 << 10;
pub const MAX_PUBLICATION_BYTES: u32 = 1 << 30;
/// The called end closes a link that has been silent this long. Callers give it up well before.
pub const MAX_SILENCE: Duration = Duration::from_secs(60);

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
    Caller,
    Called,
}

pub struct Link {
    stream: BufReader<Box<dyn Stream>>,
    pub local_ip: IpAddr,
    traffic: Arc<Traffic>,
    used_at: Instant,
}

impl Link {
    pub fn new(stream: Box<dyn Stream>, local_ip: IpAddr, traffic: Arc<Traffic>) -> Self {
        let stream = BufReader::with_capacity(BUFFER_BYTES, stream);
        Self { stream, local_ip, traffic, used_at: Instant::now() }
    }

    pub async fn authenticate(&mut self, end: End, secret: &[u8]) -> io::Result<()> {
        let (own, mut greeting, mut other) = (random_bytes(), [0; GREETING.len()], [0; 32]);
        self.send(&[&GREETING[..], &own].concat()).await?;
        self.stream.read_exact(&mut greeting).await?;
        if greeting != *GREETING {
            return Err(malformed("the peer does not speak this version of mooli's bus"));
        }
        self.stream.read_exact(&mut other).await?;
        let key = hmac::Key::new(hmac::HMAC_SHA256, secret);
        let is_caller = end == End::Caller;
        let proof = hmac::sign(&key, &[&[u8::from(is_caller)][..], &own, &other].concat());
        if is_caller {
            self.send(proof.as_ref()).await?;
        }
        let (mut answer, expected) =
            ([0; 32], [&[u8::from(!is_caller)][..], &other, &own].concat());
        let denied =
            || io::Error::new(io::ErrorKind::PermissionDenied, "the nodes do not share a secret");
        // The called end hangs up on a wrong answer.
        self.stream
            .read_exact(&mut answer)
            .await
            .map_err(|error| if is_caller { denied() } else { error })?;
        hmac::verify(&key, &expected, &answer).map_err(|_| denied())?;
        if is_caller { Ok(()) } else { self.send(proof.as_ref()).await }
    }

    /// A caller's link that has lain idle, if it is still open.
    pub fn if_usable(mut self) -> Option<Self> {
        let is_recent = self.used_at.elapsed() < MAX_SILENCE / 2;
        (is_recent && self.stream.fill_buf().now_or_never().is_none()).then_some(self)
    }

    pub async fn send(&mut self, frames: &[u8]) -> io::Result<()> {
        self.stream.write_all(frames).await?;
        self.traffic.bytes_sent.fetch_add(frames.len() as u64, Relaxed);
        self.used_at = Instant::now();
        self.stream.flush().await
    }

    /// The frames of the published messages that come next and have already been read whole.
    pub fn take_publications(&mut self) -> Vec<u8> {
        let (buffered, mut rest) = (self.stream.buffer(), self.stream.buffer());
        while take_frame(&mut rest, PUBLICATION).is_some() {}
        let frames = buffered[..buffered.len() - rest.len()].to_vec();
        self.stream.consume(frames.len());
        self.traffic.bytes_received.fetch_add(frames.len() as u64, Relaxed);
        frames
    }

    /// The kind and body of the next frame. Memory is taken only as its bytes arrive.
    pub async fn receive(&mut self) -> io::Result<(u8, Vec<u8>)> {
        let (length, kind) = (self.stream.read_u32().await?, self.stream.read_u8().await?);
        if !matches!(
            (kind, length),
            (JSON, ..=MAX_JSON_BYTES) | (PUBLICATION | SHIPMENT, ..=MAX_PUBLICATION_BYTES)
        ) {
            return Err(malformed(format_args!("a frame of kind {kind} and {length} bytes")));
        }
        let mut body = Vec::with_capacity(length.min(1 << 16) as usize);
        if (&mut self.stream).take(length.into()).read_to_end(&mut body).await? < length as usize {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.traffic.bytes_received.fetch_add(u64::from(length) + 5, Relaxed);
        Ok((kind, body))
    }
}
