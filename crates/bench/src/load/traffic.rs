//! Descriptions of what to send. The placeholders are listed in `template`.

use std::fmt;

/// The Unix socket, in the server's directory.
pub const SOCKET: &str = "bench.sock";

/// An operation repeated by many connections.
#[derive(Clone, Copy)]
pub struct Traffic<'a> {
    pub commands: &'a str,
    /// Commands in flight on each connection.
    pub depth: u64,
    pub connections: usize,
    /// Loaded first; `{script}` stands for its digest.
    pub script: Option<&'a str>,
    /// Further connections, which listen on [`Traffic::CHANNEL`].
    pub subscribers: usize,
    pub resp3: bool,
    pub unix_socket: bool,
}

impl<'a> Traffic<'a> {
    pub const CHANNEL: &'static str = "news";

    pub const fn new(commands: &'a str) -> Self {
        Self {
            commands,
            depth: 16,
            connections: 50,
            script: None,
            subscribers: 0,
            resp3: false,
            unix_socket: false,
        }
    }

    pub const fn depth(self, depth: u64) -> Self {
        Self { depth, ..self }
    }

    pub const fn connections(self, connections: usize) -> Self {
        Self { connections, ..self }
    }

    pub const fn script(self, script: &'a str) -> Self {
        Self { script: Some(script), ..self }
    }

    pub const fn subscribers(self, subscribers: usize) -> Self {
        Self { subscribers, ..self }
    }

    pub const fn resp3(self) -> Self {
        Self { resp3: true, ..self }
    }

    pub const fn unix_socket(self) -> Self {
        Self { unix_socket: true, ..self }
    }
}

impl fmt::Display for Traffic<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} connections, depth {}: {}", self.connections, self.depth, self.commands)
    }
}

/// An operation sent once for each of the first `count` keys.
pub struct Fill {
    pub count: u64,
    pub commands: &'static str,
}

impl fmt::Display for Fill {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} times: {}", self.count, self.commands)
    }
}
