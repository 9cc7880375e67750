//! One HTTP request and its response on a connection, which then closes.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use anyhow::{Result, bail};
use serde::de::DeserializeOwned;

const MAX_HEAD_BYTES: u64 = 64 << 10;
const MAX_BODY_BYTES: u64 = 32 << 20;
const BROWSER_PATIENCE: Duration = Duration::from_secs(30);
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

pub struct Request {
    pub method: String,
    pub path: String,
    headers: HashMap<String, String>,
    body: BufReader<TcpStream>,
}

impl Request {
    /// Reads the head only, so that a stranger's body is never held in memory.
    pub fn read(stream: TcpStream) -> Result<Self> {
        stream.set_read_timeout(Some(BROWSER_PATIENCE))?;
        stream.set_write_timeout(Some(BROWSER_PATIENCE))?;
        stream.set_nodelay(true)?;
        let (mut input, mut head) = (BufReader::new(stream).take(MAX_HEAD_BYTES), Vec::new());
        while input.read_until(b'\n', &mut head)? > 2 {}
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
