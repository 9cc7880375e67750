//! Engines to run inputs on, and checks of what they give back.

use std::cell::RefCell;

use crc_fast::{CrcAlgorithm, checksum};
use mooli_collections::Record;
use mooli_collections::stream::NodeLimits;
use mooli_config::Config;
use mooli_rdb::payload::Payload;
use mooli_resp::encode_command;
use mooli_transcript::Rig;

use crate::Value;

/// A rig records its effects for ever, so a shared one is replaced after this many uses.
const USES_PER_RIG: usize = 2000;

/// Settings under which an engine starts quickly, and no honest command needs much memory.
pub fn small_config() -> Config {
    let mut config = Config::default();
    (config.databases, config.proto_max_bulk_len) = (2, 1 << 20);
    config
}

/// Lends an engine with scripting. `work` must leave nothing behind that a later input would see.
pub fn with_shared_rig<T>(work: impl FnOnce(&mut Rig) -> T) -> T {
    thread_local!(static SHARED: RefCell<(Option<Rig>, usize)> = RefCell::default());
    SHARED.with_borrow_mut(|(rig, uses)| {
        *uses += 1;
        rig.take_if(|_| *uses % USES_PER_RIG == 0);
        work(rig.get_or_insert_with(|| Rig::with_config(small_config(), mooli_script::install)))
    })
}

/// The replies in `bytes`, which must be well formed.
pub fn replies(bytes: &[u8]) -> Vec<Value> {
    let (mut rest, mut values) = (bytes, Vec::new());
    while !rest.is_empty() {
        let value = Value::read(&mut rest);
        values.push(value.unwrap_or_else(|why| panic!("{why}: {}", bytes.escape_ascii())));
    }
    values
}

/// The one reply to a command.
pub fn call(rig: &mut Rig, words: &[&[u8]]) -> Value {
    let mut request = Vec::new();
    encode_command(&mut request, words);
    let [reply] = replies(&rig.exchange("", &request).0).try_into().expect("one reply");
    reply
}

/// The reply to [`Rig::inspect`].
pub fn inspect(rig: &Rig, db: usize, words: &[&[u8]]) -> Value {
    replies(&rig.inspect(db, words)).remove(0)
}

/// The result of a script that must not fail. It may call `same` to compare two values deeply.
pub fn eval(script: &str, args: &[&[u8]]) -> Value {
    const SAME: &str = "
        local function same(a, b)
            if type(a) ~= 'table' or type(b) ~= 'table' then return a == b or (a ~= a and b ~= b) end
            for key, value in pairs(a) do if not same(value, b[key]) then return false end end
            for key in pairs(b) do if a[key] == nil then return false end end
            return true
        end";
    let script = [SAME, script].concat();
    let words = [&[b"EVAL", script.as_bytes(), b"0"], args].concat();
    with_shared_rig(|rig| call(rig, &words)).ok().unwrap()
}

/// Makes a `RESTORE` payload of any body, as a fuzzer cannot guess checksums.
pub fn sealed(body: &[u8], version: u16) -> Vec<u8> {
    let mut payload = [body, &version.to_le_bytes()].concat();
    payload.extend(checksum(CrcAlgorithm::Crc64Redis, &payload).to_le_bytes());
    payload
}

/// Panics unless a value's `DUMP` payload can be read back.
pub fn check_payload(written: &[u8]) -> Record {
    let payload = Payload::verify(written).expect("our checksum is right");
    payload.record(b"key", None, NodeLimits::default()).expect("our value is sound")
}
