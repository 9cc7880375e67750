//! Makes up calls from the commands' declared syntax: mostly well formed, with values at the edges.

use std::sync::LazyLock;

use mooli_engine::Group;
use mooli_engine::command::{Argument, Registered, Term};
use mooli_fuzz::Choices;
use mooli_fuzz::engine::{inspect, sealed};
use mooli_transcript::Rig;

pub type Words = Vec<Vec<u8>>;

/// Each of these has a twin with a `2` after its name.
pub const KEYS: [&str; 11] = [
    "string", "hash", "list", "set", "zset", "stream", "geo", "sketch", "number", "numbers", "none",
];

const SMALL: &str = "1 2 0 3 -1 5 -2 10 100 7 8 63 64 65 127 128 129 -100 1000 4096 70000";
const INTEGERS: &str = "2147483647 2147483648 -2147483648 4294967295 4294967296 \
    9007199254740991 9007199254740992 9223372036854775 9223372036854776 70368744177663 \
    70368744177664 4611686018427387903 4611686018427387904 -4611686018427387904 \
    9223370336854775 9223370336854775807 9223372036854775806 9223372036854775807 \
    -9223372036854775807 -9223372036854775808 9223372036854775808 18446744073709551615 \
    18446744073709551616 1700000000 1700000001 1700000000000 1700000000050 -0 +1 01 ";
const FLOATS: &str =
    "1 1.5 0 -0.0 0.001 -2.5 inf -inf nan 1e308 -1e308 5e-324 1e-9 1e19 1e4932 0x1p3";
const BOUNDS: &str = "-inf +inf 0 -1 - + 1 5 (1 (5 [m1 (m1 [m5 [ ( (inf 200";
const IDS: &str = "1-1 2-1 > 0 * $ - + 3-1 5-1 9-1 120-1 1 0-0 0-1 1-* 500-* (1-1 (0-0 1700000000000-0 \
    1700000000000-* 18446744073709551615 18446744073709551615-* 1-18446744073709551615 \
    9223372036854775808-0 18446744073709551615-18446744073709551615 \
    (18446744073709551615-18446744073709551615";
const MEMBERS: &str = "m1 m2 m3 m5 m9 m100 1 2 3 70000 -9223372036854775808 1.5 x  \r\n \0";
const PATTERNS: &str = "* m* # m? [a-z]* *->m1 number* hash*->m1 nosort *1 \\ [ __key*";
const RULES: &str = "on off nopass +@all allkeys -@write +get -set +client|list -config|set +select|0 \
    ~* ~s* %R~l* %W~h* %RW~z* %~ &* &m* resetchannels resetkeys >m1 <m1 reset resetpass nocommands \
    clearselectors (+get ~hash) () ( ) (~*) sanitize-payload +@ +| #0 \
    #0000000000000000000000000000000000000000000000000000000000000000";
const SETTINGS: &str = "notify-keyspace-events maxmemory-policy maxmemory hash-max-listpack-entries \
    hash-max-listpack-value stream-node-max-entries stream-node-max-bytes slowlog-log-slower-than \
    slowlog-max-len tracking-table-max-keys latency-monitor-threshold lfu-log-factor lfu-decay-time \
    acllog-max-len requirepass lazyfree-lazy-user-del latency-tracking-info-percentiles *";
const NAMES: &str = "get set client|list eval all everything string zset stream read keyspace \
    commandstats command KEA allkeys-lfu allkeys-lru volatile-ttl yes";

/// Runs its arguments as a command.
pub const RELAYS: [&str; 3] = [
    "return redis.call(unpack(ARGV))",
    "return redis.pcall(unpack(ARGV))",
    "redis.setresp(3) return redis.pcall(unpack(ARGV))",
];
const SCRIPTS: [&str; 8] = [
    "return {KEYS, ARGV}",
    "return {ok = ARGV[1]}",
    "return {err = ARGV[1]}",
    "return {{double = tonumber(ARGV[1])}, {big_number = ARGV[1]}, tonumber(ARGV[1])}",
    "return {map = {[ARGV[1]] = {set = {[ARGV[1]] = true}}}}",
    "return {verbatim_string = {format = ARGV[1], string = ARGV[2]}}",
    "error(ARGV[1])",
    "#!lua flags=no-writes\nreturn redis.call('del', KEYS[1])",
];
const LIBRARIES: [&str; 3] = [
    "#!lua name=m1\nredis.register_function('m1', function(keys) return redis.call('incr', keys[1]) end)",
    "#!lua name=m2\nredis.register_function{function_name = 'm2', flags = {'no-writes'}, \
     callback = function(keys, args) return {keys, args} end}",
    "#!lua name=m3\nredis.register_function('m1', function() end)",
];

/// A command, with the arguments that its syntax describes.
pub struct Shape {
    name: String,
    group: Group,
    arguments: Vec<Argument>,
}

impl Shape {
    fn of(command: &Registered) -> Self {
        let arguments = Argument::parse(command.syntax).expect("the syntax is well formed");
        Self { name: command.full_name.clone(), group: command.group, arguments }
    }

    fn usual_key(&self) -> &'static str {
        match self.group {
            Group::Hash => "hash",
            Group::List => "list",
            Group::Set => "set",
            Group::SortedSet => "zset",
            Group::Stream => "stream",
            Group::Geo => "geo",
            Group::HyperLogLog => "sketch",
            Group::Patterns => "none",
            _ if self.name.contains("cr") => "number",
            _ if self.name.starts_with("sort") => "numbers",
            _ => "string",
        }
    }
}

/// Commands on data come up more often than the rest.
static SHAPES: LazyLock<Vec<Shape>> = LazyLock::new(|| {
    let rig = Rig::new(mooli_script::install);
    let all = rig.engine.commands.all();
    all.iter().chain(all.iter().filter(|command| !command.keys.is_empty())).map(Shape::of).collect()
});

pub fn group(choices: &mut Choices) -> Group {
    choices.pick(&SHAPES).group
}

pub struct Speaker<'a, 'i> {
    choices: &'a mut Choices<'i>,
    rig: &'a Rig,
    shape: &'static Shape,
    /// How often the next repeated argument must come, to match a count before it.
    promised: Option<usize>,
    words: Words,
}

impl<'a, 'i> Speaker<'a, 'i> {
    /// Most commands come from the `favourite` group, so that they build on each other.
    pub fn command(choices: &'a mut Choices<'i>, rig: &'a Rig, favourite: Group) -> Words {
        let is_any = choices.one_in(3);
        let shapes = SHAPES.iter().filter(|shape| is_any || shape.group == favourite);
        let shape: &Shape = choices.pick::<&Shape>(&Vec::from_iter(shapes));
        let words = shape.name.split('|').map(Vec::from).collect();
        let mut speaker = Self { choices, rig, shape, promised: None, words };
        speaker.all(&shape.arguments);
        while speaker.choices.one_in(12) {
            speaker.garble();
        }
        speaker.words
    }

    fn all(&mut self, arguments: &[Argument]) {
        for argument in arguments {
            let promised = self.promised.take_if(|_| argument.repeats);
            let times = promised.unwrap_or_else(|| match (argument.optional, argument.repeats) {
                (false, false) => 1,
                (true, false) => self.choices.below(2),
                (false, true) => *self.choices.pick(&[1, 1, 2, 3]),
                (true, true) => self.choices.below(4),
            });
            (0..times).for_each(|_| self.term(&argument.term));
        }
    }

    fn term(&mut self, term: &Term) {
        match term {
            Term::Keyword(word) => self.words.push((*word).into()),
            Term::Sequence(parts) => self.all(parts),
            Term::OneOf(options) => {
                let option = self.choices.pick(options);
                self.all(std::slice::from_ref(option));
            }
            Term::Value(name) => {
                let value = self.value(name);
                self.words.push(value);
            }
        }
    }

    fn garble(&mut self) {
        let [at, other] = [(); 2].map(|()| self.choices.below(self.words.len()));
        match self.choices.below(6) {
            0 => self.words.truncate(at + 1),
            1 if at > 0 => drop(self.words.remove(at)),
            2 => self.words.swap(at, other),
            3 => self.all(&self.shape.arguments[at.min(self.shape.arguments.len())..]),
            4 => self.words[at] = self.choices.bytes().into(),
            _ => {
                let pool = self.choices.pick(&[SMALL, INTEGERS, FLOATS, BOUNDS, IDS, MEMBERS]);
                self.words[at] = self.choices.word(pool).into();
            }
        }
    }

    fn key(&mut self) -> Vec<u8> {
        let choice = self.choices.below(20 * KEYS.len());
        let name = KEYS.get((choice / 2).wrapping_sub(1)).copied();
        [name.unwrap_or(self.shape.usual_key()), ["", "2"][choice % 2]].concat().into()
    }

    /// What a dumping command gives, perhaps with some bytes changed.
    fn payload(&mut self, command: &[&[u8]]) -> Vec<u8> {
        let dumped = inspect(self.rig, 0, command);
        let mut body = dumped.bytes()[..dumped.bytes().len().saturating_sub(10)].to_vec();
        while !body.is_empty() && self.choices.below(2) == 1 {
            let at = self.choices.below(body.len());
            body[at] ^= self.choices.byte();
        }
        sealed(&body, 14)
    }

    fn value(&mut self, name: &str) -> Vec<u8> {
        let (group, command) = (self.shape.group, self.shape.name.as_str());
        let pool = match name {
            _ if Term::names_a_key(name) => return self.key(),
            "numkeys" | "numfields" | "numids" => {
                return self.promised.insert(1 + self.choices.below(3)).to_string().into();
            }
            "serialized-value" => {
                let key = self.choices.pick(&KEYS);
                return self.payload(&[b"DUMP", key.as_bytes()]);
            }
            "payload" => return self.payload(&[b"FUNCTION", b"DUMP"]),
            "script" => return (*self.choices.pick(&SCRIPTS)).into(),
            "code" => return (*self.choices.pick(&LIBRARIES)).into(),
            "id" | "last-id" | "lastid" | "max-deleted-id" => IDS,
            "start" | "end" | "threshold" if group == Group::Stream => {
                self.choices.pick(&["- + 1 2 0 5 100", IDS])
            }
            "min" | "max" | "start" | "stop" if group == Group::SortedSet => {
                self.choices.pick(&[BOUNDS, BOUNDS, BOUNDS, INTEGERS])
            }
            "longitude" => "13.3 13.4 0 180 -180 179.9999 181 nan",
            "latitude" => "38.1 38.2 0 85.05112878 -85.05112878 86 nan",
            "score" | "weight" | "float" | "radius" | "width" | "height" | "refill-per-second"
            | "number" | "lower" | "upper" | "increment" | "timeout" => {
                self.choices.pick(&[SMALL, FLOATS, INTEGERS])
            }
            "encoding" => "u8 i8 i64 u63 u1 i1 i33 u64 i0",
            "offset" if command.starts_with("bitfield") => {
                self.choices.pick(&[SMALL, "#0 #1 #-1 #9223372036854775807", INTEGERS])
            }
            "value" if group == Group::Bitmap => self.choices.pick(&[SMALL, INTEGERS]),
            "value" if command == "config|set" => self.choices.pick(&[NAMES, SMALL, INTEGERS]),
            "value" | "element" | "message" | "member" | "field" if self.choices.one_in(8) => {
                let times = self.choices.pick(&[1, 1, 9, 40, 400]);
                return self.choices.bytes().repeat(*times);
            }
            "value" | "element" | "message" | "member" | "member1" | "member2" | "field"
            | "arg" | "pivot" | "channel" | "owner" | "name" | "clientname" | "password"
            | "prefix" | "function" | "library" | "version" | "digest" | "sha1" => MEMBERS,
            "group" => "g g g2",
            "consumer" => "c c2 ",
            "username" => "u default u2",
            "pattern" => PATTERNS,
            "rule" => RULES,
            "parameter" => SETTINGS,
            "command" | "command-name" | "category" | "section" | "type" | "event" => NAMES,
            "protover" => "3 2 4",
            "db" | "destination-db" | "index1" | "index2" | "cursor" => {
                "0 1 0 1 2 -1 18446744073709551615"
            }
            _ => self.choices.pick(&[SMALL, SMALL, INTEGERS]),
        };
        self.choices.word(pool).into()
    }
}
