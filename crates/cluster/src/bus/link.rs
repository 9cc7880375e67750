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
use super::message::{HEADER_BYTES, PUBLICATION, Run, malformed, parse_header};
use crate::topology::random_bytes;

/// The protocol and its version.
const GREETING: &[u8; 12] = b"mooli bus 1\n";
const BUFFER_BYTES: usize = 32 << 10;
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

    /// The publication just received, and those after it that have already been read whole.
    pub fn finish_run(&mut self, first_body: Vec<u8>) -> io::Result<Run> {
        let (mut run, mut rest) = (Run::starting_with(first_body)?, self.stream.buffer());
        while let Some((header, following)) = rest.split_first_chunk()
            && let (PUBLICATION, length) = parse_header(*header)?
            && let Some((body, following)) = following.split_at_checked(length)
        {
            run.push(body)?;
            rest = following;
        }
        let taken = self.stream.buffer().len() - rest.len();
        self.stream.consume(taken);
        self.traffic.bytes_received.fetch_add(taken as u64, Relaxed);
        Ok(run)
    }

    /// The kind and body of the next frame. Memory is taken only as its bytes arrive.
    pub async fn receive(&mut self) -> io::Result<(u8, Vec<u8>)> {
        let mut header = [0; HEADER_BYTES];
        self.stream.read_exact(&mut header).await?;
        let (kind, length) = parse_header(header)?;
        let mut body = Vec::with_capacity(length.min(1 << 16));
        if (&mut self.stream).take(length as u64).read_to_end(&mut body).await? < length {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.traffic.bytes_received.fetch_add((HEADER_BYTES + length) as u64, Relaxed);
        Ok((kind, body))
    }
}
