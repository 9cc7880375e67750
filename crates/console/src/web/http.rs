//! One HTTP request and its response on a connection, which then closes.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use serde::de::DeserializeOwned;

const MAX_HEAD_BYTES: u64 = 64 << 10;
const MAX_BODY_BYTES: u64 = 32 << 20;
/// For a whole request, so that one sent a byte at a time cannot keep its thread.
pub const BROWSER_PATIENCE: Duration = Duration::from_secs(30);
const DISCARD_PATIENCE: Duration = Duration::from_secs(5);
const POLICY: &str = "default-src 'self'; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'";

/// A failure that is the request's fault.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub status: u16,
    message: String,
}

impl Refusal {
    pub fn new(status: u16, message: impl ToString) -> Self {
        Self { status, message: message.to_string() }
    }
}

/// Input that ends in an error once its time is up.
struct Timed {
    stream: TcpStream,
    deadline: Instant,
}

impl Read for Timed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.deadline.saturating_duration_since(Instant::now());
        if left.is_zero() {
            return Err(ErrorKind::TimedOut.into());
        }
        self.stream.set_read_timeout(Some(left))?;
        self.stream.read(buffer)
    }
}

pub struct Request {
    pub method: String,
    pub path: String,
    headers: HashMap<String, String>,
    body: BufReader<Timed>,
}

impl Request {
    /// Reads the head only, so that a stranger's body is never held in memory.
    pub fn read(stream: TcpStream, patience: Duration) -> Result<Self> {
        stream.set_write_timeout(Some(patience))?;
        stream.set_nodelay(true)?;
        let stream = Timed { stream, deadline: Instant::now() + patience };
        let (mut input, mut head) = (BufReader::new(stream).take(MAX_HEAD_BYTES), Vec::new());
        let unfinished = |_| Refusal::new(408, "The request did not arrive in time.");
        while input.read_until(b'\n', &mut head).map_err(unfinished)? > 2 {}
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut parsed = httparse::Request::new(&mut headers);
        if !parsed.parse(&head).is_ok_and(|status| status.is_complete()) {
            bail!(Refusal::new(400, "The request is malformed or too long."));
        }
        let headers = parsed.headers.iter().map(|header| {
            (header.name.to_ascii_lowercase(), String::from_utf8_lossy(header.value).into())
        });
        Ok(Self {
            method: parsed.method.unwrap_or_default().into(),
            path: parsed.path.and_then(|path| path.split('?').next()).unwrap_or_default().into(),
            headers: headers.collect(),
            body: input.into_inner(),
        })
    }

    pub fn header(&self, lower_case_name: &str) -> Option<&str> {
        self.headers.get(lower_case_name).map(String::as_str)
    }

    pub fn json<T: DeserializeOwned>(self) -> Result<T, Refusal> {
        let length = self.header("content-length").and_then(|text| text.parse().ok()).unwrap_or(0);
        if length > MAX_BODY_BYTES {
            return Err(Refusal::new(413, "The console sends at most 32 MiB at once."));
        }
        serde_json::from_reader(self.body.take(length)).map_err(|error| Refusal::new(400, error))
    }
}

pub fn respond(stream: &mut TcpStream, status: u16, kind: &str, body: &[u8]) -> io::Result<()> {
    let length = format!("Content-Length: {}\r\n\r\n", body.len());
    stream.write_all(&[head(status, kind).as_bytes(), length.as_bytes(), body].concat())
}

/// Answers with an error, and discards the rest of the request. Closing a socket that has unread
/// input would reset the connection, and the page would never see the reason.
pub fn fail(mut stream: TcpStream, status: u16, reason: &str) -> io::Result<()> {
    respond(&mut stream, status, "text/plain", reason.as_bytes())?;
    stream.shutdown(Shutdown::Write)?;
    let mut rest = Timed { stream, deadline: Instant::now() + DISCARD_PATIENCE };
    io::copy(&mut rest, &mut io::sink()).map(drop)
}

/// Begins a response that lasts until the connection closes.
pub fn begin_stream(stream: &mut TcpStream) -> io::Result<()> {
    stream.write_all((head(200, "application/x-ndjson") + "\r\n").as_bytes())
}

fn head(status: u16, kind: &str) -> String {
    format!(
        "HTTP/1.1 {status} \r\nContent-Type: {kind}; charset=utf-8\r\nConnection: close\r\n\
         Cache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\n\
         Content-Security-Policy: {POLICY}\r\n"
    )
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;
    use std::thread;

    use super::*;

    #[test]
    fn a_request_that_trickles_in_runs_out_of_time() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut browser = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        thread::spawn(move || {
            while browser.write_all(b"G").is_ok() {
                thread::sleep(Duration::from_millis(5));
            }
        });
        let outcome = Request::read(listener.accept().unwrap().0, Duration::from_millis(100));
        assert_eq!(outcome.err().unwrap().downcast::<Refusal>().unwrap().status, 408);
    }
}
