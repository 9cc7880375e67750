//! Descriptions of what to send. The placeholders are listed in `template`.

use std::fmt;

use super::template::Template;

/// The Unix socket, in the server's directory.
pub const SOCKET: &str = "bench.sock";

#[derive(Clone, Copy)]
pub enum Transport {
    Tcp,
    Unix,
    Tls,
}

/// An operation repeated by many connections.
#[derive(Clone, Copy)]
pub struct Traffic<'a> {
    pub commands: &'a str,
    /// Commands in flight on each connection.
    pub depth: u64,
    pub connections: usize,
    /// Loaded first; `{script}` stands for its digest.
    pub script: Option<&'a str>,
    pub audience: Audience<'a>,
    pub resp3: bool,
    pub transport: Transport,
}

impl<'a> Traffic<'a> {
    pub const fn new(commands: &'a str) -> Self {
        Self {
            commands,
            depth: 16,
            connections: 50,
            script: None,
            audience: Audience::new(0, ""),
            resp3: false,
            transport: Transport::Tcp,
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

    pub const fn audience(self, audience: Audience<'a>) -> Self {
        Self { audience, ..self }
    }

    pub const fn resp3(self) -> Self {
        Self { resp3: true, ..self }
    }

    pub const fn unix_socket(self) -> Self {
        Self { transport: Transport::Unix, ..self }
    }

    pub const fn tls(self) -> Self {
        Self { transport: Transport::Tls, ..self }
    }
}

impl fmt::Display for Traffic<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} connections, depth {}: {}", self.connections, self.depth, self.commands)
    }
}

/// Further connections, which listen to traffic that does nothing but publish.
#[derive(Clone, Copy)]
pub struct Audience<'a> {
    pub connections: usize,
    /// Sent for each key, by `copies` of the connections.
    pub subscription: &'a str,
    pub copies: usize,
}

impl<'a> Audience<'a> {
    pub const fn new(connections: usize, subscription: &'a str) -> Self {
        Self { connections, subscription, copies: connections }
    }

    pub const fn copies(self, copies: usize) -> Self {
        Self { copies, ..self }
    }

    /// The bytes it gets for a batch. A message is as long as the command that published it,
    /// but for the pattern that matched and the `p` of `pmessage`.
    pub(super) fn delivery_bytes(&self, batch: &Template) -> usize {
        let pattern = self.subscription.strip_prefix("PSUBSCRIBE ");
        let extra = pattern.map_or(0, |text| format!("p${}\r\n{text}\r\n", text.len()).len());
        self.copies * (batch.batch().len() + batch.commands() as usize * extra)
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
