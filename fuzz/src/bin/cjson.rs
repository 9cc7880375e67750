//! Lua's `cjson`. It must agree with serde_json on standard JSON, and read back what it writes.

#![no_main]

use mooli_fuzz::engine::eval;
use mooli_fuzz::{Value, promptly};
use serde_json::Value as Json;

const SCRIPT: &str = "
    local text, options, json = ARGV[1], ARGV[2]:byte(), cjson.new()
    json.decode_array_with_array_mt(true)
    json.decode_invalid_numbers(options % 2 == 0)
    json.encode_invalid_numbers(({'off', 'on', 'null'})[options % 3 + 1])
    local decoded, value = pcall(json.decode, text)
    if not decoded then return false end

    local other = cjson.new()
    -- A ratio of 0 would rightly write millions of nulls for one large index.
    other.encode_sparse_array(options % 5 > 0, options % 7 + 1, options % 11)
    other.encode_number_precision(options % 14 + 1)
    other.encode_max_depth(options + 1)
    other.decode_max_depth(options + 1)
    pcall(other.decode, text)
    if type(value) == 'table' then
        local turned = {}
        for key, item in pairs(value) do turned[item == item and item] = key end
        local encoded, written = pcall(other.encode, turned)
        if encoded then cjson.decode(written) end
    end

    local encoded, written = pcall(json.encode, value)
    if not encoded then return 0 end
    local rounded = cjson.decode(written)
    local again, rewritten = pcall(cjson.encode, rounded)
    assert(not again or same(cjson.decode(rewritten), rounded), written)
    return written";

/// Equal, but for the digits past the fourteenth.
fn agree(one: &Json, other: &Json) -> bool {
    match (one, other) {
        (Json::Number(one), Json::Number(other)) => {
            let (one, other) = (one.as_f64().unwrap(), other.as_f64().unwrap());
            (one - other).abs() <= one.abs() * 1e-13 + f64::MIN_POSITIVE
        }
        (Json::Array(one), Json::Array(other)) => {
            one.len() == other.len() && one.iter().zip(other).all(|(one, other)| agree(one, other))
        }
        (Json::Object(one), Json::Object(other)) => {
            one.keys().eq(other.keys())
                && one.values().zip(other.values()).all(|(one, other)| agree(one, other))
        }
        _ => one == other,
    }
}

fn run(options: u8, text: &[u8]) {
    let written = eval(SCRIPT, &[text, &[options]]);
    let Ok(expected) = serde_json::from_slice(text) else { return };
    let Value::Bulk(written) = written else { panic!("standard JSON gave {written:?}") };
    let actual = serde_json::from_slice(&written).expect("what is written is standard JSON");
    assert!(agree(&expected, &actual), "{expected} became {actual}");
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&options, text)) = input.split_first() else { return };
    promptly(|| run(options, text));
});
