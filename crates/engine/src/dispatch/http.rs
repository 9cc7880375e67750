//! A web page can make a browser send a request to a local port, and the lines of its body would
//! run as inline commands. `POST` or a `Host:` header always comes first, and ends the connection.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::{Engine, Session};

const WARNING_INTERVAL_MS: u64 = 60_000;

/// Whether `name`, which is no command, is part of an HTTP request.
#[cold]
pub(super) fn is_spoken(name: &[u8], session: &Session, engine: &Engine) -> bool {
    static QUIET_UNTIL_MS: AtomicU64 = AtomicU64::new(0);
    let is_http = name.eq_ignore_ascii_case(b"post") || name.eq_ignore_ascii_case(b"host:");
    let now_ms = engine.clock.now_ms();
    if is_http && now_ms >= QUIET_UNTIL_MS.load(Ordering::Relaxed) {
        QUIET_UNTIL_MS.store(now_ms + WARNING_INTERVAL_MS, Ordering::Relaxed);
        let peer = &session.client.endpoints.peer;
        tracing::warn!(
            "Closing client {peer}, which sent HTTP: this may be a cross-protocol attack"
        );
    }
    is_http
}
