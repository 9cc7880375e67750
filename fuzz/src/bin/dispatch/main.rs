//! Sequences of commands from two clients, directly, in transactions and through Lua, while time
//! passes. Set `FUZZ_TRACE` to see them.
//!
//! Each command must get one well-formed reply. One that fails or only reads must log nothing but
//! expiries, and replaying the log must give the same data, so it has changed nothing either.

#![no_main]

mod access;
mod data;
mod words;

use std::collections::HashSet;
use std::sync::LazyLock;

use mooli_config::Config;
use mooli_engine::{Engine, Flags, Group, Stop};
use mooli_fuzz::engine::{replies, small_config};
use mooli_fuzz::{Choices, Value, promptly};
use mooli_resp::{encode_command, parse_integer, quote};
use mooli_transcript::Rig;
use words::{RELAYS, Speaker, Words};

const CLIENTS: [&str; 2] = ["a", "b"];
/// Fills keys. It connects first, and so outlives most changes to passwords.
const FILLER: &str = "filler";

static TRACES: LazyLock<bool> = LazyLock::new(|| std::env::var_os("FUZZ_TRACE").is_some());

fn trace(line: impl FnOnce() -> String) {
    if *TRACES {
        eprintln!("{:.600}", line());
    }
}

fn install(engine: &mut Engine) {
    mooli_script::install(engine);
    access::FILE.take();
    engine.set_up_access(access::SERVICES).unwrap();
}

fn config(choices: &mut Choices) -> Config {
    let mut config = small_config();
    config.aclfile = Some("users.acl".into());
    config.hash_max_listpack_entries = *choices.pick(&[512, 2]);
    config.stream_node_max_entries = *choices.pick(&[100, 2]);
    config.hll_sparse_max_bytes = *choices.pick(&[3000, 3000, 3000, 30]);
    config.set("notify-keyspace-events", choices.word(" KEA")).unwrap();
    config.set("maxmemory-policy", choices.word("noeviction allkeys-lfu allkeys-lru")).unwrap();
    config
}

/// Whether a call is right to take much time or memory, or to change how its effects replay.
fn is_unfair(words: &Words) -> bool {
    let has = |part: &str| {
        words
            .iter()
            .any(|word| word.len() < 32 && word.to_ascii_lowercase().ends_with(part.as_bytes()))
    };
    let is_many = |word: &Vec<u8>| matches!(parse_integer(word), Some(-10_000_000..-1000));
    (words.iter().any(is_many) && (has("randmember") || has("randfield")))
        || has("proto-max-bulk-len")
        || has("hll-sparse-max-bytes")
}

/// Only a client is held to `proto-max-bulk-len`.
fn makes_a_long_string(words: &Words) -> bool {
    let is_far = |word: &Vec<u8>| matches!(parse_integer(word), Some(0x10_0000..0x4_0000_0000));
    matches!(&words[0][..], b"setrange" | b"setbit" | b"bitfield") && words.iter().any(is_far)
}

#[derive(Default)]
struct Client {
    unanswered: usize,
    /// It has sent something after which replies and commands need not pair up.
    is_irregular: bool,
}

struct World {
    rig: Rig,
    clients: [Client; 2],
    filled: HashSet<Vec<u8>>,
    favourite: Group,
    /// Commands to run at the end, as if a primary or a log had them.
    replayed: Vec<Words>,
}

impl World {
    fn exchange(&mut self, who: usize, bytes: &[u8]) -> Vec<Value> {
        let (received, stop) = self.rig.exchange(CLIENTS[who], bytes);
        trace(|| format!("{}< {} {stop:?}", CLIENTS[who], received.escape_ascii()));
        let (mut replies, client) = (replies(&received), &mut self.clients[who]);
        replies.retain(|reply| !matches!(reply, Value::Push(_)));
        if matches!(stop, Stop::Close | Stop::Kill) {
            *client = Client::default();
        } else if !client.is_irregular {
            client.unanswered =
                client.unanswered.checked_sub(replies.len()).expect("a reply too many");
            assert!(client.unanswered == 0 || stop != Stop::NeedInput, "a reply is missing");
        }
        replies
    }

    fn send(&mut self, who: usize, words: &[&[u8]]) -> Vec<Value> {
        trace(|| {
            words.iter().fold(format!("{}>", CLIENTS[who]), |line, word| line + " " + &quote(word))
        });
        let name = self.rig.engine.commands.find(words).map_or("", |command| &command.full_name);
        let client = &mut self.clients[who];
        client.is_irregular |=
            name.ends_with("subscribe") || matches!(name, "monitor" | "client|reply");
        client.unanswered += 1;
        let mut request = Vec::new();
        encode_command(&mut request, words);
        self.exchange(who, &request)
    }

    fn fill_new_keys(&mut self, words: &Words, size: usize) {
        for key in words.iter().filter(|word| data::is_known(word)) {
            if self.filled.insert(key.clone()) {
                let key = str::from_utf8(key).unwrap();
                trace(|| format!("@ fill {key} {size}"));
                self.rig.exchange(FILLER, data::filling(key, size).as_bytes());
            }
        }
    }

    /// Runs a command, or else a script with these keys and the command as its arguments.
    fn command(&mut self, who: usize, words: &[&[u8]], script: Option<(&str, &[&[u8]])>) {
        let command = self.rig.engine.commands.find(words);
        let only_reads = command.is_some_and(|it| {
            it.flags.contains(Flags::READONLY) && !it.flags.contains(Flags::MAY_REPLICATE)
        });
        let runs_others = command.is_some_and(|it| it.group == Group::Scripting);
        let is_alone = self.clients[who].unanswered == 0 && !self.clients[who].is_irregular;
        self.rig.effects();
        let replies = match script {
            Some((script, keys)) => {
                let count = keys.len().to_string();
                let start = [b"EVAL", script.as_bytes(), count.as_bytes()];
                self.send(who, &[&start, keys, words].concat())
            }
            None => self.send(who, words),
        };
        let has_failed = matches!(replies[..], [Value::Error(_)]) && !runs_others;
        if is_alone && (has_failed || only_reads) {
            for effect in self.rig.effects() {
                let name = effect.split(' ').next().unwrap().to_ascii_uppercase();
                let is_expiry =
                    ["DEL", "UNLINK", "HDEL", "SELECT", "MULTI", "EXEC"].contains(&&*name);
                assert!(is_expiry, "{replies:?} came with {effect}");
            }
        }
    }

    fn speak(&mut self, who: usize, way: usize, choices: &mut Choices) {
        let size = *choices.pick(&[4, 4, 5, 5, 1, 2, 9, 12, 20, 4, 5, 3, 1, 6, 127, 140]);
        let words = Speaker::command(choices, &self.rig, self.favourite);
        if is_unfair(&words) {
            return;
        }
        self.fill_new_keys(&words, size);
        if way == 5 && !makes_a_long_string(&words) {
            return self.replayed.push(words);
        }
        let words = Vec::from_iter(words.iter().map(Vec::as_slice));
        match way {
            0..3 => {
                let declared = words.get(1..=choices.below(2)).unwrap_or_default();
                self.command(who, &words, Some((RELAYS[way], declared)));
            }
            3 => [&[&b"MULTI"[..]][..], &words, &[b"EXEC"]]
                .iter()
                .for_each(|it| drop(self.send(who, it))),
            4 if words.len() > 3 && words[0] == b"acl" => {
                access::FILE.set([b"user", &words[2..].join(&b' ')[..]].join(&b' '));
                self.send(who, &[b"ACL", b"LOAD"]);
            }
            _ => self.command(who, &words, None),
        }
    }

    fn step(&mut self, mut choices: Choices) {
        let is_first_waiting = self.clients[0].unanswered > 0;
        let (kind, who) = (choices.below(40), usize::from(choices.one_in(5) != is_first_waiting));
        match kind {
            0..32 => self.speak(who, 31 - kind, &mut choices),
            32..35 => {
                let ms = *choices.pick(&[1, 50, 100, 101, 1000, 5000, 100_000, 1 << 36]);
                trace(|| format!("@ advance {ms}ms"));
                self.rig.advance(ms);
            }
            35 => {
                trace(|| "@ sweep".into());
                self.rig.sweep();
            }
            36 | 37 => {
                let line = choices.pick(&[
                    "HELLO 3",
                    "MULTI",
                    "EXEC",
                    "EXEC",
                    "RESET",
                    "CLIENT TRACKING ON",
                ]);
                self.send(who, &Vec::from_iter(line.split(' ').map(str::as_bytes)));
            }
            38 => {
                // An empty key lets a client block.
                let key = choices.pick(&words::KEYS).as_bytes();
                self.filled.insert(key.into());
                self.send(who, &[b"DEL", key]);
            }
            _ => self.close(who),
        }
        for who in 0..CLIENTS.len() {
            match self.clients[who].unanswered {
                0 => {}
                1..4 => drop(self.exchange(who, &[])),
                _ => {
                    self.close(who);
                    self.rig.inspect(0, &[b"CLIENT", b"UNPAUSE"]);
                }
            }
        }
    }

    fn close(&mut self, who: usize) {
        trace(|| format!("@ close {}", CLIENTS[who]));
        if !matches!(self.rig.exchange(CLIENTS[who], &[]).1, Stop::Close | Stop::Kill) {
            self.rig.close(CLIENTS[who]);
        }
        self.clients[who] = Client::default();
    }
}

fn run(input: &[u8]) {
    let Some((start, rest)) = input.split_at_checked(8) else { return };
    let mut first = Choices(start);
    let mut rig = Rig::with_config(config(&mut first), install);
    rig.exchange(FILLER, &[]);
    let (clients, filled, replayed) = Default::default();
    let mut world = World { rig, clients, filled, favourite: words::group(&mut first), replayed };
    Choices::steps(rest).for_each(|choices| world.step(choices));

    let rig = &mut world.rig;
    rig.inspect(0, &[b"CLIENT", b"UNPAUSE"]);
    let copy = rig.check_replay(install);
    data::check_details(rig, &copy);
    access::check_users(rig);
    for words in &world.replayed {
        trace(|| format!("replayed> {}", words.join(&b' ').escape_ascii()));
        replies(&copy.inspect(0, &Vec::from_iter(words.iter().map(Vec::as_slice))));
    }
}

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    mooli_fuzz::mutate_steps(data, size, max_size, seed)
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| promptly(|| run(input)));
