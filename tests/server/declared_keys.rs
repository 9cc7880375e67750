//! For every command: the keys that it touches are the keys that it declares, and ACLs deny them.
//!
//! Calls are generated from each declaration's syntax. Touches are observed without trusting the
//! declaration: a word of the call is made the name of a key whose deadline has passed, and any
//! look at that key expires it.

use std::collections::BTreeSet;

use fastrand::Rng;
use mooli_engine::command::{Access, Argument, Registered, Term};
use mooli_engine::{Args, Command, Context, Engine, Error, Flags, Group, Keys};
use mooli_resp::{quote, split_words};
use mooli_transcript::Rig;

/// These need a whole process. None takes a key.
const NOT_RUN: &[&str] =
    &["psync", "sync", "wait", "waitaof", "bgrewriteaof", "bgsave", "debug", "save", "shutdown"];
/// These name no key, and may look at all of them.
const WHOLE_KEYSPACE: &[&str] = &["delmatch", "keys", "randomkey", "scan"];

const ATTEMPTS: usize = 1000;
/// Enough to meet both one and several of whatever repeats.
const LEAST_ATTEMPTS: usize = 6;
const SCRIPT: &str = "for _, key in ipairs(KEYS) do redis.call('exists', key) end";
const LIBRARY: &str = "#!lua name=l\nredis.register_function{function_name='f', flags={'no-writes'}, \
    callback=function(keys) for _, key in ipairs(keys) do redis.call('exists', key) end end}";

/// Ways to fill the key `_`, for a call that needs it to hold something.
const FIXTURES: &[&[&str]] = &[
    &[],
    &["SET _ 1"],
    &["PFADD _ a"],
    &["HSET _ a 1"],
    &["RPUSH _ 1 2 1"],
    &["SADD _ a 1"],
    &["GEOADD _ 1 1 a 2 2 1"],
    &["XADD _ 1 a 1", "XGROUP CREATE _ a 0", "XREADGROUP GROUP a a STREAMS _ >"],
];

fn install(engine: &mut Engine) {
    mooli_persist::install(engine);
    mooli_replication::install(engine);
    mooli_script::install(engine);
    mooli_cluster::install(engine);
    mooli_migrate::install(engine, |_, _, _| Err(std::io::ErrorKind::NotConnected.into()));
}

/// A word of a call, with the name that the syntax has for it.
#[derive(Clone, Debug)]
struct Word {
    role: &'static str,
    text: String,
}

struct Generator<'a> {
    rng: &'a mut Rng,
    /// Lists that must be equally long, or follow a count, all have this length.
    repeats: usize,
    option_chance: f32,
    words: Vec<Word>,
}

impl Generator<'_> {
    fn add(&mut self, argument: &Argument) {
        if argument.optional && self.rng.f32() > self.option_chance {
            return;
        }
        for _ in 0..if argument.repeats { self.repeats } else { 1 } {
            match &argument.term {
                Term::Keyword(word) => {
                    self.words.push(Word { role: "", text: quote(word.as_bytes()) })
                }
                Term::Value(role) => {
                    let text = self.value(role);
                    self.words.push(Word { role, text });
                }
                Term::Sequence(parts) => parts.iter().for_each(|part| self.add(part)),
                Term::OneOf(parts) => {
                    let part = &parts[self.rng.usize(..parts.len())];
                    self.add(part);
                }
            }
        }
    }

    fn value(&mut self, role: &str) -> String {
        let pool: &[&str] = match role {
            _ if Term::names_a_key(role) => return format!("key{}", self.words.len()),
            "numkeys" | "numfields" | "numids" => return self.repeats.to_string(),
            "script" => return quote(SCRIPT.as_bytes()),
            "sha1" | "serialized-value" => return format!("${role}"),
            "function" => &["f"],
            "field" | "member" | "group" | "consumer" => &["a", "a", "b"],
            "encoding" => &["u8"],
            "digest" => &["0123456789abcdef"],
            "min" | "max" => &["0", "[a"],
            "id" | "last-id" => &["1", "5"],
            _ => &["1", "1", "1", "2", "0"],
        };
        pool[self.rng.usize(..pool.len())].into()
    }
}

fn generate(command: &Registered, syntax: &[Argument], rng: &mut Rng) -> Vec<Word> {
    let words = command.full_name.split('|').map(|name| Word { role: "", text: name.into() });
    let (repeats, option_chance) = (rng.usize(1..=2), rng.f32());
    let mut generator = Generator { rng, repeats, option_chance, words: words.collect() };
    syntax.iter().for_each(|argument| generator.add(argument));
    generator.words
}

fn roles(arguments: &[Argument]) -> BTreeSet<&'static str> {
    let of = |argument: &Argument| match &argument.term {
        Term::Keyword(_) => BTreeSet::new(),
        Term::Value(role) => BTreeSet::from([*role]),
        Term::Sequence(parts) | Term::OneOf(parts) => roles(parts),
    };
    arguments.iter().flat_map(of).collect()
}

/// One call, with the keys that its declaration finds in it.
struct Trial<'a> {
    rig: &'a mut Rig,
    words: Vec<Word>,
    declared: Vec<(Word, Access)>,
    fixture: &'static [&'static str],
}

impl<'a> Trial<'a> {
    fn new(rig: &'a mut Rig, command: &Registered, mut words: Vec<Word>, rng: &mut Rng) -> Self {
        for word in &mut words {
            let recipe: &[&str] = match word.text.as_str() {
                "$sha1" => &[&format!("SCRIPT LOAD {}", quote(SCRIPT.as_bytes()))],
                "$serialized-value" => &["SET dumped 1", "DUMP dumped"],
                _ => continue,
            };
            recipe.iter().for_each(|line| word.text = rig.send("", line).remove(0));
        }
        let bytes = split_words(line(&words).as_bytes()).unwrap();
        let bytes: Vec<_> = bytes.iter().map(Vec::as_slice).collect();
        let mut declared = Vec::new();
        command.find_keys(&bytes, |at, keys| {
            declared.push((words[at].clone(), keys.access_in(&bytes)))
        });
        declared.retain(|(_, access)| !access.contains(Access::NOT_KEY));
        Self { rig, words, declared, fixture: FIXTURES[rng.usize(..FIXTURES.len())] }
    }

    /// Fills the declared keys, and makes each of `expired` a key whose deadline has passed.
    fn prepare(&mut self, expired: &[&str]) {
        self.rig.send("", &format!("DEL {}", line(&self.words)));
        for (key, _) in &self.declared {
            self.fixture
                .iter()
                .for_each(|step| _ = self.rig.send("", &step.replace('_', &key.text)));
        }
        expired.iter().for_each(|word| _ = self.rig.send("", &format!("SET {word} 1 PX 1")));
        self.rig.advance(2);
    }

    /// Makes the call on a new connection, and returns the reply and how many keys it expired.
    fn call(&mut self, user: &str) -> (String, u64) {
        let expired = |rig: &Rig| rig.engine.stats.sum(|counters| counters.expired_keys.get());
        assert_eq!(self.rig.send("caller", &format!("AUTH {user} any")), ["OK"]);
        let before = expired(self.rig);
        let reply = self.rig.send("caller", &line(&self.words)).join("\n");
        let touched = expired(self.rig) - before;
        if !reply.ends_with("(closed)") {
            self.rig.close("caller");
        }
        (reply, touched)
    }

    /// Says whether the call succeeded.
    fn touches_no_other_word(&mut self) -> Result<bool, String> {
        let is_declared = |text: &str| self.declared.iter().any(|(key, _)| key.text == text);
        let others: Vec<_> =
            self.words.iter().map(|word| word.text.clone()).filter(|t| !is_declared(t)).collect();
        self.prepare(&others.iter().map(String::as_str).collect::<Vec<_>>());
        let (reply, touched) = self.call("default");
        ensure(touched == 0, &line(&self.words), "touches a key that it does not declare")?;
        Ok(!reply.starts_with("(error)"))
    }

    /// Makes the call from a script that declares no key, so that no stripe is held beforehand.
    fn runs_from_a_script(&mut self) -> bool {
        self.prepare(&[]);
        let script = quote(b"redis.pcall(unpack(ARGV)) return 1");
        self.rig.send("", &format!("EVAL {script} 0 {}", line(&self.words))) == ["(integer) 1"]
    }

    fn touches(&mut self, key: &str) -> bool {
        self.prepare(&[key]);
        self.call("default").1 > 0
    }

    fn changes(&mut self, key: &str) -> bool {
        self.prepare(&[]);
        self.rig.send("", &format!("WATCH {key}"));
        self.call("default");
        self.rig.send("", "MULTI");
        self.rig.send("", "EXEC") == ["(nil array)"]
    }

    fn is_denied_to(&mut self, rules: &str) -> bool {
        assert_eq!(
            self.rig.send("", &format!("ACL SETUSER u reset on nopass &* +@all {rules}")),
            ["OK"]
        );
        self.call("u").0.starts_with("(error) NOPERM")
    }

    /// Rules that grant every declared key but `key`.
    fn all_but(&self, key: &str) -> String {
        let others = self.declared.iter().filter(|(other, _)| other.text != key);
        others.map(|(other, _)| format!("~{} ", other.text)).collect()
    }
}

fn ensure(holds: bool, call: &str, fault: &str) -> Result<(), String> {
    holds.then_some(()).ok_or_else(|| format!("{call} {fault}"))
}

fn line(words: &[Word]) -> String {
    words.iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join(" ")
}

fn check_with_keys(
    mut rig: Rig,
    command: &Registered,
    syntax: &[Argument],
    rng: &mut Rng,
) -> Result<(), String> {
    if roles(syntax).contains("function") {
        rig.send("", &format!("FUNCTION LOAD {}", quote(LIBRARY.as_bytes())));
    }
    let mut unused = roles(syntax);
    let (mut declared, mut touched) = (BTreeSet::new(), BTreeSet::new());
    for attempt in 0..ATTEMPTS {
        let mut trial = Trial::new(&mut rig, command, generate(command, syntax, rng), rng);
        let call = line(&trial.words);
        ensure(trial.runs_from_a_script(), &call, "breaks the script that calls it")?;
        if !trial.touches_no_other_word()? {
            continue;
        }
        unused.retain(|role| trial.words.iter().all(|word| word.role != *role));
        ensure(!trial.is_denied_to(&trial.all_but("")), &call, "is denied its own keys")?;
        for (Word { role, text: key }, access) in trial.declared.clone() {
            declared.insert(role);
            touched.extend(trial.touches(&key).then_some(role));
            let others = trial.all_but(&key);
            ensure(trial.is_denied_to(&others), &call, &format!("is allowed without {key}"))?;
            if trial.changes(&key) {
                ensure(!access.contains(Access::RO), &call, "changes a key declared read-only")?;
                let is_denied = trial.is_denied_to(&format!("{others} %R~{key}"));
                ensure(is_denied, &call, "changes a key that its user may only read")?;
            }
        }
        if attempt >= LEAST_ATTEMPTS
            && unused.is_empty()
            && !touched.is_empty()
            && declared == touched
        {
            return Ok(());
        }
    }
    Err(format!("no call succeeded with {unused:?}; of {declared:?} it touched {touched:?}"))
}

fn check_without_keys(
    mut rig: Rig,
    command: &Registered,
    syntax: &[Argument],
    rng: &mut Rng,
) -> Result<(), String> {
    if let Some(role) = roles(syntax).into_iter().find(|role| Term::names_a_key(role)) {
        return Err(format!("its syntax has '{role}', but it declares no key"));
    }
    if NOT_RUN.contains(&command.full_name.as_str()) {
        return Ok(());
    }
    let mut calls = (0..ATTEMPTS).map(|_| generate(command, syntax, rng));
    let words =
        calls.find(|words| command.arity.allows(words.len())).ok_or("no call fits its arity")?;
    let mut trial = Trial::new(&mut rig, command, words, rng);
    if !command.flags.contains(Flags::NO_AUTH) {
        assert_eq!(
            trial.rig.send("", &format!("ACL SETUSER u on nopass +@all -{}", command.full_name)),
            ["OK"]
        );
        assert!(trial.call("u").0.contains("NOPERM"), "{} cannot be denied", command.full_name);
    }
    if !WHOLE_KEYSPACE.contains(&command.full_name.as_str()) {
        trial.touches_no_other_word()?;
    }
    Ok(())
}

fn check(rig: Rig, command: &Registered) -> Result<(), String> {
    let syntax = Argument::parse(command.syntax).ok_or("its syntax is malformed")?;
    let has_keys = command.keys.iter().any(|keys| !keys.access.contains(Access::NOT_KEY));
    let check = if has_keys { check_with_keys } else { check_without_keys };
    check(rig, command, &syntax, &mut Rng::with_seed(1))
}

#[test]
fn commands_touch_the_keys_that_they_declare_and_acls_deny_them() {
    let engine = Rig::new(install).engine;
    let commands = engine.commands.all();
    for name in crate::start(&[]).client().run("COMMAND LIST").items() {
        let is_known = commands.iter().any(|command| *name == command.full_name.as_str());
        assert!(
            is_known || NOT_RUN.contains(&name.text()),
            "{name:?} is not installed in this test"
        );
    }
    let runnable =
        commands.iter().filter(|command| command.subcommands.is_empty() || command.arity.allows(1));
    let failures = runnable.filter_map(|command| {
        let outcome = check(Rig::new(install), command);
        outcome.err().map(|cause| format!("{}: {cause}", command.full_name))
    });
    assert_eq!(failures.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn keys_that_no_declaration_can_name_are_denied_too() {
    mooli_transcript::transcript_with(
        install,
        r#"
        > ACL SETUSER default resetkeys ~mine
        OK
        > EVAL "return redis.call('set', 'theirs', 1)" 0
        (error) ERR ACL failure in script: No permissions to access a key...
        > SORT mine GET theirs*
        (error) ERR GET option of SORT denied due to insufficient ACL permissions.
        > SORT mine BY theirs*
        (error) ERR BY option of SORT denied due to insufficient ACL permissions.
        "#,
    );
}

#[test]
fn wrong_declarations_are_caught() {
    fn delete_first(cx: &mut Context, mut args: Args) -> mooli_engine::Result<()> {
        cx.reply.flag(cx.keyspace.entry_any(args.key()?).delete());
        Ok(())
    }
    const FIRST: Command = Command::new("first", delete_first)
        .syntax("key destination")
        .flags(&[Flags::WRITE, Flags::ROAMS]);
    const FAULTY: &[Command] = &[
        Command { name: "undeclared", ..FIRST }.keys(&[Keys::at(2).remove()]),
        Command { name: "untouched", ..FIRST }.keys(&[Keys::from(1).remove()]),
        Command { name: "read-only", ..FIRST }.keys(&[Keys::at(1).read()]),
        Command { name: "keyless", ..FIRST },
        Command { name: "unusable", handler: |_, _| Err(Error::Syntax), ..FIRST }
            .keys(&[Keys::at(1)]),
    ];
    let complaints = [
        "does not declare",
        r#"it touched {"key"}"#,
        "declared read-only",
        "declares no key",
        r#"no call succeeded with {"destination", "key"}"#,
    ];
    for (faulty, complaint) in FAULTY.iter().zip(complaints) {
        let rig = Rig::new(|engine| {
            mooli_script::install(engine);
            engine.register(Group::Generic, FAULTY);
        });
        let engine = rig.engine.clone();
        let cause = check(rig, engine.commands.named(faulty.name.as_bytes()).unwrap()).unwrap_err();
        assert!(cause.contains(complaint), "{}: {cause}", faulty.name);
    }
}
