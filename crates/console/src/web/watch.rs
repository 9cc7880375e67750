//! Relays a subscription to the page, as one line of JSON for each message.

use std::io::Write;
use std::net::TcpStream;

use anyhow::Result;
use serde_json::json;

use super::http;
use super::json::{self, Bytes};
use super::servers::Servers;
use crate::client::{Connection, words};

const MAX_SHOWN_BYTES: usize = 16 << 10;

pub fn relay(servers: &Servers, channel: Bytes, page: &mut TcpStream) -> Result<()> {
    let is_pattern = channel.0.iter().any(|byte| b"*?[".contains(byte));
    let mut connection = Connection::open(&servers.seed)?;
    connection
        .call(words![if is_pattern { "PSUBSCRIBE" } else { "SUBSCRIBE" }, channel.0])?
        .ok()?;
    http::begin_stream(page)?;
    // Whichever side has gone, the end of the response tells the page all that there is to know.
    let _ = forward(&mut connection, page);
    Ok(())
}

fn forward(connection: &mut Connection, page: &mut TcpStream) -> Result<()> {
    loop {
        if !connection.await_news()? {
            // Only a write reveals that the page has been closed.
            page.write_all(b"\n")?;
        } else if let [.., channel, message] = connection.read()?.items() {
            let size = message.bytes().len();
            let shown = json::bytes(&message.bytes()[..size.min(MAX_SHOWN_BYTES)]);
            let line = json!({ "channel": json::reply(channel), "message": shown, "size": size });
            page.write_all(format!("{line}\n").as_bytes())?;
        }
    }
}
