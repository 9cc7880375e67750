//! An actor's connection, on which any error reply is a failure.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use mooli_testkit::{Client, Server, Value, encode};

pub struct Link<'a> {
    client: Client,
    latencies: Option<&'a Mutex<Vec<Duration>>>,
    /// RESP3 pushes that arrived ahead of a reply.
    pub pushes: Vec<Value>,
}

impl<'a> Link<'a> {
    pub fn new(server: &Server, latencies: Option<&'a Mutex<Vec<Duration>>>) -> Self {
        Self { client: server.client(), latencies, pushes: Vec::new() }
    }

    pub fn resp3(mut self) -> Self {
        self.call("HELLO 3");
        self
    }

    /// Loads a script, and returns its hash.
    pub fn load(&mut self, script: &str) -> String {
        self.client.call(&["SCRIPT", "LOAD", script]).text().to_owned()
    }

    #[track_caller]
    pub fn call(&mut self, line: &str) -> Value {
        self.pipeline(&[line]).remove(0)
    }

    /// Runs the commands inside MULTI and EXEC.
    #[track_caller]
    pub fn transaction<const N: usize>(&mut self, lines: [&str; N]) -> [Value; N] {
        let replies = self.pipeline(&[&["MULTI"][..], &lines, &["EXEC"]].concat());
        let results = replies[N + 1].items().to_vec();
        assert!(!results.iter().any(Value::is_error), "{lines:?} gave {results:?}");
        results.try_into().expect("each command has a result")
    }

    #[track_caller]
    pub fn pipeline(&mut self, lines: &[impl AsRef<str>]) -> Vec<Value> {
        let (request, mut replies) = (request(lines), Vec::with_capacity(lines.len()));
        let sent = Instant::now();
        self.client.try_send_raw(&request).expect("the server takes the commands");
        while let Some(line) = lines.get(replies.len()) {
            match self.client.read() {
                push @ Value::Push(_) => self.pushes.push(push),
                Value::Error(error) => panic!("{:.200} gave {error}", line.as_ref()),
                reply => replies.push(reply),
            }
        }
        if let Some(latencies) = self.latencies {
            let latency = sent.elapsed();
            latencies.lock().unwrap().push(latency);
        }
        replies
    }
}

/// Encodes commands whose words are separated by single spaces.
pub fn request(lines: &[impl AsRef<str>]) -> Vec<u8> {
    let mut request = Vec::new();
    for line in lines {
        encode(&mut request, &line.as_ref().split(' ').collect::<Vec<_>>());
    }
    request
}

/// The number in a key that reads as zero until it is set.
#[track_caller]
pub fn count(reply: &Value) -> i64 {
    if reply.is_null() { 0 } else { reply.integer() }
}
