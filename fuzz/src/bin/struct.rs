//! Lua's `struct`. What it unpacks must pack to the size that it predicts, and unpack the same.

#![no_main]

use mooli_fuzz::engine::eval;
use mooli_fuzz::{Choices, promptly};

const OFFSETS: &str = "1 2 3 8 9 100 0 -1 -9 2147483647 2147483648 -2147483648 1e30 -1e30 nan";

const SCRIPT: &str = "
    local format, data, offset = ARGV[1], ARGV[2], tonumber(ARGV[3])
    local fixed, size = pcall(struct.size, format)
    local fits, odd = pcall(struct.pack, format, offset, -1, 2^70, '12', 0/0, -2^63, data, 1/0)
    assert(not (fits and fixed) or #odd == size)

    local values = {pcall(struct.unpack, format, data, offset)}
    -- `c0` takes its length out of the values, which then no longer match the format.
    if not table.remove(values, 1) or format:find('c0') then return end
    table.remove(values)
    local packed = struct.pack(format, unpack(values))
    assert(not fixed or #packed == size)
    local again = {struct.unpack(format, packed)}
    assert(table.remove(again) == #packed + 1 and #again == #values)
    for position, value in ipairs(values) do
        -- As doubles, the greatest integers of seven or more bytes round up out of their range.
        local wraps = value == 2^55 or value == 2^56 or value == 2^63 or value == 2^64
        assert(wraps or same(value, again[position]), position)
    end";

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut choices = Choices(input);
    let offset = choices.word(OFFSETS);
    let mut parts = choices.0.splitn(2, |&byte| byte == b'|');
    let [format, data] = [(); 2].map(|()| parts.next().unwrap_or_default());
    promptly(|| drop(eval(SCRIPT, &[format, data, offset.as_bytes()])));
});
