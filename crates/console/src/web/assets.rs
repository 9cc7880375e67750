//! The files of the page, which are compiled in.

use std::net::TcpStream;

use anyhow::Result;

use super::http::{self, Refusal};

macro_rules! embed {
    ($($path:literal),+) => { &[$(($path, include_str!(concat!("../../page", $path)))),+] };
}

const FILES: &[(&str, &str)] = embed![
    "/index.html",
    "/logo.svg",
    "/main.js",
    "/api.js",
    "/bytes.js",
    "/chart.js",
    "/dialog.js",
    "/dom.js",
    "/format.js",
    "/pulse.js",
    "/styles/base.css",
    "/styles/views.css",
    "/values/collections.js",
    "/values/display.js",
    "/values/key.js",
    "/values/stream.js",
    "/values/string.js",
    "/views/channels.js",
    "/views/commands.js",
    "/views/keys.js",
    "/views/listing.js",
    "/views/metrics.js",
    "/views/slowlog.js",
    "/views/topology.js"
];

pub fn send(stream: &mut TcpStream, path: &str) -> Result<()> {
    let path = if path == "/" { "/index.html" } else { path };
    let found = FILES.iter().find(|(name, _)| *name == path);
    let (_, contents) = found.ok_or_else(|| Refusal::new(404, "There is no such page."))?;
    let kind = match path.rsplit('.').next() {
        Some("html") => "text/html",
        Some("css") => "text/css",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript",
    };
    Ok(http::respond(stream, 200, kind, contents.as_bytes())?)
}
