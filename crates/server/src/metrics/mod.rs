//! The Prometheus endpoint: `GET /metrics` on `metrics-port`.
//!
//! One thread answers one request at a time, so scraping never occupies a worker. It gives each
//! request a fixed time and size, which is all the HTTP that a scraper needs.

mod exposition;

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use mio::{Events, Poll};
use mooli_engine::{Engine, Executor, Origin, Session};
use mooli_resp::Reply;

use crate::Shared;

const MAX_REQUEST_BYTES: usize = 8 << 10;
/// How long a scraper has to send its request, and then to take the answer.
const PATIENCE: Duration = Duration::from_secs(1);

/// Serves until the server stops. `poll` has the endpoint's listeners.
pub fn serve(engine: &Engine, mut poll: Poll) {
    let (shared, mut events) = (Shared::of(engine), Events::with_capacity(8));
    while !shared.stopped.load(Ordering::Acquire) {
        let timeout = match shared.listeners.accept_scraper() {
            Ok(Some(stream)) => {
                if let Err(error) = answer(engine, stream.into()) {
                    tracing::debug!("Dropping a request for metrics: {error}");
                }
                continue;
            }
            Ok(None) => None,
            Err(_) => Some(PATIENCE),
        };
        let _ = poll.poll(&mut events, timeout);
    }
}

fn answer(engine: &Engine, mut stream: TcpStream) -> io::Result<()> {
    stream.set_nonblocking(false)?;
    let request = read_request(&mut stream)?;
    let mut words = request.split(|byte| b" ?".contains(byte));
    let is_stranger = !stream.peer_addr()?.ip().to_canonical().is_loopback()
        && engine.settings.get().protected_mode
        && engine.acl.default_has_no_password();
    let (status, body) = match (words.next(), words.next()) {
        _ if is_stranger => ("403 Forbidden", "The server is in protected mode.\n".into()),
        (Some(b"GET"), Some(b"/metrics")) => ("200 OK", exposition::of(&info(engine))),
        _ => ("404 Not Found", "Try GET /metrics.\n".into()),
    };
    let response = format!(
        "HTTP/1.1 {status}\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n\
         Content-Length: {}\r\nConnection: close\r\n\r\n{body}",
        body.len()
    );
    let (mut unsent, started) = (response.as_bytes(), Instant::now());
    while !unsent.is_empty() {
        stream.set_write_timeout(Some(time_left(started)?))?;
        unsent = &unsent[stream.write(unsent)?..];
    }
    Ok(())
}

fn time_left(started: Instant) -> io::Result<Duration> {
    PATIENCE.checked_sub(started.elapsed()).ok_or_else(|| ErrorKind::TimedOut.into())
}

/// Reads up to the blank line that ends the headers.
fn read_request(stream: &mut TcpStream) -> io::Result<Vec<u8>> {
    let (mut request, mut len, started) = (vec![0; MAX_REQUEST_BYTES], 0, Instant::now());
    while !request[..len].windows(4).any(|bytes| bytes == b"\r\n\r\n") {
        stream.set_read_timeout(Some(time_left(started)?))?;
        match stream.read(&mut request[len..])? {
            0 => return Err(ErrorKind::UnexpectedEof.into()),
            count => len += count,
        }
    }
    Ok(request)
}

/// The reply to INFO ALL. As a replayed stream's, it is given even while a script is busy, and
/// whatever `rename-command` has done.
fn info(engine: &Engine) -> String {
    let (mut session, mut reply) = (Session::internal(engine, Origin::Replay), Reply::default());
    Executor::new(engine).run(&mut session, b"INFO all\r\n", &mut reply, &mut ());
    String::from_utf8_lossy(&reply.bytes).into_owned()
}
